//! The two round trips of a dispatch, and the single one that an idle queue needs.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use serde::Serialize;
use sqlx::Row;
use tokio::time::Instant;
use uuid::Uuid;

use super::backlog::{self, Address, Appetite, ClassRow, LineRow, Page, Search};
use super::flows::FlowTurn;
use super::governors::queue_rulings;
use super::keys::layers;
use super::rows::{column, count, or_default, to_json};
use super::script::{Replies, Script, Slot, inline_sql};
use super::transaction::Inner;
use super::{Result, Store, TaskRow, Tx, sql};
use crate::model::backlog::{Charge, Tiers};
use crate::model::duration::interval;
use crate::model::rulings::{Ruling, Rulings};
use crate::model::{Claim, Layer, Lease, Task, Timestamp};

/// What the first round trip asks for.
pub(crate) struct Opening<'a> {
    pub queue: &'a str,
    pub by_age: bool,
    /// As in `fold_queue.sql`.
    pub burst_size: usize,
    pub reads: Vec<FirstRead<'a>>,
    pub request_ids: Vec<String>,
}

pub(crate) struct FirstRead<'a> {
    pub search: Search<'a>,
    pub appetite: Appetite,
    pub line: bool,
    pub classes: bool,
}

/// What the first round trip brings.
pub(crate) struct Opened {
    pub now: Timestamp,
    /// All was read after this moment, so a claim that began before it can still join.
    pub read_after: Instant,
    pub revision: i64,
    pub tiers: Tiers,
    /// The binding under which the passes were earned; `None` for a queue that nobody uses.
    pub policy_revision: Option<i64>,
    pub arrivals: i64,
    pub behind: bool,
    pub in_burst: bool,
    /// Whether key settings have changed since the queue's holds and passes were set.
    pub needs_review: bool,
    /// The settings of the key `*`.
    pub defaults: Vec<Layer>,
    /// The bindings whose rulings count; `None` for a queue that nobody uses.
    pub governors: Option<Vec<i64>>,
    pub rulings: Rulings,
    /// Whether the watchdog may want some task started.
    pub has_overdue: bool,
    /// For each of [`Opening::reads`].
    pub pages: Vec<FirstPages>,
    /// The live leases of each request id that has some.
    pub recalled: HashMap<String, Vec<Lease>>,
}

pub(crate) struct FirstPages {
    pub line: Option<Page<LineRow>>,
    pub classes: Option<Page<ClassRow>>,
}

/// What the second round trip writes, and asks for.
pub(crate) struct Closing {
    pub queue: String,
    pub now: Timestamp,
    pub leases: Vec<NewLease>,
    /// Whether [`Tx::lock_ready`] has locked their tasks.
    pub held: bool,
    pub decisions: Decisions,
    /// The tasks to send back: those of the new leases and of the recalled ones.
    pub wanted: Vec<i64>,
    pub wants_next_due: bool,
}

pub(crate) struct NewLease {
    pub lease: Lease,
    pub address: Address,
    pub length: Duration,
}

/// All that a dispatch changes besides its tasks, as `close_dispatch.sql` reads it.
#[derive(Default, Serialize)]
pub(crate) struct Decisions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tiers: Option<Tiers>,
    pub lanes: Vec<LaneMove>,
    pub classes: Vec<ClassChange>,
    pub turns: Vec<FlowTurn>,
    pub holds: Vec<KeyHold>,
    pub buckets: Vec<SpentBucket>,
    pub requests: Vec<RequestLeases>,
    pub rulings: Vec<Ruling>,
    /// The overdue tasks that were started.
    pub rescued: Vec<i64>,
}

/// The lane has no ready task before this place.
#[derive(Serialize)]
pub(crate) struct LaneMove {
    pub address: Address,
    pub from_at: Timestamp,
    pub from_id: i64,
    /// That of its flow, if it was served.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<i64>,
    /// Whether its flow is at its cap.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
}

#[derive(Serialize)]
pub(crate) struct ClassChange {
    pub address: Address,
    #[serde(flatten)]
    pub charge: Option<Charge>,
}

#[derive(Serialize)]
pub(crate) struct KeyHold {
    pub key: String,
    /// `None` if only an ended lease or a changed setting can give the key room.
    pub until: Option<Timestamp>,
}

#[derive(Serialize)]
pub(crate) struct SpentBucket {
    pub key: String,
    pub spent: f64,
    pub full_at: Timestamp,
}

#[derive(Serialize)]
pub(crate) struct RequestLeases {
    pub id: String,
    pub task_ids: Vec<i64>,
    pub execution_ids: Vec<Uuid>,
}

impl RequestLeases {
    pub fn new(id: &str, leases: &[Lease]) -> Self {
        Self {
            id: id.into(),
            task_ids: column(leases, |lease| lease.id),
            execution_ids: column(leases, |lease| lease.execution_id),
        }
    }
}

