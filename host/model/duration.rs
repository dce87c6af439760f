//! Durations and times: how users write them, and how policies and Postgres receive them.

use std::time::Duration;

use chrono::{Datelike, TimeDelta};

use super::{Invalid, Timestamp};

/// Keeps every sum of a time and a duration far inside what Postgres and RFC 3339 can hold.
pub(crate) const LONGEST: Duration = Duration::from_hours(36_525 * 24);

/// Reads a duration such as `250ms`, `30s` or `24h`. An error names `field`.
pub fn parse_duration(field: &str, text: &str) -> Result<Duration, Invalid> {
    humantime::parse_duration(text.trim())
        .ok()
        .filter(|duration| *duration <= LONGEST)
        .ok_or_else(|| {
            Invalid::expected(
                field,
                "a duration such as 250ms, 30s or 24h, up to 100 years",
                text,
            )
        })
}

pub(crate) fn check(field: &str, duration: Duration, shortest: Duration) -> Result<(), Invalid> {
    if (shortest..=LONGEST).contains(&duration) {
        return Ok(());
    }
    let allowed = format!(
        "a duration from {} to 100 years",
        humantime::format_duration(shortest)
    );
    Err(Invalid::expected(
        field,
        allowed,
        humantime::format_duration(duration),
    ))
}

/// For leases and other spans that must not be empty.
pub(crate) fn check_positive(field: &str, duration: Duration) -> Result<(), Invalid> {
    check(field, duration, Duration::from_millis(1))
}

pub(crate) fn parse_time(field: &str, text: &str) -> Result<Timestamp, Invalid> {
    chrono::DateTime::parse_from_rfc3339(text.trim())
        .map(|time| time.to_utc())
        .map_err(|_| {
            Invalid::expected(field, "an RFC 3339 time such as 2030-01-31T09:00:00Z", text)
        })
}

pub(crate) fn check_time(field: &str, time: Timestamp) -> Result<(), Invalid> {
    if (1970..=9999).contains(&time.year()) {
        return Ok(());
    }
    Err(Invalid::expected(
        field,
        "a time in the years 1970 to 9999",
        time.to_rfc3339(),
    ))
}

/// The duration at the precision of a Postgres `interval`.
pub(crate) fn interval(duration: Duration) -> TimeDelta {
    TimeDelta::microseconds(duration.min(LONGEST).as_micros() as i64)
}

/// The time as policies see it.
pub(crate) fn unix_millis(time: Timestamp) -> u64 {
    time.timestamp_millis().max(0) as u64
}

/// A time that a policy gave, which may be any number, brought inside `earliest..=earliest + LONGEST`.
pub(crate) fn clamp_millis(millis: u64, earliest: Timestamp) -> Timestamp {
    let latest = earliest + interval(LONGEST);
    let time = i64::try_from(millis)
        .ok()
        .and_then(Timestamp::from_timestamp_millis);
    time.map_or(latest, |time| time.clamp(earliest, latest))
}
