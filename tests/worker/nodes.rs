//! One worker on several databases.

use std::collections::HashSet;
use std::future::{pending, ready};
use std::net::TcpListener;
use std::time::Duration;

use futures_util::future::join_all;
use sqlx::postgres::PgPoolOptions;
use sqlx::{Executor, PgPool};
use turnwise::cluster::Cluster;
use turnwise::worker::{Context, Node, Worker};
use turnwise::{Engine, EngineBuilder, Selection, TaskState};

use super::{Call, Calls, NEVER, Started, reaches, soon};
use crate::support::cli::{Running, finish, turnwise};
use crate::support::database::database_url;
use crate::support::harness::{Harness, eventually, job};
use crate::support::proxy::Proxy;

/// A builder that has not touched its server.
fn unopened(url: &str) -> EngineBuilder {
    let pool = PgPoolOptions::new().acquire_timeout(Duration::from_secs(5));
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled-policies");
    Engine::builder(pool.connect_lazy(url).unwrap()).compile_cache(cache)
}

/// A server of its own, with `tasks` tasks whose ids count from 1.
async fn server_with(tasks: usize) -> (Cluster, Engine) {
    let cluster = Cluster::builder().durable(false).start().unwrap();
    let pool = PgPool::connect(cluster.url()).await.unwrap();
    let engine = Engine::builder(pool).migrate(true).build().await.unwrap();
    engine.enqueue_all(&vec![job("a"); tasks]).await.unwrap();
    (cluster, engine)
}

/// Schemas of the shared server, which a worker cannot tell from servers.
async fn schemas<const N: usize>() -> [Harness; N] {
    let nodes = join_all((0..N).map(|_| Harness::new())).await;
    nodes.try_into().ok().unwrap()
}

fn worker_on(nodes: &[Harness]) -> Worker {
    Worker::for_nodes(nodes.iter().map(|node| &node.engine))
}

async fn count(engine: &Engine, state: TaskState) -> usize {
    let tasks = engine.tasks(&Selection::all().state(state)).await;
    tasks.unwrap().len()
}

async fn has(engine: &Engine, tasks: usize, state: TaskState) {
    let counted = async || count(engine, state).await == tasks;
    eventually(&format!("{tasks} tasks are {state}"), counted).await;
}

#[tokio::test]
async fn the_same_ids_on_three_servers_each_end_on_their_own() {
    let servers = join_all([6; 3].map(server_with)).await;
    for (_, engine) in &servers {
        let table = "CREATE TABLE runs (node int, id bigint)";
        engine.pool().execute(table).await.unwrap();
    }
    let worker = Worker::for_nodes(servers.iter().map(|(_, engine)| engine)).concurrency(4);
    let worker = Started::new(worker.handle_others(async |context: Context| {
        let (node, id) = (context.node(), context.task().id);
        context.set_result(&node)?;
        if id % 2 == 0 {
            return Ok(());
        }
        let mut transaction = context.engine().pool().begin().await?;
        let insert = sqlx::query("INSERT INTO runs VALUES ($1, $2)");
        let insert = insert.bind(node as i32).bind(id);
        insert.execute(&mut *transaction).await?;
        Ok(context.commit(transaction).await?)
    }));

    for (node, (_, engine)) in (0..).zip(&servers) {
        for id in 1..=6 {
            let task = reaches(engine, id, TaskState::Done).await;
            let ran_on: i32 = task.result.unwrap().parse().unwrap();
            assert_eq!((ran_on, task.attempts), (node, 1));
        }
        let runs = sqlx::query_as("SELECT * FROM runs ORDER BY id");
        let runs: Vec<(i32, i64)> = runs.fetch_all(engine.pool()).await.unwrap();
        assert_eq!(runs, [(node, 1), (node, 3), (node, 5)]);
    }
    worker.stop().await;
}

