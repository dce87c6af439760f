//! What the host makes of a retry policy's verdict. No I/O: the engine, the simulator and a
//! server with its own tables all rule alike.

use chrono::TimeDelta;

use super::GateDecision;
use crate::model::duration::{clamp_millis, interval, unix_millis};
use crate::model::{Timestamp, text};
use crate::policy::{Failure, Verdict};

/// A deferral to the past would be selected again at once, ahead of everything else.
const SHORTEST_DEFERRAL: TimeDelta = TimeDelta::milliseconds(100);

/// What becomes of a failed task.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Ruling {
    /// It runs again now, if the gate agrees. If the gate defers it, it can still expire.
    Offer {
        expires_at: Option<Timestamp>,
    },
    Wait {
        retry_at: Timestamp,
        expires_at: Option<Timestamp>,
    },
    Park(String),
}

/// Rules on `failure` at `now`. `scheduled` is the retry time that the same policy and config gave
/// before; there is none for a new failure, or after either has changed.
pub(crate) fn rule(
    verdict: Verdict,
    failure: &Failure,
    scheduled: Option<Timestamp>,
    now: Timestamp,
    reason_bytes: usize,
) -> Ruling {
    let schedule = match verdict {
        Verdict::Park(reason) => return Ruling::Park(text::storable(&reason, reason_bytes)),
        Verdict::Retry(schedule) => schedule,
    };
    let retry_at = scheduled.unwrap_or_else(|| {
        // The least delay grows with the attempts, so a policy that always says "now" cannot spin.
        let least = u64::from(failure.attempts.clamp(1, 100)) * 10;
        let earliest = failure.last_failed_at.saturating_add(least);
        clamp_millis(schedule.retry_at.max(earliest), now)
    });
    let ahead = |time| {
        Some(clamp_millis(time, now))
            .filter(|time| *time > now)
            .unwrap_or(now + TimeDelta::seconds(1))
    };
    let expires_at = schedule.expires_at.map(ahead);
    if retry_at <= now {
        Ruling::Offer { expires_at }
    } else {
        Ruling::Wait {
            retry_at,
            expires_at,
        }
    }
}

/// What the gate's `decision` makes of an offer that has this expiry.
pub(crate) fn heed_gate(
    decision: GateDecision,
    expires_at: Option<Timestamp>,
    now: Timestamp,
    reason_bytes: usize,
) -> Ruling {
    let until = match decision {
        GateDecision::Offer => return Ruling::Offer { expires_at },
        GateDecision::Park(reason) => return Ruling::Park(text::storable(&reason, reason_bytes)),
        GateDecision::Defer(delay) => now + interval(delay),
        GateDecision::DeferUntil(time) => time,
    };
    Ruling::Wait {
        retry_at: clamp_millis(unix_millis(until), now + SHORTEST_DEFERRAL),
        expires_at,
    }
}
