//! Who is waiting, and what has happened.

use serde::Deserialize;
use utoipa::IntoParams;

use super::{QueuePath, Reply};
use crate::admin::{
    Events, Fairness, ListClasses, ListEvents, ListQueues, ListTasks, Queues, TaskPage, page_size,
};
use crate::http::operator::Operator;
use crate::http::request::{Path, Query};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct FairnessQuery {
    /// The most classes to return. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

/// Count a queue's tasks by tier and key
#[utoipa::path(
    get, path = "/v1/queues/{queue}/fairness", tag = "inspect", params(QueuePath, FairnessQuery),
    responses((status = OK, description = "The busiest classes", body = Fairness)),
)]
pub(super) async fn fairness(
    operator: Operator,
    Path(QueuePath { queue }): Path<QueuePath>,
    Query(query): Query<FairnessQuery>,
) -> Reply<Fairness> {
    let request = ListClasses {
        queue: Some(queue),
        limit: page_size(query.limit)?,
    };
    operator.send(&request).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ClassesQuery {
    /// Only this queue.
    queue: Option<String>,
    /// The most classes to return. Default: 100.
    limit: Option<u32>,
}

/// Count every queue's tasks by tier and key (admin)
#[utoipa::path(
    get, path = "/v1/fairness", tag = "inspect", operation_id = "list_classes", params(ClassesQuery),
    responses((status = OK, description = "The busiest classes", body = Fairness)),
)]
pub(super) async fn classes(
    operator: Operator,
    Query(ClassesQuery { queue, limit }): Query<ClassesQuery>,
) -> Reply<Fairness> {
    let limit = limit.unwrap_or(100);
    operator.send(&ListClasses { queue, limit }).await
}

/// Count each queue's live tasks (admin)
#[utoipa::path(
    get, path = "/v1/queues", tag = "inspect", operation_id = "list_queues", params(ListQueues),
    responses((status = OK, description = "Those that have live tasks or are paused", body = Queues)),
)]
pub(super) async fn queues(operator: Operator, Query(request): Query<ListQueues>) -> Reply<Queues> {
    operator.send(&request).await
}

/// List tasks (admin)
#[utoipa::path(
    get, path = "/v1/tasks", tag = "tasks", operation_id = "list_tasks", params(ListTasks),
    responses((status = OK, description = "One page", body = TaskPage)),
)]
pub(super) async fn tasks(operator: Operator, Query(request): Query<ListTasks>) -> Reply<TaskPage> {
    operator.send(&request).await
}

/// Read the event log
#[utoipa::path(
    get, path = "/v1/events", tag = "inspect", params(ListEvents),
    responses((status = OK, description = "The next events", body = Events)),
)]
pub(super) async fn events(operator: Operator, Query(request): Query<ListEvents>) -> Reply<Events> {
    let mut page = operator.send(&request).await?;
    for event in &mut page.events {
        event.redact_for(operator.role);
    }
    Ok(page)
}
