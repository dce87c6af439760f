//! Cancel and redrive, a page at a time.
//!
//! Each page is one short transaction, so a change of any size takes little memory and holds few
//! tasks locked. A changed task no longer matches, so an interrupted change can simply be repeated.

use std::collections::HashSet;

use super::Lifecycle;
use crate::Result;
use crate::model::{Selection, Task, TaskState};
use crate::store::{Tx, repeat_after_deadlock};

const PAGE_TASKS: u32 = 1000;

/// A page ends with the task whose JSON and error take it past this.
const PAGE_BYTES: u64 = 16 << 20;

/// What an operator can do to the tasks of a [`Selection`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Cancel,
    Redrive,
}

impl Action {
    /// The states of the tasks that it changes.
    pub fn states(self) -> &'static [TaskState] {
        use TaskState::{Leased, Parked, Ready, RetryWait};
        match self {
            Self::Cancel => &[Ready, Leased, RetryWait, Parked],
            Self::Redrive => &[Parked],
        }
    }
}

/// An action, and how to carry it out.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BulkChange {
    pub action: Action,
    /// Changes and locks nothing, and counts every task that the action applies to as changed.
    pub dry_run: bool,
    /// The most tasks in a page, if fewer than usual are wanted.
    pub page_tasks: u32,
}

/// What one transaction did. Each list is in order of id.
#[derive(Debug, Default)]
pub(crate) struct Page {
    /// Not redriven, because a live task has taken the unique key of each.
    pub still_parked: Vec<i64>,
    /// The page's tasks as they now stand, those still parked included.
    pub tasks: Vec<Task>,
    /// What is left of the selection; none after the last page. Its `after` is the cursor.
    pub next: Option<Selection>,
}

impl Lifecycle<'_> {
    /// Changes every selected task, and returns them all.
    pub async fn change_all(self, action: Action, selection: &Selection) -> Result<Vec<Task>> {
        let change = BulkChange {
            action,
            dry_run: false,
            page_tasks: PAGE_TASKS,
        };
        let (mut tasks, mut next) = (Vec::new(), Some(selection.clone()));
        while let Some(selection) = next {
            let page = self.change_page(change, &selection).await?;
            tracing::debug!(?action, tasks = page.tasks.len(), "committed a page");
            tasks.extend(page.tasks);
            next = page.next;
        }
        Ok(tasks)
    }

    /// Changes the first page of `selection`.
    pub async fn change_page(self, change: BulkChange, selection: &Selection) -> Result<Page> {
        selection.validate()?;
        repeat_after_deadlock(|| self.try_change_page(change, selection)).await
    }

    async fn try_change_page(self, change: BulkChange, selection: &Selection) -> Result<Page> {
        let mut states = change.action.states().to_vec();
        states.retain(|state| selection.admits(*state));
        if states.is_empty() {
            return Ok(Page::default());
        }
        let mut tx = self.store.begin_paging().await?;
        let (mut ids, next) = find_page(&mut tx, selection, &states, change.page_tasks).await?;
        if !change.dry_run {
            // A task may have moved on since it was found.
            ids = tx.lock_ids(&ids, &states).await?;
        }
        let mut page = Page {
            next,
            ..Page::default()
        };
        match change.action {
            _ if change.dry_run => page.tasks = tasks_by_id(&mut tx, &ids).await?,
            Action::Cancel => {
                // Loaded first: without retention, nothing is left to load afterwards.
                page.tasks = tasks_by_id(&mut tx, &ids)
                    .await?
                    .into_iter()
                    .map(cancelled)
                    .collect();
                tx.cancel(&ids, self.deployment.keeps_finished()).await?;
            }
            Action::Redrive => {
                let ready: HashSet<i64> = tx.redrive(&ids).await?.into_iter().collect();
                page.still_parked = ids.clone();
                page.still_parked.retain(|id| !ready.contains(id));
                page.tasks = tasks_by_id(&mut tx, &ids).await?;
            }
        }
        tx.commit().await?;
        Ok(page)
    }
}

/// The ids of the selection's first page, and the selection of all after them.
async fn find_page(
    tx: &mut Tx<'_>,
    selection: &Selection,
    states: &[TaskState],
    size: u32,
) -> Result<(Vec<i64>, Option<Selection>)> {
    // Tasks that are enqueued meanwhile are left out, or a busy producer could keep this going.
    let through = match selection.through {
        Some(id) => id,
        None => tx.last_id().await?,
    };
    let limit = selection.limit.unwrap_or(size).min(size).min(PAGE_TASKS);
    let found = tx.page(selection, states, through, limit).await?;
    let (mut ids, mut bytes) = (Vec::new(), 0);
    for &(id, size) in &found {
        if bytes < PAGE_BYTES {
            ids.push(id);
            bytes += size;
        }
    }
    let is_full = ids.len() < found.len() || found.len() == limit as usize;
    let next = ids.last().filter(|_| is_full).map(|&after| Selection {
        after,
        through: Some(through),
        limit: selection.limit.map(|limit| limit - ids.len() as u32),
        ..selection.clone()
    });
    Ok((ids, next.filter(|next| next.limit != Some(0))))
}

async fn tasks_by_id(tx: &mut Tx<'_>, ids: &[i64]) -> Result<Vec<Task>> {
    let mut tasks: Vec<_> = tx
        .find(ids)
        .await?
        .into_iter()
        .map(|row| row.task)
        .collect();
    tasks.sort_by_key(|task| task.id);
    Ok(tasks)
}

fn cancelled(task: Task) -> Task {
    Task {
        state: TaskState::Cancelled,
        lease_expires_at: None,
        retry_at: None,
        reason: None,
        behind: None,
        ..task
    }
}
