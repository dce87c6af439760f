//! The rules for names. `turnwise.enqueue` repeats them in SQL, and a test holds the two together.

use std::ops::RangeInclusive;

use super::Invalid;
use super::whole::without_zero_fraction;

pub(crate) const PRIORITIES: RangeInclusive<u8> = 0..=9;
pub(crate) const WEIGHTS: RangeInclusive<u16> = 1..=1000;
pub(super) const ATTEMPT_LIMITS: RangeInclusive<u32> = 1..=i32::MAX as u32;

/// In key settings, the key that stands for every key.
pub(crate) const EVERY_KEY: &str = "*";

// Queue, type, key and requirements share one index entry, which Postgres caps at 2,704 bytes. At
// their largest they take 512, 512, 255 and 1,112.
pub(super) const MAX_NAME_CHARS: usize = 128;
const MAX_KEY_BYTES: usize = 255;
pub(super) const MAX_REQUIREMENTS: usize = 16;
const MAX_CAPABILITY_BYTES: usize = 64;

pub(super) const MAX_UNIQUE_KEY_CHARS: usize = 256;

/// Checks a queue name or a task type.
pub(crate) fn check_name(field: &str, name: &str) -> Result<(), Invalid> {
    check_text(field, name, MAX_NAME_CHARS)
}

pub(crate) fn check_text(field: &str, text: &str, max_characters: usize) -> Result<(), Invalid> {
    if text.is_empty() || text.chars().nth(max_characters).is_some() {
        return Err(Invalid::expected(
            field,
            format_args!("1 to {max_characters} characters"),
            text,
        ));
    }
    if text.contains('\0') {
        return Err(Invalid::expected(field, "text without \\u0000", text));
    }
    Ok(())
}

/// Checks a trimmed fairness key or flow.
pub(crate) fn check_key(field: &str, key: &str) -> Result<(), Invalid> {
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) || key.contains(char::is_control) {
        let allowed = format_args!("1 to {MAX_KEY_BYTES} bytes of text without control characters");
        return Err(Invalid::expected(field, allowed, key));
    }
    if key == EVERY_KEY {
        let allowed = "other than `*`, which stands for every key";
        return Err(Invalid::expected(field, allowed, key));
    }
    Ok(())
}

/// Reads a key from JSON: a string, or a whole number, which stands for its digits.
pub(crate) fn key_from_json(field: &str, json: &str) -> Result<String, Invalid> {
    let number = without_zero_fraction(json);
    let digits = number.strip_prefix('-').unwrap_or(number);
    if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(number.into());
    }
    serde_json::from_str(json)
        .map_err(|_| Invalid::expected(field, "a string or a whole number", json))
}

/// Checks the key that a setting is for, which may be `*`.
pub(crate) fn check_settings_key(key: &str) -> Result<(), Invalid> {
    match key {
        EVERY_KEY => Ok(()),
        key => check_key("key", key),
    }
}

pub(super) fn check_requirement_count(count: usize) -> Result<(), Invalid> {
    if count > MAX_REQUIREMENTS {
        let allowed = format_args!("at most {MAX_REQUIREMENTS} capabilities");
        return Err(Invalid::expected("requires", allowed, count));
    }
    Ok(())
}

pub(crate) fn check_requirements(requires: &[String]) -> Result<(), Invalid> {
    check_requirement_count(requires.len())?;
    requires
        .iter()
        .try_for_each(|name| check_capability("requires", name))
}

/// A comma is refused because `--capabilities x,y` could never name such a capability.
pub(crate) fn check_capability(field: &str, name: &str) -> Result<(), Invalid> {
    if (1..=MAX_CAPABILITY_BYTES).contains(&name.len()) && !name.contains([',', '\0']) {
        return Ok(());
    }
    let allowed = format_args!("names of 1 to {MAX_CAPABILITY_BYTES} bytes without a comma");
    Err(Invalid::expected(field, allowed, name))
}
