//! Limits, batches, schedules and policies, changed through their pages.

use reqwest::Method;
use turnwise::policy::Builtin;
use turnwise::{BatchState, Claim, KeyChange, LimitChange};

use super::{address, run, visit};
use crate::http::{Client, send};
use crate::support::harness::{Harness, job};

#[tokio::test]
async fn a_browser_pauses_and_throttles_a_tenant_for_a_time_by_keyboard() {
    let engine = Harness::fair().await;
    let key = "auth0|5f7c/../a&b=c d#";
    engine.fill(job(key), 20).await;
    let (mut browser, _) = visit(&engine, "tenants").await;
    browser.follow(key).await;

    for tabs in 0.. {
        assert!(tabs < 30, "the keyboard does not reach the button");
        browser.press("Tab").await;
        if browser.eval("document.activeElement.textContent").await == "Pause" {
            break;
        }
    }
    browser.press("Enter").await;
    browser.until("document.activeElement.name == 'for'").await;
    browser.write("10m").await;
    browser.press("Enter").await;
    browser.wait_for(&format!("Paused {key} for 10m.")).await;
    browser.shows(&["It is paused.", "in 10m 0s"]).await;
    assert!(engine.take(20).await.is_empty());
    browser.click("Resume").await;
    browser.wait_for("Resumed").await;

    browser.click("Set limits").await;
    browser.fill("Most running", "2").await;
    browser.fill("Rate", "fast").await;
    browser.fill("For", "1h").await;
    browser.click("Save").await;
    browser.wait_for("rate: must be").await;
    assert!(engine.keys(None).await.unwrap().is_empty());
    browser.fill("Rate", "100/s").await;
    browser.click("Save").await;
    browser
        .wait_for(&format!("Changed the limits of {key} for 1h."))
        .await;
    assert_eq!(engine.take(20).await.len(), 2);
    let lasting = KeyChange::new(key).queue("default").weight(2);
    engine.set_key(&lasting).await.unwrap();
    engine.advance(3601).await;
    assert_eq!(engine.take(20).await.len(), 18);

    browser.click("Clear").await;
    browser.press("Escape").await;
    browser
        .until("!document.querySelector(':popover-open')")
        .await;
    assert_eq!(engine.keys(None).await.unwrap().len(), 1);
    browser.click("Clear").await;
    browser.click("Clear").await;
    browser
        .wait_for("It has none, so the defaults apply.")
        .await;
    assert_eq!(browser.faults, [""; 0]);
}

#[tokio::test]
async fn a_browser_pauses_and_throttles_a_queue_and_a_type() {
    let engine = Harness::fair().await;
    engine.fill(job("acme").queue("mail"), 20).await;
    let take = async || {
        engine
            .claim(&Claim::new("mail").max(20))
            .await
            .unwrap()
            .len()
    };
    let (mut browser, api) = visit(&engine, "queues").await;
    browser.click("Pause").await;
    browser.click("Pause").await;
    browser.wait_for("mail paused").await;
    assert_eq!(take().await, 0);
    browser.follow("mail").await;
    browser.click("Resume").await;
    browser.wait_for("Resumed mail.").await;

    browser.click("Throttle").await;
    browser.fill("Most running", "5").await;
    browser.click("Save").await;
    browser.wait_for("cap 5").await;
    browser.click_on("td button", "Pause").await;
    browser.click("Pause").await;
    browser.wait_for("job paused").await;
    assert_eq!(take().await, 0);
    browser.click_on("td button", "Resume").await;
    browser.wait_for("Resumed job.").await;
    assert_eq!(take().await, 5);
    browser.click("Clear").await;
    browser.click("Clear").await;
    browser.wait_for("Cleared the limits.").await;
    assert_eq!(take().await, 15);

    engine
        .cancel(&turnwise::Selection::all().ids([1]))
        .await
        .unwrap();
    browser.open(&address(&api, "events")).await;
    assert_eq!(browser.text_of("td").await, "cancelled");
    browser.follow("Changes").await;
    let newest = browser.text_of("tbody tr").await;
    assert!(
        newest.starts_with("limits changed") && newest.contains("admin"),
        "{newest}"
    );
    assert_eq!(browser.faults, [""; 0]);
}

