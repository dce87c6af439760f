//! A job server that owns its tables, and asks Turnwise's policies only for decisions.

use anyhow::Result;
use sqlx::postgres::PgRow;
use sqlx::{PgPool, Postgres, Row, Transaction};
use turnwise::own_tables::{DueRetry, Order, ReadyTask, RetryScan, RetryTable, Settlement};
use turnwise::policy::{Builtin, Failure, Sandbox, SandboxLimits};
use turnwise::{GateDecision, ScanReport, Timestamp};

pub const SCHEMA: &str = include_str!("schema.sql");

pub struct Server {
    pool: PgPool,
    order: Order,
    retries: RetryScan,
}

pub struct LockedJob {
    id: i64,
    transaction: Transaction<'static, Postgres>,
}

impl Server {
    pub async fn new(pool: PgPool) -> Result<Self> {
        let sandbox = Sandbox::new(SandboxLimits::default())?;
        Ok(Self {
            pool,
            order: Order::load(&sandbox, Builtin::PhpCompat.wasm(), "{}").await?,
            retries: RetryScan::load(&sandbox, Builtin::RetryWindow.wasm(), "{}").await?,
        })
    }

    /// Starts up to `slots` jobs of one batch, and returns their ids and tenants.
    pub async fn claim(&self, slots: u32) -> Result<Vec<(i64, String)>> {
        let now = sqlx::query_scalar("SELECT now()")
            .fetch_one(&self.pool)
            .await?;
        let batch: Vec<(i64, String, Timestamp)> = sqlx::query_as(
            "SELECT id, tenant, ready_at FROM jobs WHERE state = 'ready' ORDER BY ready_at, id LIMIT $1",
        )
        .bind(i64::from(self.order.window_for(slots).await?.size))
        .fetch_all(&self.pool)
        .await?;
        let batch = self
            .order
            .sort("jobs", now, batch, |(_, tenant, ready_at)| {
                ReadyTask::new("job", *ready_at).fairness_key(tenant)
            });

        let mut started = Vec::new();
        for (id, tenant, _) in batch.await? {
            let start = sqlx::query(
                "UPDATE jobs SET state = 'running', attempts = attempts + 1, execution_id = gen_random_uuid()
                 WHERE id = (SELECT id FROM jobs WHERE id = $1 AND state = 'ready' FOR UPDATE SKIP LOCKED)",
            );
            if start.bind(id).execute(&self.pool).await?.rows_affected() == 1 {
                started.push((id, tenant));
            }
            if started.len() == slots as usize {
                break;
            }
        }
        Ok(started)
    }

    /// Records that a running job failed.
    pub async fn fail(&self, id: i64) -> Result<Settlement> {
        let mut transaction = self.pool.begin().await?;
        let job = sqlx::query(
            "UPDATE jobs SET first_failed_at = coalesce(first_failed_at, now()), last_failed_at = now()
             WHERE id = $1 AND state = 'running' RETURNING *, now()",
        );
        let job = job.bind(id).fetch_one(&mut *transaction).await?;
        let settlement = self
            .retries
            .schedule(&failure(&job), job.get("now"))
            .await?;
        self.settle(LockedJob { id, transaction }, settlement.clone())
            .await?;
        Ok(settlement)
    }

    /// One pass of the retry scan.
    pub async fn scan(&self) -> Result<ScanReport> {
        Ok(self.retries.pass(self, 32).await?)
    }
}

impl RetryTable for Server {
    type Id = i64;
    type Locked = LockedJob;
    type Error = sqlx::Error;

