//! Enqueueing tasks, and showing one.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{QueuePath, Reply, Shared, TaskPath};
use crate::admin::ShowTask;
use crate::http::fields::Field;
use crate::http::request::{JsonBody, Path};
use crate::model::{Invalid, NewTask, Task, names};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct EnqueueRequest {
    /// Enqueued all together, or not at all.
    #[serde(default)]
    #[schema(value_type = Vec<TaskFields>, required = true)]
    tasks: Field,
}

/// A task to enqueue.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NewTask)]
#[expect(dead_code, reason = "describes what `NewTask::with_json` reads")]
struct TaskFields {
    /// What kind of work it is.
    #[schema(min_length = 1, max_length = 128, example = "email")]
    r#type: String,
    /// If given, the queue in the path.
    queue: Option<String>,
    /// Any JSON. The worker gets every digit and escape as given.
    payload: Option<Value>,
    /// Lower first. Default: the parent's, or 5.
    #[schema(maximum = 9)]
    priority: Option<u8>,
    /// The tenant: up to 255 bytes without control characters, trimmed, with A to Z lower-cased.
    /// A whole number stands for its digits. Default: the parent's, or none.
    #[schema(example = "acme")]
    fairness_key: Option<String>,
    /// Default: the parent's, or 1.
    #[schema(minimum = 1, maximum = 1000)]
    fairness_weight: Option<u16>,
    /// The capabilities that a worker must have.
    #[schema(max_items = 16)]
    requires: Option<Vec<String>>,
    /// The earliest start. Give this or `delay`.
    #[schema(format = DateTime)]
    available_at: Option<String>,
    /// The earliest start, as a duration from now such as `30s`.
    delay: Option<String>,
    /// The task never starts after this. Give this or `expires_in`.
    #[schema(format = DateTime)]
    deadline: Option<String>,
    /// The deadline, as a duration from now such as `24h`.
    expires_in: Option<String>,
    /// While a live task of the same queue and fairness key has it, that task's id is returned.
    #[schema(min_length = 1, max_length = 256)]
    unique_key: Option<String>,
    /// The task from which to inherit priority, key and weight.
    #[schema(minimum = 1)]
    parent: Option<i64>,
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use utoipa::PartialSchema;

    use super::*;

    #[test]
    fn the_document_has_the_fields_that_a_task_has() {
        let schema = serde_json::to_value(TaskFields::schema()).unwrap();
        let described: BTreeSet<_> = schema["properties"]
            .as_object()
            .unwrap()
            .keys()
            .map(String::as_str)
            .collect();
        assert_eq!(described, NewTask::FIELDS.iter().copied().collect());
    }
}
