//! The Prometheus page.

use serde_json::json;
use turnwise::{Claim, Failure, KeyChange, LimitChange};

use super::Client;
use crate::support::harness::{Harness, job};

#[tokio::test]
async fn it_counts_tasks_and_requests_and_escapes_names() {
    let engine = Harness::new().await;
    engine.fill(job("acme"), 3).await;
    engine.fill(job("acme").queue("a\"b\\c\nd"), 1).await;
    engine.advance(7).await;
    let api = Client::of(&engine);
    api.claim(json!({})).await;
    let page = api.get("/metrics").await.text;
    for line in [
        r#"turnwise_tasks{queue="default",state="ready"} 2.0"#,
        r#"turnwise_tasks{queue="default",state="leased"} 1.0"#,
        r#"turnwise_tasks{queue="a\"b\\c\nd",state="ready"} 1.0"#,
        r#"turnwise_oldest_wait_seconds{queue="default"} 7.0"#,
        r#"turnwise_key_ready_tasks{queue="default",priority="5",key="acme"} 2.0"#,
        r#"turnwise_policy_faults_total{queue="",slot="fairness",policy="php-compat"} 0"#,
        r#"turnwise_http_requests_total{route="/sites/{site}/v1/queues/{queue}/claims",status="200"} 1"#,
        "turnwise_http_tasks_claimed_total 1",
        "turnwise_database_up 1",
    ] {
        assert!(
            page.lines().any(|found| found == line),
            "`{line}` is not in\n{page}"
        );
    }
}

#[tokio::test]
async fn more_queues_keys_and_paths_add_no_series() {
    let series_with = async |names: usize| {
        let engine = Harness::new().await;
        let tasks: Vec<_> = (0..names)
            .map(|n| job(&format!("k{n}")).queue(format!("q{n}")))
            .collect();
        engine.enqueue_all(&tasks).await.unwrap();
        let api = Client::of(&engine);
        for n in 0..names / 20 {
            api.get(&format!("/nowhere/{n}")).await;
            api.get(&format!("/v1/tasks/{}", n + 1)).await.ok();
        }
        let page = api.get("/metrics").await.text;
        let unnamed = format!(
            r#"turnwise_tasks{{queue="",state="ready"}} {}.0"#,
            names - 50
        );
        assert!(page.contains(&unnamed), "{page}");
        page.lines().count()
    };
    assert_eq!(series_with(100).await, series_with(1000).await);
}

/// Asserts that the page has each of `lines`, after `turnwise_`.
async fn assert_shows(api: &Client, lines: &[&str]) {
    let page = api.get("/metrics").await.text;
    for line in lines {
        let is_shown = page.contains(&format!("\nturnwise_{line}\n"));
        assert!(is_shown, "`{line}` is not in\n{page}");
    }
}

#[tokio::test]
async fn counters_take_in_every_host_and_do_not_move_as_they_are_folded() {
    for engine in [Harness::new().await, Harness::fair().await] {
        engine.fill(job("a"), 4).await;
        engine.advance(10).await;
        let elsewhere = engine.second_host().await;
        let tasks = elsewhere.claim(&Claim::default().max(4)).await.unwrap();
        engine.advance(2).await;
        elsewhere.complete(tasks[0].lease()).await.unwrap();
        elsewhere.complete(tasks[1].lease()).await.unwrap();
        let failure = Failure::new("no");
        elsewhere.fail(tasks[2].lease(), failure).await.unwrap();
        elsewhere.release(tasks[3].lease()).await.unwrap();

        let api = Client::of(&engine);
        // As reports, then as tallies, then as totals.
        for _ in 0..3 {
            let counters = [
                r#"task_starts_total{queue="default",type="job"} 4.0"#,
                r#"task_completions_total{queue="default",type="job"} 2.0"#,
                r#"task_failures_total{queue="default",type="job"} 1.0"#,
                r#"task_wait_seconds_total{queue="default",type="job"} 40.0"#,
                r#"task_run_seconds_total{queue="default",type="job"} 6.0"#,
                r#"key_recent_failures{queue="default",priority="5",key="a"} 1.0"#,
            ];
            assert_shows(&api, &counters).await;
            engine.upkeep().await.unwrap();
        }
        assert_eq!(engine.rows_in("tallies").await, 0);
    }
}

