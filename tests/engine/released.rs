//! Databases that earlier releases wrote must open whole, and their components must still serve.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use turnwise::testing::ManualClock;
use turnwise::{Claim, Failure, Payload, PolicySource, Selection, Task, TaskState};

use crate::support::cli::Cli;
use crate::support::database::{database_url, unique_schema};
use crate::support::harness::{Harness, builder, eventually, ids, job, keys, pool};

const DATABASE_0_1: &str = include_str!("../fixtures/released/0.1/database.sql");
const DATABASE_0_2: &str = include_str!("../fixtures/released/0.2/database.sql");

/// Loads `dump` into a new schema, and returns that schema's name.
async fn load(dump: &str) -> String {
    let schema = unique_schema();
    session(&dump.replace("released_fixture", &schema)).await;
    schema
}

/// A connection of its own, on which `sql` has run.
async fn session(sql: &str) -> PgConnection {
    let mut connection = PgConnection::connect(database_url()).await.unwrap();
    connection.execute(AssertSqlSafe(sql)).await.unwrap();
    connection
}

async fn restore(dump: &str) -> Harness {
    let schema = load(dump).await;
    let engine = builder(&schema).await.migrate(true).build().await.unwrap();
    Harness {
        clock: ManualClock::install(&engine).await.unwrap(),
        engine,
    }
}

#[tokio::test]
async fn the_database_of_release_0_1_opens_and_carries_on() {
    let harness = restore(DATABASE_0_1).await;
    let tasks = harness.tasks(&Selection::all()).await.unwrap();
    assert_eq!(
        keys(&tasks),
        [
            "done",
            "cancelled",
            "parked",
            "retry_wait",
            "leased",
            "ready"
        ]
    );
    assert!(
        tasks.iter().all(|task| task.state.as_str() == task.class()),
        "{tasks:#?}"
    );
    let (leased, ready) = (&tasks[4], &tasks[5]);
    assert_eq!(
        ready.payload.as_json(),
        r#"{"amount": 1.10, "note": "\u00e9"}"#
    );
    let key = harness.keys(None).await.unwrap().remove(0);
    assert_eq!(
        (key.weight, key.max_running, key.rate),
        (Some(3), Some(5), "10/m".parse().ok())
    );
    assert!(
        harness
            .queues()
            .await
            .unwrap()
            .iter()
            .any(|queue| queue.queue == "held" && queue.paused)
    );
    assert_eq!(harness.events(0, 100).await.unwrap().len(), 5);

    harness
        .clock
        .set(ready.enqueued_at + Duration::from_mins(11))
        .await
        .unwrap();
    assert_eq!(
        harness
            .enqueue(&job("ready").unique_key("once"))
            .await
            .unwrap(),
        ready.id
    );
    assert!(harness.enqueue(&job("new")).await.unwrap() > ready.id);
    assert_eq!(
        harness.complete(leased.lease()).await.unwrap().state,
        TaskState::Done
    );
    assert_eq!(harness.scan().await.unwrap().offered, 1);
    harness.redrive(&Selection::all()).await.unwrap();
    let claimed = harness.take(10).await;
    let mut claimed = keys(&claimed);
    claimed.sort_unstable();
    assert_eq!(claimed, ["new", "parked", "ready", "retry_wait"]);
    let policy = harness.policies().await.unwrap().remove(0);
    assert_eq!(
        (policy.interface.as_deref(), policy.faults),
        (Some("sharing"), 0)
    );
}

