//! Reads a built-in policy's JSON config. Every refusal names the field and what it allows.
//!
//! Fields are read from their raw text, because serde's derives would double a component's size.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde_json::value::RawValue;

const TEN_YEARS_MS: u64 = 3650 * 24 * 3600 * 1000;

/// A JSON object that has only known fields. Each getter gives `None` for a missing or null field.
pub struct Config<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Config<'a> {
    /// Parses `json`, refusing any field that is not in `known`.
    pub fn parse(json: &'a str, known: &[&str]) -> Result<Self, String> {
        let fields: BTreeMap<String, &RawValue> =
            serde_json::from_str(json).map_err(|_| "the config must be a JSON object")?;
        match fields.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => Err(format!(
                "unknown field `{name}`; the fields are: {}",
                known.join(", ")
            )),
            None => Ok(Self(fields)),
        }
    }

    /// Whether the field is an explicit `null`.
    pub fn is_null(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|raw| raw.get() == "null")
    }

    /// A whole number within `range`.
    pub fn count(&self, name: &str, range: RangeInclusive<u32>) -> Result<Option<u32>, String> {
        let allowed = format!("a whole number from {} to {}", range.start(), range.end());
        self.field(name, &allowed, |json| {
            json.parse().ok().filter(|count| range.contains(count))
        })
    }

    /// A number from 0 to 1.
    pub fn fraction(&self, name: &str) -> Result<Option<f32>, String> {
        self.field(name, "a number from 0 to 1", |json| {
            json.parse()
                .ok()
                .filter(|fraction| (0.0..=1.0).contains(fraction))
        })
    }

    /// A duration such as `"30s"`, in milliseconds.
    pub fn millis(&self, name: &str) -> Result<Option<u64>, String> {
        self.field(
            name,
            r#"a duration from "0s" to "3650d", such as "30s""#,
            |json| {
                let duration = humantime::parse_duration(&string(json)?).ok()?;
                u64::try_from(duration.as_millis())
                    .ok()
                    .filter(|&millis| millis <= TEN_YEARS_MS)
            },
        )
    }

    /// Whatever `read` makes of the field's JSON text. `allowed` describes what it accepts.
    pub fn field<T>(
        &self,
        name: &str,
        allowed: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        match self.0.get(name).map(|raw| raw.get()) {
            None | Some("null") => Ok(None),
            Some(json) => match read(json) {
                Some(value) => Ok(Some(value)),
                None => Err(format!("`{name}` must be {allowed}, not {json}")),
            },
        }
    }
}

/// The text of a JSON string.
pub fn string(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}
