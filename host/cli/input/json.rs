//! Reads JSON objects that stand one after another, or in arrays.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{BufRead, Read};

use anyhow::Result;
use serde::Deserializer;
use serde::de::{self, MapAccess, Visitor};
use serde_json::value::RawValue;
use turnwise::text::excerpt;

use super::record::without_position;
use super::{Layout, Record, Text, error_at, too_large};

pub(super) struct JsonRecords {
    text: Text,
    max_record_bytes: usize,
    /// The line of the `[` that is still open.
    array_start: Option<u64>,
}

impl JsonRecords {
    pub fn new(text: Text, layout: Layout) -> Self {
        Self {
            text,
            max_record_bytes: layout.max_record_bytes,
            array_start: None,
        }
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        loop {
            let byte = self.text.skip_white_space();
            let line = self.text.line();
            match (
                byte.map_err(|error| error_at(line, error))?,
                self.array_start,
            ) {
                (Some(b'{'), _) => return self.object().map(Some),
                (Some(b'['), None) => self.array_start = Some(line),
                (Some(b']'), Some(_)) => self.array_start = None,
                // A comma too many or too few between objects cannot change what they mean.
                (Some(b','), _) => {}
                (Some(_), _) => return Err(error_at(line, "expected a JSON object, like {...}")),
                (None, Some(start)) => {
                    let problem = "this array has no closing `]`; was the file cut short?";
                    return Err(error_at(start, problem));
                }
                (None, None) => return Ok(None),
            }
            self.text.consume(1);
        }
    }

    fn object(&mut self) -> Result<Record> {
        let line = self.text.line();
        let mut bounded = self.text.by_ref().take(self.max_record_bytes as u64);
        // serde_json reads a byte at a time, and nothing past the closing brace.
        let error =
            match serde_json::Deserializer::from_reader(&mut bounded).deserialize_map(Fields) {
                Ok(fields) => return Ok(Record { line, fields }),
                Err(error) => error,
            };
        let problem = without_position(&error);
        Err(match error.line() as u64 {
            _ if bounded.limit() == 0 => error_at(line, too_large(self.max_record_bytes)),
            _ if error.is_io() => error_at(self.text.line(), problem),
            _ if error.is_eof() => error_at(line, "invalid JSON: this object is never closed"),
            0 | 1 => error_at(line, format!("invalid JSON: {problem}")),
            nth => error_at(
                line,
                format!("invalid JSON: {problem} on line {}", line + nth - 1),
            ),
        })
    }
}

/// Collects an object's fields. A plain map would silently keep the last of two with one name.
struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = BTreeMap<String, Box<RawValue>>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut fields = BTreeMap::new();
        while let Some(name) = object.next_key::<String>()? {
            if fields.contains_key(&name) {
                let name = excerpt(&name);
                return Err(de::Error::custom(format!(
                    "the field `{name}` appears twice"
                )));
            }
            fields.insert(name, object.next_value()?);
        }
        Ok(fields)
    }
}
