//! How columns become values, and values become arrays.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::de::value::{Error as NameError, StrDeserializer};
use sqlx::postgres::PgRow;
use sqlx::{ColumnIndex, Decode, Postgres, Row, Type};

use super::Result;
use crate::model::Payload;

pub(super) fn json(row: &PgRow, column: impl ColumnIndex<PgRow>) -> Result<Payload> {
    Payload::from_json(row.try_get::<String, _>(column)?)
        .map_err(|error| sqlx::Error::Decode(error.into()))
}

/// A column of JSON text. A null gives the default.
pub(super) fn from_json<T: DeserializeOwned + Default>(row: &PgRow, column: &str) -> Result<T> {
    let parsed = row
        .try_get::<Option<&str>, _>(column)?
        .map(serde_json::from_str);
    let parsed = parsed
        .transpose()
        .map_err(|error| sqlx::Error::Decode(error.into()))?;
    Ok(parsed.unwrap_or_default())
}

pub(super) fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| sqlx::Error::Encode(error.into()))
}

pub(super) fn or_default<'r, T: Decode<'r, Postgres> + Type<Postgres> + Default>(
    row: &'r PgRow,
    column: &str,
) -> Result<T> {
    Ok(row.try_get::<Option<T>, _>(column)?.unwrap_or_default())
}

/// An enum that is stored by its name. `None` for a name that only a later release knows.
pub(super) fn variant<T: DeserializeOwned>(row: &PgRow, column: &str) -> Result<Option<T>> {
    Ok(T::deserialize(StrDeserializer::<NameError>::new(row.try_get(column)?)).ok())
}

pub(super) fn count(row: &PgRow, column: impl ColumnIndex<PgRow>) -> Result<u64> {
    Ok(row.try_get::<i64, _>(column)? as u64)
}

/// A column in which `''` stands for every queue, or for no governor.
pub(super) fn scope(row: &PgRow, column: &str) -> Result<Option<String>> {
    Ok(Some(row.try_get::<String, _>(column)?).filter(|queue| !queue.is_empty()))
}

/// One field of every item, to bind as an array.
pub(super) fn column<'a, T, U>(items: &'a [T], field: impl Fn(&'a T) -> U) -> Vec<U> {
    items.iter().map(field).collect()
}
