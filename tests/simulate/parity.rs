//! The simulator and the engine on Postgres start the same tasks, at the same times, in the same order.

use std::collections::BTreeMap;
use std::time::Duration;

use sqlx::PgPool;
use turnwise::policy::Builtin;
use turnwise::simulate::Simulation;
use turnwise::testing::ManualClock;
use turnwise::{
    Claim, Completion, Engine, Failure, KeyChange, LimitChange, NewTask, Outcome, PolicySource,
    Selection, TaskState, Timestamp,
};

use super::{SANDBOX, load, task};
use crate::support::database::{database_url, unique_schema};

const WORKERS: u32 = 5;

/// Everything falls on whole seconds, so an engine that is stepped by seconds misses no moment.
const RETRY: &str = r#"{"initial_delay": "2s", "jitter": 0, "max_attempts": 3}"#;

struct Row {
    at: u64,
    run: u64,
    key: &'static str,
    priority: u8,
    weight: u16,
    deadline: Option<u64>,
    failures: u32,
    flow: &'static str,
    ordered: bool,
}

impl Row {
    fn task_type(&self) -> &'static str {
        if self.failures > 0 || self.weight == 3 {
            "flaky"
        } else {
            "task"
        }
    }

    fn cost(&self) -> u64 {
        self.run * self.run
    }
}

