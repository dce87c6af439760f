//! What the built-in governors achieve. `--nocapture` shows the figures.

use std::ops::Range;
use std::time::Duration;

use turnwise::policy::{Builtin, Policy};
use turnwise::simulate::{Arrival, Comparison, Outage, Replay, Setup, Simulation};
use turnwise::{KeyChange, StallCause};

use super::{SANDBOX, load, task};

async fn fair_share() -> Policy {
    load(Builtin::FairShare.wasm(), "{}").await
}

async fn ruler(config: &str) -> Policy {
    load(include_bytes!("../guests/broken-governor.wasm"), config).await
}

async fn run(simulation: Simulation, governor: Policy, workload: &[Arrival]) -> Replay {
    simulation
        .governor(governor)
        .run(&fair_share().await, workload)
        .await
        .unwrap()
}

/// Without the breaker, and with it: 50 tasks a second meet 300 s of an outage.
async fn outage(
    outage: Outage,
    config: &str,
    arrival: impl Fn(Arrival, bool) -> Arrival,
) -> Comparison {
    let mut workload = Vec::new();
    for tenth in 0..3600 {
        let task = Arrival::new(
            Duration::from_millis(100 * tenth),
            Duration::from_millis(100),
        );
        workload.extend((0..6).map(|place| arrival(task.clone(), place < 5)));
    }
    let (plain, breaker) = (
        Setup::new("plain", fair_share().await),
        load(Builtin::Breaker.wasm(), config).await,
    );
    let setups = [
        plain,
        Setup::new("breaker", fair_share().await).governor(breaker),
    ];
    let comparison = Simulation::new(&SANDBOX)
        .workers(50)
        .outage(outage)
        .compare_setups(&setups, &workload)
        .await
        .unwrap();

    let [plain, guarded] = comparison.runs() else {
        panic!()
    };
    let [before, after] = [plain, guarded].map(|run| run.overall.executions - run.overall.done);
    println!(
        "failed {before} and {after}, parked {} and {}",
        plain.overall.parked, guarded.overall.parked
    );
    assert!(after * 100 <= before, "{after} of {before}");
    assert_eq!(
        (guarded.overall.parked, guarded.overall.done),
        (0, workload.len())
    );
    assert_eq!(guarded.replay.starved, [].into());
    let bystanders = guarded
        .replay
        .executions
        .iter()
        .filter(|run| run.task % 6 == 5);
    let longest_wait = bystanders
        .map(|run| run.started_at - run.ready_at)
        .max()
        .unwrap();
    assert!(
        longest_wait <= Duration::from_millis(100),
        "{longest_wait:?}"
    );
    comparison
}

const DOWN: Range<Duration> = Duration::from_secs(30)..Duration::from_secs(330);

#[tokio::test]
async fn a_breaker_spares_a_tenant_that_is_down() {
    let tenant = |task: Arrival, is_down| task.fairness_key(if is_down { "down" } else { "other" });
    let verdict = outage(Outage::of_key("Down", DOWN), "{}", tenant)
        .await
        .verdicts()
        .remove(0);
    assert!(verdict.contains("Failed executions go from"), "{verdict}");
}

#[tokio::test]
async fn a_breaker_spares_a_type_that_is_down() {
    let typed = |task: Arrival, is_down| match is_down {
        true => task.fairness_key("a").task_type("mail"),
        false => task.fairness_key("b"),
    };
    outage(Outage::of_type("mail", DOWN), r#"{"by": "type"}"#, typed).await;
}

#[tokio::test]
async fn metered_shares_cost_equally() {
    let tasks = |(cost, count): (u64, usize)| vec![task(&cost.to_string(), 0, 1).cost(cost); count];
    let workload: Vec<_> = [(1, 20_000), (10, 2500), (100, 300)]
        .into_iter()
        .flat_map(tasks)
        .collect();
    let replay = run(
        Simulation::new(&SANDBOX).workers(20),
        load(Builtin::Metered.wasm(), "{}").await,
        &workload,
    )
    .await;
    let cost_of = |cost: u64| {
        replay.executions[..20_000]
            .iter()
            .filter(|run| run.cost == cost)
            .count() as f64
            * cost as f64
    };
    let costs = [1, 10, 100].map(cost_of);
    let shares = costs.map(|cost| 100.0 * cost / costs.iter().sum::<f64>());
    println!("shares of cost: {shares:.1?}");
    assert!(
        shares.iter().all(|share| (share - 33.3).abs() <= 3.0),
        "{shares:?}"
    );
}

#[tokio::test]
async fn reserves_of_10_to_3_to_1_hold_and_unused_ones_are_not_lost() {
    let workload: Vec<_> = [1, 5, 9]
        .into_iter()
        .flat_map(|priority| vec![task("a", 0, 1).priority(priority); 5500])
        .collect();
    let reserves = load(
        Builtin::TierReserves.wasm(),
        r#"{"reserves": {"5": 214, "9": 71}}"#,
    )
    .await;
    let replay = run(Simulation::new(&SANDBOX).workers(10), reserves, &workload).await;
    let starts = [0, 1, 2].map(|tier| {
        replay.executions[..7000]
            .iter()
            .filter(|run| run.task / 5500 == tier)
            .count()
    });
    println!("starts: {starts:?}");
    for (starts, wanted) in starts.into_iter().zip([5000, 1500, 500]) {
        assert!(
            starts.abs_diff(wanted) * 50 <= wanted,
            "{starts} for {wanted}"
        );
    }
    assert_eq!(
        replay.executions.last().unwrap().finished_at,
        Duration::from_secs(1650)
    );
}

#[tokio::test]
async fn the_watchdog_starts_one_task_each_max_stall_of_what_is_held() {
    for on in ["key", "queue"] {
        let holder = ruler(&format!(r#"{{"on": "{on}", "max_starts": 0}}"#)).await;
        let replay = run(
            Simulation::new(&SANDBOX).workers(5),
            holder,
            &vec![task("a", 0, 1); 3],
        )
        .await;
        let starts: Vec<_> = replay
            .executions
            .iter()
            .map(|run| run.started_at.as_secs() / 60)
            .collect();
        assert_eq!(starts, [5, 10, 15], "{on}");
        assert_eq!(replay.starved, [("a".into(), StallCause::Governor)].into());
    }
}

#[tokio::test]
async fn a_run_ends_though_a_pause_holds_tasks_or_a_governor_faults() {
    let simulation = Simulation::new(&SANDBOX).key(KeyChange::new("paused").paused(true));
    let workload = [vec![task("a", 0, 1); 30], vec![task("paused", 0, 1)]].concat();
    let replay = run(
        simulation,
        ruler(r#"{"on": "key", "max_starts": 0, "fault": "trap"}"#).await,
        &workload,
    )
    .await;
    assert_eq!(
        (replay.executions.len(), replay.governor_faults.len()),
        (30, Replay::MAX_FAULTS)
    );
}

#[tokio::test]
async fn a_governor_beside_an_ordering_policy_and_an_outage_of_nobody_are_refused() {
    let (simulation, workload) = (Simulation::new(&SANDBOX), [task("a", 0, 1)]);
    let ordering = load(Builtin::PhpCompat.wasm(), "{}").await;
    let governed = simulation.clone().governor(ruler("{}").await);
    assert!(
        governed
            .run(&ordering, &workload)
            .await
            .unwrap_err()
            .to_string()
            .contains("needs a sharing policy")
    );
    let misspelt = simulation.outage(Outage::of_key("b", DOWN));
    assert!(
        misspelt
            .run(&ordering, &workload)
            .await
            .unwrap_err()
            .to_string()
            .contains("outage")
    );
}
