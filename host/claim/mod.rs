//! Claims: finds tasks, asks the policy, and leases them.
//!
//! A host gathers the claims on each queue in a [`line`], and serves all that are there in one
//! transaction, a [`dispatch`]. That takes the queue's lock and reads a [`view`] of the queue in one
//! round trip. Each claim in turn is then decided against the view, in memory, as though the ones
//! before it had committed. A second round trip writes all their leases.
//!
//! [`ordering`] and [`sharing`] decide, against any [`Backlog`](backlog::Backlog): a view, or the
//! simulator's queue.

pub(crate) mod backlog;
mod dispatch;
mod dispatcher;
mod line;
pub(crate) mod ordering;
pub(crate) mod review;
pub(crate) mod sharing;
mod view;

pub(crate) use dispatcher::{Dispatcher, Ticket};
pub(crate) use line::Attempt;
