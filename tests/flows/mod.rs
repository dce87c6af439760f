//! Flows, their order, and limits over all keys.

mod caps;
mod limits;
mod order;
mod properties;
mod turns;
mod webhooks;

use turnwise::policy::Builtin;
use turnwise::{NewTask, Task};

use crate::support::harness::{Harness, job};

const POLICIES: [Builtin; 2] = [Builtin::PhpCompat, Builtin::FairShare];

fn in_flow(flow: &str) -> NewTask {
    job("acme").flow(flow)
}

fn flows(tasks: &[Task]) -> Vec<&str> {
    let flows = tasks.iter().map(|task| task.flow.as_deref());
    flows.map(Option::unwrap_or_default).collect()
}

/// What `task why` says.
async fn reasons(harness: &Harness, id: i64) -> Vec<String> {
    let (_, holds) = harness.why(id).await.unwrap();
    holds.iter().map(ToString::to_string).collect()
}

/// Claims `max` tasks at a time until `count` have started, and completes each claim's at once.
async fn work_off(harness: &Harness, count: usize, max: usize) -> Vec<Task> {
    let mut started = Vec::new();
    while started.len() < count {
        let tasks = harness.take(max.min(count - started.len()) as u32).await;
        assert!(!tasks.is_empty(), "it ran dry after {}", started.len());
        let leases: Vec<_> = tasks.iter().map(Task::lease).collect();
        harness.complete_all(&leases).await.unwrap();
        started.extend(tasks);
    }
    started
}
