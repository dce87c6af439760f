//! Heartbeats and outcomes, one at a time or in a batch.

mod bodies;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use self::bodies::{
    CompleteRequest, FailRequest, HeartbeatRequest, LeaseRequest, OutcomeItem, OutcomeName,
    OutcomesRequest,
};
use super::{Reply, Shared, TaskPath};
use crate::Result;
use crate::http::fields::{self, Field, required};
use crate::http::problem::Problem;
use crate::http::request::{JsonBody, Path};
use crate::model::{
    Completion, Failure, Invalid, Lease, Limits, Outcome, Payload, Task, TaskState,
};

#[derive(Serialize, ToSchema)]
pub(super) struct Recorded {
    /// In the order of the request.
    results: Vec<OutcomeResult>,
}

#[derive(Serialize, ToSchema)]
struct OutcomeResult {
    id: i64,
    /// What the outcome would have got on its own: 200, 404 or 409.
    status: u16,
    /// The task's state now, if the outcome was recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<TaskState>,
    /// Why it was not.
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<Problem>,
}

fn lease(id: i64, execution_id: &Field) -> Result<Lease, Invalid> {
    let execution_id = execution_id.value("execution_id", "the UUID that the claim returned")?;
    Ok(Lease::new(id, required("execution_id", execution_id)?))
}

/// A cost is never refused, since that would lose the outcome.
fn completion(cost: &Field, result: &Field) -> Result<Completion, Invalid> {
    let given = cost.any_text();
    let completion = given.map_or_else(Completion::new, |text| Completion::new().cost_text(&text));
    let result = result.json().map(Payload::from_json).transpose()?;
    Ok(result.into_iter().fold(completion, Completion::result))
}

fn release_or_snooze(delay: &Field) -> Result<Outcome, Invalid> {
    let delay = delay.duration("delay")?;
    Ok(delay.map_or(Outcome::Release, Outcome::Snooze))
}

/// Never refuses, since that would lose the outcome.
fn failure(
    error: &Field,
    kind: &Field,
    retry_after: &Field,
    permanent: &Field,
    cost: &Field,
) -> Failure {
    let mut failure = Failure::new(error.any_text().unwrap_or_default())
        .kind(kind.any_text().unwrap_or_default());
    if let Some(text) = retry_after.any_text() {
        failure = failure.retry_after_text(&text);
    }
    if let Some(text) = cost.any_text() {
        failure = failure.cost_text(&text);
    }
    match permanent
        .any_text()
        .map(|text| text.to_ascii_lowercase())
        .as_deref()
    {
        Some("true" | "1") => failure.permanent(),
        Some("false" | "0" | "") | None => failure,
        Some(other) => failure.ignoring(&Invalid::expected("permanent", "true or false", other)),
    }
}

fn read_item(json: &str, limits: &Limits) -> Result<(Lease, Outcome), Problem> {
    let item: OutcomeItem = fields::object(json)?;
    let id = required("id", item.id.whole("id", 1..=i64::MAX)?)?;
    let outcome = match required(
        "outcome",
        item.outcome.value("outcome", "complete, fail or release")?,
    )? {
        OutcomeName::Complete => Outcome::CompleteWith(completion(&item.cost, &item.result)?),
        OutcomeName::Release => release_or_snooze(&item.delay)?,
        OutcomeName::Fail => Outcome::Fail(failure(
            &item.error,
            &item.error_kind,
            &item.retry_after,
            &item.permanent,
            &item.cost,
        )),
    };
    outcome.validate(limits)?;
    Ok((lease(id, &item.execution_id)?, outcome))
}