#[tokio::test]
async fn an_upgrade_from_release_0_1_names_an_open_transaction_and_lets_others_pass() {
    let schema = load(DATABASE_0_1).await;
    let enqueue = format!(r#"SELECT {schema}.enqueue('{{"type": "job"}}')"#);
    let mut open = session(&format!("SET application_name = 'shop'; BEGIN; {enqueue}")).await;

    let cli = Cli { schema };
    let mut command = cli.command("migrate");
    let command = command.stdout(Stdio::null()).stderr(Stdio::piped());
    let mut migrate = command.spawn().unwrap();
    let (pool, schema) = (pool().await, &cli.schema);
    let waits = "SELECT FROM pg_locks JOIN pg_class ON oid = relation
                 WHERE relnamespace = $1::text::regnamespace AND NOT granted";
    eventually("the migration waits", async || {
        let waiter = sqlx::query(waits).bind(schema).fetch_optional(&pool);
        waiter.await.unwrap().is_some()
    })
    .await;

    // The running hosts' claims and enqueues need these locks, and get them while it is still open.
    let tables = ["deployment", "tasks", "markers"].map(|table| format!("{schema}.{table}"));
    let lock = format!("LOCK {} IN ROW EXCLUSIVE MODE", tables.join(", "));
    session(&format!(
        "SET lock_timeout = '2s'; BEGIN; {lock}; {enqueue}; COMMIT"
    ))
    .await;

    let mut log = BufReader::new(migrate.stderr.take().unwrap()).lines();
    let warning = log.next().unwrap().unwrap();
    assert!(warning.contains("application shop"), "{warning}");

    open.execute("COMMIT").await.unwrap();
    assert!(migrate.wait().unwrap().success());
    assert_eq!(cli.ok("task list --key __default__").len(), 2);
}

#[tokio::test]
async fn the_components_of_release_0_1_bind_and_serve_without_a_fault() {
    let harness = Harness::new().await;
    let bind = async |interface: &str| {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/released/0.1");
        let wasm = std::fs::read(format!("{folder}/{interface}.wasm")).unwrap();
        let source = PolicySource::new(interface, wasm);
        harness.use_policy(source).await.unwrap();
    };
    bind("retry").await;
    for interface in ["ordering", "sharing"] {
        bind(interface).await;
        harness.fill(job("a"), 2).await;
        harness.fill(job("b"), 1).await;

        let tasks = harness.take(3).await;
        let failed = harness.fail(tasks[0].lease(), Failure::new("busy")).await;

        // The tenant that came last does not wait for the other's backlog.
        assert!(keys(&tasks)[..2].contains(&"b"), "{interface}: {tasks:#?}");
        assert_eq!(failed.unwrap().state, TaskState::RetryWait);
        let bound = harness.policies().await.unwrap();
        let bound: Vec<_> = bound
            .iter()
            .map(|policy| (policy.name.as_deref(), policy.faults))
            .collect();
        assert_eq!(bound, [(Some(interface), 0), (Some("retry"), 0)]);
    }
}

/// The database of 0.2, eleven minutes after it was written, and its tasks.
async fn restore_0_2() -> (Harness, Vec<Task>) {
    let harness = restore(DATABASE_0_2).await;
    let tasks = harness.tasks(&Selection::all()).await.unwrap();
    let now = tasks[0].enqueued_at + Duration::from_mins(11);
    harness.clock.set(now).await.unwrap();
    (harness, tasks)
}

async fn take_from(harness: &Harness, queue: &str) -> Vec<Task> {
    harness.claim(&Claim::new(queue).max(10)).await.unwrap()
}

#[tokio::test]
async fn the_database_of_release_0_2_opens_with_tasks_in_every_state() {
    let (harness, tasks) = restore_0_2().await;
    let (each_state, _) = tasks.split_at(6);
    assert!(
        each_state
            .iter()
            .all(|task| task.state.as_str() == task.class()),
        "{tasks:#?}"
    );
    harness.complete(tasks[4].lease()).await.unwrap();
    harness.scan().await.unwrap();
    harness.redrive(&Selection::all()).await.unwrap();
    let claimed = harness.take(10).await;
    let mut claimed = keys(&claimed);
    claimed.sort_unstable();
    assert_eq!(claimed, ["parked", "ready", "retry_wait"]);
}

#[tokio::test]
async fn the_ordered_batch_of_release_0_2_carries_on_to_its_end() {
    let (harness, tasks) = restore_0_2().await;
    let [done, failed, last] = &tasks[6..9] else {
        unreachable!()
    };
    let json = |value: &Option<Payload>| value.as_ref().unwrap().as_json().to_owned();
    assert_eq!(
        [&done.result, &failed.progress, &last.metadata].map(json),
        [r#"{"rows": 1.0}"#, "50", r#"{"by": "import"}"#]
    );
    assert_eq!(harness.attempts(failed.id).await.unwrap().len(), 1);

    harness.scan().await.unwrap();
    for member in [failed, last] {
        let claimed = take_from(&harness, "parts").await;
        assert_eq!(ids(&claimed), [member.id]);
        harness.complete(claimed[0].lease()).await.unwrap();
    }
    assert_eq!(harness.end_batches().await.unwrap(), 1);
    assert_eq!(harness.batch(1).await.unwrap().done, 3);

    // The type's cap of one still holds.
    harness.enqueue(&job("other").queue("parts")).await.unwrap();
    assert_eq!(take_from(&harness, "parts").await.len(), 1);
}

#[tokio::test]
async fn the_schedule_of_release_0_2_ticks() {
    let (harness, _) = restore_0_2().await;
    let next_at = harness.schedule("nightly").await.unwrap().next_at.unwrap();
    harness.clock.set(next_at).await.unwrap();
    assert_eq!(harness.enqueue_ticks().await.unwrap(), 1);
    assert_eq!(take_from(&harness, "reports").await[0].task_type, "report");
}

#[tokio::test]
async fn the_governor_of_release_0_2_remembers_that_its_breaker_is_open() {
    let (harness, tasks) = restore_0_2().await;
    harness.govern().await.unwrap();
    assert_eq!(ids(&take_from(&harness, "hooks").await), [0; 0]);

    harness.advance(3600).await;
    harness.govern().await.unwrap();
    assert_eq!(ids(&take_from(&harness, "hooks").await), [tasks[10].id]);
    let bound = harness.policies().await.unwrap();
    assert!(bound.iter().all(|policy| policy.faults == 0), "{bound:#?}");
}
