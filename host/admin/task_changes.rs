//! Cancels and redrives any number of tasks, a page at a time.
//!
//! Each page is one transaction, so memory and locks are bounded by the page, and claims go on in
//! between. A change that was interrupted is finished by asking for it again from the start.

use serde::{Deserialize, Serialize};

use super::{ListTasks, Order, Paged, Request, page_size};
use crate::lifecycle::{Action, BulkChange};
use crate::model::{Invalid, Selection, Task};
use crate::{Engine, Error, Result};

/// Cancels live tasks. A running one learns of it at its next heartbeat.
#[derive(Debug, Serialize, Deserialize)]
pub struct CancelTasks(pub TaskChange);

/// Makes parked tasks ready again.
#[derive(Debug, Serialize, Deserialize)]
pub struct RedriveTasks(pub TaskChange);

/// Which tasks to change. It needs `ids` or a filter, so that an empty request changes nothing.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskChange {
    /// Only these tasks. If one cannot be changed, none is.
    pub ids: Option<Vec<i64>>,
    /// The filters and the page.
    #[serde(flatten)]
    pub matching: ListTasks,
    /// The `up_to` of the previous reply.
    pub up_to: Option<i64>,
    /// Returns the tasks that would change, and changes none.
    #[serde(default)]
    pub dry_run: bool,
}

/// One page of a change. It may have no tasks, and still not be the last.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChangedTasks {
    /// As they are after the change, lowest id first. In a dry run, as they stay.
    pub tasks: Vec<Task>,
    /// Tasks that a redrive left parked, because live tasks have taken their unique keys.
    #[serde(default)]
    pub still_parked: Vec<i64>,
    /// Where the next page starts; none after the last.
    pub after: Option<i64>,
    /// With `after`: the newest id when the first page began. Later tasks are left alone, so the change ends
    /// however fast producers enqueue.
    pub up_to: Option<i64>,
}

/// Refuses the first of `ids` that does not exist, or that `action` cannot change.
async fn check_named(action: Action, ids: &[i64], engine: &Engine) -> Result<()> {
    const AT_ONCE: usize = 100;
    for ids in ids.chunks(AT_ONCE) {
        let named = Selection::all().ids(ids.iter().copied());
        let tasks = engine.tasks(&named).await?;
        for &id in ids {
            let task = tasks.iter().find(|task| task.id == id);
            let state = task.ok_or(Error::NotFound(id))?.state;
            if !action.states().contains(&state) {
                let changed = match action {
                    Action::Cancel => "cancelled",
                    Action::Redrive => "redriven",
                };
                let problem = format!("task {id} is {state}, so it cannot be {changed}");
                return Err(Invalid::new("ids", problem).into());
            }
        }
    }
    Ok(())
}

impl TaskChange {
    async fn run(&self, action: Action, engine: &Engine) -> Result<ChangedTasks> {
        let selection = Selection {
            after: self.matching.after.unwrap_or(0),
            through: self.up_to,
            ..self.selection()?
        };
        let size = page_size(self.matching.limit)?;
        // On a later page, some of the named tasks have been changed already.
        if let (Some(ids), None) = (&self.ids, self.matching.after) {
            check_named(action, ids, engine).await?;
        }
        let change = BulkChange {
            action,
            dry_run: self.dry_run,
            page_tasks: size,
        };
        let mut page = engine.lifecycle().change_page(change, &selection).await?;
        page.tasks
            .retain(|task| !page.still_parked.contains(&task.id));
        Ok(ChangedTasks {
            tasks: page.tasks,
            still_parked: page.still_parked,
            after: page.next.as_ref().map(|next| next.after),
            up_to: page.next.and_then(|next| next.through),
        })
    }

    fn selection(&self) -> Result<Selection, Invalid> {
        if self.matching.order == Some(Order::Newest) {
            return Err(Invalid::new("order", "a change starts with the oldest"));
        }
        let selection = Selection {
            ids: self.ids.clone(),
            ..self.matching.filter()
        };
        if selection == Selection::all() {
            let problem = "required, unless there is a filter such as a queue, a state or a key";
            return Err(Invalid::new("ids", problem));
        }
        Ok(selection)
    }

    fn next_page(mut self, reply: &ChangedTasks) -> Option<Self> {
        self.matching.after = Some(reply.after?);
        self.up_to = reply.up_to;
        Some(self)
    }
}

impl Request for CancelTasks {
    type Reply = ChangedTasks;

    async fn run(&self, engine: &Engine) -> Result<ChangedTasks> {
        self.0.run(Action::Cancel, engine).await
    }
}

impl Paged for CancelTasks {
    fn next_page(self, reply: &ChangedTasks) -> Option<Self> {
        self.0.next_page(reply).map(Self)
    }
}

impl Request for RedriveTasks {
    type Reply = ChangedTasks;

    async fn run(&self, engine: &Engine) -> Result<ChangedTasks> {
        self.0.run(Action::Redrive, engine).await
    }
}

impl Paged for RedriveTasks {
    fn next_page(self, reply: &ChangedTasks) -> Option<Self> {
        self.0.next_page(reply).map(Self)
    }
}
