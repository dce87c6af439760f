//! Finding tasks, reading one, and cancelling or redriving one or many.

use turnwise::{Completion, Failure, KeyChange, Outcome, Payload, Selection, Task, TaskState};

use super::{address, fetch, visit};
use crate::http::Client;
use crate::support::harness::{Harness, job};

async fn park(engine: &Harness, key: &str, count: usize) -> Vec<i64> {
    let ids = engine.fill(job(key), count).await;
    let give_up = |task: &Task| (task.lease(), Outcome::Fail(Failure::new("no").permanent()));
    let running = engine.take(count as u32).await;
    engine
        .record(&Vec::from_iter(running.iter().map(give_up)))
        .await
        .unwrap();
    ids
}

async fn count(engine: &Harness, key: &str, state: TaskState) -> usize {
    let selection = Selection::all().key(key).state(state);
    engine.tasks(&selection).await.unwrap().len()
}

#[tokio::test]
async fn a_browser_reaches_every_parked_task_with_its_payload_and_whole_error() {
    let engine = Harness::new().await;
    let frames = "  File \"app.py\", line 1, in handler\n".repeat(60);
    let error = format!("Traceback (most recent call last):\n{frames}KeyError: 'the cause'");
    let payload =
        Payload::from_json(r#"{"to":"<b>ann</b>","id":12345678901234567890123}"#).unwrap();
    let task = job("acme").payload(payload);
    let id = engine
        .failed(task, Failure::new(&error).kind("bug").permanent())
        .await
        .id;
    park(&engine, "globex", 60).await;

    let (mut browser, _) = visit(&engine, "").await;
    browser.follow("All parked tasks").await;
    browser.follow("Older").await;
    browser
        .shows(&["Traceback (most", "KeyError: 'the cause'"])
        .await;
    assert_eq!(
        browser
            .eval("document.querySelectorAll('tbody tr').length")
            .await,
        11
    );
    browser.click_on("tbody tr:last-child a", "#").await;
    browser.wait_for(&format!("Task #{id} Parked")).await;
    browser.until("document.readyState == 'complete'").await;
    browser
        .shows(&[
            r#"{ "to": "<b>ann</b>", "id": 12345678901234567890123 }"#,
            "failed bug",
        ])
        .await;
    assert_eq!(
        browser
            .eval("document.querySelector('.attempt pre').textContent.trim()")
            .await,
        error
    );

    browser.click("Redrive").await;
    browser.wait_for("Redrove 1 task.").await;
    browser.shows(&["Ready job", "nothing holds it"]).await;
    browser.click("Cancel task").await;
    assert_eq!(engine.task(id).await.unwrap().state, TaskState::Ready);
    browser.click("Cancel task").await;
    browser.wait_for("Cancelled 1 task.").await;
    assert_eq!(engine.task(id).await.unwrap().state, TaskState::Cancelled);
    assert_eq!(browser.faults, [""; 0]);
}

#[tokio::test]
async fn a_browser_is_told_the_count_before_a_bulk_change_which_spares_later_tasks() {
    let engine = Harness::new().await;
    park(&engine, "acme", 3).await;
    park(&engine, "globex", 2).await;
    engine.fill(job("acme"), 1200).await;

    let (mut browser, api) = visit(&engine, "tasks").await;
    assert!(!browser.text().await.contains("Cancel all"));
    browser.fill("Tenant", "Acme").await;
    browser.follow("Filter").await;
    assert_eq!(browser.eval("location.search").await, "?key=Acme");
    browser.follow("Redrive all").await;
    browser.follow("Redrive 3 tasks").await;
    browser.wait_for("Redrove 3 tasks.").await;
    assert_eq!(count(&engine, "globex", TaskState::Parked).await, 2);

    browser
        .open(&address(&api, "tasks?key=acme&state=ready"))
        .await;
    browser.follow("Cancel all").await;
    browser
        .shows(&["Cancel 1,203 tasks?", "State: ready Tenant: acme"])
        .await;
    engine.fill(job("acme"), 5).await;
    // Held up for longer than a step, so that the page has to go on by itself.
    let holder = engine.hold(&[1]).await;
    let release = async {
        tokio::time::sleep(std::time::Duration::from_secs(3)).await;
        drop(holder);
    };
    tokio::join!(browser.click("Cancel 1,203 tasks"), release);
    browser.wait_for("Cancelled 1,203 tasks.").await;
    assert_eq!(count(&engine, "acme", TaskState::Ready).await, 5);
    assert_eq!(browser.faults, [""; 0]);
}

#[tokio::test]
async fn a_task_shows_why_it_waits_and_then_its_attempts_and_result() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    let id = engine
        .failed(job("acme"), Failure::new("timed out"))
        .await
        .id;
    let page = format!("task?id={id}");
    fetch(&api, &page)
        .await
        .says("it failed, and is in backoff");

    engine.advance(120).await;
    engine.scan().await.unwrap();
    engine
        .set_key(&KeyChange::new("acme").paused(true))
        .await
        .unwrap();
    fetch(&api, &page)
        .await
        .says("waits because its key is paused");

    engine.clear_key("acme", None).await.unwrap();
    let lease = engine.take_one().await.lease();
    engine.advance(3).await;
    let result = Completion::new().result(Payload::from_json("[42]").unwrap());
    engine.complete_with(lease, result).await.unwrap();
    let page = fetch(&api, &page).await;
    page.says("Result [ 42 ]");
    page.says("2 completed started 3s ago , ran for 3s 1 failed");
    page.says("timed out");
}

#[tokio::test]
async fn each_filter_narrows_live_and_finished_tasks_alike() {
    let engine = Harness::new().await;
    let batch = engine.open_batch(None).await.unwrap().id;
    let by_batch = format!("batch={batch}");
    let odd = [
        ("key=other", job("other")),
        ("queue=other", job("acme").queue("other")),
        ("type=other", turnwise::NewTask::new("other")),
        ("flow=other", job("acme").flow("other")),
        (by_batch.as_str(), job("acme").batch(batch)),
    ];
    let api = Client::of(&engine);
    engine.fill(job("acme"), 2).await;
    for (filter, task) in odd {
        let ids = engine.fill(task, 2).await;
        engine
            .cancel(&Selection::all().ids([ids[0]]))
            .await
            .unwrap();
        let page = fetch(&api, &format!("tasks?{filter}")).await;
        assert_eq!(page.text.matches("<tr data-key").count(), 2, "{filter}");
        page.says(&format!("Last error #{} Ready", ids[1]));
        page.says(&format!("#{} Cancelled", ids[0]));
        fetch(&api, &format!("confirm-cancel?{filter}"))
            .await
            .says("Cancel 1 task?");
    }
}