#[tokio::test]
async fn a_server_that_is_down_at_the_start_or_later_holds_up_no_other() {
    let servers = join_all([1; 3].map(server_with)).await;
    let [late, steady, crashing] = [0, 1, 2].map(|node| &servers[node]);
    late.0.stop().unwrap();
    let nodes = servers.iter().map(|(cluster, _)| unopened(cluster.url()));
    let (worker, mut calls) = Calls::of(Worker::for_nodes(nodes).concurrency(2).lease(NEVER));
    let running = [calls.next().await, calls.next().await];

    crashing.0.stop().unwrap();
    running.into_iter().for_each(Call::succeed);
    steady.1.enqueue_all(&vec![job("a"); 10]).await.unwrap();
    for _ in 0..10 {
        calls.next().await.succeed();
    }
    has(&steady.1, 11, TaskState::Done).await;

    late.0.start().unwrap();
    crashing.0.start().unwrap();
    let call = calls.next().await;
    assert_eq!(call.context.node(), 0);
    call.succeed();
    for (_, engine) in [late, crashing] {
        assert_eq!(reaches(engine, 1, TaskState::Done).await.attempts, 1);
    }
    worker.stop().await;
}

#[tokio::test]
async fn nodes_with_a_backlog_take_turns() {
    let nodes = schemas::<3>().await;
    for node in &nodes {
        node.fill(job("a"), 200).await;
    }
    let (worker, mut calls) = Calls::of(worker_on(&nodes).concurrency(1));

    let mut starts = [0; 3];
    while starts.iter().sum::<u32>() < 60 {
        let call = calls.next().await;
        starts[call.context.node()] += 1;
        call.succeed();
    }

    // They are equal, unless a busy machine made a node so slow that it missed a turn.
    assert!(starts.iter().all(|starts| *starts >= 10), "{starts:?}");
    worker.running.abort();
}

#[tokio::test]
async fn idle_nodes_keep_no_slot_and_are_served_by_a_full_worker() {
    let nodes = schemas::<3>().await;
    let (worker, mut calls) = Calls::of(worker_on(&nodes).concurrency(6));
    nodes[1].fill(job("a"), 100).await;
    let mut running = Vec::new();
    for _ in 0..6 {
        running.push(calls.next().await);
    }

    nodes[2].enqueue(&job("a")).await.unwrap();

    while running.last().unwrap().context.node() != 2 {
        running.remove(0).succeed();
        running.push(calls.next().await);
    }
    assert!(count(&nodes[1], TaskState::Ready).await > 0);
    worker.running.abort();
}

#[tokio::test]
async fn a_task_that_finds_the_last_slot_taken_is_left_to_other_workers() {
    let (nodes, proxy) = (schemas::<2>().await, Proxy::start().await);
    let slow = unopened(&proxy.url()).schema(nodes[1].schema());
    let slow = slow.build().await.unwrap();
    let (worker, mut calls) = Calls::of(Worker::for_nodes([&*nodes[0], &slow]).concurrency(1));
    // Until both wait for work, which nothing shows.
    nodes[1].enqueue(&job("a")).await.unwrap();
    calls.next().await.succeed();
    has(&nodes[1], 1, TaskState::Done).await;
    tokio::time::sleep(Duration::from_secs(2)).await;

    let stall = proxy.stall_at(b"held up");
    let payload = turnwise::Payload::new("held up").unwrap();
    let id = nodes[1].enqueue(&job("a").payload(payload)).await.unwrap();
    soon(stall.begun.cancelled()).await;
    nodes[0].enqueue(&job("a")).await.unwrap();
    let _in_the_slot = calls.next().await;
    reaches(&nodes[1], id, TaskState::Leased).await;
    stall.ended.cancel();

    assert_eq!(reaches(&nodes[1], id, TaskState::Ready).await.attempts, 0);
    worker.running.abort();
}

#[tokio::test]
async fn a_claim_that_gets_no_answer_gives_up_its_slot() {
    let (nodes, proxy) = (schemas::<2>().await, Proxy::start().await);
    let silent = unopened(&proxy.url()).schema(nodes[0].schema());
    // So that nothing gives up on the claim itself.
    let silent = silent.stall_timeout(NEVER).build().await.unwrap();
    let payload = turnwise::Payload::new("held up").unwrap();
    nodes[0].enqueue(&job("a").payload(payload)).await.unwrap();
    let stall = proxy.stall_at(b"held up");
    let worker = Worker::for_nodes([&silent, &*nodes[1]]).services(false);
    let (worker, mut calls) = Calls::of(worker.concurrency(1));
    soon(stall.begun.cancelled()).await;

    nodes[1].fill(job("a"), 3).await;
    for _ in 0..3 {
        calls.next().await.succeed();
    }

    // The same claim is still under way, and its task is not lost.
    stall.ended.cancel();
    let late = calls.next().await;
    assert_eq!((late.context.node(), late.context.task().attempts), (0, 1));
    late.succeed();
    worker.stop().await;
}

