//! Sets, pauses, deletes and lists schedules.

use serde::{Deserialize, Serialize};

use super::wire::read_task;
use super::{Paged, Request, page_size};
use crate::model::{Invalid, Missed, NewSchedule, Payload, REPLY_BYTES, Schedule};
use crate::{Engine, Result};

/// Stores a schedule, in place of any with its name.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetSchedule {
    /// 1 to 128 characters.
    pub name: String,
    /// Five fields, or six with seconds first.
    pub cron: String,
    /// An IANA name. Default: UTC.
    pub time_zone: Option<String>,
    /// What becomes of missed ticks. Default: `once`.
    pub missed: Option<Missed>,
    /// What each tick enqueues.
    pub task: Payload,
}

impl SetSchedule {
    pub(super) fn schedule(&self) -> Result<NewSchedule, Invalid> {
        let schedule = NewSchedule::new(&self.name, &self.cron, read_task("task", &self.task)?)
            .missed(self.missed.unwrap_or_default());
        Ok(match &self.time_zone {
            Some(time_zone) => schedule.time_zone(time_zone),
            None => schedule,
        })
    }
}

impl Request for SetSchedule {
    type Reply = Schedule;

    async fn run(&self, engine: &Engine) -> Result<Schedule> {
        engine.set_schedule(&self.schedule()?).await
    }
}

/// Shows a schedule.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShowSchedule {
    /// The schedule.
    pub name: String,
}

impl Request for ShowSchedule {
    type Reply = Schedule;

    async fn run(&self, engine: &Engine) -> Result<Schedule> {
        engine.schedule(&self.name).await
    }
}

/// Stops a schedule's ticks, or lets them go on from now.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PauseSchedule {
    /// The schedule.
    pub name: String,
    /// Whether its ticks stop.
    pub paused: bool,
}

impl Request for PauseSchedule {
    type Reply = Schedule;

    async fn run(&self, engine: &Engine) -> Result<Schedule> {
        match self.paused {
            true => engine.pause_schedule(&self.name).await,
            false => engine.resume_schedule(&self.name).await,
        }
    }
}

/// Removes a schedule.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeleteSchedule {
    /// The schedule.
    pub name: String,
}

/// What a deletion did.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct DeletedSchedule {
    /// The schedule that was named.
    pub name: String,
    /// Whether there was one.
    pub deleted: bool,
}

impl Request for DeleteSchedule {
    type Reply = DeletedSchedule;

    async fn run(&self, engine: &Engine) -> Result<DeletedSchedule> {
        Ok(DeletedSchedule {
            deleted: engine.delete_schedule(&self.name).await?,
            name: self.name.clone(),
        })
    }
}

/// Lists schedules.
#[derive(Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListSchedules {
    /// The `after` of the previous reply.
    pub after: Option<String>,
    /// The most schedules to return. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

/// A page of schedules.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct SchedulePage {
    /// In order of name.
    pub schedules: Vec<Schedule>,
    /// Where the next page starts; none after the last.
    pub after: Option<String>,
}

impl Request for ListSchedules {
    type Reply = SchedulePage;

    async fn run(&self, engine: &Engine) -> Result<SchedulePage> {
        let size = page_size(self.limit)?;
        let schedules = engine.schedules(self.after.as_deref(), size).await?;
        let bytes: usize = schedules.iter().map(|each| each.task.as_json().len()).sum();
        let is_full = schedules.len() == size as usize || bytes as u64 >= REPLY_BYTES;
        let last = schedules.last().filter(|_| is_full);
        let after = last.map(|last| last.name.clone());
        Ok(SchedulePage { schedules, after })
    }
}

impl Paged for ListSchedules {
    fn next_page(self, reply: &SchedulePage) -> Option<Self> {
        let after = Some(reply.after.clone()?);
        Some(Self { after, ..self })
    }
}
