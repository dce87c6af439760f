//! Schedules. Whoever moves one holds its row's lock, and reads the clock after taking it.

use serde::Serialize;
use sqlx::Row;
use sqlx::postgres::PgRow;

use super::rows::{column, count, json, to_json, variant};
use super::stored_tasks::refusal;
use super::{Result, Tx, sql};
use crate::model::{Advance, CheckedSchedule, REPLY_BYTES, Schedule, Timestamp};

/// A locked schedule whose next tick has come.
pub(crate) struct DueSchedule {
    pub name: String,
    pub cron: String,
    pub time_zone: String,
    pub missed: String,
    pub next_at: Timestamp,
    pub task_bytes: u64,
    pub now: Timestamp,
}

#[derive(Serialize)]
pub(crate) struct ScheduleAdvance<'a> {
    pub name: &'a str,
    #[serde(flatten)]
    pub advance: Advance,
}

impl Tx<'_> {
    /// Locks those of the schedules that exist, and returns the time after that. No tick later than
    /// that time has been enqueued for them.
    pub async fn lock_schedules(&mut self, names: &[&str]) -> Result<Timestamp> {
        self.run(sql!("schedules/lock").bind("names", names))
            .await?;
        Ok(self.now_and_revision().await?.0)
    }

    /// `next_ats` count only for the schedules that are new, or whose times change.
    pub async fn store_schedules(
        &mut self,
        schedules: &[CheckedSchedule],
        next_ats: &[Timestamp],
    ) -> crate::Result<()> {
        let query = sql!("schedules/store")
            .bind("names", column(schedules, |each| each.name.as_str()))
            .bind(
                "crons",
                column(schedules, |each| each.timetable.cron.as_str()),
            )
            .bind(
                "time_zones",
                column(schedules, |each| each.timetable.time_zone.as_str()),
            )
            .bind("missed", column(schedules, |each| each.missed.as_str()))
            .bind("tasks", column(schedules, |each| each.task.as_json()))
            .bind("next_ats", next_ats);
        let stored = self.run(query).await;
        stored.map(drop).map_err(|error| refusal("task", error))
    }

    pub async fn schedule(&mut self, name: &str) -> Result<Option<Schedule>> {
        let query = sql!("schedules/find").bind("name", name);
        Ok(self.all(query, schedule).await?.pop())
    }

    /// The next `limit` by name, or fewer if their tasks have more than [`REPLY_BYTES`].
    pub async fn schedules(&mut self, after: &str, limit: u32) -> Result<Vec<Schedule>> {
        let query = sql!("schedules/list")
            .bind("after", after)
            .bind("limit", i64::from(limit))
            .bind("bytes", REPLY_BYTES as i64);
        self.all(query, schedule).await
    }

    /// Returns whether it was ticking.
    pub async fn pause_schedule(&mut self, name: &str) -> Result<bool> {
        let query = sql!("schedules/pause").bind("name", name);
        Ok(self.run(query).await? > 0)
    }

    pub async fn resume_schedule(&mut self, name: &str, next_at: Timestamp) -> Result<()> {
        let query = sql!("schedules/resume")
            .bind("name", name)
            .bind("next_at", next_at);
        self.run(query).await.map(drop)
    }

    /// Returns how many of them there were.
    pub async fn delete_schedules(&mut self, names: &[&str]) -> Result<u64> {
        self.run(sql!("schedules/delete").bind("names", names))
            .await
    }

    /// Locks the `limit` schedules that have been due for longest, and that nobody else holds.
    pub async fn take_due_schedules(&mut self, limit: u32) -> Result<Vec<DueSchedule>> {
        let query = sql!("schedules/take_due").bind("limit", i64::from(limit));
        self.all(query, |row| {
            Ok(DueSchedule {
                name: row.try_get("name")?,
                cron: row.try_get("cron")?,
                time_zone: row.try_get("time_zone")?,
                missed: row.try_get("missed")?,
                next_at: row.try_get("next_at")?,
                task_bytes: count(row, "task_bytes")?,
                now: row.try_get("now")?,
            })
        })
        .await
    }

    /// Enqueues the ticks of schedules that this transaction has taken, and says how many.
    pub async fn advance_schedules(&mut self, advances: &[ScheduleAdvance<'_>]) -> Result<u64> {
        let query = sql!("schedules/advance").bind("advances", to_json(&advances)?);
        count(&self.one(query).await?, "enqueued")
    }

    /// Notes why a schedule cannot tick, and leaves it for a later try.
    pub async fn put_off_schedule(&mut self, name: &str, problem: &str) -> Result<()> {
        let query = sql!("schedules/put_off")
            .bind("name", name)
            .bind("problem", problem);
        self.run(query).await.map(drop)
    }
}

fn schedule(row: &PgRow) -> Result<Schedule> {
    let paused: bool = row.try_get("paused")?;
    Ok(Schedule {
        name: row.try_get("name")?,
        cron: row.try_get("cron")?,
        time_zone: row.try_get("time_zone")?,
        // Listed all the same, so that it can be found and mended.
        missed: variant(row, "missed")?.unwrap_or_default(),
        paused,
        next_at: (!paused).then_some(row.try_get("next_at")?),
        last_at: row.try_get("last_at")?,
        last_task_id: row.try_get("last_task_id")?,
        error: row.try_get("error")?,
        task: json(row, "task")?,
    })
}
