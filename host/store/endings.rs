//! Takes tasks out of `tasks` for good, through the stored function `end_tasks`.

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::leases::by_execution;
use super::rows::column;
use super::script::inline_sql;
use super::{Result, Store, TaskRow, Tx, sql};
use crate::model::{Completion, Lease, Task};

impl Store {
    /// Completes those of the leases that are still held, in one round trip. Returns the places of the
    /// others, and the tasks of `wanted` as they were before.
    pub async fn complete(
        &self,
        completions: &[(Lease, Completion)],
        wanted: Vec<i64>,
        keep: bool,
        skip_locked: bool,
    ) -> Result<(Vec<usize>, Vec<Task>)> {
        let mut script = self.script();
        script.begin();
        // First, so that no task is locked while payloads are sent.
        let find = (!wanted.is_empty())
            .then(|| script.push(inline_sql!("leases/find").bind("ids", wanted)));
        let find = find.transpose()?;
        let complete = script.push(
            inline_sql!("tasks/complete")
                .bind("ids", column(completions, |(lease, _)| lease.id))
                .bind(
                    "execution_ids",
                    column(completions, |(lease, _)| lease.execution_id),
                )
                .bind("costs", costs(completions))
                .bind("results", results(completions, keep)?.as_deref())
                .bind("keep", keep)
                .bind("skip_locked", skip_locked),
        )?;
        let replies = script.commit_alone().await?;
        let found = find.map_or(&[][..], |slot| replies.rows(slot));
        let tasks = found
            .iter()
            .map(TaskRow::read_task)
            .collect::<Result<_>>()?;
        Ok((missed(replies.one(complete)?)?, tasks))
    }
}

impl Tx<'_> {
    /// Completes tasks that this transaction holds locked.
    pub async fn complete(
        &mut self,
        completions: &[(Lease, Completion)],
        keep: bool,
    ) -> Result<()> {
        let query = sql!("tasks/complete")
            .bind("ids", column(completions, |(lease, _)| lease.id))
            .bind(
                "execution_ids",
                column(completions, |(lease, _)| lease.execution_id),
            )
            .bind("costs", costs(completions))
            .bind("results", results(completions, keep)?)
            .bind("keep", keep)
            .bind("skip_locked", false);
        self.run(query).await.map(drop)
    }

    /// Cancels tasks that this transaction holds locked.
    pub async fn cancel(&mut self, ids: &[i64], keep: bool) -> Result<()> {
        let query = sql!("tasks/cancel").bind("ids", ids).bind("keep", keep);
        self.run(query).await.map(drop)
    }
}

/// `None` if no completion has one, which spares Postgres the search for each.
fn costs(completions: &[(Lease, Completion)]) -> Option<Vec<i64>> {
    let any = completions
        .iter()
        .any(|(_, completion)| completion.cost.is_some());
    any.then(|| {
        column(completions, |(_, completion)| {
            completion.cost.unwrap_or(1) as i64
        })
    })
}

/// `None` if no completion has one, or if they would not be kept.
fn results(completions: &[(Lease, Completion)], keep: bool) -> Result<Option<String>> {
    let kept = completions.iter().filter(|_| keep);
    by_execution(kept.filter_map(|(lease, completion)| Some((*lease, completion.result.as_ref()?))))
}

fn missed(row: &PgRow) -> Result<Vec<usize>> {
    let places: Vec<i32> = row.try_get("missed")?;
    Ok(places.into_iter().map(|place| place as usize - 1).collect())
}
