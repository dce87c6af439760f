//! An engine on a schema of its own, with the steps that most tests take.

use std::ops::Deref;
use std::time::Duration;

use sqlx::postgres::{PgPoolOptions, PgRow};
use sqlx::{AssertSqlSafe, PgPool, Postgres, Row, Transaction};
use turnwise::policy::Builtin;
use turnwise::testing::ManualClock;
use turnwise::{
    Claim, Engine, EngineBuilder, Event, EventKind, Failure, NewTask, PolicySource, Task,
};

use super::database::{database_url, unique_schema};

/// An engine whose clock stands still until the test moves it.
pub struct Harness {
    pub engine: Engine,
    pub clock: ManualClock,
}

impl Deref for Harness {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}

impl Harness {
    pub async fn new() -> Self {
        Self::with(|builder| builder).await
    }

    pub async fn with(configure: impl FnOnce(EngineBuilder) -> EngineBuilder) -> Self {
        let engine = configure(builder(&unique_schema()).await.migrate(true))
            .build()
            .await
            .unwrap();
        Self {
            clock: ManualClock::install(&engine).await.unwrap(),
            engine,
        }
    }

    pub async fn using(policy: impl Into<PolicySource>) -> Self {
        let harness = Self::new().await;
        harness.use_policy(policy).await.unwrap();
        harness
    }

    pub async fn fair() -> Self {
        Self::using(Builtin::FairShare).await
    }

    /// Another host on the same schema, with a pool of its own.
    pub async fn second_host(&self) -> Engine {
        builder(self.schema()).await.build().await.unwrap()
    }

    pub async fn advance(&self, seconds: u64) {
        self.clock
            .advance(Duration::from_secs(seconds))
            .await
            .unwrap();
    }

    /// Enqueues `count` copies of `task`.
    pub async fn fill(&self, task: NewTask, count: usize) -> Vec<i64> {
        self.enqueue_all(&vec![task; count]).await.unwrap()
    }

    /// Claims up to `max` tasks from the default queue.
    pub async fn take(&self, max: u32) -> Vec<Task> {
        self.claim(&Claim::default().max(max)).await.unwrap()
    }

    pub async fn take_one(&self) -> Task {
        self.take(1).await.pop().expect("a claimable task")
    }

    /// Enqueues `task`, claims it and fails it.
    pub async fn failed(&self, task: NewTask, failure: Failure) -> Task {
        let id = self.enqueue(&task).await.unwrap();
        let claimed = self.take_one().await;
        assert_eq!(claimed.id, id);
        self.fail(claimed.lease(), failure).await.unwrap()
    }

    /// Holds the tasks' locks on another connection until the result is dropped.
    pub async fn hold(&self, ids: &[i64]) -> Transaction<'static, Postgres> {
        let mut holder = self.pool().begin().await.unwrap();
        let lock = self.in_schema("SELECT FROM turnwise.tasks WHERE id = ANY ($1) FOR UPDATE");
        sqlx::query(lock)
            .bind(ids)
            .execute(&mut *holder)
            .await
            .unwrap();
        holder
    }

    /// Runs SQL in which `turnwise.` stands for this schema.
    pub async fn sql(&self, sql: &str) -> Vec<PgRow> {
        sqlx::raw_sql(self.in_schema(sql))
            .fetch_all(self.pool())
            .await
            .unwrap()
    }

    pub async fn rows_in(&self, table: &str) -> i64 {
        self.sql(&format!("SELECT count(*) FROM turnwise.{table}"))
            .await[0]
            .get(0)
    }

    pub async fn events_of(&self, kind: EventKind) -> Vec<Event> {
        let mut events = self.events(0, 100_000).await.unwrap();
        events.retain(|event| event.kind == kind);
        events
    }

    pub fn in_schema(&self, sql: &str) -> AssertSqlSafe<String> {
        AssertSqlSafe(sql.replace("turnwise.", &format!("\"{}\".", self.schema())))
    }
}

pub async fn pool() -> PgPool {
    PgPoolOptions::new()
        .max_connections(8)
        .connect(database_url())
        .await
        .unwrap()
}

/// A builder for `schema` that shares compiled policies with the other tests.
pub async fn builder(schema: &str) -> EngineBuilder {
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled-policies");
    Engine::builder(pool().await)
        .schema(schema)
        .compile_cache(cache)
}

/// A task of the type `job` for this fairness key.
pub fn job(key: &str) -> NewTask {
    NewTask::new("job").fairness_key(key)
}

/// One of the components in `tests/guests`, which binds though it may fault.
pub fn guest(name: &str) -> PolicySource {
    let path = format!("{}/tests/guests/{name}.wasm", env!("CARGO_MANIFEST_DIR"));
    PolicySource::new(name, std::fs::read(path).unwrap()).unchecked()
}

pub fn ids(tasks: &[Task]) -> Vec<i64> {
    tasks.iter().map(|task| task.id).collect()
}

pub fn keys(tasks: &[Task]) -> Vec<&str> {
    tasks.iter().map(Task::class).collect()
}

/// How many of `tasks` belong to `key`.
pub fn share(tasks: &[Task], key: &str) -> usize {
    tasks.iter().filter(|task| task.class() == key).count()
}

/// Waits for something that another task or process does. The limit only ends a failing test.
pub async fn eventually(what: &str, mut happened: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !happened().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let result = tokio::time::timeout(Duration::from_secs(120), waiting).await;
    assert!(result.is_ok(), "gave up waiting until {what}");
}
