//! One run: a durable cluster of its own, the fleet and the load, from start to verdict.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use sqlx::PgPool;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use turnwise::policy::Builtin;
use turnwise::{
    Engine, KeyChange, LimitChange, Missed, NewSchedule, NewTask, PolicySource, Selection,
};

use super::checker::{self, Verdict};
use super::clients::{Clients, any_queue};
use super::database::Database;
use super::fleet::Fleet;
use super::history::History;

/// `work` serves only the first.
pub const QUEUES: [&str; 2] = ["default", "other"];
pub const CAPPED: &str = "capped";
pub const CAP: u32 = 2;
pub const FLOW_CAP: u32 = 2;
pub const LIMITED_TYPE: &str = "flaky";
pub const TYPE_CAP: u32 = 4;
pub const LEASE: Duration = Duration::from_millis(1500);

const HTTP_WORKERS: usize = 6;

/// The producer keeps about this many tasks live, so the load suits the machine.
const BACKLOG: i64 = 150;

/// How often another worker comes to a queue that has yet to go on.
const CALL_EVERY: Duration = Duration::from_millis(200);

/// Only a run that has gone wrong waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

// Fields drop in order: the load, then the processes, then their database.
pub struct Run {
    load: JoinSet<()>,
    /// Workers that come for one claim, so that a queue never waits only because all others are busy.
    callers: JoinSet<()>,
    rng: Rng,
    stop_producing: CancellationToken,
    stop_working: CancellationToken,
    pub clients: Arc<Clients>,
    pub fleet: Fleet,
    /// The operator's handle. It runs no services and claims nothing.
    pub engine: Engine,
    pub database: Database,
}

impl Run {
    pub async fn start(seed: u64) -> Self {
        let database = Database::start().await;
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled");
        let engine = Engine::builder(database.pool.clone())
            .migrate(true)
            .compile_cache(cache);
        let engine = engine.build().await.unwrap();
        let fleet = Fleet::start(&database.proxy.url());
        let mut run = Self {
            load: JoinSet::new(),
            callers: JoinSet::new(),
            rng: Rng::with_seed(seed),
            stop_producing: CancellationToken::new(),
            stop_working: CancellationToken::new(),
            clients: Arc::new(Clients::new(fleet.addresses.clone())),
            fleet,
            engine,
            database,
        };
        run.sql(include_str!("audit.sql")).await;
        run.use_policy(quick_retries()).await;
        run.set_limits_and_schedule().await.unwrap();
        let are_up = async |run: &mut Self| run.fleet.addresses.all_known();
        assert!(run.tend_until(are_up).await, "{}", run.fleet.end_of_log());
        run.start_load();
        run
    }

    async fn set_limits_and_schedule(&self) -> turnwise::Result<()> {
        let engine = &self.engine;
        engine
            .set_key(&KeyChange::new(CAPPED).max_running(CAP))
            .await?;
        engine
            .set_key(&KeyChange::new("*").flow_max_running(Some(FLOW_CAP)))
            .await?;
        engine
            .set_limit(&LimitChange::task_type(LIMITED_TYPE).max_running(TYPE_CAP))
            .await?;
        let schedule = NewSchedule::new("each-second", "* * * * * *", NewTask::new("tick"));
        engine
            .set_schedule(&schedule.missed(Missed::All))
            .await
            .map(drop)
    }

    fn start_load(&mut self) {
        let mut rng = self.rng.fork();
        for _ in 0..HTTP_WORKERS {
            let (clients, stop, mut rng) =
                (self.clients.clone(), self.stop_working.clone(), rng.fork());
            self.load.spawn(async move {
                while !stop.is_cancelled() {
                    clients.work(any_queue(&mut rng), &mut rng).await;
                }
            });
        }
        let (clients, stop) = (self.clients.clone(), self.stop_producing.clone());
        let engine = self.engine.clone();
        self.load.spawn(async move {
            while !stop.is_cancelled() {
                let _tried_again = free_flows(&engine).await;
                if unfinished(engine.pool())
                    .await
                    .is_ok_and(|tasks| tasks < BACKLOG)
                {
                    clients.enqueue(&mut rng).await;
                }
                sleep(Duration::from_millis(50)).await;
            }
        });
    }

