//! Reads a built-in policy's JSON config. Every refusal names the field and what it allows.
//!
//! It uses miniserde, because serde_json would be most of each component.

pub mod memo;

use std::ops::RangeInclusive;

use miniserde::json::{self, Number, Object, Value};

const TEN_YEARS_MS: u64 = 3650 * 24 * 3600 * 1000;

/// A JSON object that has only known fields. Each getter gives `None` for a missing or null field.
pub struct Config(Object);

impl Config {
    /// Parses `json`, refusing any field that is not in `known`.
    pub fn parse(json: &str, known: &[&str]) -> Result<Self, String> {
        let Ok(Value::Object(fields)) = json::from_str(json) else {
            return Err("the config must be a JSON object".into());
        };
        match fields.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => Err(format!(
                "unknown field `{name}`; the fields are: {}",
                known.join(", ")
            )),
            None => Ok(Self(fields)),
        }
    }

    /// Reads a key's attributes. They serve other policies too, so nothing in them is refused.
    pub fn attributes(json: &str) -> Self {
        match json::from_str(json) {
            Ok(Value::Object(fields)) => Self(fields),
            _ => Self(Object::new()),
        }
    }

    /// The names of its fields, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// An object, with any fields.
    pub fn object(&self, name: &str) -> Result<Option<Self>, String> {
        self.field(name, "an object", |value| match value {
            Value::Object(fields) => Some(Self(fields.clone())),
            _ => None,
        })
    }

    /// Whether the field is an explicit `null`.
    pub fn is_null(&self, name: &str) -> bool {
        matches!(self.0.get(name), Some(Value::Null))
    }

    /// A whole number within `range`.
    pub fn count<T: TryFrom<u64>>(
        &self,
        name: &str,
        range: RangeInclusive<u64>,
    ) -> Result<Option<T>, String> {
        let allowed = format!("a whole number from {} to {}", range.start(), range.end());
        self.field(name, &allowed, |value| match *value {
            Value::Number(Number::U64(count)) if range.contains(&count) => count.try_into().ok(),
            _ => None,
        })
    }

    /// A number from 0 to 1.
    pub fn fraction(&self, name: &str) -> Result<Option<f64>, String> {
        self.number(name, 1)
    }

    /// A number from 0 to `most`.
    pub fn number(&self, name: &str, most: u32) -> Result<Option<f64>, String> {
        self.field(name, &format!("a number from 0 to {most}"), |value| {
            let number = match *value {
                Value::Number(Number::U64(whole)) => whole as f64,
                Value::Number(Number::F64(number)) => number,
                _ => return None,
            };
            (0.0..=f64::from(most)).contains(&number).then_some(number)
        })
    }

    /// A duration such as `"30s"`, in milliseconds.
    pub fn millis(&self, name: &str) -> Result<Option<u64>, String> {
        self.text(
            name,
            r#"a duration from "0s" to "3650d", such as "30s""#,
            |text| {
                let duration = humantime::parse_duration(text).ok()?;
                u64::try_from(duration.as_millis())
                    .ok()
                    .filter(|&millis| millis <= TEN_YEARS_MS)
            },
        )
    }

    /// Whatever `read` makes of a string. `allowed` describes what it accepts.
    pub fn text<T>(
        &self,
        name: &str,
        allowed: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        self.field(name, allowed, |value| match value {
            Value::String(text) => read(text),
            _ => None,
        })
    }

    fn field<T>(
        &self,
        name: &str,
        allowed: &str,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        match self.0.get(name) {
            None | Some(Value::Null) => Ok(None),
            Some(value) => read(value)
                .map(Some)
                .ok_or_else(|| format!("`{name}` must be {allowed}")),
        }
    }
}
