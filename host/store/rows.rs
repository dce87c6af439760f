//! How columns become values, and values become arrays.

use serde::de::DeserializeOwned;
use serde::de::value::{Error as NameError, StrDeserializer};
use sqlx::postgres::PgRow;
use sqlx::{ColumnIndex, Row};

use super::Result;
use crate::model::Payload;

pub(super) fn json(row: &PgRow, column: impl ColumnIndex<PgRow>) -> Result<Payload> {
    Payload::from_json(row.try_get::<String, _>(column)?)
        .map_err(|error| sqlx::Error::Decode(error.into()))
}

/// An enum that is stored by its name. `None` for a name that only a later release knows.
pub(super) fn variant<T: DeserializeOwned>(row: &PgRow, column: &str) -> Result<Option<T>> {
    Ok(T::deserialize(StrDeserializer::<NameError>::new(row.try_get(column)?)).ok())
}

pub(super) fn count(row: &PgRow, column: impl ColumnIndex<PgRow>) -> Result<u64> {
    Ok(row.try_get::<i64, _>(column)? as u64)
}

/// A queue column in which `''` stands for every queue.
pub(super) fn scope(row: &PgRow, column: &str) -> Result<Option<String>> {
    Ok(Some(row.try_get::<String, _>(column)?).filter(|queue| !queue.is_empty()))
}

/// One field of every item, to bind as an array.
pub(super) fn column<'a, T, U>(items: &'a [T], field: impl Fn(&'a T) -> U) -> Vec<U> {
    items.iter().map(field).collect()
}
