//! One record of a file, whatever its format.

use std::collections::BTreeMap;
use std::fmt::Display;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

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

/// serde_json counts lines from the start of the record, which would mislead.
pub(super) fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    message
        .strip_suffix(&position)
        .unwrap_or(&message)
        .to_owned()
}
