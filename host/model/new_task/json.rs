//! Reads a task from JSON, with errors that name the field and what it allows.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::NewTask;
use crate::model::duration::{parse_duration, parse_time};
use crate::model::{Invalid, Payload, names, parse_whole};

impl NewTask {
    /// The fields of a task in JSON.
    pub const FIELDS: &[&str] = &[
        "type",
        "queue",
        "payload",
        "priority",
        "fairness_key",
        "fairness_weight",
        "requires",
        "available_at",
        "delay",
        "deadline",
        "expires_in",
        "unique_key",
        "parent",
    ];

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
            if !Self::FIELDS.contains(&name.as_str()) {
                return Err(Invalid::new(
                    name,
                    format!("unknown field; the fields are {}", Self::FIELDS.join(", ")),
                ));
            }
            if fields[..index].iter().any(|(earlier, _)| earlier == name) {
                return Err(Invalid::new(name, "is given twice"));
            }
            if value.get() != "null" {
                self.set(name, value.get())?;
            }
        }
        if self.task_type.is_empty() {
            return Err(Invalid::new("type", "is required: 1 to 128 characters"));
        }
        Ok(self)
    }

    fn set(&mut self, field: &str, json: &str) -> Result<(), Invalid> {
        let text = || {
            serde_json::from_str::<String>(json)
                .map_err(|_| Invalid::expected(field, "a string", json))
        };
        // `"delay": 30` should hear what a duration looks like, not that it is no string.
        let any_text = || text().unwrap_or_else(|_| json.to_owned());
        match field {
            "type" => self.task_type = text()?,
            "queue" => self.queue = text()?,
            "payload" => self.payload = Payload::from_json(json)?,
            "priority" => self.priority = Some(parse_whole(field, names::PRIORITIES, json)?),
            "fairness_key" => {
                self.fairness_key = names::normalize_key(&names::key_from_json(field, json)?)
            }
            "fairness_weight" => {
                self.fairness_weight = Some(parse_whole(field, names::WEIGHTS, json)?)
            }
            "requires" => {
                self.requires = serde_json::from_str(json)
                    .map_err(|_| Invalid::expected(field, "a list of strings", json))?;
            }
            "available_at" => self.available_at = Some(parse_time(field, &any_text())?),
            "delay" => self.delay = Some(parse_duration(field, &any_text())?),
            "deadline" => self.deadline = Some(parse_time(field, &any_text())?),
            "expires_in" => self.expires_in = Some(parse_duration(field, &any_text())?),
            "unique_key" => self.unique_key = Some(text()?),
            _parent => self.parent = Some(parse_whole(field, 1..=i64::MAX, json)?),
        }
        Ok(())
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
