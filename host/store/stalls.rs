//! Finds what has waited long for a start, and keeps the watchdog's notes on it.

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::backlog::{KeyRow, key};
use super::books::subject;
use super::flows::FlowRow;
use super::rows::{column, count, variant};
use super::{Result, Tx, sql};
use crate::model::backlog::Position;
use crate::model::rulings::Kind;
use crate::model::{Stall, Timestamp};

/// The keys after one, and up to another or to the end.
#[derive(Default)]
pub(crate) struct KeyRange {
    pub after: String,
    pub through: Option<String>,
}

/// A key that has had no start for long, with one of its tasks.
pub(crate) struct WaitingKey {
    pub key: KeyRow,
    pub started_at: Option<Timestamp>,
    pub task: Position,
    pub task_type: String,
    pub flow: FlowRow,
}

impl Tx<'_> {
    /// The queues that have lately been claimed from, or that have stalls.
    pub async fn claimed_queues(&mut self) -> Result<Vec<String>> {
        self.all(sql!("watchdog/queues"), |row| row.try_get("queue"))
            .await
    }

    /// The keys of about `size` classes.
    pub async fn next_keys(&mut self, queue: &str, after: String, size: u32) -> Result<KeyRange> {
        let query = sql!("watchdog/page_end")
            .bind("queue", queue)
            .bind("after", &after)
            .bind("size", i64::from(size));
        let through = self.all(query, |row| row.try_get("class_key")).await?.pop();
        Ok(KeyRange { after, through })
    }

    /// As in `waiting.sql`.
    pub async fn waiting_keys(
        &mut self,
        queue: &str,
        range: &KeyRange,
        by_age: bool,
        cutoff: Timestamp,
        now: Timestamp,
    ) -> Result<Vec<WaitingKey>> {
        let query = sql!("watchdog/waiting")
            .bind("queue", queue)
            .bind("after", &range.after)
            .bind("through", &range.through)
            .bind("by_age", by_age)
            .bind("cutoff", cutoff)
            .bind("now", now);
        self.all(query, |row| {
            Ok(WaitingKey {
                key: key(row)?,
                started_at: row.try_get("started_at")?,
                task: Position {
                    priority: row.try_get::<i16, _>("priority")? as u8,
                    available_at: row.try_get("available_at")?,
                    id: row.try_get("id")?,
                },
                task_type: row.try_get("type")?,
                flow: FlowRow::read(row)?,
            })
        })
        .await
    }

    /// About the oldest task of a type, or of any, whose key is not held; and when it became ready.
    pub async fn oldest_task(
        &mut self,
        queue: &str,
        task_type: Option<&str>,
        now: Timestamp,
    ) -> Result<Option<(i64, Timestamp)>> {
        let query = sql!("watchdog/oldest_task")
            .bind("queue", queue)
            .bind("type", task_type)
            .bind("now", now);
        let read = |row: &PgRow| Ok((row.try_get("id")?, row.try_get("available_at")?));
        Ok(self.all(query, read).await?.pop())
    }

    /// Makes those of `stalls` that are of `kind` the only ones in `range`, as in `note.sql`.
    pub async fn note_stalls(
        &mut self,
        queue: &str,
        kind: Kind,
        range: &KeyRange,
        stalls: &[Stall],
        at_once: bool,
    ) -> Result<()> {
        let stalls: Vec<_> = stalls
            .iter()
            .filter(|stall| stall.subject.kind == kind)
            .collect();
        let query = sql!("watchdog/note")
            .bind("queue", queue)
            .bind("kind", kind.as_str())
            .bind("after", &range.after)
            .bind("through", &range.through)
            .bind("at_once", at_once)
            .bind(
                "names",
                column(&stalls, |stall| stall.subject.name.as_str()),
            )
            .bind("sinces", column(&stalls, |stall| stall.since))
            .bind("causes", column(&stalls, |stall| stall.cause.as_str()))
            .bind("task_ids", column(&stalls, |stall| stall.rescue))
            .bind("reasons", column(&stalls, ToString::to_string));
        self.run(query).await.map(drop)
    }

    /// The `limit` longest stalls with their queues, of one queue's key or of all; and how many there are.
    pub async fn stalls(
        &mut self,
        of: Option<(&str, &str)>,
        limit: u32,
    ) -> Result<(Vec<(String, Stall)>, u64)> {
        let (queue, key) = of.unzip();
        let query = sql!("watchdog/list")
            .bind("queue", queue)
            .bind("key", key)
            .bind("limit", i64::from(limit));
        let mut total = 0;
        let read = |row: &PgRow| {
            total = count(row, "total")?;
            let (queue, since) = (row.try_get("queue")?, row.try_get("since")?);
            let known = subject(row)?.zip(variant(row, "cause")?);
            Ok(known.map(|(subject, cause)| {
                (
                    queue,
                    Stall {
                        subject,
                        since,
                        cause,
                        rescue: None,
                    },
                )
            }))
        };
        let stalls = self.all_known(query, read).await?;
        Ok((stalls, total))
    }
}