pub(crate) struct Closed {
    /// False if a task had changed or was locked. Then none is leased, and nothing charged.
    pub written: bool,
    pub tasks: HashMap<Lease, Task>,
    pub due_in: Option<Duration>,
}

/// The queue had one due task or none.
pub(crate) struct NoChoice {
    pub task: Option<Task>,
    pub arrivals: i64,
    pub due_in: Option<Duration>,
}

struct OpeningSlots {
    lock: Slot,
    queue: Slot,
    reads: Vec<(Option<Slot>, Option<Slot>)>,
    recalled: Option<Slot>,
}

impl Store {
    /// Begins, takes the queue's lock, folds and reads.
    pub async fn open_dispatch(&self, opening: &Opening<'_>) -> Result<(Tx<'static>, Opened)> {
        let mut script = self.script();
        script.begin();
        // So that the lock is not held while the disk is flushed: see `flush_commits.sql`.
        script.command("SET LOCAL synchronous_commit = off");
        let slots = opening.write(self, &mut script)?;
        let (connection, replies) = script.start().await?;
        let tx = Tx {
            store: self.clone(),
            inner: Inner::Own(connection),
        };
        Ok((tx, opening.read(&replies, slots)?))
    }

    /// Leases the queue's only due task, as `lease_sole_task.sql` describes. `None` if a policy has
    /// a choice to make. `policy_revision` is that of a sharing policy.
    pub async fn lease_sole_task(
        &self,
        claim: &Claim,
        revision: i64,
        policy_revision: Option<i64>,
    ) -> Result<Option<NoChoice>> {
        let statement = inline_sql!("dispatch/sole_task")
            .bind("queue", claim.queue.as_str())
            .bind("revision", revision)
            .bind("policy_revision", policy_revision)
            .bind("types", claim.filter.types.as_deref())
            .bind("capabilities", claim.filter.capabilities.as_slice())
            .bind("execution_id", Uuid::new_v4())
            .bind("length_us", microseconds(claim.lease))
            .bind("request_id", claim.request_id.as_deref());
        let mut script = self.script();
        script.begin();
        script.push(self.lock_queue(&claim.queue))?;
        let slot = script.push(statement)?;
        let replies = script.commit_alone().await?;
        let row = replies.one(slot)?;
        let task = match row.try_get("finding")? {
            "one" => Some(TaskRow::read_task(row)?),
            "nothing" => None,
            _ => return Ok(None),
        };
        let due_in = row.try_get::<Option<i64>, _>("due_in_us")?;
        Ok(Some(NoChoice {
            task,
            arrivals: or_default(row, "arrivals")?,
            due_in: due_in.map(|micros| Duration::from_micros(micros as u64)),
        }))
    }
}

impl Tx<'_> {
    /// Folds and reads again, in a dispatch that is open.
    pub async fn reopen_dispatch(&mut self, opening: &Opening<'_>) -> Result<Opened> {
        let store = self.store.clone();
        let mut script = store.script();
        let slots = opening.write(&store, &mut script)?;
        let replies = script.run(self.connection()?).await?;
        opening.read(&replies, slots)
    }

    /// Locks those of `tasks` that are still ready at their addresses and that nobody else holds.
    pub async fn lock_ready(&mut self, tasks: &[(i64, Address)]) -> Result<Vec<i64>> {
        let query = sql!("dispatch/lock_ready")
            .bind("ids", column(tasks, |(id, _)| *id))
            .bind(
                "addresses",
                column(tasks, |(_, address)| address.to_string()),
            );
        self.all(query, |row| row.try_get("id")).await
    }

    /// Leases, charges and commits. Payloads are sent only then, so that a host which stops reading
    /// holds no lock. When this returns, the leases are durable.
    pub async fn close_dispatch(mut self, mut closing: Closing) -> Result<Closed> {
        let (queue, now) = (closing.queue.as_str(), closing.now);
        closing.leases.sort_unstable_by_key(|new| new.lease.id);
        let leases = &closing.leases;
        let decisions = to_json(&closing.decisions)?;
        let store = self.store.clone();
        let mut script = store.script();
        let close = script.push(
            inline_sql!("dispatch/close")
                .bind("queue", queue)
                .bind("now", now)
                .bind("decisions", decisions.as_str())
                .bind("ids", column(leases, |new| new.lease.id))
                .bind("addresses", column(leases, |new| new.address))
                .bind(
                    "execution_ids",
                    column(leases, |new| new.lease.execution_id),
                )
                .bind("lengths_us", column(leases, |new| microseconds(new.length)))
                .bind("held", closing.held),
        )?;
        let next_due = inline_sql!("dispatch/next_due")
            .bind("queue", queue)
            .bind("now", now);
        let next_due = closing
            .wants_next_due
            .then(|| script.push(next_due))
            .transpose()?;
        let mut found = None;
        if !closing.wanted.is_empty() {
            script.command("COMMIT");
            script.begin();
            found = Some(script.push(inline_sql!("leases/find").bind("ids", closing.wanted))?);
            script.push(inline_sql!("dispatch/flush"))?;
        }
        let replies = script.commit(self.connection()?).await?;
        if let Inner::Own(connection) = self.inner {
            store.keep_warm(connection);
        }

        let due_at: Option<Timestamp> = match next_due {
            Some(slot) => replies.one(slot)?.try_get("due_at")?,
            None => None,
        };
        let tasks = found.map_or(&[][..], |slot| replies.rows(slot)).iter();
        let tasks = tasks.map(|row| TaskRow::read_task(row).map(|task| (task.lease(), task)));
        Ok(Closed {
            written: replies.one(close)?.try_get("written")?,
            tasks: tasks.collect::<Result<_>>()?,
            due_in: due_at.and_then(|due_at| (due_at - now).to_std().ok()),
        })
    }
}

