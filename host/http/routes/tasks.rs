//! Enqueueing tasks, and following one.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::claims::check_wait;
use super::{QueuePath, Reply, Shared, TaskPath};
use crate::admin::{Attempts, ExplainTask, Explanation, ListAttempts, ShowTask};
use crate::http::Server;
use crate::http::fields::Field;
use crate::http::request::{JsonBody, Path, Query};
use crate::http::task_schema::TaskSchema;
use crate::model::{Invalid, NewTask, Task, names, parse_duration};

pub(super) fn routes() -> OpenApiRouter<Arc<Server>> {
    OpenApiRouter::default()
        .routes(routes!(enqueue))
        .routes(routes!(show))
        .routes(routes!(why))
        .routes(routes!(attempts))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct EnqueueRequest {
    /// Enqueued all together, or not at all.
    #[serde(default)]
    #[schema(value_type = Vec<TaskSchema>, required = true)]
    tasks: Field,
}

#[derive(Serialize, ToSchema)]
struct Enqueued {
    /// In the order of the request.
    ids: Vec<i64>,
    /// The indexes of the tasks that were not added, because the task with that id holds their unique key.
    duplicates: Vec<usize>,
}

/// Enqueue tasks
#[utoipa::path(
    post, path = "/v1/queues/{queue}/tasks", tag = "tasks", params(QueuePath),
    request_body = EnqueueRequest,
    responses((status = OK, description = "The tasks are committed", body = Enqueued)),
)]
async fn enqueue(
    State(server): Shared,
    Path(QueuePath { queue }): Path<QueuePath>,
    body: JsonBody,
) -> Reply<Enqueued> {
    names::check_name("queue", &queue)?;
    let tasks =
        body.parse::<EnqueueRequest>()?
            .tasks
            .batch("tasks", server.limits.tasks, |json| {
                let task = NewTask::new("").queue(&queue).with_json(json)?;
                if task.queue_name() != queue {
                    return Err(Invalid::expected(
                        "queue",
                        "the queue in the path",
                        task.queue_name(),
                    )
                    .into());
                }
                Ok(task)
            })?;
    let enqueued = server
        .database
        .run(server.engine.enqueue_all_detailed(&tasks))
        .await?;
    let ids: Vec<_> = enqueued.iter().map(|task| task.id).collect();
    let duplicates = (0..ids.len()).filter(|index| enqueued[*index].duplicate);
    let duplicates = duplicates.collect();
    server.metrics.enqueued.inc_by(ids.len() as u64);
    Ok(Json(Enqueued { ids, duplicates }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ShowQuery {
    /// How long to wait for the task to be done, cancelled or parked. Default: `0s`.
    #[param(example = "1s")]
    wait: Option<String>,
}

/// Show a task, or wait for it to end
#[utoipa::path(
    get, path = "/v1/tasks/{id}", tag = "tasks", operation_id = "show_task", params(TaskPath, ShowQuery),
    responses((status = OK, description = "The task, live or retained", body = Task)),
)]
async fn show(
    State(server): Shared,
    Path(TaskPath { id }): Path<TaskPath>,
    Query(query): Query<ShowQuery>,
) -> Reply<Task> {
    if let Some(wait) = query.wait {
        let wait = parse_duration("wait", &wait)?;
        check_wait(wait, &server)?;
        // A server that is stopping answers with the task as it stands.
        tokio::select! {
            task = server.database.run_waiting(wait, server.engine.wait_for(id, wait)) => return task.map(Json),
            () = server.shutdown.clone() => {}
        }
    }
    server.send(&ShowTask { id }).await.map(Json)
}

/// Say what keeps a task from starting
#[utoipa::path(
    get, path = "/v1/tasks/{id}/why", tag = "tasks", operation_id = "explain_task", params(TaskPath),
    responses((status = OK, description = "Its state, and what holds it", body = Explanation)),
)]
async fn why(State(server): Shared, Path(TaskPath { id }): Path<TaskPath>) -> Reply<Explanation> {
    server.send(&ExplainTask { id }).await.map(Json)
}

/// List a task's executions
#[utoipa::path(
    get, path = "/v1/tasks/{id}/attempts", tag = "tasks", operation_id = "list_attempts", params(TaskPath),
    responses((status = OK, description = "One for each claim", body = Attempts)),
)]
async fn attempts(State(server): Shared, Path(TaskPath { id }): Path<TaskPath>) -> Reply<Attempts> {
    server.send(&ListAttempts { id }).await.map(Json)
}
