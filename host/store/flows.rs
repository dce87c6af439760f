//! What is read and written of flows.

use serde::Serialize;
use sqlx::Row;
use sqlx::postgres::PgRow;

use super::rows::or_default;
use super::{Result, Tx, sql};

/// A lane's flow.
#[derive(Debug, Clone, Default)]
pub(crate) struct FlowRow {
    /// Empty for the tasks that name none.
    pub name: String,
    /// It is counted only on a queue that has caps on flows.
    pub running: u32,
}

/// A flow that a dispatch has served. A higher `turn` was served later.
#[derive(Serialize)]
pub(crate) struct FlowTurn {
    pub key: String,
    pub priority: u8,
    pub flow: String,
    pub turn: i64,
}

/// What stands between a ready task and the rest of its key.
#[derive(Default)]
pub(crate) struct Gates {
    /// Its running twin.
    pub twin: Option<i64>,
    /// The ordered task of its flow that is in line in its place.
    pub earlier: Option<i64>,
    pub flow: FlowRow,
}

impl FlowRow {
    pub(super) fn read(row: &PgRow) -> Result<Self> {
        Ok(Self {
            name: row.try_get("flow")?,
            running: or_default::<i32>(row, "flow_running")?.max(0) as u32,
        })
    }
}

impl Tx<'_> {
    pub async fn gates(&mut self, id: i64) -> Result<Gates> {
        let found = self.all(sql!("diagnosis/gates").bind("id", id), |row| {
            Ok(Gates {
                twin: row.try_get("behind")?,
                earlier: row.try_get("after")?,
                flow: FlowRow::read(row)?,
            })
        });
        Ok(found.await?.pop().unwrap_or_default())
    }
}
