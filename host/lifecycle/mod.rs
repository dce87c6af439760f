//! What workers and operators do to a task once it is enqueued, apart from claiming it.
//!
//! | Who | Does | The task goes from | to |
//! | --- | --- | --- | --- |
//! | Worker | heartbeat | leased | leased |
//! | Worker | complete | leased | done |
//! | Worker | fail | leased | retry_wait or parked, as [`retry`](crate::retry) decides |
//! | Worker | release, snooze | leased | ready |
//! | Operator | cancel | any live state | cancelled |
//! | Operator | redrive | parked | ready |
//!
//! A task ends, as done or cancelled, in one place only: the stored function `end_tasks`. Whatever
//! must happen with every ending goes there, and so holds for each way of completing or cancelling.

mod bulk;
mod heartbeat;
mod merger;
mod outcomes;
mod recorder;
mod refusals;
mod waiters;

pub(crate) use bulk::Action;
#[cfg(feature = "http")]
pub(crate) use bulk::BulkChange;
pub(crate) use recorder::Recorder;

use crate::deploy::Deployment;
use crate::model::Settings;
use crate::store::Store;

/// This layer's view of a host.
#[derive(Clone, Copy)]
pub(crate) struct Lifecycle<'a> {
    pub store: &'a Store,
    pub deployment: &'a Deployment,
    pub settings: &'a Settings,
}