/// Mark a task done
#[utoipa::path(
    post, path = "/v1/tasks/{id}/complete", tag = "work", params(TaskPath), request_body = CompleteRequest,
    responses((status = OK, description = "The task, done", body = Task)),
)]
pub(super) async fn complete(
    State(server): Shared,
    Path(task): Path<TaskPath>,
    body: JsonBody,
) -> Reply<Task> {
    let request: CompleteRequest = body.parse()?;
    let lease = lease(task.id, &request.execution_id)?;
    let completion = completion(&request.cost, &request.result)?;
    let completing = server.engine.complete_with(lease, completion);
    server.database.run(completing).await.map(Json)
}

/// Report a failure
#[utoipa::path(
    post, path = "/v1/tasks/{id}/fail", tag = "work", params(TaskPath), request_body = FailRequest,
    responses((status = OK, description = "The task, waiting for a retry or parked", body = Task)),
)]
pub(super) async fn fail(
    State(server): Shared,
    Path(task): Path<TaskPath>,
    body: JsonBody,
) -> Reply<Task> {
    let request: FailRequest = body.parse_lossy()?;
    let lease = lease(task.id, &request.execution_id)?;
    let failure = failure(
        &request.error,
        &request.error_kind,
        &request.retry_after,
        &request.permanent,
        &request.cost,
    );
    server
        .database
        .run(server.engine.fail(lease, failure))
        .await
        .map(Json)
}

/// Extend a lease
#[utoipa::path(
    post, path = "/v1/tasks/{id}/heartbeat", tag = "work", params(TaskPath), request_body = HeartbeatRequest,
    responses((status = OK, description = "The task, with its new `lease_expires_at`", body = Task)),
)]
pub(super) async fn heartbeat(
    State(server): Shared,
    Path(task): Path<TaskPath>,
    body: JsonBody,
) -> Reply<Task> {
    let request: HeartbeatRequest = body.parse()?;
    let (lease, length) = (
        lease(task.id, &request.execution_id)?,
        request.lease.duration("lease")?,
    );
    let progress = request
        .progress
        .json()
        .map(Payload::from_json)
        .transpose()?;
    let extending = async {
        match progress {
            Some(progress) => server.engine.heartbeat_with(lease, length, progress).await,
            None => server.engine.heartbeat(lease, length).await,
        }
    };
    server.database.run(extending).await.map(Json)
}

/// Give back a task, or snooze it
#[utoipa::path(
    post, path = "/v1/tasks/{id}/release", tag = "work", params(TaskPath), request_body = LeaseRequest,
    responses((status = OK, description = "The task, ready again with no attempt spent", body = Task)),
)]
pub(super) async fn release(
    State(server): Shared,
    Path(task): Path<TaskPath>,
    body: JsonBody,
) -> Reply<Task> {
    let request: LeaseRequest = body.parse()?;
    let lease = lease(task.id, &request.execution_id)?;
    let outcome = release_or_snooze(&request.delay)?;
    let recording = async { server.engine.record(&[(lease, outcome)]).await?.remove(0) };
    server.database.run(recording).await.map(Json)
}

/// Record a batch of outcomes
#[utoipa::path(
    post, path = "/v1/outcomes", tag = "work", operation_id = "record_outcomes", request_body = OutcomesRequest,
    responses((status = OK, description = "A result for each", body = Recorded)),
)]
pub(super) async fn record(State(server): Shared, body: JsonBody) -> Reply<Recorded> {
    let outcomes = body.parse_lossy::<OutcomesRequest>()?.outcomes.batch(
        "outcomes",
        server.limits.tasks,
        |json| read_item(json, server.engine.limits()),
    )?;
    let states = server
        .database
        .run(server.engine.record_states(&outcomes))
        .await?;
    let results = outcomes.iter().zip(states).map(|((lease, _), state)| {
        let (state, problem) = match state {
            Ok(state) => (Some(state), None),
            Err(error) => (None, Some(server.database.problem(error))),
        };
        let status = problem.as_ref().map_or(200, |problem| problem.status);
        OutcomeResult {
            id: lease.id,
            status,
            state,
            problem,
        }
    });
    Ok(Json(Recorded {
        results: results.collect(),
    }))
}
