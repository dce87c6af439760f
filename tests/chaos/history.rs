//! The evidence: what the database saw happen, and what the clients said and were told.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;
use sqlx::Row;
use turnwise::{Engine, EventKind, Task, Timestamp};
use uuid::Uuid;

/// One lease. The attempt is part of it, so that the checker need not trust execution ids to differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Execution {
    pub task: i64,
    pub id: Uuid,
    pub attempt: u32,
}

impl Execution {
    pub fn of(task: &Task) -> Self {
        Self {
            task: task.id,
            id: task.execution_id.unwrap(),
            attempt: task.attempts,
        }
    }
}

/// The clients' side.
#[derive(Default)]
pub struct Journal {
    pub acknowledged: Vec<i64>,
    /// Each was closed before the run ended.
    pub batches: Vec<i64>,
    /// Leases that claims returned, and those that heartbeats extended, with their promised ends.
    pub granted: Vec<(Execution, Timestamp)>,
    pub extended: Vec<(Execution, Timestamp)>,
    /// Executions whose holder did the work, written down before it says so.
    pub worked: HashSet<Execution>,
    /// Outcomes that a host accepted: `completed`, `failed` or `released`.
    pub accepted: Vec<(Execution, &'static str)>,
    /// Faults after which a queue with work started no task in time.
    pub stalls: Vec<String>,
    /// Replies and crashes that no fault excuses.
    pub surprises: Vec<String>,
    pub counts: Counts,
}

pub type Counts = BTreeMap<&'static str, usize>;

pub fn count(counts: &mut Counts, what: &'static str) {
    *counts.entry(what).or_default() += 1;
}

/// A task as one statement left it.
#[derive(Debug)]
pub struct Change {
    pub at: Timestamp,
    pub execution: Execution,
    pub queue: String,
    pub key: String,
    pub task_type: String,
    pub flow: String,
    pub ordered: bool,
    pub batch: Option<i64>,
    pub metadata: Value,
    /// A live state, `done` or `cancelled`; or `deleted`, for a task that left no trace.
    pub state: String,
    pub leased_until: Option<Timestamp>,
    pub outcome: Option<String>,
}

/// The database's side.
pub struct History {
    pub changes: Vec<Change>,
    /// By task, as a reader of the event log counts them.
    pub park_events: HashMap<i64, usize>,
}

const CHANGES: &str = "
    SELECT a.*, f.state AS finished_as
    FROM public.audit AS a LEFT JOIN turnwise.finished AS f ON f.id = a.task AND a.state = 'deleted'
    ORDER BY number";

impl History {
    pub async fn read(engine: &Engine) -> Self {
        let rows = sqlx::query(CHANGES).fetch_all(engine.pool()).await.unwrap();
        let changes = rows.iter().map(|row| Change {
            at: row.get("at"),
            execution: Execution {
                task: row.get("task"),
                id: row.get::<Option<_>, _>("execution").unwrap_or_default(),
                attempt: row.get::<i32, _>("attempt") as u32,
            },
            queue: row.get("queue"),
            key: row.get("key"),
            task_type: row.get("type"),
            flow: row.get("flow"),
            ordered: row.get("ordered"),
            batch: row.get("batch"),
            metadata: serde_json::from_str(row.get::<Option<_>, _>("metadata").unwrap_or("null"))
                .unwrap(),
            state: row
                .get::<Option<_>, _>("finished_as")
                .unwrap_or_else(|| row.get("state")),
            leased_until: row.get("leased_until"),
            outcome: row.get("outcome"),
        });
        let (mut park_events, mut cursor) = (HashMap::new(), 0);
        loop {
            let events = engine.events(cursor, 1000).await.unwrap();
            let Some(last) = events.last() else { break };
            cursor = last.cursor;
            for event in events
                .iter()
                .filter(|event| event.kind == EventKind::Parked)
            {
                *park_events.entry(event.task_id.unwrap()).or_default() += 1;
            }
        }
        Self {
            changes: changes.collect(),
            park_events,
        }
    }
}