type Governors<'a> = &'a [(Builtin, &'a str)];

/// Each start's second and row, and the rows that were parked, with the reasons.
type History = (Vec<(u64, usize)>, BTreeMap<usize, String>);

/// Bursts that overload the workers, with lulls in which tenants fall idle.
fn workload() -> Vec<Row> {
    let mut rng = fastrand::Rng::with_seed(11);
    let keys = ["", "a", "a", "b", "c", "heavy", "capped", "rated"];
    let row = |_| {
        let (at, tenant) = (rng.u64(..3) * 22 + rng.u64(..8), rng.usize(..keys.len()));
        Row {
            at,
            run: rng.u64(1..=1 + tenant as u64 % 4),
            key: keys[tenant],
            priority: if rng.u8(..5) == 0 { 2 } else { 5 },
            weight: rng.u16(1..=3),
            deadline: (rng.u8(..4) == 0).then(|| at + rng.u64(1..15)),
            failures: rng.u32(..20).saturating_sub(16),
            flow: "",
            ordered: false,
        }
    };
    let mut rows: Vec<Row> = (0..140).map(row).collect();
    rows.sort_by_key(|row| row.at);
    rows
}

/// The same, where two tenants have flows.
fn workload_with_flows() -> Vec<Row> {
    let (mut rng, mut rows) = (fastrand::Rng::with_seed(12), workload());
    for row in rows.iter_mut().filter(|row| ["a", "b"].contains(&row.key)) {
        row.flow = rng.choice(["x", "x", "y", "z"]).unwrap();
        row.ordered = row.flow == "z";
        (row.weight, row.failures, row.deadline) = (1, 0, None);
    }
    rows
}

fn limits(rows: &[Row]) -> Vec<LimitChange> {
    let limits = [
        LimitChange::task_type("flaky")
            .max_running(2)
            .rate(Some("2/2s".parse().unwrap())),
        LimitChange::queue("default").max_running(4),
    ];
    let has_flows = rows.iter().any(|row| row.ordered);
    limits.into_iter().filter(|_| has_flows).collect()
}

fn keys() -> [KeyChange; 4] {
    [
        KeyChange::new("a").flow_max_running(1),
        KeyChange::new("heavy").weight(6),
        KeyChange::new("capped").max_running(1),
        KeyChange::new("rated").rate(Some("1/2s".parse().unwrap())),
    ]
}

async fn simulated(
    policy: Builtin,
    config: &str,
    governors: Governors<'_>,
    rows: &[Row],
) -> History {
    let arrival = |row: &Row| {
        let arrival = task(row.key, row.at, row.run)
            .priority(row.priority)
            .fairness_weight(row.weight)
            .task_type(row.task_type())
            .cost(row.cost())
            .flow(row.flow)
            .ordered(row.ordered)
            .failures(row.failures);
        match row.deadline {
            Some(deadline) => arrival.deadline(Duration::from_secs(deadline)),
            None => arrival,
        }
    };
    let simulation = Simulation::new(&SANDBOX)
        .workers(WORKERS)
        .retry(load(Builtin::RetryWindow.wasm(), RETRY).await);
    let simulation = limits(rows).into_iter().fold(simulation, Simulation::limit);
    let mut simulation = keys().into_iter().fold(simulation, Simulation::key);
    for (governor, config) in governors {
        simulation = simulation.governor(load(governor.wasm(), config).await);
    }
    let policy = load(policy.wasm(), config).await;
    let arrivals: Vec<_> = rows.iter().map(arrival).collect();
    let replay = simulation.run(&policy, &arrivals).await.unwrap();
    let starts = replay.executions.iter();
    let starts = starts.map(|start| (start.started_at.as_secs(), start.task));
    (starts.collect(), replay.parked)
}

fn time(second: u64) -> Timestamp {
    Timestamp::UNIX_EPOCH + Duration::from_secs(second)
}

fn new_task(row: &Row) -> NewTask {
    let task = NewTask::new(row.task_type())
        .fairness_key(row.key)
        .flow(row.flow)
        .ordered(row.ordered)
        .priority(row.priority)
        .fairness_weight(row.weight);
    match row.deadline {
        Some(deadline) => task.deadline(time(deadline)),
        None => task,
    }
}

async fn on_postgres(
    policy: Builtin,
    config: &str,
    governors: Governors<'_>,
    rows: &[Row],
    seconds: u64,
) -> History {
    let pool = PgPool::connect(database_url()).await.unwrap();
    let engine = Engine::builder(pool).schema(unique_schema()).migrate(true);
    let engine = engine.build().await.unwrap();
    let clock = ManualClock::install(&engine).await.unwrap();
    clock.set(time(0)).await.unwrap();
    for (policy, config) in [
        &[(policy, config), (Builtin::RetryWindow, RETRY)],
        governors,
    ]
    .concat()
    {
        let source = PolicySource::from(policy).config(config).queue("default");
        engine.use_policy(source).await.unwrap();
    }
    for key in keys() {
        engine.set_key(&key).await.unwrap();
    }
    for limit in limits(rows) {
        engine.set_limit(&limit).await.unwrap();
    }

    let row_of = |id: i64| id as usize - 1;
    let (mut starts, mut idle) = (Vec::new(), WORKERS);
    let mut endings: BTreeMap<u64, Vec<_>> = BTreeMap::new();
    for second in 0..=seconds {
        clock.set(time(second)).await.unwrap();
        for result in engine
            .record(&endings.remove(&second).unwrap_or_default())
            .await
            .unwrap()
        {
            result.unwrap();
            idle += 1;
        }
        engine.scan().await.unwrap();
        let arriving = rows.iter().filter(|row| row.at == second).map(new_task);
        let arriving: Vec<_> = arriving.collect();
        engine.enqueue_all(&arriving).await.unwrap();
        engine.govern().await.unwrap();

        let claim = Claim::new("default").max(idle.max(1));
        let tasks = match idle {
            0 => Vec::new(),
            _ => engine.claim(&claim).await.unwrap(),
        };
        for task in tasks {
            let row = &rows[row_of(task.id)];
            let outcome = match task.attempts <= row.failures {
                true => Outcome::Fail(Failure::new("as the workload says").cost(row.cost())),
                false => Outcome::CompleteWith(Completion::new().cost(row.cost())),
            };
            let ending = endings.entry(second + row.run).or_default();
            ending.push((task.lease(), outcome));
            starts.push((second, row_of(task.id)));
            idle -= 1;
        }
    }
    let parked = Selection::all().state(TaskState::Parked);
    let parked = engine.tasks(&parked).await.unwrap().into_iter();
    let parked = parked.map(|task| (row_of(task.id), task.reason.unwrap()));
    (starts, parked.collect())
}

async fn assert_parity(policy: Builtin, config: &str, governors: Governors<'_>) {
    assert_parity_on(workload(), policy, config, governors).await;
}

async fn assert_parity_on(rows: Vec<Row>, policy: Builtin, config: &str, governors: Governors<'_>) {
    let (starts, parked) = simulated(policy, config, governors, &rows).await;
    assert!(governors.is_empty() || starts != simulated(policy, config, &[], &rows).await.0);
    assert!(starts.len() > 110 && parked.len() > 5, "{parked:?}");
    assert!(!starts.is_sorted_by_key(|(_, row)| *row));
    let seconds = starts.last().unwrap().0 + 15;
    let real = on_postgres(policy, config, governors, &rows, seconds).await;
    assert_eq!((starts, parked), real);
}

#[tokio::test]
async fn under_php_compat() {
    assert_parity(Builtin::PhpCompat, "{}", &[]).await;
}

#[tokio::test]
async fn under_fair_share_by_tasks() {
    assert_parity(Builtin::FairShare, "{}", &[]).await;
}

#[tokio::test]
async fn under_fair_share_by_time_shown_few_classes() {
    assert_parity(Builtin::FairShare, r#"{"by": "time", "breadth": 2}"#, &[]).await;
}

#[tokio::test]
async fn with_flows_and_limits() {
    for policy in [Builtin::PhpCompat, Builtin::FairShare] {
        assert_parity_on(workload_with_flows(), policy, "{}", &[]).await;
    }
}

#[tokio::test]
async fn under_a_breaker() {
    let breaker = (
        Builtin::Breaker,
        r#"{"by": "both", "failures": 1, "cool_off": "2s", "max_cool_off": "4s"}"#,
    );
    assert_parity(Builtin::FairShare, "{}", &[breaker]).await;
}

#[tokio::test]
async fn under_prices_quotas_and_reserves() {
    let metered = (Builtin::Metered, r#"{"quota": 25, "period": "10s"}"#);
    let reserves = (Builtin::TierReserves, r#"{"reserves": {"5": 600}}"#);
    assert_parity(Builtin::FairShare, "{}", &[metered, reserves]).await;
}
