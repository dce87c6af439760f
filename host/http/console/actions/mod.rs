//! The actions. Each reads its form into an [`admin`](crate::admin) request, and says what came of it.

mod controls;
mod policies;
mod schedules;
mod tasks;

use super::html::Page;
use super::link::Link;
use super::{Named, Visit, action};
use crate::admin::{CancelBatch, CloseBatch};
use crate::http::problem::Problem;

pub(super) fn routes() -> Vec<Named> {
    let batches = vec![
        action(("close-batch", &["id"]), close_batch),
        action(("cancel-batch", &["id"]), cancel_batch),
    ];
    [
        controls::routes(),
        policies::routes(),
        schedules::routes(),
        tasks::routes(),
        batches,
    ]
    .into_iter()
    .flatten()
    .collect()
}

async fn close_batch(visit: Visit) -> Result<Page, Problem> {
    let id = visit.id()?;
    visit.send(&CloseBatch { id }).await?;
    Ok(Page::done(
        &format!("Closed batch #{id}."),
        &Link::batch(id),
    ))
}

async fn cancel_batch(visit: Visit) -> Result<Page, Problem> {
    let id = visit.id()?;
    visit.send(&CancelBatch { id }).await?;
    Ok(Page::done(
        &format!("Cancelled batch #{id}."),
        &Link::batch(id),
    ))
}

/// The word for what a pause or a resumption did.
fn paused_or_resumed(paused: bool) -> &'static str {
    if paused { "Paused" } else { "Resumed" }
}
