//! Workloads under which a tenant could be left out, and the reports that would show it.

use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::policy::check::{Depth, Options};
use turnwise::simulate::{self, Arrival, Execution, Simulation};

use super::{SANDBOX, load, task};

const BROKEN_SHARING: &[u8] = include_bytes!("../guests/broken-sharing.wasm");

async fn by_time(workload: &[Arrival]) -> Vec<Execution> {
    let policy = load(Builtin::FairShare.wasm(), r#"{"by": "time"}"#).await;
    Simulation::new(&SANDBOX)
        .workers(10)
        .run(&policy, workload)
        .await
        .unwrap()
        .executions
}

/// The seconds that the key's tasks spent on workers from `start` to `end`.
fn busy(executions: &[Execution], workload: &[Arrival], key: &str, [start, end]: [u64; 2]) -> f64 {
    let [start, end] = [start, end].map(Duration::from_secs);
    let own = executions
        .iter()
        .filter(|run| workload[run.task].class() == key);
    own.map(|run| {
        run.finished_at
            .min(end)
            .saturating_sub(run.started_at.max(start))
            .as_secs_f64()
    })
    .sum()
}

#[tokio::test]
async fn by_time_a_newcomer_with_long_tasks_leaves_the_other_three_slots() {
    let workload = [
        vec![task("short", 0, 5); 2000],
        vec![task("long", 60, 600); 30],
    ]
    .concat();
    let executions = by_time(&workload).await;
    for start in (60..660).step_by(20) {
        let slots = busy(&executions, &workload, "short", [start, start + 20]) / 20.0;
        assert!(slots >= 3.0, "{slots} at {start}");
    }
}

#[tokio::test]
async fn by_time_a_mix_of_short_and_long_tasks_gains_nothing() {
    let quick = Arrival::new(Duration::ZERO, Duration::from_millis(100)).fairness_key("mixed");
    let cycle = [vec![quick; 90], vec![task("mixed", 0, 600); 10]].concat();
    let workload = [vec![cycle; 12].concat(), vec![task("even", 0, 20); 2500]].concat();
    let share = busy(&by_time(&workload).await, &workload, "mixed", [0, 7200]) / 720.0;
    assert!((share - 50.0).abs() <= 5.0, "{share}");
}

#[tokio::test]
async fn a_class_that_was_passed_over_cannot_take_a_long_run_of_starts() {
    let brief = |key| Arrival::new(Duration::ZERO, Duration::from_millis(10)).fairness_key(key);
    let workload = [
        vec![brief("flaky").failures(1); 4],
        vec![brief("flaky"); 500],
        vec![brief("steady"); 3000],
    ]
    .concat();
    let policy = load(BROKEN_SHARING, r#"{"fault": "shun-failures"}"#).await;
    let executions = Simulation::new(&SANDBOX)
        .run(&policy, &workload)
        .await
        .unwrap()
        .executions;
    let longest = |key| {
        let runs = executions[..2200]
            .chunk_by(|a, b| workload[a.task].class() == workload[b.task].class());
        runs.filter(|run| workload[run[0].task].class() == key)
            .map(<[_]>::len)
            .max()
            .unwrap()
    };
    assert!(
        longest("steady") > 1000 && longest("flaky") <= 10,
        "{} and {}",
        longest("steady"),
        longest("flaky")
    );
}

#[tokio::test]
async fn check_finds_a_policy_that_shuns_failures_and_a_governor_that_holds_for_ever() {
    let starved = async |wasm, config| {
        let (component, options) = (SANDBOX.compile(wasm).unwrap(), Options::new(Depth::Quick));
        simulate::check(&SANDBOX, &component, config, &options)
            .await
            .unwrap()
            .starved
    };
    assert_eq!(
        starved(BROKEN_SHARING, r#"{"fault": "shun-failures"}"#).await,
        ["failing"]
    );
    let governor = include_bytes!("../guests/broken-governor.wasm");
    assert_eq!(
        starved(
            governor,
            r#"{"on": "key", "name": "fail", "max_starts": 0}"#
        )
        .await,
        ["failing"]
    );
}

#[tokio::test]
async fn a_retry_that_is_put_off_shows_in_the_time_to_finish() {
    let retry = load(
        Builtin::RetryWindow.wasm(),
        r#"{"initial_delay": "9h", "max_delay": "9h", "jitter": 0}"#,
    )
    .await;
    let policies = [(
        "default".into(),
        load(Builtin::PhpCompat.wasm(), "{}").await,
    )];
    let workload = [task("a", 0, 1).failures(1).cost(7)];
    let comparison = Simulation::new(&SANDBOX)
        .retry(retry)
        .compare(&policies, &workload)
        .await
        .unwrap();
    let figures = &comparison.runs()[0].overall;
    assert_eq!(
        (figures.wait_max_s, figures.finish_p50_s),
        (Some(0.0), Some(32_402.0))
    );
    assert_eq!((figures.executions, figures.cost), (2, 14));
}

#[tokio::test]
async fn the_report_opens_with_who_gains_and_charts_them_however_small() {
    let mut workload: Vec<_> = (0..20)
        .flat_map(|number| vec![task(&format!("large-{number}"), 0, 1); 30])
        .collect();
    workload.push(task("tiny", 1, 1));
    let mut policies = Vec::new();
    for builtin in [Builtin::PhpCompat, Builtin::FairShare] {
        policies.push((builtin.name().into(), load(builtin.wasm(), "{}").await));
    }
    let comparison = Simulation::new(&SANDBOX)
        .compare(&policies, &workload)
        .await
        .unwrap();
    let verdict = comparison.verdicts().remove(0);
    assert!(
        verdict.starts_with(
            "Of 21 tenants, against php-compat, fair-share is better for 1 (most for tiny: 99%"
        ),
        "{verdict}"
    );
    let page = comparison.html("a test");
    let (opening, chart) = page
        .split_once("</svg>")
        .unwrap()
        .0
        .split_once("<svg")
        .unwrap();
    assert!(opening.contains(&verdict) && chart.contains(">tiny<"));
}
