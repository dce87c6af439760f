//! What the stored limits come to on one queue.

use crate::model::LimitSettings;

/// The limits on a queue or one of its types: its own, laid over those for each queue.
pub(crate) fn limits_in_force(
    limits: &[LimitSettings],
    queue: &str,
    task_type: Option<&str>,
) -> LimitSettings {
    let stored = |scope: Option<&str>| {
        let is_for = |it: &&LimitSettings| {
            it.queue.as_deref() == scope && it.task_type.as_deref() == task_type
        };
        limits.iter().find(is_for).cloned().unwrap_or_default()
    };
    let (own, wider) = (stored(Some(queue)), stored(None));
    let inherits = |field: &str| !own.unlimited.iter().any(|lifted| lifted == field);
    LimitSettings {
        paused: own.paused.or(wider.paused),
        max_running: own
            .max_running
            .or(wider.max_running.filter(|_| inherits("max_running"))),
        rate: own.rate.or(wider.rate.filter(|_| inherits("rate"))),
        ..own
    }
}
