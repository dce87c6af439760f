//! What batches and schedules share: a task that is stored now, and read by SQL when its time comes.

use crate::Error;
use crate::model::Invalid;

const INVALID_PARAMETER_VALUE: &str = "22023";

/// Makes `read_task`'s refusal of the task in `field` an error of the caller's. This host has checked
/// the task, but the limits in the database may be lower than its own.
pub(super) fn refusal(field: &str, error: sqlx::Error) -> Error {
    match error.as_database_error() {
        Some(refused) if refused.code().as_deref() == Some(INVALID_PARAMETER_VALUE) => {
            let message = refused.message();
            let problem = message.strip_prefix(&format!("{field}: "));
            Invalid::new(field, problem.unwrap_or(message)).into()
        }
        _ => error.into(),
    }
}
