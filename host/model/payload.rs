use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::limits::NOTE_BYTES;
use super::{Invalid, Limits};

/// A task's JSON, with every digit and escape as given. The default is `null`.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(transparent)]
pub struct Payload(Box<RawValue>);

impl Payload {
    /// Serializes `value`.
    pub fn new<T: Serialize + ?Sized>(value: &T) -> Result<Self, Invalid> {
        serde_json::value::to_raw_value(value)
            .and_then(Self::on_one_line)
            .map_err(not_json)
    }

    /// Takes JSON text as it is, except that line breaks between tokens become spaces.
    pub fn from_json(json: impl Into<String>) -> Result<Self, Invalid> {
        RawValue::from_string(json.into())
            .and_then(Self::on_one_line)
            .map_err(not_json)
    }

    /// The JSON text.
    pub fn as_json(&self) -> &str {
        self.0.get()
    }

    /// Deserializes the payload.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, serde_json::Error> {
        serde_json::from_str(self.as_json())
    }

    /// A line break would split a line of JSON Lines. JSON allows none inside a string.
    fn on_one_line(raw: Box<RawValue>) -> Result<Self, serde_json::Error> {
        if raw.get().bytes().any(|byte| byte == b'\n' || byte == b'\r') {
            return RawValue::from_string(raw.get().replace(['\n', '\r'], " ")).map(Self);
        }
        Ok(Self(raw))
    }

    pub(crate) fn check(&self, field: &str, limits: &Limits) -> Result<(), Invalid> {
        self.check_size(field, limits.payload_bytes)?;
        let depth = self.depth();
        if depth > limits.payload_depth {
            return Err(Invalid::expected(
                field,
                format_args!("nested at most {} levels", limits.payload_depth),
                depth,
            ));
        }
        Ok(())
    }

    /// Checks metadata or progress, which are small since every claim and list carries them.
    pub(crate) fn check_note(&self, field: &str, limits: &Limits) -> Result<(), Invalid> {
        self.check_size(field, NOTE_BYTES)?;
        self.check(field, limits)
    }

    fn check_size(&self, field: &str, most: usize) -> Result<(), Invalid> {
        match self.as_json().len() {
            bytes if bytes <= most => Ok(()),
            bytes => Err(Invalid::expected(
                field,
                format_args!("at most {most} bytes"),
                bytes,
            )),
        }
    }

    fn depth(&self) -> usize {
        let (mut depth, mut deepest, mut in_string) = (0, 0, false);
        let mut bytes = self.as_json().bytes();
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' => drop(bytes.next()),
                b'"' => in_string = !in_string,
                b'[' | b'{' if !in_string => {
                    depth += 1;
                    deepest = deepest.max(depth);
                }
                b']' | b'}' if !in_string => depth -= 1,
                _ => {}
            }
        }
        deepest
    }
}

fn not_json(error: serde_json::Error) -> Invalid {
    Invalid::new("payload", format!("must be JSON: {error}"))
}

impl PartialEq for Payload {
    fn eq(&self, other: &Self) -> bool {
        self.as_json() == other.as_json()
    }
}

impl Eq for Payload {}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::on_one_line(Deserialize::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
