//! The optional fields are stored, returned and selected by.

use turnwise::admin::{ListTasks, Request};
use turnwise::{Completion, Error, NewTask, Selection, Task};

use super::{AWKWARD, json, json_of_size, seconds};
use crate::support::harness::{Harness, ids, job};

#[tokio::test]
async fn they_last_from_the_enqueue_to_the_finished_task() {
    let harness = Harness::new().await;
    let task = job("Acme").flow(" Doc-1 ").metadata(json(AWKWARD));
    let task = task.max_attempts(3).timeout(seconds(90));
    harness.enqueue(&task).await.unwrap();
    harness.fill(task, 2).await;

    let claimed = harness.take(3).await;
    assert_eq!(claimed.len(), 3);
    for task in claimed {
        harness.complete(task.lease()).await.unwrap();
        let finished = harness.task(task.id).await.unwrap();
        let text = serde_json::to_string(&finished).unwrap();
        assert!(text.contains(r#""timeout":"1m 30s""#), "{text}");
        assert_eq!(serde_json::from_str::<Task>(&text).unwrap(), finished);
        for task in [task, finished] {
            assert_eq!(task.flow.as_deref(), Some("Doc-1"));
            assert_eq!(task.metadata, Some(json(AWKWARD)));
            assert_eq!(task.max_attempts, Some(3));
            assert_eq!(task.timeout, Some(seconds(90)));
        }
    }
}

#[tokio::test]
async fn a_child_inherits_no_flow() {
    let harness = Harness::new().await;
    let parent = harness.enqueue(&job("a").flow("f")).await.unwrap();
    let child = NewTask::new("child").parent(parent);
    let child = harness.enqueue(&child).await.unwrap();
    let child = harness.task(child).await.unwrap();
    assert_eq!((child.class(), child.flow.as_deref()), ("a", None));
}

#[tokio::test]
async fn an_unknown_batch_is_refused_and_the_transaction_goes_on() {
    let harness = Harness::new().await;
    let mut transaction = harness.begin().await.unwrap();
    let tasks = [job("a").unique_key("u"), job("a").batch(404)];
    let refusal = harness.enqueue_all_in(&mut transaction, &tasks).await;
    let Err(Error::InvalidTask { index, invalid, .. }) = refusal else {
        panic!("{refusal:?}");
    };
    let words = "batch: must be the id of an open batch, got `404`";
    assert_eq!((index, invalid.to_string().as_str()), (1, words));
    let refusal = harness.enqueue_in(&mut transaction, &tasks[1]).await;
    assert_eq!(refusal.unwrap_err().to_string(), words);

    harness
        .enqueue_in(&mut transaction, &job("b"))
        .await
        .unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(harness.rows_in("tasks").await, 1);
    assert_eq!(harness.rows_in("unique_keys").await, 0);
}

#[tokio::test]
async fn lists_and_cancels_select_by_type_flow_and_batch() {
    let harness = Harness::new().await;
    let tasks = [
        NewTask::new("other"),
        job("a").flow("F"),
        job("a").flow("f"),
        job("a"),
    ];
    let all = harness.enqueue_all(&tasks).await.unwrap();
    let join = format!("UPDATE turnwise.tasks SET batch = 7 WHERE id = {}", all[3]);
    harness.sql(&join).await;

    for (selection, id) in [
        (Selection::all().task_type("other"), all[0]),
        (Selection::all().flow("F"), all[1]),
        (Selection::all().batch(7), all[3]),
    ] {
        assert_eq!(ids(&harness.tasks(&selection).await.unwrap()), [id]);
        assert_eq!(ids(&harness.cancel(&selection).await.unwrap()), [id]);
        assert_eq!(ids(&harness.tasks(&selection).await.unwrap()), [id]);
    }
    assert_eq!(harness.rows_in("tasks").await, 1);
}

#[tokio::test]
async fn results_count_towards_the_bytes_of_a_page() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 66).await;
    let done = Completion::new().result(json_of_size(1 << 20));
    let outcome = |task: &Task| (task.lease(), turnwise::Outcome::CompleteWith(done.clone()));
    let outcomes: Vec<_> = harness.take(66).await.iter().map(outcome).collect();
    harness.record(&outcomes).await.unwrap();

    let page = ListTasks::default().run(&harness).await.unwrap();
    assert_eq!((page.tasks.len(), page.after), (63, Some(63)));
    assert!(page.tasks.iter().all(|task| task.result.is_some()));
}
