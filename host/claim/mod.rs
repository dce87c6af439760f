//! Claims: finds tasks, asks the policy, and leases them.
//!
//! A host gathers the claims on each queue in a [`line`], and serves all that are there in one
//! transaction, a [`dispatch`]. That takes the queue's lock and reads a [`view`] of the queue in one
//! round trip. Each claim in turn is then decided against the view, in memory, as though the ones
//! before it had committed. A second round trip, the [`close`], writes all their leases.
//!
//! The deciding code, [`decide()`], runs against any [`Backlog`](backlog::Backlog): a view, or the
//! simulator's queue.

mod allowance;
mod attendant;
pub(crate) mod backlog;
mod close;
mod decide;
mod dispatch;
mod dispatcher;
mod line;
mod ordering;
pub(crate) mod review;
mod sharing;
mod view;

pub(crate) use allowance::Allowance;
pub(crate) use decide::decide;
pub(crate) use dispatcher::{Dispatcher, Ticket};
pub(crate) use line::Attempt;
