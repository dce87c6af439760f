//! Orders a server's own candidates.

use super::Loaded;
use crate::model::duration::unix_millis;
use crate::model::{GivenKey, names, seed};
use crate::policy::{
    Batch, BatchBuilder, BatchClass, Candidate, Interface, MAX_ITEMS, Sandbox, Window,
};
use crate::{DEFAULT_CLASS, Invalid, KeyCase, Result, Timestamp};

/// An `ordering` policy, such as `php-compat`. Clones share it.
#[derive(Debug, Clone)]
pub struct Order(Loaded);

impl Order {
    /// Compiles a component, which blocks as [`Sandbox::compile`] does, and gives it its JSON config.
    pub async fn load(sandbox: &Sandbox, wasm: &[u8], config: &str) -> Result<Self> {
        let loaded = Loaded::new(sandbox, wasm, config, Interface::Ordering);
        loaded.await.map(Self)
    }

    /// How many candidates to read at a time for a claim of `slots`.
    pub async fn window_for(&self, slots: u32) -> Result<Window> {
        let policy = self.0.guarded();
        let window = policy.window_for(slots).await;
        self.0.log_faults(&policy);
        Ok(window?)
    }

    /// Puts one batch of `rows`, read by priority and then age, into the order in which to try them.
    pub async fn sort<Row>(
        &self,
        queue: &str,
        now: Timestamp,
        rows: Vec<Row>,
        describe: impl Fn(&Row) -> ReadyTask,
    ) -> Result<Vec<Row>> {
        Invalid::check_range("rows", 0..=MAX_ITEMS as usize, rows.len())?;
        if rows.is_empty() {
            return Ok(rows);
        }
        let batch = batch(queue, now, &rows.iter().map(describe).collect::<Vec<_>>());
        let policy = self.0.guarded();
        let order = policy.order(&batch).await;
        self.0.log_faults(&policy);
        let mut rows: Vec<Option<Row>> = rows.into_iter().map(Some).collect();
        let order = order?.into_iter();
        Ok(order
            .filter_map(|index| rows[index as usize].take())
            .collect())
    }
}

/// What a policy is told about one row. A number out of range counts as the nearest one in range.
#[derive(Debug, Clone)]
#[must_use]
pub struct ReadyTask {
    task_type: String,
    class: BatchClass,
    candidate: Candidate,
}

impl ReadyTask {
    /// A task with priority 5, weight 1 and no key.
    pub fn new(task_type: impl Into<String>, ready_at: Timestamp) -> Self {
        Self {
            task_type: task_type.into(),
            class: BatchClass {
                key: DEFAULT_CLASS.into(),
                attributes: String::new(),
            },
            candidate: Candidate {
                priority: 5,
                weight: 1,
                ready_at: unix_millis(ready_at),
                ..Candidate::default()
            },
        }
    }

    /// 0 to 9, lower first.
    pub fn priority(mut self, priority: u8) -> Self {
        self.candidate.priority = priority.min(*names::PRIORITIES.end());
        self
    }

    /// The tenant. It is trimmed and lower-cased; a blank key counts as not set.
    pub fn fairness_key(mut self, key: impl AsRef<str>) -> Self {
        let key = GivenKey::unless_blank(key.as_ref());
        self.class.key = key.map_or(DEFAULT_CLASS.into(), |key| key.under(KeyCase::Fold));
        self
    }

    /// 1 to 1000.
    pub fn fairness_weight(mut self, weight: u16) -> Self {
        self.candidate.weight = weight.clamp(*names::WEIGHTS.start(), *names::WEIGHTS.end());
        self
    }

    /// JSON about the tenant. The policy sees that of each key's first row.
    pub fn attributes(mut self, json: impl Into<String>) -> Self {
        self.class.attributes = json.into();
        self
    }

    /// The attempts made so far.
    pub fn attempts(mut self, attempts: u32) -> Self {
        self.candidate.attempts = attempts;
        self
    }

    /// When the task stops being worth starting.
    pub fn deadline(mut self, deadline: impl Into<Option<Timestamp>>) -> Self {
        self.candidate.deadline = deadline.into().map(unix_millis);
        self
    }
}

fn batch(queue: &str, now: Timestamp, tasks: &[ReadyTask]) -> Batch {
    let seed = seed(now.timestamp_micros(), tasks.len() as i64);
    let mut batch = BatchBuilder::new(queue, unix_millis(now), seed);
    for task in tasks {
        let candidate = Candidate {
            class: batch.class(&task.class.key, || task.class.attributes.clone()),
            task_type: batch.task_type(&task.task_type),
            ..task.candidate
        };
        batch.push(candidate);
    }
    batch.build()
}
