//! The statements that read whole tables.

use std::ops::AddAssign;

use sqlx::Row;

use crate::model::Timestamp;
use crate::model::rulings::Subject;
use crate::store::books::subject;
use crate::store::rows::count;
use crate::store::{Result, Store, Tx, sql};

/// One process, so that the other cores stay with claims, and memory enough not to spill to disk.
const CENSUS_SETTINGS: &str = "SET LOCAL plan_cache_mode = force_custom_plan; \
    SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL work_mem = '64MB'";

/// Some live tasks, by state.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Tally {
    pub ready: u64,
    pub delayed: u64,
    pub running: u64,
    pub retry_wait: u64,
    pub parked: u64,
    /// When the oldest ready task became ready.
    pub waiting_since: Option<Timestamp>,
}

impl Tally {
    pub fn failing(&self) -> u64 {
        self.retry_wait + self.parked
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.ready += other.ready;
        self.delayed += other.delayed;
        self.running += other.running;
        self.retry_wait += other.retry_wait;
        self.parked += other.parked;
        let times = self.waiting_since.into_iter().chain(other.waiting_since);
        self.waiting_since = times.min();
    }
}

/// The part of a queue that a [`Tally`] counts.
pub(crate) enum Group {
    Class {
        key: String,
        priority: i16,
        /// The highest that its tasks ask for.
        weight: u16,
    },
    Type(String),
}

/// What one class has lately been given.
pub(crate) struct ClassService {
    pub key: String,
    pub priority: i16,
    pub executions: u64,
    pub run_s: f64,
    /// What its last task asked for.
    pub weight: u16,
    /// Whether a claim found that a limit leaves it no room.
    pub held: bool,
}

/// The executions of one key that ended in one minute.
#[derive(Clone)]
pub(crate) struct Minute {
    /// None stands for all the keys that are not named.
    pub key: Option<String>,
    pub start: Timestamp,
    pub executions: u64,
}

/// A governor's limit on a key, a type or a queue.
pub(crate) struct Restraint {
    pub subject: Subject,
    pub governor: String,
    pub reason: String,
    /// Whether it lets nothing start, or only a probe.
    pub stops: bool,
}

impl Store {
    pub async fn begin_census(&self) -> Result<Tx<'static>> {
        self.begin_with(CENSUS_SETTINGS).await
    }
}

/// Each list pairs its items with their queues.
impl Tx<'_> {
    /// The size of the tables that a census reads.
    pub async fn census_bytes(&mut self) -> Result<u64> {
        count(&self.one(sql!("console/size")).await?, "bytes")
    }

    pub async fn tallies(&mut self, now: Timestamp) -> Result<Vec<(String, (Group, Tally))>> {
        self.all(sql!("console/tallies").bind("now", now), |row| {
            let group = match row.try_get("class_key")? {
                Some(key) => Group::Class {
                    key,
                    priority: row.try_get("priority")?,
                    weight: row.try_get::<i16, _>("weight")? as u16,
                },
                None => Group::Type(row.try_get("type")?),
            };
            let tally = Tally {
                ready: count(row, "ready")?,
                delayed: count(row, "delayed")?,
                running: count(row, "running")?,
                retry_wait: count(row, "retry_wait")?,
                parked: count(row, "parked")?,
                waiting_since: row.try_get("waiting_since")?,
            };
            Ok((row.try_get("queue")?, (group, tally)))
        })
        .await
    }

    pub async fn service(
        &mut self,
        since: Timestamp,
        now: Timestamp,
    ) -> Result<Vec<(String, ClassService)>> {
        let query = sql!("console/service")
            .bind("since", since)
            .bind("now", now);
        self.all(query, |row| {
            let service = ClassService {
                key: row.try_get("class_key")?,
                priority: row.try_get("priority")?,
                executions: count(row, "executions")?,
                run_s: row.try_get("run_s")?,
                weight: row.try_get::<i16, _>("weight")? as u16,
                held: row.try_get("held")?,
            };
            Ok((row.try_get("queue")?, service))
        })
        .await
    }

    /// The last hour, in which each queue's busiest `keys` are named; by queue, key and time.
    pub async fn minutes(&mut self, keys: usize, now: Timestamp) -> Result<Vec<(String, Minute)>> {
        let query = sql!("console/minutes")
            .bind("keys", keys as i64)
            .bind("now", now);
        self.all(query, |row| {
            let minute = Minute {
                key: row.try_get("class_key")?,
                start: row.try_get("minute")?,
                executions: count(row, "executions")?,
            };
            Ok((row.try_get("queue")?, minute))
        })
        .await
    }

    pub async fn restraints(&mut self, now: Timestamp) -> Result<Vec<(String, Restraint)>> {
        self.all_known(sql!("console/restraints").bind("now", now), |row| {
            let Some(subject) = subject(row)? else {
                return Ok(None);
            };
            let restraint = Restraint {
                subject,
                governor: row.try_get("governor")?,
                reason: row.try_get("reason")?,
                stops: row.try_get("stops")?,
            };
            Ok(Some((row.try_get("queue")?, restraint)))
        })
        .await
    }
}
