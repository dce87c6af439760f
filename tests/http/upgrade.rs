//! A deployment of release 0.1 is migrated under load, while its own binary goes on running.

use std::collections::{HashMap, HashSet};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use turnwise::{Claim, Engine, EventKind, Lease, Selection, TaskState};

use super::{Client, Served};
use crate::support::cli::{Cli, Running, finish};
use crate::support::database::database_url;
use crate::support::harness::{builder, eventually};

/// The first is under `fair-share`, and the second under the default policy.
const QUEUES: [&str; 2] = ["fair", "plain"];

/// Each queue has this many tasks of each of these types, and the rest are `work`.
const KINDS: [&str; 6] = ["done", "waiting", "parked", "leased", "doomed", "delayed"];
const OF_EACH_KIND: usize = 2000;
const ON_EACH_QUEUE: usize = 50_000;

/// The binary of release 0.1, on the schema of `cli`.
fn released(cli: &Cli, words: &str) -> Command {
    let binary = std::env::var("RELEASED_BINARY").expect("scripts/check-compatibility sets it");
    let mut command = Command::new(binary);
    command
        .env("TURNWISE_CACHE_DIR", env!("CARGO_TARGET_TMPDIR"))
        .args(["--database-url", database_url(), "--schema", &cli.schema])
        .args(words.split_whitespace());
    command
}

fn lease_of(task: &Value) -> Lease {
    let execution_id = task["execution_id"].as_str().unwrap().parse().unwrap();
    Lease::new(task["id"].as_i64().unwrap(), execution_id)
}

async fn enqueue(host: &Client, queue: &str) {
    let task = |n: usize| {
        let kind = *KINDS.get(n / OF_EACH_KIND).unwrap_or(&"work");
        let key = match kind {
            "doomed" => kind.into(),
            _ => format!("key-{}", n % 50),
        };
        let delay = if kind == "delayed" { "1h" } else { "0s" };
        json!({"type": kind, "fairness_key": key, "delay": delay, "payload": n})
    };
    let tasks: Vec<_> = (0..ON_EACH_QUEUE).map(task).collect();
    for tasks in tasks.chunks(5000) {
        let path = format!("/v1/queues/{queue}/tasks");
        host.post(&path, json!({"tasks": tasks})).await.ok();
    }
}

/// Leases each task of one type for an hour, and reports `outcome` for it if there is one.
async fn lease_all(host: &Client, queue: &str, kind: &str, outcome: Option<Value>) -> Vec<Value> {
    let (path, mut leased) = (format!("/v1/queues/{queue}/claims"), Vec::new());
    while leased.len() < OF_EACH_KIND {
        let claim = json!({"types": [kind], "max": 1000, "lease": "1h"});
        let tasks = host.post(&path, claim).await.ok()["tasks"].take();
        leased.extend(serde_json::from_value::<Vec<Value>>(tasks).unwrap());
    }
    if let Some(outcome) = outcome {
        let report = |task: &Value| {
            let mut outcome = outcome.clone();
            outcome["id"] = task["id"].clone();
            outcome["execution_id"] = task["execution_id"].clone();
            outcome
        };
        let outcomes: Vec<_> = leased.iter().map(report).collect();
        let reply = host.post("/v1/outcomes", json!({"outcomes": outcomes}));
        reply.await.ok();
    }
    leased
}

/// Claims and completes until the host fails. Returns each lease, and whether it was completed.
async fn work_until_stopped(host: Client, queue: &str) -> Vec<(Lease, bool)> {
    let (path, mut leases) = (format!("/v1/queues/{queue}/claims"), Vec::new());
    loop {
        let claim = json!({"types": ["work"], "max": 3, "lease": "1h"});
        let reply = host.post(&path, claim).await;
        if reply.status != 200 {
            return leases;
        }
        let tasks = reply.ok()["tasks"].take();
        assert_ne!(tasks, json!([]), "the old host outlasted its backlog");
        for task in tasks.as_array().unwrap() {
            let completed = host.report(task, "complete", json!({})).await.status == 200;
            leases.push((lease_of(task), completed));
        }
    }
}

/// Claims and completes all that is due.
async fn drain(engine: &Engine, queue: &str) -> Vec<Lease> {
    let mut drained = Vec::new();
    loop {
        let tasks = engine.claim(&Claim::new(queue).max(1000)).await.unwrap();
        if tasks.is_empty() {
            return drained;
        }
        let leases: Vec<_> = tasks.iter().map(|task| task.lease()).collect();
        complete(engine, &leases).await;
        drained.extend(leases);
    }
}

async fn complete(engine: &Engine, leases: &[Lease]) {
    let results = engine.complete_all(leases).await.unwrap();
    assert!(results.iter().all(Result::is_ok), "{results:?}");
}

