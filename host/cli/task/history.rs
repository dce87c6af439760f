//! `turnwise task result` and `task attempts`

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use turnwise::admin::{AwaitTask, ListAttempts};
use turnwise::{Task, TaskState};

use crate::cli::admin::Admin;
use crate::cli::output::{Output, json_line};
use crate::cli::values::{cell, excerpt, time};

/// A longer wait takes several requests, since a server or a proxy would cut one short.
const LONGEST_POLL: Duration = Duration::from_secs(20);

pub async fn result(id: i64, wait: Duration, admin: &Admin) -> Result<()> {
    let task = wait_for(id, wait, admin).await?;
    match (task.state, task.reason, task.last_error) {
        (TaskState::Done, ..) => json_line(&task.result),
        (TaskState::Parked, _, Some(cause)) | (TaskState::Parked, Some(cause), None) => {
            bail!(
                "task {id} has no result: it is parked after `{}`",
                excerpt(&cause)
            )
        }
        (state, ..) => bail!("task {id} has no result: it is {state}"),
    }
}

async fn wait_for(id: i64, longest: Duration, admin: &Admin) -> Result<Task> {
    use TaskState::{Cancelled, Done, Parked};
    let (started, mut left) = (Instant::now(), longest);
    loop {
        let wait = Some(left.min(LONGEST_POLL));
        let task = admin.send(&AwaitTask { id, wait }).await?;
        left = longest.saturating_sub(started.elapsed());
        if left.is_zero() || matches!(task.state, Done | Cancelled | Parked) {
            return Ok(task);
        }
    }
}

pub async fn attempts(id: i64, admin: &Admin, output: Output) -> Result<()> {
    let attempts = admin.send(&ListAttempts { id }).await?.attempts;
    if attempts.is_empty() {
        return output.text(format!("Task {id} has not run."));
    }
    let headings = ["#", "STARTED", "ENDED", "OUTCOME", "KIND", "ERROR"];
    output.table(&attempts, headings, |attempt| {
        [
            attempt.number.to_string(),
            cell(attempt.started_at.map(time)),
            cell(attempt.ended_at.map(time)),
            attempt.outcome.to_string(),
            cell(attempt.error_kind.as_ref()),
            cell(attempt.error.as_deref().map(excerpt)),
        ]
    })
}
