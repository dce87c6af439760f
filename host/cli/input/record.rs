//! One record of a file, whatever its format.

use std::collections::BTreeMap;
use std::fmt::Display;

use anyhow::Result;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use turnwise::{Timestamp, parse_time};

use super::error_at;

/// A JSON object and the line that it starts on. Values keep every digit and escape.
#[derive(Debug)]
pub struct Record {
    pub line: u64,
    pub(super) fields: BTreeMap<String, Box<RawValue>>,
}

impl Record {
    /// The record as JSON text.
    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string(&self.fields)?)
    }

    /// Reads the record as a `T`. An error names the line and the field.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let json = self.to_json()?;
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&json)).map_err(
            |error| {
                let (field, problem) = (error.path().to_string(), without_position(error.inner()));
                if field == "." || problem.contains(&format!("`{field}`")) {
                    self.error(problem)
                } else {
                    self.error(format!("`{field}`: {problem}"))
                }
            },
        )
    }

    /// Bad input on this record's line.
    pub fn error(&self, problem: impl Display) -> anyhow::Error {
        error_at(self.line, problem)
    }
}

/// Deserializes a fairness key, which may be a whole number, as in a task.
pub fn fairness_key<'de, D: Deserializer<'de>>(field: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(field)? {
        Value::Null => Ok(None),
        Value::String(key) => Ok(Some(key)),
        other => {
            let json = other.to_string();
            let number = json.trim_end_matches(".0").parse::<i128>();
            let refusal = |_| D::Error::custom("must be a string or a whole number");
            number.map(|key| Some(key.to_string())).map_err(refusal)
        }
    }
}

/// Deserializes a time in any form that a task's may have.
pub fn time<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Timestamp>, D::Error> {
    let text = Option::<String>::deserialize(field)?;
    let time = text.map(|text| parse_time("time", &text)).transpose();
    time.map_err(|invalid| D::Error::custom(invalid.problem))
}

/// serde_json counts lines from the start of the record, which would mislead.
pub(super) fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    message
        .strip_suffix(&position)
        .unwrap_or(&message)
        .to_owned()
}
