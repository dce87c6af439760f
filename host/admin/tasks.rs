//! Finding tasks, and saying why one waits.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::wire::{duration_text, known};
use super::{Order, Paged, Request, last_of_full, page_size};
use crate::model::REPLY_BYTES;
use crate::model::{AttemptRecord, Hold, Selection, Task, TaskState};
use crate::{Engine, Result};

/// Shows one task, live or retained.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShowTask {
    /// The task.
    pub id: i64,
}

impl Request for ShowTask {
    type Reply = Task;

    async fn run(&self, engine: &Engine) -> Result<Task> {
        engine.task(self.id).await
    }
}

/// Shows a task once it is done, cancelled or parked.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AwaitTask {
    /// The task.
    pub id: i64,
    /// After this long, the reply is the task as it stands. Default: at once.
    #[serde(default, with = "duration_text")]
    pub wait: Option<Duration>,
}

impl Request for AwaitTask {
    type Reply = Task;

    async fn run(&self, engine: &Engine) -> Result<Task> {
        let wait = self.wait.unwrap_or_default();
        engine.wait_for(self.id, wait).await
    }
}

/// Lists a task's executions.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListAttempts {
    /// The task.
    pub id: i64,
}

/// A task's executions.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Attempts {
    /// Oldest first.
    pub attempts: Vec<AttemptRecord>,
}

impl Request for ListAttempts {
    type Reply = Attempts;

    async fn run(&self, engine: &Engine) -> Result<Attempts> {
        let attempts = engine.attempts(self.id).await?;
        Ok(Attempts { attempts })
    }
}

/// Says what keeps a task from starting.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExplainTask {
    /// The task.
    pub id: i64,
}

/// Why a task has not started.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Explanation {
    /// Everything that holds it back.
    #[schema(value_type = Vec<Object>)]
    pub holds: Vec<Hold>,
    /// The task.
    pub id: i64,
    /// Where it is in its life.
    pub state: TaskState,
}

impl Explanation {
    /// The sentence that the holds complete, or that stands alone if there are none.
    pub fn headline(&self) -> String {
        let id = self.id;
        match (self.state, self.holds.is_empty()) {
            (TaskState::Ready, true) => {
                format!("Task {id} is ready, and nothing holds it: it waits for a worker.")
            }
            (state, true) => format!("Task {id} is {state}."),
            (_, false) => format!("Task {id} waits because"),
        }
    }
}

impl Request for ExplainTask {
    type Reply = Explanation;

    async fn run(&self, engine: &Engine) -> Result<Explanation> {
        let (Task { id, state, .. }, holds) = engine.why(self.id).await?;
        Ok(Explanation { id, state, holds })
    }
}

/// Lists the tasks that meet every filter that is given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListTasks {
    /// Only tasks on this queue.
    pub queue: Option<String>,
    /// Only tasks in this state.
    #[serde(default, deserialize_with = "known")]
    pub state: Option<TaskState>,
    /// Only tasks with this fairness key; `__default__` for those without one.
    pub key: Option<String>,
    /// Only tasks of this type.
    #[serde(rename = "type")]
    pub task_type: Option<String>,
    /// Only tasks of this flow.
    pub flow: Option<String>,
    /// Only members of this batch.
    pub batch: Option<i64>,
    /// Only parked tasks whose reason contains this text.
    pub reason: Option<String>,
    /// Default: `oldest`.
    #[param(inline)]
    pub order: Option<Order>,
    /// Only tasks that follow this id in that order.
    pub after: Option<i64>,
    /// The most tasks in a page, which also ends at 64 MiB of their JSON. Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

/// A page of tasks.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct TaskPage {
    /// By id, in the order that was asked for.
    pub tasks: Vec<Task>,
    /// Where the next page starts; none after the last.
    pub after: Option<i64>,
}

impl ListTasks {
    /// What the filters select, on every page.
    pub(super) fn filter(&self) -> Selection {
        let selection = Selection {
            queue: self.queue.clone(),
            state: self.state,
            task_type: self.task_type.clone(),
            batch: self.batch,
            reason: self.reason.clone(),
            ..Selection::all()
        };
        let selection = self.flow.iter().fold(selection, Selection::flow);
        self.key.iter().fold(selection, Selection::key)
    }
}

impl Request for ListTasks {
    type Reply = TaskPage;

    async fn run(&self, engine: &Engine) -> Result<TaskPage> {
        let limit = page_size(self.limit)?;
        let newest_first = self.order == Some(Order::Newest);
        let start = if newest_first { i64::MAX } else { 0 };
        let page = Selection {
            newest_first,
            after: self.after.unwrap_or(start),
            ..self.filter().limit(limit)
        };
        let (tasks, is_cut) = engine.tasks_within(&page, REPLY_BYTES as i64).await?;
        let last = match is_cut {
            true => tasks.last(),
            false => last_of_full(&tasks, limit),
        };
        let after = last.map(|last| last.id);
        Ok(TaskPage { tasks, after })
    }
}

impl Paged for ListTasks {
    fn next_page(self, reply: &TaskPage) -> Option<Self> {
        let after = Some(reply.after?);
        Some(Self { after, ..self })
    }
}
