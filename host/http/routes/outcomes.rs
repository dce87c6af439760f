//! Heartbeats and outcomes, one at a time or in a batch.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Reply, Shared, TaskPath};
use crate::Result;
use crate::http::fields::{self, Field, required};
use crate::http::problem::Problem;
use crate::http::request::{JsonBody, Path};
use crate::model::{Completion, Failure, Invalid, Lease, Outcome, Task, TaskState};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LeaseRequest {
    /// From the claim.
    #[serde(default)]
    #[schema(value_type = String, format = Uuid, required = true)]
    execution_id: Field,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CompleteRequest {
    /// From the claim.
    #[serde(default)]
    #[schema(value_type = String, format = Uuid, required = true)]
    execution_id: Field,
    /// What the execution cost, in a unit of your own. Governors are shown it. Default: 1.
    #[serde(default)]
    #[schema(value_type = Option<u64>)]
    cost: Field,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct HeartbeatRequest {
    /// From the claim.
    #[serde(default)]
    #[schema(value_type = String, format = Uuid, required = true)]
    execution_id: Field,
    /// How long the lease is to last from now. Default: as long as the claim asked for.
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "30s")]
    lease: Field,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct FailRequest {
    /// From the claim.
    #[serde(default)]
    #[schema(value_type = String, format = Uuid, required = true)]
    execution_id: Field,
    /// What the execution cost, in a unit of your own. Governors are shown it. Default: 1.
    #[serde(default)]
    #[schema(value_type = Option<u64>)]
    cost: Field,
    /// What went wrong. It is cleaned and cut to size, never refused.
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    error: Field,
    /// A short label for the retry policy.
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "rate-limited")]
    error_kind: Field,
    /// Asks the retry policy for this delay: a duration, or a number of seconds.
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "30s")]
    retry_after: Field,
    /// Parks the task without asking the retry policy.
    #[serde(default)]
    #[schema(value_type = Option<bool>)]
    permanent: Field,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct OutcomesRequest {
    /// Recorded in one transaction. A lost lease affects no other item.
    #[serde(default)]
    #[schema(value_type = Vec<OutcomeItem>, required = true)]
    outcomes: Field,
}

/// One outcome. The last four fields are those of a single `fail`, and count only for that.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct OutcomeItem {
    #[serde(default)]
    #[schema(value_type = i64, minimum = 1, required = true)]
    id: Field,
    #[serde(default)]
    #[schema(value_type = String, format = Uuid, required = true)]
    execution_id: Field,
    #[serde(default)]
    #[schema(value_type = OutcomeName, required = true)]
    outcome: Field,
    /// What the execution cost, in a unit of your own. Governors are shown it. Default: 1.
    #[serde(default)]
    #[schema(value_type = Option<u64>)]
    cost: Field,
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    error: Field,
    #[serde(default)]
    #[schema(value_type = Option<String>)]
    error_kind: Field,
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "30s")]
    retry_after: Field,
    #[serde(default)]
    #[schema(value_type = Option<bool>)]
    permanent: Field,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum OutcomeName {
    Complete,
    Fail,
    Release,
}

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

/// Never refuses, since that would lose the outcome.
fn completion(cost: &Field) -> Completion {
    let given = cost.any_text();
    given.map_or_else(Completion::new, |text| Completion::new().cost_text(&text))
}

/// Never refuses either.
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

fn read_item(json: &str) -> Result<(Lease, Outcome), Problem> {
    let item: OutcomeItem = fields::object(json)?;
    let id = required("id", item.id.whole("id", 1..=i64::MAX)?)?;
    let outcome = match required(
        "outcome",
        item.outcome.value("outcome", "complete, fail or release")?,
    )? {
        OutcomeName::Complete => Outcome::CompleteWith(completion(&item.cost)),
        OutcomeName::Release => Outcome::Release,
        OutcomeName::Fail => Outcome::Fail(failure(
            &item.error,
            &item.error_kind,
            &item.retry_after,
            &item.permanent,
            &item.cost,
        )),
    };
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
    server
        .database
        .run(
            server
                .engine
                .complete_with(lease, completion(&request.cost)),
        )
        .await
        .map(Json)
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
    server
        .database
        .run(server.engine.heartbeat(lease, length))
        .await
        .map(Json)
}

/// Give back a task that was not started
#[utoipa::path(
    post, path = "/v1/tasks/{id}/release", tag = "work", params(TaskPath), request_body = LeaseRequest,
    responses((status = OK, description = "The task, ready again with no attempt spent", body = Task)),
)]
pub(super) async fn release(
    State(server): Shared,
    Path(task): Path<TaskPath>,
    body: JsonBody,
) -> Reply<Task> {
    let lease = lease(task.id, &body.parse::<LeaseRequest>()?.execution_id)?;
    server
        .database
        .run(server.engine.release(lease))
        .await
        .map(Json)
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
        read_item,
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
