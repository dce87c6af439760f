//! `turnwise task result` and `task attempts`

use std::time::Duration;

use anyhow::{Result, bail};
use turnwise::TaskState;

use crate::cli::Globals;
use crate::cli::output::json_line;
use crate::cli::values::{cell, excerpt, time};

pub async fn result(id: i64, wait: Duration, globals: &Globals) -> Result<()> {
    let task = globals.engine.open().await?.wait_for(id, wait).await?;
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

pub async fn attempts(id: i64, globals: &Globals) -> Result<()> {
    let attempts = globals.engine.open().await?.attempts(id).await?;
    if attempts.is_empty() {
        return globals.output.text(format!("Task {id} has not run."));
    }
    let headings = ["#", "STARTED", "ENDED", "OUTCOME", "KIND", "ERROR"];
    globals.output.table(&attempts, headings, |attempt| {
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
