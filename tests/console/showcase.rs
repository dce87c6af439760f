//! An hour in the life of a deployment, and a picture of each page afterwards.
//!
//! The pictures are left in `target/tmp/console/`. `docs/console.png` is one of them.

use std::fs;
use std::path::Path;
use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::{
    Claim, Failure, KeyChange, LimitChange, NewSchedule, NewTask, Outcome, Payload, Task,
};

use super::{address, visit};
use crate::support::harness::{Harness, eventually};

const STARTS_PER_MINUTE: u32 = 60;

/// Each tenant, its type of task, and about how many it sends in a minute.
const STEADY: [(&str, &str, usize); 4] = [
    ("acme", "send-email", 16),
    ("globex", "render-invoice", 9),
    ("initech", "send-email", 5),
    ("hooli", "deliver-webhook", 3),
];

const TRACE: &str = "Traceback (most recent call last):\n  File \"/app/webhooks.py\", line 48, in deliver\n    \
    response.raise_for_status()\nhttpx.HTTPStatusError: 503 Service Unavailable for https://hooks.hooli.example/v2";

fn task(key: &str, task_type: &str, n: usize) -> NewTask {
    let payload = Payload::from_json(format!(r#"{{"order":{},"notify":["ops"]}}"#, 4100 + n));
    let flow = ["ann", "bo", "cy"][n % 3];
    let task = NewTask::new(task_type).fairness_key(key).flow(flow);
    task.payload(payload.unwrap())
}

async fn work(engine: &Harness, starts: u32, outcome: impl Fn(&Task) -> Outcome) {
    let running = engine.take(starts).await;
    engine.advance(2).await;
    let outcomes = running.iter().map(|task| (task.lease(), outcome(task)));
    engine.record(&Vec::from_iter(outcomes)).await.unwrap();
}

/// A bulk import takes every start, until `fair-share` is bound. At the end, one tenant's webhooks fail.
/// Returns a task that has been given up on.
async fn an_hour(engine: &Harness) -> i64 {
    engine
        .set_key(&KeyChange::new("acme").weight(3))
        .await
        .unwrap();
    let batch = engine.open_batch(None).await.unwrap().id;
    let mut random = fastrand::Rng::with_seed(1);
    for minute in 0..60 {
        let mut tasks = Vec::new();
        for (key, task_type, usual) in STEADY {
            let count = random.usize(usual * 2 / 3..=usual * 4 / 3);
            tasks.extend((0..count).map(|n| task(key, task_type, n)));
        }
        match minute {
            14 => {
                tasks.extend((0..3000).map(|n| task("bulk-import", "import-row", n).batch(batch)))
            }
            26 => drop(engine.use_policy(Builtin::FairShare).await.unwrap()),
            _ => {}
        }
        engine.enqueue_all(&tasks).await.unwrap();
        work(engine, STARTS_PER_MINUTE + random.u32(..6), |_| {
            Outcome::Complete
        })
        .await;
        engine.advance(if minute < 59 { 58 } else { 0 }).await;
    }

    engine.use_policy(Builtin::Breaker).await.unwrap();
    engine.govern().await.unwrap();
    let webhooks = (0..40).map(|n| task("hooli", "deliver-webhook", n));
    engine.enqueue_all(&Vec::from_iter(webhooks)).await.unwrap();
    let failing = engine
        .claim(&Claim::default().types(["deliver-webhook"]).max(9))
        .await
        .unwrap();
    for (n, task) in failing.iter().enumerate() {
        let failure = Failure::new(TRACE)
            .kind("http_503")
            .retry_after(Duration::from_secs(90));
        let failure = if n < 2 { failure.permanent() } else { failure };
        engine.fail(task.lease(), failure).await.unwrap();
    }
    engine.advance(1).await;
    engine.govern().await.unwrap();

    engine
        .set_key(&KeyChange::new("bulk-import").max_running(20))
        .await
        .unwrap();
    engine
        .set_limit(&LimitChange::task_type("send-email").max_running(50))
        .await
        .unwrap();
    let report = NewSchedule::new(
        "nightly-report",
        "0 3 * * *",
        NewTask::new("report").fairness_key("acme"),
    );
    engine
        .set_schedule(&report.time_zone("Europe/Berlin"))
        .await
        .unwrap();
    for (key, task_type, usual) in &STEADY[..3] {
        engine
            .enqueue_all(&Vec::from_iter(
                (0..*usual).map(|n| task(key, task_type, n)),
            ))
            .await
            .unwrap();
    }
    engine.take(24).await;
    engine.advance(1).await;
    engine.upkeep().await.unwrap();
    failing[0].id
}

#[tokio::test]
async fn a_browser_shows_every_page_on_a_desktop_and_in_the_dark_on_a_phone() {
    let engine = Harness::new().await;
    let parked = an_hour(&engine).await;
    let _services = engine.start();
    eventually("the host reports", async || {
        !engine.hosts().await.unwrap().is_empty()
    })
    .await;
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("console");
    fs::create_dir_all(&folder).unwrap();

    let (mut browser, api) = visit(&engine, "").await;
    let task_page = format!("task?id={parked}");
    for (page, phrase) in [
        ("overview", "hooli on default is held by breaker"),
        ("tenants", "5 tenants"),
        ("tenant?queue=default&key=bulk-import", "cap 20"),
        ("tasks?key=hooli", "Awaiting retry"),
        (task_page.as_str(), "raise_for_status"),
        ("confirm-cancel?key=hooli", "Tenant: hooli"),
        ("queues", "default"),
        ("queue?queue=default", "send-email cap 50"),
        ("batches", "of 3,000 done"),
        ("batch?id=1", "Yet to end"),
        ("schedules", "Europe/Berlin"),
        ("policies", "breaker governor"),
        ("events", "limits changed"),
    ] {
        browser.open(&address(&api, page)).await;
        let name = page.split('?').next().unwrap();
        for (suffix, width, scheme, paper) in [
            ("", 1280, "light", "rgb(246"),
            ("-phone", 390, "dark", "rgb(14"),
        ] {
            browser.resize(width, 600).await;
            browser.prefer(scheme).await;
            browser.shows(&[phrase]).await;
            let overflows = "[document.documentElement, ...document.querySelectorAll('.table')]
                .some(it => it.scrollWidth > it.clientWidth)";
            assert_eq!(browser.eval(overflows).await, false, "{page} at {width}");
            let background = browser
                .eval("getComputedStyle(document.body).backgroundColor")
                .await;
            assert!(
                background.as_str().unwrap().starts_with(paper),
                "{background}"
            );
            fs::write(
                folder.join(format!("{name}{suffix}.png")),
                browser.screenshot().await,
            )
            .unwrap();
        }
    }
    assert_eq!(browser.faults, [""; 0]);
}
