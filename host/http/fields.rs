//! Reads the fields of a body one at a time, so that an error names the field and what it allows.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::problem::{Cause, Problem};
use crate::model::{Invalid, parse_duration, parse_whole};

/// The most types, and the most capabilities, that one claim may name.
const MAX_NAMES: usize = 1000;

/// Reads a struct from a JSON object. On its own, serde would take a list of its fields too.
pub(super) fn object<T: DeserializeOwned>(json: &str) -> Result<T, Problem> {
    if !json.trim_start().starts_with('{') {
        return Err(Problem::malformed("expected a JSON object"));
    }
    serde_json::from_str(json).map_err(|error| match error.is_data() {
        true => Problem::malformed(naming_the_field::<T>(json).unwrap_or(error.to_string())),
        false => Problem::malformed(format!("the body is not valid JSON: {error}")),
    })
}

/// Reads `json` again to find the field at fault, which only a refused request has to pay for.
fn naming_the_field<T: DeserializeOwned>(json: &str) -> Option<String> {
    let mut reader = serde_json::Deserializer::from_str(json);
    let error = serde_path_to_error::deserialize::<_, T>(&mut reader).err()?;
    let (field, problem) = (error.path().to_string(), error.inner().to_string());
    (!problem.starts_with("unknown field") && field != ".").then(|| format!("{field}: {problem}"))
}

/// A field's JSON as it was sent. Every reader takes `null` for a field that was left out.
#[derive(Default)]
pub(super) struct Field(Option<Box<RawValue>>);

impl<'de> Deserialize<'de> for Field {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(|raw| Self(Some(raw)))
    }
}

impl Field {
    /// Its JSON, `null` included.
    pub fn sent(&self) -> Option<&str> {
        self.0.as_deref().map(RawValue::get)
    }

    pub fn json(&self) -> Option<&str> {
        self.sent().filter(|json| *json != "null")
    }

    /// Any value that serde can read, which `allowed` describes.
    pub fn value<T: DeserializeOwned>(
        &self,
        name: &str,
        allowed: &str,
    ) -> Result<Option<T>, Invalid> {
        let read =
            |json| serde_json::from_str(json).map_err(|_| Invalid::expected(name, allowed, json));
        self.json().map(read).transpose()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, Invalid> {
        self.value(name, "true or false")
    }

    pub fn whole<T: FromStr + PartialOrd + Display>(
        &self,
        name: &str,
        range: RangeInclusive<T>,
    ) -> Result<Option<T>, Invalid> {
        self.json()
            .map(|json| parse_whole(name, range, json))
            .transpose()
    }

    pub fn duration(&self, name: &str) -> Result<Option<Duration>, Invalid> {
        self.any_text()
            .map(|text| parse_duration(name, &text))
            .transpose()
    }

    /// A string with its lone surrogates replaced, or any other value's JSON.
    pub fn any_text(&self) -> Option<String> {
        self.json().map(|json| match json.starts_with('"') {
            true => serde_json::Deserializer::from_str(json)
                .deserialize_bytes(LossyText)
                .unwrap_or_else(|_| json.into()),
            false => json.into(),
        })
    }

    pub fn names(&self, name: &str) -> Result<Vec<String>, Invalid> {
        let Some(json) = self.json() else {
            return Ok(Vec::new());
        };
        let read = |item: &RawValue| serde_json::from_str(item.get()).ok();
        first_items(json, MAX_NAMES)
            .filter(|(_, count)| *count <= MAX_NAMES)
            .and_then(|(items, _)| items.into_iter().map(read).collect())
            .ok_or_else(|| {
                Invalid::expected(
                    name,
                    format_args!("a list of at most {MAX_NAMES} strings"),
                    json,
                )
            })
    }

    /// A required list of at most `limit` items, each read by `read`.
    pub fn batch<T>(
        &self,
        name: &str,
        limit: usize,
        read: impl Fn(&str) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let json = required(name, self.json())?;
        let (items, count) =
            first_items(json, limit).ok_or_else(|| Invalid::expected(name, "a list", json))?;
        if count > limit {
            let detail = format!(
                "a request may have at most {limit} {name} (max_request_tasks), got {count}"
            );
            return Err(Problem::new(Cause::TooLarge, detail));
        }
        let read = |(index, item): (usize, &RawValue)| {
            read(item.get()).map_err(|problem| problem.at(name, index))
        };
        items.into_iter().enumerate().map(read).collect()
    }
}

pub(super) fn required<T>(name: &str, value: Option<T>) -> Result<T, Invalid> {
    value.ok_or_else(|| Invalid::new(name, "is required"))
}

/// Up to `limit` items of a list, and how many it has.
fn first_items(json: &str, limit: usize) -> Option<(Vec<&RawValue>, usize)> {
    serde_json::Deserializer::from_str(json)
        .deserialize_seq(FirstItems(limit))
        .ok()
}

struct FirstItems(usize);

impl<'de> Visitor<'de> for FirstItems {
    type Value = (Vec<&'de RawValue>, usize);

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while items.len() < self.0
            && let Some(item) = list.next_element()?
        {
            items.push(item);
        }
        let mut count = items.len();
        while list.next_element::<IgnoredAny>()?.is_some() {
            count += 1;
        }
        Ok((items, count))
    }
}

/// serde_json admits a lone surrogate only in a string that is read as bytes.
struct LossyText;

impl Visitor<'_> for LossyText {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}
