//! Keeps a task that kills its worker from using up the attempts of the tasks beside it.
//!
//! When a worker dies all its leases expire, and nothing tells which task was at fault. They come
//! back together, so they would die together until all were parked. So a task on its third or later
//! attempt, whose last failure was an expired lease, is a *suspect*, and a worker holds only one
//! suspect at a time. An innocent one then ends, and the culprit dies among tasks that can afford it.
//!
//! The worker's other slots stay in use. Were they emptied for each suspect, one tenant's long
//! task could hold up every other tenant.

use std::future::ready;

use futures_util::FutureExt;

use crate::retry::LEASE_EXPIRED;
use crate::{Claim, Lease, Task, TaskState};

/// One expiry is usually the machine's doing, and would make a whole worker's tasks take turns.
const EARLIER_ATTEMPTS: u32 = 2;

fn is_suspect(task: &Task) -> bool {
    let this_one = u32::from(task.state == TaskState::Leased);
    task.attempts >= EARLIER_ATTEMPTS + this_one
        && task.last_error.as_deref() == Some(LEASE_EXPIRED)
}

/// `claim`, but leaving suspects for later or for other workers.
pub(super) fn passing_over(claim: &Claim) -> Claim {
    let own_check = claim.eligibility.clone();
    claim.clone().eligible(move |task| match &own_check {
        _ if is_suspect(&task) => ready(false).boxed(),
        Some(check) => check(task),
        None => ready(true).boxed(),
    })
}

/// Takes the suspects out of `tasks`, and returns them. If none is `held`, the first stays, as that one.
pub(super) fn keep_one(held: &mut Option<Lease>, tasks: &mut Vec<Task>) -> Vec<Task> {
    let is_surplus =
        |task: &mut Task| is_suspect(task) && *held.get_or_insert(task.lease()) != task.lease();
    tasks.extract_if(.., is_surplus).collect()
}
