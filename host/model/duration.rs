//! Durations and times: how users write them, and how policies and Postgres receive them.
//!
//! `read_duration` and `read_time` repeat the readers in SQL, and property tests hold them together.

use std::borrow::Cow;
use std::sync::Once;
use std::time::Duration;

use chrono::{DateTime, Datelike, TimeDelta};

use super::{Invalid, Timestamp};

/// Keeps every sum of a time and a duration far inside what Postgres and RFC 3339 can hold.
pub(crate) const LONGEST: Duration = Duration::from_hours(36_525 * 24);

/// The ways to write a day: ISO 8601, SQL, e-mail and HTTP, and JavaScript's `Date`.
const DAY_FORMATS: [&str; 4] = ["%FT", "%F ", "%a, %d %b %Y ", "%a %b %d %Y "];

/// The ways to write the time of day, and its offset.
const CLOCK_FORMATS: [&str; 2] = ["%T%.f %#z", "%R %#z"];

/// Reads a duration such as `250ms`, `1h 30m`, `PT90M` or `1 day, 2:00:00`, to the nearest
/// nanosecond. An error names `field`.
pub fn parse_duration(field: &str, text: &str) -> Result<Duration, Invalid> {
    static WARNING: Once = Once::new();

    let trimmed = text.trim();
    let duration = with_units(trimmed).and_then(|terms| sum_of_terms(&terms));
    let Some(duration) = duration.filter(|duration| *duration <= LONGEST) else {
        let allowed = "a duration such as 250ms, 30s or 24h, up to 100 years";
        return Err(Invalid::expected(field, allowed, text));
    };
    if trimmed.contains('M') && !trimmed.starts_with('P') {
        // Once, since every row of a large file may say the same.
        WARNING.call_once(|| tracing::warn!("`M` in {trimmed:?} means months; minutes are `m`"));
    }
    Ok(duration)
}

/// Reads the delay that a failure asks for: a duration, or seconds as in a `Retry-After` header.
/// A negative one, which a subtraction from a time already past gives, is zero.
pub(super) fn parse_retry_after(text: &str) -> Result<Duration, Invalid> {
    let text = text.trim();
    let (negative, magnitude) = text
        .strip_prefix('-')
        .map_or((false, text), |magnitude| (true, magnitude));
    let seconds = magnitude.parse().ok();
    let delay = match seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        Some(delay) if delay <= LONGEST => delay,
        _ => parse_duration("retry_after", magnitude)?,
    };
    Ok(if negative { Duration::ZERO } else { delay })
}

/// Spells ISO 8601's `P1DT2H` and a clock's `1 day, 2:00:00` as numbers with units.
fn with_units(text: &str) -> Option<Cow<'_, str>> {
    if text == "0" {
        return Some("0s".into());
    }
    if let Some(period) = text.strip_prefix('P') {
        let (days, time) = period.split_once('T').unwrap_or((period, "0S"));
        let only = |part: &str, units: &str| {
            part.chars()
                .all(|c| c.is_ascii_digit() || c == '.' || units.contains(c))
        };
        // Before the `T`, `M` is a month, as it is among our units.
        let terms = days.to_lowercase().replace('m', "M") + " " + &time.to_lowercase();
        let is_whole = |part: &str| part.ends_with(char::is_alphabetic);
        let valid = is_whole(time) && (is_whole(days) || period.starts_with('T'));
        return (valid && only(days, "YMWD") && only(time, "HMS")).then_some(terms.into());
    }
    if !text.contains(':') {
        return Some(text.into());
    }
    let (days, clock) = text.rsplit_once(' ').unwrap_or(("", text));
    let days = days.strip_suffix(',').unwrap_or(days);
    let [hours, minutes, seconds] = clock.split(':').collect::<Vec<_>>()[..] else {
        return None;
    };
    let below_60 = |digits: &str| matches!(digits.as_bytes(), [b'0'..=b'5', b'0'..=b'9']);
    let valid = (days.is_empty() || days.ends_with(char::is_alphabetic))
        && !clock.contains(char::is_alphabetic)
        && !hours.contains('.')
        && below_60(minutes)
        && below_60(seconds.split('.').next()?);
    valid.then(|| format!("{days} {hours}h {minutes}m {seconds}s").into())
}

