//! Claims under an `ordering` policy: page through the oldest tasks, and try each batch in the
//! policy's order.

use std::collections::{HashMap, VecDeque};

use super::Allowance;
use super::backlog::Backlog;
use crate::Result;
use crate::model::backlog::{Position, Ready};
use crate::model::duration::unix_millis;
use crate::model::seed;
use crate::policy::{Batch, BatchBuilder, Candidate, Guarded, MAX_ITEMS};

/// The most tasks that one read fetches when a claim has had to page on.
const READ_AHEAD: usize = 2000;

/// Leases up to `slots` tasks, and returns their ids in start order.
pub(crate) async fn claim(
    backlog: &mut impl Backlog,
    policy: &Guarded,
    allowance: &mut Allowance<'_>,
    slots: u32,
) -> Result<Vec<i64>> {
    let slots = slots.min(allowance.queue_room());
    if slots == 0 {
        return Ok(Vec::new());
    }
    let window = policy.window_for(slots).await?;
    let slots = slots as usize;
    let mut pages = Pages::new(
        (window.size as usize).min(MAX_ITEMS as usize),
        window.max_batches,
        slots,
    );
    let mut ordered = VecDeque::new();
    let mut leased = Vec::new();

    while leased.len() < slots && !backlog.is_cut_short() {
        // Enough tries to fill the claim, so that one statement leases them all.
        let mut tries: Vec<Ready> = Vec::new();
        let mut tried = Tried::default();
        while leased.len() + tries.len() < slots {
            let Some(task) = ordered.pop_front() else {
                let batch = pages.next(backlog, allowance).await?;
                if batch.is_empty() {
                    break;
                }
                ordered = order(policy, allowance, batch).await?;
                continue;
            };
            // A task that is skipped here has used its class's turn in the order.
            if !task.capable || !allowance.admits(&task.key, &task.task_type, &task.flow) {
                continue;
            }
            if !tried.add(&task, allowance) {
                // Whether it fits depends on how the tries before it go.
                ordered.push_front(task);
                break;
            }
            tries.push(task);
        }
        if tries.is_empty() {
            break;
        }
        let ids: Vec<i64> = tries.iter().map(|task| task.position.id).collect();
        let taken = backlog.lease(&ids).await?;
        for task in tries
            .iter()
            .filter(|task| taken.contains(&task.position.id))
        {
            let limited_type = allowance.rulings.limited(&task.task_type);
            allowance.spend(&task.key, limited_type.as_deref(), &task.flow);
            leased.push(task.position.id);
        }
    }
    Ok(leased)
}

/// How many tries each key, type and flow has, if it has a limit.
#[derive(Default)]
struct Tried(HashMap<[String; 3], u32>);

impl Tried {
    /// Counts one more, and returns whether all could start together.
    fn add(&mut self, task: &Ready, allowance: &Allowance<'_>) -> bool {
        let (key, task_type, flow) = (&*task.key, &*task.task_type, &*task.flow);
        let limits = [
            ([key, "", ""], allowance.room(key)),
            (["", task_type, ""], allowance.type_room(task_type)),
            ([key, "", flow], allowance.flow_room(key, flow)),
        ];
        limits
            .into_iter()
            .filter(|(_, room)| *room != u32::MAX)
            .all(|(subject, room)| {
                let count = self.0.entry(subject.map(String::from)).or_default();
                *count += 1;
                *count <= room
            })
    }
}

/// The queue in batches. Several are read at once, but each is ordered by itself.
struct Pages {
    size: usize,
    /// `None` means until the queue ends.
    batches_left: Option<usize>,
    batches_per_read: usize,
    unordered: VecDeque<Ready>,
    after: Option<Position>,
    ended: bool,
}

impl Pages {
    fn new(size: usize, max_batches: Option<u32>, slots: usize) -> Self {
        Self {
            size,
            batches_left: max_batches.map(|batches| batches as usize),
            batches_per_read: slots.div_ceil(size),
            unordered: VecDeque::new(),
            after: None,
            ended: false,
        }
    }

    /// The next batch that has a task which the worker is capable of; empty at the end. The order of
    /// any other batch could not matter, so the policy is not asked.
    async fn next(
        &mut self,
        backlog: &mut impl Backlog,
        allowance: &mut Allowance<'_>,
    ) -> Result<Vec<Ready>> {
        while self.batches_left != Some(0) {
            if self.unordered.is_empty() && !self.ended {
                let limit = self.size
                    * self
                        .batches_per_read
                        .min(self.batches_left.unwrap_or(usize::MAX));
                self.unordered = backlog.oldest(allowance, self.after, limit).await?.into();
                self.after = self.unordered.back().map(|task| task.position);
                self.ended = self.unordered.len() < limit;
                self.batches_per_read =
                    (self.batches_per_read * 2).min(READ_AHEAD.div_ceil(self.size));
            }
            self.batches_left = self.batches_left.map(|batches| batches - 1);
            let batch: Vec<_> = self
                .unordered
                .drain(..self.size.min(self.unordered.len()))
                .collect();
            if batch.is_empty() || batch.iter().any(|task| task.capable) {
                return Ok(batch);
            }
            if let (Some(after), None) = (self.after, self.batches_left)
                && self.unordered.is_empty()
                && !self.ended
            {
                self.after = backlog.skip_batches(allowance, after, self.size).await?;
                self.ended = self.after.is_none();
            }
        }
        Ok(Vec::new())
    }
}

async fn order(
    policy: &Guarded,
    allowance: &Allowance<'_>,
    tasks: Vec<Ready>,
) -> Result<VecDeque<Ready>> {
    let order = policy.order(&batch(allowance, &tasks)).await?;
    let mut tasks: Vec<Option<Ready>> = tasks.into_iter().map(Some).collect();
    Ok(order
        .into_iter()
        .filter_map(|index| tasks[index as usize].take())
        .collect())
}

fn batch(allowance: &Allowance<'_>, tasks: &[Ready]) -> Batch {
    let seed = seed(allowance.now.timestamp_millis(), tasks[0].position.id);
    let mut batch = BatchBuilder::new(allowance.queue, unix_millis(allowance.now), seed);
    for task in tasks {
        let candidate = Candidate {
            class: batch.class(&task.key, || allowance.controls.attributes(&task.key)),
            task_type: batch.task_type(&task.task_type),
            priority: task.position.priority,
            weight: allowance.weight(&task.key, task.weight),
            attempts: task.attempts,
            ready_at: unix_millis(task.position.available_at),
            deadline: task.deadline.map(unix_millis),
        };
        batch.push(candidate);
    }
    batch.build()
}
