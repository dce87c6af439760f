//! Cancelling and redriving tasks: all that match, or with a `limit`, one page.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Reply;
use crate::admin::{
    CancelTasks, ChangedTasks, LARGEST_PAGE, ListTasks, Paged, RedriveTasks, TaskChange,
};
use crate::http::operator::Operator;
use crate::http::request::JsonBody;
use crate::model::{Invalid, Task, TaskState};

/// Which tasks to change. It needs `ids` or a filter, and a task must meet all that are given.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ChangeRequest {
    /// Only these tasks. If one cannot be changed, none is.
    ids: Option<Vec<i64>>,
    /// Only tasks on this queue.
    queue: Option<String>,
    /// Only tasks in this state.
    #[schema(value_type = Option<TaskState>)]
    state: Option<String>,
    /// Only tasks with this fairness key; `__default__` for those without one.
    key: Option<String>,
    /// Only tasks of this type.
    r#type: Option<String>,
    /// Only tasks of this flow.
    flow: Option<String>,
    /// Only members of this batch.
    batch: Option<i64>,
    /// Only parked tasks whose reason contains this text.
    reason: Option<String>,
    /// Counts the tasks that would change, and changes none.
    #[serde(default)]
    dry_run: bool,
    /// Changes one page of at most this many tasks, and returns them. Default: every match.
    #[schema(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
    /// The `after` of the previous reply.
    after: Option<i64>,
    /// The `up_to` of the previous reply.
    up_to: Option<i64>,
}

impl ChangeRequest {
    fn read(self) -> Result<TaskChange, Invalid> {
        Ok(TaskChange {
            ids: self.ids,
            matching: ListTasks {
                queue: self.queue,
                state: self.state.map(|state| state.parse()).transpose()?,
                key: self.key,
                task_type: self.r#type,
                flow: self.flow,
                batch: self.batch,
                reason: self.reason,
                order: None,
                after: self.after,
                limit: self.limit.or(Some(LARGEST_PAGE)),
            },
            up_to: self.up_to,
            dry_run: self.dry_run,
        })
    }
}

#[derive(Default, Serialize, ToSchema)]
pub(super) struct Changed {
    /// The tasks that changed, or in a dry run would.
    count: usize,
    /// Tasks that a redrive left parked, because live tasks have taken their unique keys.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    still_parked: Vec<i64>,
    /// With a `limit`: the page's tasks, as they now are.
    #[serde(skip_serializing_if = "Option::is_none")]
    tasks: Option<Vec<Task>>,
    /// With a `limit`, unless this page is the last: where the next starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<i64>,
    /// With `after`: the newest id when the first page began. Later tasks are left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    up_to: Option<i64>,
}

/// Cancel live tasks (admin)
#[utoipa::path(
    post, path = "/v1/tasks/cancel", tag = "tasks", operation_id = "cancel_tasks",
    request_body = ChangeRequest,
    responses((status = OK, description = "How many were cancelled", body = Changed)),
)]
pub(super) async fn cancel(operator: Operator, body: JsonBody) -> Reply<Changed> {
    change(&operator, body.parse()?, CancelTasks).await
}

/// Make parked tasks ready again (admin)
#[utoipa::path(
    post, path = "/v1/tasks/redrive", tag = "tasks", operation_id = "redrive_tasks",
    request_body = ChangeRequest,
    responses((status = OK, description = "How many were redriven", body = Changed)),
)]
pub(super) async fn redrive(operator: Operator, body: JsonBody) -> Reply<Changed> {
    change(&operator, body.parse()?, RedriveTasks).await
}

/// Each page commits by itself, and has the request's timeout to itself.
async fn change<R: Paged<Reply = ChangedTasks>>(
    operator: &Operator,
    request: ChangeRequest,
    action: fn(TaskChange) -> R,
) -> Reply<Changed> {
    let is_one_page = request.limit.is_some();
    let (mut next, mut changed) = (Some(action(request.read()?)), Changed::default());
    while let Some(request) = next {
        let Json(page) = operator.send(&request).await?;
        next = request.next_page(&page);
        changed.count += page.tasks.len();
        changed.still_parked.extend(page.still_parked);
        if is_one_page {
            (changed.after, changed.up_to) = (page.after, page.up_to);
            changed.tasks = Some(page.tasks);
            break;
        }
    }
    Ok(Json(changed))
}