/// Adds up terms such as `1h 2.5m`. The units are humantime's, but the sum is not: it refuses a
/// fraction that does not come out even, such as any float of seconds.
fn sum_of_terms(terms: &str) -> Option<Duration> {
    let (mut rest, mut nanoseconds) = (terms, 0_u128);
    loop {
        let (number, tail) = rest.split_at(rest.find(char::is_alphabetic)?);
        rest = tail.trim_start_matches(char::is_alphabetic);
        let unit = humantime::parse_duration(&format!("1{}", &tail[..tail.len() - rest.len()]));
        let number = number.replace(char::is_whitespace, "");
        nanoseconds = nanoseconds.checked_add(rounded_product(&number, unit.ok()?.as_nanos())?)?;
        if rest.is_empty() {
            return u64::try_from(nanoseconds).ok().map(Duration::from_nanos);
        }
    }
}

/// A decimal number times `factor`. A float would lose nanoseconds from 100 days on.
fn rounded_product(decimal: &str, factor: u128) -> Option<u128> {
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    // In halves, from the last digit up, so that no length of fraction can overflow.
    let halves = fraction.bytes().rev().fold(0, |carry, digit| {
        (u128::from(digit - b'0') * factor * 2 + carry) / 10
    });
    let whole: u128 = whole.parse().ok()?;
    whole.checked_mul(factor)?.checked_add(halves.div_ceil(2))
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

/// Reads a time as RFC 3339, Postgres, PHP, Python or JavaScript writes it, to the microsecond.
/// It must have a zone.
pub fn parse_time(field: &str, text: &str) -> Result<Timestamp, Invalid> {
    let mut time = text.trim();
    // JavaScript adds the zone's name in brackets.
    if let Some((before, _)) = time.split_once(" (").filter(|_| time.ends_with(')')) {
        time = before;
    }
    let time = time.to_ascii_uppercase().replace("GMT", "UTC");
    let time = time.replace("UTC+", "+").replace("UTC-", "-");
    let time = time.replace("UTC", "Z");
    DAY_FORMATS
        .iter()
        .flat_map(|day| CLOCK_FORMATS.map(|clock| format!("{day}{clock}")))
        .find_map(|format| DateTime::parse_from_str(&time, &format).ok())
        // Left to sqlx, the digits past a microsecond would round towards the year 2000.
        .and_then(|time| Timestamp::from_timestamp_micros(time.timestamp_micros()))
        .ok_or_else(|| {
            let allowed = "a time with a zone, such as 2030-01-31T09:00:00Z";
            Invalid::expected(field, allowed, text)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_reads_as_each_tool_prints_it() {
        for text in [
            "2030-01-31T09:00:00Z",
            "2030-01-31 09:00:00+00",
            "2030-01-31 14:30:00+05:30",
            "2030-01-31T01:00:00-0800",
            "2030-01-31T09:00+00:00",
            "2030-01-31 09:00:00 UTC",
            "Thu, 31 Jan 2030 10:00:00 +0100",
            "Thu, 31 Jan 2030 09:00:00 GMT",
            "Thu Jan 31 2030 10:00:00 GMT+0100 (Mitteleuropäische Normalzeit)",
        ] {
            let time = parse_time("at", text).map(|time| time.to_rfc3339());
            assert_eq!(time.as_deref(), Ok("2030-01-31T09:00:00+00:00"), "{text}");
        }
        for text in [
            "2030-01-31 09:00:00",
            "2030-01-31 09:00:00 CST",
            "Fri, 31 Jan 2030 09:00:00 GMT",
        ] {
            assert!(parse_time("at", text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_duration_reads_as_each_tool_prints_it() {
        for (text, nanoseconds) in [
            ("29.999871015548706s", 29_999_871_016),
            ("0.0001h", 360_000_000),
            ("1.5ns", 2),
            ("0:01:30.5", 90_500_000_000),
            ("1 day, 0:00:01", 86_401_000_000_000),
            ("2 days 00:00:00", 172_800_000_000_000),
            ("PT1M30.5S", 90_500_000_000),
            ("P1M", 2_630_016_000_000_000),
        ] {
            let expected = Duration::from_nanos(nanoseconds);
            assert_eq!(parse_duration("delay", text), Ok(expected), "{text}");
        }
        for text in ["30", "1:30", "0:60:00", "1 2:00:00", "P", "P1", "P1T2H"] {
            assert!(parse_duration("delay", text).is_err(), "{text}");
        }
    }

    #[test]
    fn retry_after_also_takes_seconds() {
        for (text, milliseconds) in [("30", 30_000), ("5e-2", 50), ("2m", 120_000), ("-0.2s", 0)] {
            let expected = Duration::from_millis(milliseconds);
            assert_eq!(parse_retry_after(text), Ok(expected), "{text}");
        }
        for text in ["soon", "NaN", "inf", "1e30"] {
            assert!(parse_retry_after(text).is_err(), "{text}");
        }
    }
}
