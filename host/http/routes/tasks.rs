//! Enqueueing tasks, and showing one.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{QueuePath, Reply, Shared, TaskPath};
use crate::admin::ShowTask;
use crate::http::fields::Field;
use crate::http::request::{JsonBody, Path};
use crate::http::task_schema::TaskSchema;
use crate::model::{Invalid, NewTask, Task, names};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct EnqueueRequest {
    /// Enqueued all together, or not at all.
    #[serde(default)]
    #[schema(value_type = Vec<TaskSchema>, required = true)]
    tasks: Field,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Enqueued {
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
pub(super) async fn enqueue(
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
        .run(server.engine.enqueue_batch(&tasks))
        .await?;
    let ids: Vec<_> = enqueued.iter().map(|task| task.id).collect();
    let duplicates = (0..ids.len()).filter(|index| enqueued[*index].duplicate);
    let duplicates = duplicates.collect();
    server.metrics.enqueued.inc_by(ids.len() as u64);
    Ok(Json(Enqueued { ids, duplicates }))
}

/// Show a task
#[utoipa::path(
    get, path = "/v1/tasks/{id}", tag = "tasks", operation_id = "show_task", params(TaskPath),
    responses((status = OK, description = "The task, live or retained", body = Task)),
)]
pub(super) async fn show(
    State(server): Shared,
    Path(TaskPath { id }): Path<TaskPath>,
) -> Reply<Task> {
    server.send(&ShowTask { id }).await.map(Json)
}

pub(super) fn routes() -> utoipa_axum::router::OpenApiRouter<std::sync::Arc<crate::http::Server>> {
    utoipa_axum::router::OpenApiRouter::default()
        .routes(utoipa_axum::routes!(enqueue))
        .routes(utoipa_axum::routes!(show))
}