async fn events_of(engine: &Engine, kind: EventKind) -> Vec<Option<i64>> {
    let (mut cursor, mut tasks) = (0, Vec::new());
    loop {
        let page = engine.events(cursor, 10_000).await.unwrap();
        let Some(last) = page.last() else {
            return tasks;
        };
        cursor = last.cursor;
        let wanted = page.iter().filter(|event| event.kind == kind);
        tasks.extend(wanted.map(|event| event.task_id));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs the released binary, which scripts/check-compatibility builds"]
async fn a_running_host_of_the_release_stops_loudly_and_nothing_is_lost() {
    let cli = Cli::unmigrated();
    let old = |words: &str| finish(&mut released(&cli, words), "");
    old("migrate").text();
    old("policy use fair-share --queue fair").text();
    let log = tempfile::NamedTempFile::new().unwrap();
    let served = Served::once_listening(Running::with_log(
        &mut released(&cli, "serve --json --listen 127.0.0.1:0"),
        Stdio::from(log.reopen().unwrap()),
    ));
    let host = &served.client;

    let (mut done, mut held) = (Vec::new(), Vec::new());
    for queue in QUEUES {
        enqueue(host, queue).await;
        let completion = json!({"outcome": "complete"});
        let failure = json!({"outcome": "fail", "error": "busy", "retry_after": "1h"});
        let permanent = json!({"outcome": "fail", "error": "gone", "permanent": true});
        done.extend(lease_all(host, queue, "done", Some(completion)).await);
        lease_all(host, queue, "waiting", Some(failure)).await;
        lease_all(host, queue, "parked", Some(permanent)).await;
        held.extend(lease_all(host, queue, "leased", None).await);
    }
    old("task cancel --key doomed").text();
    let claim = json!({"types": ["work"], "lease": "1h"});
    let abandoned = host.post("/v1/queues/fair/claims", claim.clone()).await;
    let abandoned = &abandoned.ok()["tasks"][0];

    let workers: Vec<_> = [QUEUES, QUEUES]
        .concat()
        .into_iter()
        .map(|queue| tokio::spawn(work_until_stopped(host.clone(), queue)))
        .collect();
    // Its last heartbeat, so the lease runs out around the migration.
    let last_heartbeat = host.report(abandoned, "heartbeat", json!({"lease": "2s"}));
    last_heartbeat.await.ok();
    let (mut migrate, began) = (cli.command("migrate"), Instant::now());
    let migrated = tokio::task::spawn_blocking(move || finish(&mut migrate, ""));
    let migrated = migrated.await.unwrap();
    print!("{}", migrated.stderr);
    migrated.text();
    println!("The migration took {:.1?}", began.elapsed());
    let mut under_way = Vec::new();
    for worker in workers {
        under_way.extend(worker.await.unwrap());
    }
    assert!(under_way.iter().any(|(_, completed)| *completed));

    for queue in QUEUES {
        let path = format!("/v1/queues/{queue}/claims");
        assert_eq!(host.post(&path, claim.clone()).await.status, 500);
    }
    for (verb, fields) in [
        ("complete", json!({})),
        ("release", json!({})),
        ("fail", json!({"error": "late"})),
    ] {
        assert_eq!(host.report(&held[0], verb, fields).await.status, 500);
    }
    old("claim").refused(1, &["too new for this release"]);
    let logged = std::fs::read_to_string(log.path()).unwrap();
    assert!(logged.contains("started_at"), "{logged}");
    // Producers need not stop.
    let late = json!({"tasks": [{"type": "late"}]});
    host.post("/v1/queues/fair/tasks", late).await.ok();

    let engine = builder(&cli.schema).await.build().await.unwrap();
    let unfinished = under_way.iter().filter(|(_, completed)| !completed);
    let held: Vec<Lease> = held.iter().map(lease_of).collect();
    complete(&engine, &held).await;
    complete(
        &engine,
        &Vec::from_iter(unfinished.map(|(lease, _)| *lease)),
    )
    .await;
    let abandoned = lease_of(abandoned).id;
    eventually("the abandoned lease is taken back", async || {
        engine.scan().await.unwrap();
        engine.task(abandoned).await.unwrap().state != TaskState::Leased
    })
    .await;
    engine
        .cancel(&Selection::all().ids([abandoned]))
        .await
        .unwrap();

    let mut leases: Vec<Lease> = done.iter().map(lease_of).chain(held).collect();
    leases.extend(under_way.iter().map(|(lease, _)| *lease));
    for queue in QUEUES {
        leases.extend(drain(&engine, queue).await);
    }
    let ran: HashSet<_> = leases.iter().map(|lease| Some(lease.id)).collect();
    assert_eq!(ran.len(), leases.len(), "a task was leased twice");

    // The old host has had every chance to publish events.
    host.get("/v1/events").await;
    let announced = events_of(&engine, EventKind::Done).await;
    assert_eq!(announced.len(), ran.len());
    assert!(HashSet::from_iter(announced) == ran);

    let states = format!(
        "SELECT state, count(*) FROM (SELECT state::text FROM {0}.tasks UNION ALL SELECT state FROM {0}.finished) AS t GROUP BY state",
        cli.schema
    );
    let states = sqlx::query_as(sqlx::AssertSqlSafe(states)).fetch_all(engine.pool());
    let states: HashMap<String, i64> = states.await.unwrap().into_iter().collect();
    let kind = (QUEUES.len() * OF_EACH_KIND) as i64;
    let total = (QUEUES.len() * ON_EACH_QUEUE) as i64 + 1;
    let expected = [
        ("ready", kind),
        ("retry_wait", kind),
        ("parked", kind),
        ("cancelled", kind + 1),
        ("done", total - 4 * kind - 1),
    ];
    let expected = expected.map(|(state, count)| (state.to_owned(), count));
    assert_eq!(states, HashMap::from(expected));
    assert_eq!(ran.len() as i64, states["done"]);
}