    // One statement, so it commits by itself. `least` ignores a null.
    async fn select_and_stamp(&self, limit: u32) -> sqlx::Result<Vec<i64>> {
        sqlx::query_scalar(
            "WITH new AS (
                 SELECT job_id FROM job_retries WHERE checked_at IS NULL AND least(retry_at, expires_at) <= now()
                 ORDER BY least(retry_at, expires_at), job_id LIMIT $1
             ), stamped AS (
                 SELECT job_id FROM job_retries WHERE checked_at IS NOT NULL AND least(retry_at, expires_at) <= now()
                 ORDER BY checked_at, job_id LIMIT greatest($1 / 4, $1 - (SELECT count(*) FROM new))
             )
             UPDATE job_retries SET checked_at = now()
             WHERE job_id IN (
                 SELECT job_id FROM job_retries
                 WHERE job_id IN (TABLE stamped UNION ALL (TABLE new LIMIT $1 - (SELECT count(*) FROM stamped)))
                 FOR UPDATE SKIP LOCKED
             )
             RETURNING job_id",
        )
        .bind(i64::from(limit))
        .fetch_all(&self.pool)
        .await
    }

    async fn lock(&self, id: i64) -> sqlx::Result<Option<(LockedJob, DueRetry)>> {
        let mut transaction = self.pool.begin().await?;
        let job = sqlx::query(
            "SELECT jobs.*, retry_at, now() FROM jobs JOIN job_retries ON job_id = id
             WHERE id = $1 AND least(retry_at, expires_at) <= now() FOR UPDATE SKIP LOCKED",
        );
        let job = job.bind(id).fetch_optional(&mut *transaction).await?;
        Ok(job.map(|job| {
            let due = DueRetry::new(failure(&job), job.get("retry_at"), job.get("now"));
            (LockedJob { id, transaction }, due)
        }))
    }

    async fn gate(&self, job: &mut LockedJob) -> sqlx::Result<GateDecision> {
        let online =
            sqlx::query_scalar("SELECT online FROM nodes JOIN jobs ON node = name WHERE id = $1");
        Ok(
            match online.bind(job.id).fetch_one(&mut *job.transaction).await? {
                true => GateDecision::Offer,
                false => GateDecision::Defer(std::time::Duration::from_secs(30)),
            },
        )
    }

    async fn settle(&self, mut job: LockedJob, settlement: Settlement) -> sqlx::Result<()> {
        let write = match settlement {
            Settlement::Offer => sqlx::query(
                "WITH retry AS (DELETE FROM job_retries WHERE job_id = $1)
                 UPDATE jobs SET state = 'ready', ready_at = now() WHERE id = $1",
            )
            .bind(job.id),
            Settlement::Wait { retry_at, expires_at } => sqlx::query(
                "WITH job AS (UPDATE jobs SET state = 'waiting' WHERE id = $1)
                 INSERT INTO job_retries VALUES ($1, $2, $3)
                 ON CONFLICT (job_id) DO UPDATE SET retry_at = $2, expires_at = $3, checked_at = NULL",
            )
            .bind(job.id)
            .bind(retry_at)
            .bind(expires_at),
            Settlement::Park(reason) => sqlx::query(
                "WITH retry AS (DELETE FROM job_retries WHERE job_id = $1),
                      event AS (INSERT INTO job_events VALUES ($1, 'parked'))
                 UPDATE jobs SET state = 'parked', reason = $2 WHERE id = $1",
            )
            .bind(job.id)
            .bind(reason),
        };
        write.execute(&mut *job.transaction).await?;
        job.transaction.commit().await
    }
}

/// A row of `jobs`, as a retry policy sees it.
fn failure(job: &PgRow) -> Failure {
    let millis = |time: Timestamp| time.timestamp_millis().cast_unsigned();
    let attempts = job.get::<i32, _>("attempts").cast_unsigned();
    Failure {
        key: job.get("tenant"),
        attempts,
        enqueued_at: millis(job.get("created_at")),
        first_failed_at: millis(job.get("first_failed_at")),
        last_failed_at: millis(job.get("last_failed_at")),
        deadline: job.get::<Option<_>, _>("deadline").map(millis),
        // Random, and fixed for one attempt.
        seed: job
            .get::<sqlx::types::Uuid, _>("execution_id")
            .as_u64_pair()
            .0,
        ..Failure::default()
    }
}
