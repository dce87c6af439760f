//! How requests spell the values that several of them have.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::model::{Invalid, NewTask, Payload};

/// Which end of a list comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// The lowest id or cursor.
    Oldest,
    /// The highest. The next page then has lower ones than `after`.
    Newest,
}

/// Refuses a name that this release does not know, which a reply would read as `unknown`.
pub(super) fn known<'de, D: Deserializer<'de>, T: FromStr<Err = Invalid>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    let name = Option::<String>::deserialize(field)?;
    let value = name.map(|name| name.parse()).transpose();
    value.map_err(|invalid: Invalid| de::Error::custom(invalid.problem))
}

/// Where `*` stands for every key, people expect it to stand for every queue too.
pub(super) fn one_queue(queue: &Option<String>) -> Option<String> {
    queue.clone().filter(|name| name != "*")
}

/// Tells a field that is `null` from one that was left out.
pub(super) fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// A duration as users write it, such as `"2h"`.
pub(super) mod duration_text {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    use crate::model::parse_duration;

    pub fn serialize<S: Serializer>(span: &Option<Duration>, out: S) -> Result<S::Ok, S::Error> {
        span.map(|span| humantime::format_duration(span).to_string())
            .serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Duration>, D::Error> {
        let text = Option::<String>::deserialize(field)?;
        let span = text.map(|text| parse_duration("for", &text));
        span.transpose().map_err(de::Error::custom)
    }
}

/// Bytes as base64.
pub(super) mod base64_text {
    use std::sync::Arc;

    use base64::prelude::{BASE64_STANDARD, Engine as _};
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(field: D) -> Result<Arc<[u8]>, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(field)?);
        bytes.map(Arc::from).map_err(de::Error::custom)
    }
}

/// The task that a request has in `field`.
pub(super) fn read_task(field: &str, json: &Payload) -> Result<NewTask, Invalid> {
    NewTask::from_json(json.as_json()).map_err(|invalid| invalid.within(field))
}

/// A JSON pair, because a queue's name may hold any separator.
pub(super) fn pair_cursor((queue, name): (&str, &str)) -> String {
    serde_json::json!([queue, name]).to_string()
}

pub(super) fn read_pair_cursor(cursor: &str) -> Result<(String, String), Invalid> {
    let pair = serde_json::from_str::<(String, String)>(cursor).ok();
    pair.filter(|(queue, name)| !queue.contains('\0') && !name.contains('\0'))
        .ok_or_else(|| Invalid::expected("after", "the `after` of the previous page", cursor))
}