#[tokio::test]
async fn types_past_the_bound_share_a_counter_and_idle_ones_make_room() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    let run = async |prefix: &str, types: u32| {
        let tasks = (0..types).map(|n| turnwise::NewTask::new(format!("{prefix}{n}")));
        engine.enqueue_all(&Vec::from_iter(tasks)).await.unwrap();
        let leases = Vec::from_iter(engine.take(types).await.iter().map(|task| task.lease()));
        engine.complete_all(&leases).await.unwrap();
        engine.upkeep().await.unwrap();
        engine.upkeep().await.unwrap();
        let page = api.get("/metrics").await.text;
        page.matches("\nturnwise_task_starts_total{").count()
    };
    assert_eq!(run("early", 150).await, 150);
    assert_eq!(run("late", 150).await, 201);
    let kept = r#"task_starts_total{queue="default",type="early149"} 1.0"#;
    assert_shows(
        &api,
        &[kept, r#"task_starts_total{queue="",type=""} 100.0"#],
    )
    .await;
    engine.advance(25 * 3600).await;
    assert_eq!(run("next", 3).await, 3);
}

#[tokio::test]
async fn a_small_key_is_named_if_it_waits_runs_or_fails_the_most() {
    let engine = Harness::new().await;
    engine.failed(job("storm"), Failure::new("no")).await;
    engine.fill(job("hog"), 2).await;
    engine.take(2).await;
    engine.fill(job("starved"), 1).await;
    engine.advance(20).await;
    for key in 0..40 {
        engine.fill(job(&format!("big{key}")), 5).await;
    }
    let leaders = [
        r#"key_recent_failures{queue="default",priority="5",key="storm"} 1.0"#,
        r#"key_running_tasks{queue="default",priority="5",key="hog"} 2.0"#,
        r#"key_oldest_wait_seconds{queue="default",priority="5",key="starved"} 20.0"#,
    ];
    assert_shows(&Client::of(&engine), &leaders).await;
}

#[tokio::test]
async fn held_work_is_not_late() {
    for engine in [Harness::new().await, Harness::fair().await] {
        let paused = KeyChange::new("paused").paused(true);
        let one_a_flow = KeyChange::new("flows").flow_max_running(Some(1));
        engine.set_key(&paused).await.unwrap();
        engine.set_key(&one_a_flow).await.unwrap();
        let slow = LimitChange::task_type("slow").max_running(Some(1));
        engine.set_limit(&slow).await.unwrap();
        let narrow = LimitChange::queue("narrow").max_running(Some(1));
        engine.set_limit(&narrow).await.unwrap();
        engine.pause_queue("stopped").await.unwrap();
        for task in [
            job("paused"),
            job("flows").flow("f"),
            job("in-order").flow("f").ordered(true),
            turnwise::NewTask::new("slow"),
            job("a").queue("narrow"),
            job("a").queue("stopped"),
        ] {
            engine.fill(task, 2).await;
        }
        for _ in 0..2 {
            engine.take(10).await;
            engine.claim(&Claim::new("narrow").max(10)).await.unwrap();
        }
        engine.advance(20).await;
        engine.fill(job("late"), 1).await;
        engine.advance(3).await;

        let figures = [
            r#"held_tasks{queue="default"} 5.0"#,
            r#"oldest_wait_seconds{queue="default"} 23.0"#,
            r#"oldest_late_seconds{queue="default"} 3.0"#,
            r#"key_held_tasks{queue="default",priority="5",key="paused"} 2.0"#,
            r#"held_tasks{queue="narrow"} 1.0"#,
            r#"held_tasks{queue="stopped"} 2.0"#,
            r#"oldest_late_seconds{queue="stopped"} 0.0"#,
        ];
        assert_shows(&Client::of(&engine), &figures).await;
    }
}

#[tokio::test]
async fn a_stall_is_counted_and_every_metric_that_the_alerts_read_exists() {
    let engine = Harness::new().await;
    engine.fill(job("flood"), 9).await;
    engine.advance(1).await;
    engine.fill(job("behind"), 1).await;
    engine.take_one().await;
    engine.advance(300).await;
    engine.take_one().await;
    engine.watch_for_stalls().await.unwrap();
    let api = Client::of(&engine);
    assert_shows(
        &api,
        &[r#"stalled_keys{queue="default",cause="backlog"} 1.0"#],
    )
    .await;

    let page = api.get("/metrics").await.text;
    let rules = include_str!("../../examples/prometheus/alerts.yml");
    let words = rules.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let metrics = Vec::from_iter(words.filter(|word| word.starts_with("turnwise_")));
    assert!(metrics.len() > 10);
    for metric in metrics {
        let is_sample = |line: &str| line.split(['{', ' ']).next() == Some(metric);
        assert!(page.lines().any(is_sample), "{metric} is not in\n{page}");
    }
}