    /// Lets the queue drain with no more faults, stops everything, and checks the history.
    pub async fn finish(mut self) -> Verdict {
        self.use_policy(quick_retries()).await;
        // However slow the machine, some stale reports must have been tried.
        let woken = |run: &Self| run.clients.journal().counts.get("sleepers woken").copied();
        let is_exercised = self.tend_until(async |run| woken(run) >= Some(5)).await;
        self.stop_producing.cancel();
        self.load.join_next().await.unwrap().unwrap();
        patiently(async || self.engine.pause_schedule("each-second").await).await;
        let batches = self.clients.journal().batches.clone();
        for batch in batches {
            patiently(async || self.engine.close_batch(batch).await).await;
        }
        let is_empty = async |run: &mut Self| {
            free_flows(&run.engine).await.is_ok()
                && matches!(unfinished(run.engine.pool()).await, Ok(0))
        };
        if !(self.tend_until(is_empty).await && is_exercised) {
            let stall = format!(
                "the queue stalled; the log says:\n{}",
                self.fleet.end_of_log()
            );
            self.clients.journal().surprises.push(stall);
        }
        self.stop_working.cancel();
        self.load.join_all().await;
        self.callers.join_all().await;

        self.fleet.stop(&mut self.clients.journal());
        let history = History::read(&self.engine).await;
        checker::check(&history, &self.clients.journal())
    }

    /// Gives each queue a task, and waits until each has started one. Returns how long that took;
    /// more than `limit` goes into the journal.
    pub async fn await_progress(&mut self, after: &str, limit: Duration) -> Duration {
        let began = Instant::now();
        let last_change: i64 = patiently(async || {
            let last = sqlx::query_scalar("SELECT coalesce(max(number), 0) FROM public.audit");
            Ok(last.fetch_one(self.engine.pool()).await?)
        })
        .await;
        let tasks = QUEUES.map(|queue| NewTask::new("plain").queue(queue));
        let ids = patiently(async || self.engine.enqueue_all(&tasks).await).await;
        self.clients.journal().acknowledged.extend(ids);

        let (mut waiting, mut next_call) = (QUEUES.to_vec(), began);
        while !waiting.is_empty() && began.elapsed() <= limit {
            self.fleet.tend();
            if next_call <= Instant::now() {
                next_call = Instant::now() + CALL_EVERY;
                waiting.iter().for_each(|queue| self.call_on(queue));
            }
            sleep(Duration::from_millis(20)).await;
            let sql = "SELECT DISTINCT queue FROM public.audit WHERE number > $1 AND is_start";
            let started = sqlx::query_scalar::<_, String>(sql).bind(last_change);
            let started = started
                .fetch_all(self.engine.pool())
                .await
                .unwrap_or_default();
            waiting.retain(|queue| !started.iter().any(|started| started == queue));
        }
        if !waiting.is_empty() {
            let stall = format!("{waiting:?} started no task in {limit:?} after {after}");
            self.clients.journal().stalls.push(stall);
        }
        began.elapsed()
    }

    fn call_on(&mut self, queue: &'static str) {
        while let Some(ended) = self.callers.try_join_next() {
            ended.unwrap();
        }
        let (clients, mut rng) = (self.clients.clone(), self.rng.fork());
        self.callers
            .spawn(async move { clients.work(queue, &mut rng).await });
    }

    /// Keeps the fleet running until `is_over`, and returns whether that came about.
    pub async fn tend_until(&mut self, is_over: impl AsyncFn(&mut Self) -> bool) -> bool {
        let end = Instant::now() + PATIENCE;
        while Instant::now() < end {
            self.fleet.tend();
            if is_over(self).await {
                return true;
            }
            sleep(Duration::from_millis(20)).await;
        }
        false
    }

    pub async fn use_policy(&self, policy: PolicySource) {
        patiently(async || self.engine.use_policy(policy.clone()).await).await;
    }

    pub async fn sql(&self, sql: &'static str) {
        patiently(async || Ok(sqlx::raw_sql(sql).execute(self.engine.pool()).await?)).await;
    }
}

pub fn quick_retries() -> PolicySource {
    let config = r#"{"initial_delay": "50ms", "max_delay": "200ms", "max_attempts": 4}"#;
    PolicySource::from(Builtin::RetryWindow).config(config)
}

/// Repeats an operator's call for as long as the faults explain its failure.
pub async fn patiently<T>(call: impl AsyncFn() -> turnwise::Result<T>) -> T {
    let end = Instant::now() + PATIENCE;
    loop {
        match call().await {
            Err(error) if error.is_transient() && Instant::now() < end => {
                sleep(Duration::from_millis(100)).await;
            }
            result => return result.unwrap(),
        }
    }
}

/// Cancels the parked tasks that hold their flows.
async fn free_flows(engine: &Engine) -> turnwise::Result<()> {
    let parked = sqlx::query_scalar("SELECT id FROM turnwise.tasks WHERE parked AND ordered");
    let ids: Vec<i64> = parked.fetch_all(engine.pool()).await?;
    if !ids.is_empty() {
        engine.cancel(&Selection::all().ids(ids)).await?;
    }
    Ok(())
}

/// The tasks that are still to run, and the closed batches that will each add one.
async fn unfinished(pool: &PgPool) -> sqlx::Result<i64> {
    let tasks = "SELECT count(*) + (SELECT count(*) FROM turnwise.unended_batches WHERE closed)
                 FROM turnwise.tasks WHERE state <> 'parked'";
    sqlx::query_scalar(tasks).fetch_one(pool).await
}
