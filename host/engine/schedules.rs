//! Schedules: setting them, and enqueueing their ticks.

use super::Engine;
use crate::deploy::{log_schedule, store_schedule};
use crate::model::{Advance, Invalid, NewSchedule, Schedule, Timetable, names};
use crate::store::{DueSchedule, ScheduleAdvance, Tx};
use crate::{Error, Result};

/// Schedules in one transaction. Each has a subtransaction, and past 64 of those every snapshot on
/// the server gets slower.
const PAGE: u32 = 50;

/// What one schedule may enqueue before the others that are due have had their turn.
const TURN_TICKS: u64 = 20;
const TURN_BYTES: u64 = 1 << 20;

/// What one transaction did for the schedules that were due.
pub(crate) struct TickPage {
    pub enqueued: u64,
    /// Whether more may be due at once.
    pub more: bool,
}

impl Engine {
    /// Stores a schedule, in place of any with its name, whose pause stays.
    ///
    /// If the cron expression and the time zone are as before, so is the next tick: an application may
    /// set its schedules at each start. Otherwise the schedule starts from now.
    pub async fn set_schedule(&self, schedule: &NewSchedule) -> Result<Schedule> {
        let checked = schedule.checked(self.limits())?;
        let mut tx = self.0.store.begin_unpinned().await?;
        store_schedule(&mut tx, &checked).await?;
        finish(tx, &checked.name).await
    }

    /// The schedule with this name.
    pub async fn schedule(&self, name: &str) -> Result<Schedule> {
        finish(self.begin_for_schedule(name).await?, name).await
    }

    /// Up to `limit` schedules whose names follow `after`, in order of name. With large tasks a page
    /// may be shorter, so ask until one is empty.
    pub async fn schedules(&self, after: Option<&str>, limit: u32) -> Result<Vec<Schedule>> {
        after.map_or(Ok(()), |name| names::check_name("after", name))?;
        let mut tx = self.0.store.begin().await?;
        let schedules = tx.schedules(after.unwrap_or_default(), limit).await?;
        tx.commit().await?;
        Ok(schedules)
    }

    /// Stops a schedule's ticks. Tasks that it has enqueued go on.
    pub async fn pause_schedule(&self, name: &str) -> Result<Schedule> {
        let mut tx = self.begin_for_schedule(name).await?;
        if tx.pause_schedule(name).await? {
            log_schedule(&mut tx, name, "paused").await?;
        }
        finish(tx, name).await
    }

    /// Lets a paused schedule tick again, from now. The ticks of the pause do not count as missed.
    pub async fn resume_schedule(&self, name: &str) -> Result<Schedule> {
        let mut tx = self.begin_for_schedule(name).await?;
        let now = tx.lock_schedules(&[name]).await?;
        if let Some(paused) = tx.schedule(name).await?.filter(|schedule| schedule.paused) {
            let next_at = Timetable::new(&paused.cron, &paused.time_zone)?.after(now)?;
            tx.resume_schedule(name, next_at).await?;
            log_schedule(&mut tx, name, "resumed").await?;
        }
        finish(tx, name).await
    }

    /// Removes a schedule, and returns whether there was one. Tasks that it has enqueued go on.
    pub async fn delete_schedule(&self, name: &str) -> Result<bool> {
        let mut tx = self.begin_for_schedule(name).await?;
        let deleted = tx.delete_schedules(&[name]).await? > 0;
        if deleted {
            log_schedule(&mut tx, name, "deleted").await?;
        }
        tx.commit().await?;
        Ok(deleted)
    }

    /// Enqueues the ticks that are due, as a [started](Self::start) host does, and returns how many.
    pub async fn enqueue_ticks(&self) -> Result<u64> {
        let mut enqueued = 0;
        loop {
            let page = self.enqueue_tick_page().await?;
            enqueued += page.enqueued;
            if !page.more {
                return Ok(enqueued);
            }
        }
    }

    /// Hosts that do this at once take different schedules.
    pub(crate) async fn enqueue_tick_page(&self) -> Result<TickPage> {
        let mut tx = self.0.store.begin().await?;
        let due = tx.take_due_schedules(PAGE).await?;
        let (mut advances, mut more) = (Vec::new(), due.len() == PAGE as usize);
        for schedule in &due {
            let name = &schedule.name;
            match advance(schedule) {
                Ok(advance) => {
                    more |= advance.next_at <= schedule.now;
                    advances.push(ScheduleAdvance { name, advance });
                }
                // A later release may have stored what this one cannot read.
                Err(invalid) => tx.put_off_schedule(name, &invalid.to_string()).await?,
            }
        }
        let enqueued = tx.advance_schedules(&advances).await?;
        tx.commit().await?;
        Ok(TickPage { enqueued, more })
    }

    async fn begin_for_schedule(&self, name: &str) -> Result<Tx<'static>> {
        names::check_name("name", name)?;
        Ok(self.0.store.begin_unpinned().await?)
    }
}

fn advance(due: &DueSchedule) -> Result<Advance, Invalid> {
    let most = (TURN_BYTES / due.task_bytes.max(1)).clamp(1, TURN_TICKS);
    let timetable = Timetable::new(&due.cron, &due.time_zone)?;
    timetable.advance(due.next_at, due.now, due.missed.parse()?, most as usize)
}

/// Commits, and returns the schedule as that leaves it.
async fn finish(mut tx: Tx<'_>, name: &str) -> Result<Schedule> {
    let schedule = tx.schedule(name).await?;
    tx.commit().await?;
    schedule.ok_or_else(|| Error::ScheduleNotFound(name.into()))
}
