//! Schedules.

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::Reply;
use crate::admin::{
    DeleteSchedule, DeletedSchedule, ListSchedules, PauseSchedule, SchedulePage, SetSchedule,
    ShowSchedule,
};
use crate::http::fields::{Field, required};
use crate::http::operator::Operator;
use crate::http::request::{JsonBody, Path, Query};
use crate::http::task_schema::TaskSchema;
use crate::model::{Invalid, Missed, Payload, Schedule};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct SchedulePath {
    /// The schedule's name.
    #[param(min_length = 1, max_length = 128, example = "nightly")]
    name: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ScheduleRequest {
    /// Five fields, or six with seconds first.
    #[serde(default)]
    #[schema(value_type = String, required = true, example = "30 2 * * *")]
    cron: Field,
    /// The IANA's name of the zone whose clocks `cron` reads. Default: UTC.
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "Europe/Berlin")]
    time_zone: Field,
    /// What becomes of the ticks that pass while no host runs. Default: `once`.
    #[serde(default)]
    #[schema(value_type = Option<Missed>)]
    missed: Field,
    /// What each tick enqueues. It finds the schedule's name and the tick's time in `metadata.schedule`.
    #[serde(default)]
    #[schema(value_type = TaskSchema, required = true)]
    task: Field,
}

impl ScheduleRequest {
    fn read(self, name: String) -> Result<SetSchedule, Invalid> {
        let missed = self
            .missed
            .any_text()
            .map(|missed| missed.parse::<Missed>());
        Ok(SetSchedule {
            name,
            cron: required("cron", self.cron.any_text())?,
            time_zone: self.time_zone.any_text(),
            missed: missed.transpose()?,
            task: Payload::from_json(required("task", self.task.json())?)?,
        })
    }
}

/// Store a schedule, in place of any with its name (admin)
#[utoipa::path(
    put, path = "/v1/schedules/{name}", tag = "schedules", operation_id = "set_schedule", params(SchedulePath),
    request_body = ScheduleRequest,
    responses((status = OK, description = "The schedule, with its next tick", body = Schedule)),
)]
pub(super) async fn set(
    operator: Operator,
    Path(SchedulePath { name }): Path<SchedulePath>,
    body: JsonBody,
) -> Reply<Schedule> {
    let request = body.parse::<ScheduleRequest>()?.read(name)?;
    operator.send(&request).await
}

/// Show a schedule (admin)
#[utoipa::path(
    get, path = "/v1/schedules/{name}", tag = "schedules", operation_id = "show_schedule", params(SchedulePath),
    responses((status = OK, description = "The schedule", body = Schedule)),
)]
pub(super) async fn show(
    operator: Operator,
    Path(SchedulePath { name }): Path<SchedulePath>,
) -> Reply<Schedule> {
    operator.send(&ShowSchedule { name }).await
}

/// Remove a schedule (admin)
#[utoipa::path(
    delete, path = "/v1/schedules/{name}", tag = "schedules", operation_id = "delete_schedule", params(SchedulePath),
    responses((status = OK, description = "No schedule has this name now", body = DeletedSchedule)),
)]
pub(super) async fn delete(
    operator: Operator,
    Path(SchedulePath { name }): Path<SchedulePath>,
) -> Reply<DeletedSchedule> {
    operator.send(&DeleteSchedule { name }).await
}

/// Stop a schedule's ticks (admin)
#[utoipa::path(
    post, path = "/v1/schedules/{name}/pause", tag = "schedules", operation_id = "pause_schedule", params(SchedulePath),
    responses((status = OK, description = "The schedule, paused", body = Schedule)),
)]
pub(super) async fn pause(
    operator: Operator,
    Path(SchedulePath { name }): Path<SchedulePath>,
) -> Reply<Schedule> {
    let request = PauseSchedule { name, paused: true };
    operator.send(&request).await
}

/// Let a schedule tick again, from now (admin)
#[utoipa::path(
    post, path = "/v1/schedules/{name}/resume", tag = "schedules", operation_id = "resume_schedule", params(SchedulePath),
    responses((status = OK, description = "The schedule, with its next tick", body = Schedule)),
)]
pub(super) async fn resume(
    operator: Operator,
    Path(SchedulePath { name }): Path<SchedulePath>,
) -> Reply<Schedule> {
    let request = PauseSchedule {
        name,
        paused: false,
    };
    operator.send(&request).await
}

/// List schedules (admin)
#[utoipa::path(
    get, path = "/v1/schedules", tag = "schedules", operation_id = "list_schedules", params(ListSchedules),
    responses((status = OK, description = "One page", body = SchedulePage)),
)]
pub(super) async fn list(
    operator: Operator,
    Query(request): Query<ListSchedules>,
) -> Reply<SchedulePage> {
    operator.send(&request).await
}
