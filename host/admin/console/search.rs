//! Tasks, events and batches, newest first. Each search takes the `before` of the one that it follows.

use crate::admin::{LARGEST_PAGE, ListTasks};
use crate::lifecycle::Action;
use crate::model::{Batch, BatchState, Selection, names};
use crate::store::console::{EventFilter, EventLine, Found, Matches, TaskLine};
use crate::{Engine, Result};

pub(crate) async fn tasks(
    engine: &Engine,
    filters: &ListTasks,
    before: Option<i64>,
    size: usize,
) -> Result<Found<TaskLine>> {
    let selection = filters.filter();
    selection.validate()?;
    let mut tx = engine.store().begin_paging().await?;
    let before = before.unwrap_or(i64::MAX);
    let found = tx.search_tasks(&selection, before, size).await?;
    tx.commit().await?;
    Ok(found)
}

/// The tasks that `action` would change. Unlike a dry run, this loads none of them.
pub(crate) async fn affected(
    engine: &Engine,
    filters: &ListTasks,
    action: Action,
    through: Option<i64>,
) -> Result<Matches> {
    let selection = Selection {
        through,
        ..filters.filter()
    };
    selection.validate()?;
    let mut tx = engine.store().begin_unpinned().await?;
    let matches = tx.count_matches(&selection, action.states()).await?;
    tx.commit().await?;
    Ok(matches)
}

pub(crate) async fn events(
    engine: &Engine,
    filter: &EventFilter<'_>,
    before: Option<i64>,
    size: usize,
) -> Result<Found<EventLine>> {
    if let Some(queue) = filter.queue {
        names::check_name("queue", queue)?;
    }
    engine.store().publish_events(LARGEST_PAGE).await?;
    let mut tx = engine.store().begin_paging().await?;
    let before = before.unwrap_or(i64::MAX);
    let found = tx.search_events(filter, before, size).await?;
    tx.commit().await?;
    Ok(found)
}

pub(crate) async fn batches(
    engine: &Engine,
    state: Option<BatchState>,
    before: Option<i64>,
    size: usize,
) -> Result<Found<Batch>> {
    let mut tx = engine.store().begin_paging().await?;
    let before = before.unwrap_or(i64::MAX);
    let found = tx.search_batches(state, before, size).await?;
    tx.commit().await?;
    Ok(found)
}
