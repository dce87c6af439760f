//! How rows become values, and values become arrays.

use serde::de::DeserializeOwned;
use serde::de::value::{Error as NameError, StrDeserializer};
use sqlx::Row;
use sqlx::postgres::PgRow;

use super::Result;
use crate::model::{Payload, Task};

/// The columns that live and finished tasks share. [`task`] expects four more after them:
/// `lease_expires_at`, `retry_at`, `reason` and `outcome`.
macro_rules! shared_columns {
    () => {
        "id, queue, type, payload, priority, fairness_key, fairness_weight, requires, enqueued_at,
         available_at, deadline, unique_key, parent, state::text, attempts, execution_id, last_error"
    };
}

/// A row of `tasks` for [`task`].
macro_rules! live_columns {
    () => {
        concat!(
            $crate::store::rows::shared_columns!(),
            ", lease_expires_at,
             CASE WHEN state = 'retry_wait' THEN (SELECT retry_at FROM turnwise.retries WHERE task_id = id) END,
             reason, outcome"
        )
    };
}

/// A row of `finished` for [`task`].
macro_rules! finished_columns {
    () => {
        concat!(
            $crate::store::rows::shared_columns!(),
            ", NULL::timestamptz, NULL::timestamptz, NULL::text, outcome"
        )
    };
}

pub(super) use {finished_columns, live_columns, shared_columns};

/// The place of `outcome`, the last column of a task.
pub(super) const OUTCOME: usize = 20;

/// The types are not checked for each row: the macros above fix them, and batches are large.
pub(super) fn task(row: &PgRow) -> Result<Task> {
    Ok(Task {
        id: row.try_get_unchecked(0)?,
        queue: row.try_get_unchecked(1)?,
        task_type: row.try_get_unchecked(2)?,
        payload: json(row, 3)?,
        priority: row.try_get_unchecked::<i16, _>(4)? as u8,
        fairness_key: row.try_get_unchecked(5)?,
        fairness_weight: row.try_get_unchecked::<i16, _>(6)? as u16,
        requires: row.try_get_unchecked(7)?,
        enqueued_at: row.try_get_unchecked(8)?,
        available_at: row.try_get_unchecked(9)?,
        deadline: row.try_get_unchecked(10)?,
        unique_key: row.try_get_unchecked(11)?,
        parent: row.try_get_unchecked(12)?,
        state: named(row, 13)?,
        attempts: row.try_get_unchecked::<i32, _>(14)? as u32,
        execution_id: row.try_get_unchecked(15)?,
        last_error: row.try_get_unchecked(16)?,
        lease_expires_at: row.try_get_unchecked(17)?,
        retry_at: row.try_get_unchecked(18)?,
        reason: row.try_get_unchecked(19)?,
    })
}

pub(super) fn json(row: &PgRow, index: usize) -> Result<Payload> {
    Payload::from_json(row.try_get::<String, _>(index)?).map_err(undecodable)
}

/// An enum that is stored by its name.
pub(super) fn named<T: DeserializeOwned>(row: &PgRow, index: usize) -> Result<T> {
    T::deserialize(StrDeserializer::<NameError>::new(row.try_get(index)?)).map_err(undecodable)
}

pub(super) fn count(row: &PgRow, index: usize) -> Result<u64> {
    Ok(row.try_get::<i64, _>(index)? as u64)
}

/// A queue column in which `''` stands for every queue.
pub(super) fn scope(row: &PgRow, index: usize) -> Result<Option<String>> {
    Ok(Some(row.try_get::<String, _>(index)?).filter(|queue| !queue.is_empty()))
}

pub(super) fn undecodable(error: impl std::error::Error + Send + Sync + 'static) -> sqlx::Error {
    sqlx::Error::Decode(Box::new(error))
}

/// One field of every item, to bind as an array.
pub(super) fn column<'a, T, U>(items: &'a [T], field: impl Fn(&'a T) -> U) -> Vec<U> {
    items.iter().map(field).collect()
}