#[tokio::test]
async fn a_commit_on_a_silent_node_loses_its_slot_with_its_lease() {
    let (nodes, proxy) = (schemas::<2>().await, Proxy::start().await);
    let silent = unopened(&proxy.url()).schema(nodes[0].schema());
    let worker = Worker::for_nodes([silent.into(), Node::from(&*nodes[1])]);
    let (worker, mut calls) = Calls::of(worker.concurrency(1).lease(Duration::from_secs(3)));
    nodes[0].enqueue(&job("a")).await.unwrap();
    let Call {
        context,
        result: _running,
    } = calls.next().await;
    let transaction = context.engine().pool().begin().await.unwrap();

    // It takes connections, and answers none.
    let deaf = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.lead_to(&format!("postgres://{}", deaf.local_addr().unwrap()));
    proxy.silence();
    nodes[1].enqueue(&job("a")).await.unwrap();

    tokio::select! {
        committed = context.commit(transaction) => panic!("it did not hang: {committed:?}"),
        call = calls.next() => assert_eq!(call.context.node(), 1),
    }
    worker.running.abort();
}

#[tokio::test]
async fn a_heartbeat_goes_to_the_node_of_its_task() {
    let nodes = schemas::<2>().await;
    for node in &nodes {
        assert_eq!(node.enqueue(&job("a")).await.unwrap(), 1);
    }
    let (worker, mut calls) = Calls::of(worker_on(&nodes).lease(Duration::from_secs(4)));
    let mut running = [calls.next().await, calls.next().await];
    running.sort_by_key(|call| call.context.node());
    let [mut cancelled, kept] = running;

    nodes[0].cancel(&Selection::all()).await.unwrap();
    cancelled.dropped().await;
    kept.context.set_progress("half").unwrap();

    let is_stored = async || nodes[1].task(1).await.unwrap().progress.is_some();
    eventually("the progress is stored", is_stored).await;
    kept.succeed();
    reaches(&nodes[1], 1, TaskState::Done).await;
    worker.stop().await;
}

#[tokio::test]
async fn a_shutdown_does_not_wait_for_a_node_that_never_opened() {
    let (harness, proxy) = (Harness::new().await, Proxy::start().await);
    proxy.refuse();
    let worker = Worker::for_nodes([unopened(&proxy.url()).into(), Node::from(&*harness)]);
    let (worker, mut calls) = Calls::of(worker.shutdown_grace(NEVER));
    harness.enqueue(&job("a")).await.unwrap();

    calls.next().await.succeed();

    soon(worker.stop()).await;
    assert_eq!(count(&harness, TaskState::Done).await, 1);
}

#[tokio::test]
async fn what_no_later_try_could_mend_is_refused_at_once() {
    let refusal = async |nodes: Vec<EngineBuilder>| {
        let worker = Worker::for_nodes(nodes).handle_others(|_| ready(Ok(())));
        soon(worker.run(pending())).await.unwrap_err().to_string()
    };
    assert_eq!(refusal(vec![]).await, "nodes: a worker needs at least one");
    let invalid = unopened(database_url()).scan_batch(0);
    assert!(refusal(vec![invalid]).await.starts_with("scan_batch: "));
}

#[tokio::test]
async fn the_command_serves_each_node_that_answers() {
    let (servers, down) = (
        join_all([1; 2].map(server_with)).await,
        Proxy::start().await,
    );
    down.refuse();
    let urls = [servers[0].0.url(), &down.url(), servers[1].0.url()].join(" ");
    let work = |flags: &[&str]| {
        let mut command = turnwise();
        command.env("TURNWISE_NODES", &urls).arg("work").args(flags);
        command.args([
            "--",
            "sh",
            "-c",
            "echo $TURNWISE_TASK_NODE:$TURNWISE_TASK_ID",
        ]);
        command
    };

    let mut worker = Running::start(&mut work(&[]));

    let ran = HashSet::from([worker.next_line(), worker.next_line()]);
    assert_eq!(ran, HashSet::from(["0:1".into(), "2:1".into()]));
    for (_, engine) in &servers {
        reaches(engine, 1, TaskState::Done).await;
    }
    finish(&mut work(&["--node", "nonsense"]), "").refused(2, &["--node"]);
    finish(&mut work(&["--direct-url", &down.url()]), "").refused(2, &["--direct-url", "--node"]);
}
