//! Finds and locks tasks.

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::rows::{self, OUTCOME, finished_columns, live_columns};
use super::{Result, Tx};
use crate::model::{Selection, Task, Timestamp};

/// A live task whose row this transaction holds locked.
#[derive(Debug, Clone)]
pub(crate) struct Locked {
    pub task: Task,
    /// How its latest execution ended, as in [`Ending::as_str`](super::Ending::as_str).
    pub outcome: Option<String>,
    pub first_failed_at: Option<Timestamp>,
}

macro_rules! lock {
    () => {
        concat!(
            "SELECT ",
            live_columns!(),
            ", first_failed_at FROM turnwise.tasks WHERE id = ANY ($1) ORDER BY id FOR UPDATE"
        )
    };
}

const FIND: &str = concat!(
    "SELECT ",
    live_columns!(),
    " FROM turnwise.tasks WHERE id = ANY ($1)
     UNION ALL
     SELECT ",
    finished_columns!(),
    " FROM turnwise.finished WHERE id = ANY ($1)"
);

macro_rules! selected {
    () => {
        "id > $1 AND ($2::bigint[] IS NULL OR id = ANY ($2)) AND ($3::text IS NULL OR queue = $3)
         AND ($4::text IS NULL OR coalesce(fairness_key, '__default__') = $4)"
    };
}

// `parked` is spelled out so that its partial index serves.
const LIST: &str = concat!(
    "(SELECT ", live_columns!(), " FROM turnwise.tasks
      WHERE ", selected!(), " AND ($6::text IS NULL OR state = 'parked' AND strpos(reason, $6) > 0)
        AND $8 AND CASE WHEN $5 = 'parked' THEN state = 'parked' ELSE $5 IS NULL OR state::text = $5 END
      ORDER BY id LIMIT $7)
     UNION ALL
     (SELECT ", finished_columns!(), " FROM turnwise.finished
      WHERE ", selected!(), " AND $6 IS NULL AND $9 AND ($5 IS NULL OR state = $5)
      ORDER BY id LIMIT $7)
     ORDER BY id LIMIT $7"
);

const OVERDUE: &str = "
    SELECT deadline, id FROM turnwise.tasks
    WHERE state = 'ready' AND deadline <= turnwise.now() AND (deadline, id) > (coalesce($1, '-infinity'::timestamptz), $2)
    ORDER BY deadline, id LIMIT $3";

impl Tx<'_> {
    /// Locks the live ones among `ids`, waiting for their holders.
    pub async fn lock(&mut self, ids: &[i64]) -> Result<Vec<Locked>> {
        self.all(self.query(lock!()).bind(ids), locked).await
    }

    /// Locks the live ones among `ids` that nobody else holds.
    pub async fn try_lock(&mut self, ids: &[i64]) -> Result<Vec<Locked>> {
        self.all(
            self.query(concat!(lock!(), " SKIP LOCKED")).bind(ids),
            locked,
        )
        .await
    }

    /// The stored ones among `ids`, each with how its latest execution ended.
    pub async fn find(&mut self, ids: &[i64]) -> Result<Vec<(Task, Option<String>)>> {
        self.all(self.query(FIND).bind(ids), |row| {
            Ok((rows::task(row)?, row.try_get(OUTCOME)?))
        })
        .await
    }

    /// The highest id that was ever handed out.
    pub async fn last_id(&mut self) -> Result<i64> {
        let sql = "SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM turnwise.task_ids";
        self.one(self.query(sql)).await?.try_get(0)
    }

    /// The selected tasks by id; finished ones only if `finished`.
    pub async fn list(&mut self, selection: &Selection, finished: bool) -> Result<Vec<Task>> {
        use crate::model::TaskState::{Cancelled, Done};
        let wants_finished = selection
            .state
            .map(|state| matches!(state, Done | Cancelled));
        let query = self
            .query(LIST)
            .bind(selection.after)
            .bind(&selection.ids)
            .bind(&selection.queue)
            .bind(&selection.key)
            .bind(selection.state.map(|state| state.as_str()))
            .bind(&selection.reason)
            .bind(selection.limit.map(i64::from))
            .bind(wants_finished != Some(true))
            .bind(finished && wants_finished != Some(false));
        self.all(query, rows::task).await
    }

    /// Ready tasks whose deadline has passed, by deadline and id, from after `after`.
    pub async fn overdue(
        &mut self,
        after: Option<(Timestamp, i64)>,
        limit: usize,
    ) -> Result<Vec<(Timestamp, i64)>> {
        let (deadline, id) = after.unzip();
        let query = self
            .query(OVERDUE)
            .bind(deadline)
            .bind(id.unwrap_or(0))
            .bind(limit as i64);
        self.all(query, |row| Ok((row.try_get(0)?, row.try_get(1)?)))
            .await
    }

    /// Takes the unique key of a parked task again. False when a live task has it.
    pub async fn retake_unique_key(&mut self, task: &Task) -> Result<bool> {
        let Some(unique_key) = &task.unique_key else {
            return Ok(true);
        };
        let query = self.query(
            "INSERT INTO turnwise.unique_keys VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        );
        Ok(self
            .run(
                query
                    .bind(&task.queue)
                    .bind(task.class())
                    .bind(unique_key)
                    .bind(task.id),
            )
            .await?
            == 1)
    }
}

fn locked(row: &PgRow) -> Result<Locked> {
    Ok(Locked {
        task: rows::task(row)?,
        outcome: row.try_get(OUTCOME)?,
        first_failed_at: row.try_get(OUTCOME + 1)?,
    })
}