impl Opening<'_> {
    fn write(&self, store: &Store, script: &mut Script<'_>) -> Result<OpeningSlots> {
        let lock = script.push(store.lock_queue(self.queue))?;
        let queue = script.push(
            inline_sql!("dispatch/open")
                .bind("queue", self.queue)
                .bind("by_age", self.by_age)
                .bind("burst_size", self.burst_size as i32),
        )?;
        let mut reads = Vec::new();
        for &FirstRead {
            search,
            appetite,
            line,
            classes,
        } in &self.reads
        {
            let line = line.then(|| script.push(search.line(None, appetite.tasks)));
            let classes = classes.then(|| script.push(search.classes(None, appetite)));
            reads.push((line.transpose()?, classes.transpose()?));
        }
        let recall = || {
            let statement = inline_sql!("dispatch/recall").bind("queue", self.queue);
            script.push(statement.bind("request_ids", self.request_ids.as_slice()))
        };
        let recalled = (!self.request_ids.is_empty()).then(recall).transpose()?;
        Ok(OpeningSlots {
            lock,
            queue,
            reads,
            recalled,
        })
    }

    fn read(&self, replies: &Replies, slots: OpeningSlots) -> Result<Opened> {
        let mut pages = Vec::new();
        for (read, (line, classes)) in self.reads.iter().zip(slots.reads) {
            let read_classes =
                |slot| backlog::classes(replies.rows(slot), self.by_age, read.appetite);
            pages.push(FirstPages {
                line: line
                    .map(|slot| backlog::line(replies.rows(slot)))
                    .transpose()?,
                classes: classes.map(read_classes).transpose()?,
            });
        }
        let mut recalled = HashMap::<String, Vec<Lease>>::new();
        for row in slots.recalled.map_or(&[][..], |slot| replies.rows(slot)) {
            let lease = Lease::new(row.try_get("id")?, row.try_get("execution_id")?);
            recalled
                .entry(row.try_get("request_id")?)
                .or_default()
                .push(lease);
        }
        let row = replies.one(slots.queue)?;
        Ok(Opened {
            now: row.try_get("moment")?,
            read_after: replies.sent
                + Duration::from_micros(count(replies.one(slots.lock)?, "waited_us")?),
            revision: row.try_get("revision")?,
            tiers: Tiers {
                virtual_times: or_default(row, "virtual_times")?,
                turns: or_default(row, "turns")?,
                young_starts: or_default(row, "young_starts")?,
                reserved: or_default(row, "reserved")?,
                rescue_pause: or_default(row, "rescue_pause")?,
            },
            policy_revision: row.try_get("policy_revision")?,
            arrivals: or_default(row, "arrivals")?,
            behind: or_default(row, "behind")?,
            in_burst: or_default(row, "in_burst")?,
            needs_review: or_default(row, "needs_review")?,
            governors: row.try_get("governors")?,
            rulings: queue_rulings(row)?,
            has_overdue: or_default(row, "has_overdue")?,
            defaults: layers(row)?,
            pages,
            recalled,
        })
    }
}

/// Random UUIDs, with one system call for all of them.
pub(crate) fn execution_ids(count: usize) -> Result<Vec<Uuid>> {
    let mut random = vec![[0; 16]; count];
    getrandom::fill(random.as_flattened_mut()).map_err(io::Error::other)?;
    let version_4 = |bytes| uuid::Builder::from_random_bytes(bytes).into_uuid();
    Ok(random.into_iter().map(version_4).collect())
}

pub(super) fn microseconds(duration: Duration) -> i64 {
    interval(duration).num_microseconds().unwrap_or(i64::MAX)
}