#[tokio::test]
async fn a_browser_runs_batches_schedules_and_policies() {
    let engine = Harness::fair().await;
    let batch = engine.open_batch(None).await.unwrap().id;
    engine.fill(job("acme").batch(batch), 10).await;
    run(&engine, 4).await;
    let (mut browser, api) = visit(&engine, "batches").await;
    browser.shows(&["open 4 of 10 done"]).await;
    browser.follow("#").await;
    browser.click("Close batch").await;
    browser.click("Close batch").await;
    browser.wait_for("Closed batch").await;
    assert_eq!(engine.batch(batch).await.unwrap().state, BatchState::Closed);
    browser.click("Cancel batch").await;
    browser.wait_for("and its 6 unfinished tasks?").await;
    browser.click("Cancel batch").await;
    browser.wait_for("Cancelled batch").await;
    assert_eq!(engine.batch(batch).await.unwrap().cancelled, 6);

    browser.open(&address(&api, "schedules")).await;
    browser.click("Set a schedule").await;
    browser.fill("Name", "nightly").await;
    browser.fill("Cron", "0 3 * * *").await;
    browser.fill("Task", r#"{"type": "report"}"#).await;
    browser.click("Save").await;
    browser.wait_for("nightly 0 3 * * * UTC").await;
    browser.click("Pause").await;
    browser.wait_for("nightly paused").await;
    assert!(engine.schedule("nightly").await.unwrap().paused);
    browser.click("Delete").await;
    browser.click("Delete").await;
    browser.wait_for("No schedule.").await;

    let fairness = async || engine.policies().await.unwrap().remove(0);
    browser.open(&address(&api, "policies")).await;
    browser.click("Bind a policy").await;
    browser.fill("Config", r#"{"by": "luck"}"#).await;
    browser.click("Bind").await;
    browser.wait_for(r#""tasks" or "time""#).await;
    browser.fill("Config", r#"{"by": "time"}"#).await;
    browser.click("Bind").await;
    browser.wait_for("Bound fair-share").await;
    assert!(fairness().await.config.as_json().contains("time"));
    browser.click("Roll back").await;
    browser.click("Roll back").await;
    browser.wait_for("fair-share rolled back fairness").await;
    assert_eq!(fairness().await.config.as_json(), "{}");
    browser.click("Unbind").await;
    browser.click("Unbind").await;
    browser.wait_for("Went back to").await;
    assert_eq!(
        fairness().await.name.as_deref(),
        Some(Builtin::PhpCompat.name())
    );
    assert_eq!(browser.faults, [""; 0]);
}

#[tokio::test]
async fn resuming_overrides_a_wider_pause_that_is_in_force_and_no_later_one() {
    for subject in ["key=acme", "type=job"] {
        let engine = Harness::new().await;
        engine.fill(job("acme"), 3).await;
        let api = Client::of(&engine);
        let resume = async || {
            let path = format!("/console/resume?queue=default&{subject}");
            let request = api.request(Method::POST, &path);
            send(request.header("sec-fetch-site", "same-origin")).await;
            assert_eq!(engine.take(1).await.len(), 1, "{subject}");
        };
        let pause = async |key: KeyChange, limit: LimitChange| {
            match subject {
                "key=acme" => drop(engine.set_key(&key.paused(true)).await.unwrap()),
                _ => drop(engine.set_limit(&limit.paused(true)).await.unwrap()),
            }
            assert!(engine.take(1).await.is_empty(), "{subject}");
        };
        let (key, limit) = (KeyChange::new("acme"), LimitChange::task_type("job"));

        pause(
            key.clone().queue("default"),
            limit.clone().on_queue("default"),
        )
        .await;
        resume().await;
        pause(key, limit).await;
        resume().await;
    }
}
