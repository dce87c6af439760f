//! Reads the values of flags, and writes the cells of tables.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use turnwise::admin::parse;
pub use turnwise::text::excerpt;
use turnwise::{Invalid, Payload, Rate, Timestamp};

// These leave out the field's name, since clap names the flag itself.

pub fn duration(text: &str) -> Result<Duration, String> {
    turnwise::parse_duration("", text).map_err(|invalid| invalid.problem)
}

pub fn json(text: &str) -> Result<Payload, String> {
    Payload::from_json(text).map_err(|invalid| invalid.problem)
}

/// One of the names of an enum.
pub fn named<T: FromStr<Err = Invalid>>(text: &str) -> Result<T, String> {
    T::from_str(text).map_err(|invalid| invalid.problem)
}

pub fn weight(text: &str) -> Result<u16, String> {
    parse::weight(text).map_err(|invalid| invalid.problem)
}

pub fn cap(text: &str) -> Result<OrNone<u32>, String> {
    parse::cap(text)
        .map(OrNone)
        .map_err(|invalid| invalid.problem)
}

pub fn rate(text: &str) -> Result<OrNone<Rate>, String> {
    parse::rate(text)
        .map(OrNone)
        .map_err(|invalid| invalid.problem)
}

/// A value, or the word `none`. (To clap, a plain `Option` means a flag that may be left out.)
#[derive(Clone, Copy)]
pub struct OrNone<T>(pub Option<T>);

/// The value, or a dash.
pub fn cell(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// A cap or a rate, which is `none` where `unlimited` names its `field`.
pub fn limit_cell(value: Option<impl Display>, field: &str, unlimited: &[String]) -> String {
    match unlimited.iter().any(|lifted| lifted == field) {
        true => "none".to_owned(),
        false => cell(value),
    }
}

pub fn time(time: Timestamp) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..60.0 => format!("{seconds:.1}s"),
        _ => humantime::format_duration(Duration::from_secs(seconds as u64)).to_string(),
    }
}

/// The queue that a setting is for.
pub fn scope(queue: Option<&str>) -> String {
    queue.unwrap_or("(all)").to_owned()
}

pub fn yes_or_no(answer: bool) -> &'static str {
    if answer { "yes" } else { "no" }
}

/// Passes a flag to a builder only if it was given.
pub trait Maybe: Sized {
    fn maybe<T>(self, value: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

impl<Builder> Maybe for Builder {}
