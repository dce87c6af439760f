//! Reads a task from JSON, with errors that name the field and what it allows.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::NewTask;
use super::fields::{FIELD_NAMES, TASK_FIELDS};
use crate::model::Invalid;

impl NewTask {
    /// The fields of a task in JSON.
    pub const FIELDS: &[&str] = &FIELD_NAMES;

    /// Reads a JSON object with the fields in [`FIELDS`](Self::FIELDS). `null` means not set.
    pub fn from_json(json: &str) -> Result<Self, Invalid> {
        Self::new("").with_json(json)
    }

    /// Like [`from_json`](Self::from_json), with this task supplying what the JSON leaves out.
    pub fn with_json(mut self, json: &str) -> Result<Self, Invalid> {
        let mut reader = serde_json::Deserializer::from_str(json);
        let fields = reader
            .deserialize_map(Fields)
            .and_then(|fields| reader.end().map(|()| fields))
            .map_err(|error| {
                Invalid::new(
                    "task",
                    format!("must be a JSON object: {}", without_value(&error)),
                )
            })?;
        for (index, (name, value)) in fields.iter().enumerate() {
            let Some(field) = TASK_FIELDS.iter().find(|field| field.name == name) else {
                return Err(Invalid::new(
                    name,
                    format!("unknown field; the fields are {}", Self::FIELDS.join(", ")),
                ));
            };
            if fields[..index].iter().any(|(earlier, _)| earlier == name) {
                return Err(Invalid::new(name, "is given twice"));
            }
            if value.get() != "null" {
                field.read_into(&mut self, value.get())?;
            }
        }
        if self.task_type.is_empty() {
            return Err(Invalid::new("type", "is required: 1 to 128 characters"));
        }
        Ok(self)
    }
}

/// serde quotes a value of the wrong type in full, however long it is.
fn without_value(error: &serde_json::Error) -> String {
    if error.is_data() {
        "got another kind of value".into()
    } else {
        error.to_string()
    }
}

/// An object's members in order, repeats included, with their values unparsed.
struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::new();
        while let Some(field) = map.next_entry()? {
            // One more than there are fields is enough to show an unknown or repeated one.
            if fields.len() <= NewTask::FIELDS.len() {
                fields.push(field);
            }
        }
        Ok(fields)
    }
}
