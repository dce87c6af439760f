//! What the deciding code needs of a queue. Postgres provides it, and so does the simulator.

use std::collections::HashSet;

use super::Allowance;
use crate::Result;
use crate::model::backlog::{Among, Charge, Class, ClassId, Head, Position, Ready, Want};

/// The due tasks of one queue that are of the worker's types, for the length of one claim.
///
/// Whatever returns a key's tasks or classes has told the [`Allowance`] about that key.
pub(crate) trait Backlog {
    /// The oldest tasks after `after`, in order, without those that the allowance does not admit.
    async fn oldest(
        &mut self,
        allowance: &mut Allowance<'_>,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Ready>>;

    /// Passes over batches of `size` that follow `after` and have no task that the worker is capable
    /// of. Returns the last task that it passed, or `None` if no later batch has such a task.
    async fn skip_batches(
        &mut self,
        _allowance: &mut Allowance<'_>,
        after: Position,
        _size: usize,
    ) -> Result<Option<Position>> {
        Ok(Some(after))
    }

    /// Awake classes by tier, pass and turn, without held keys and those in `left`.
    async fn least_served(
        &mut self,
        allowance: &mut Allowance<'_>,
        among: Among,
        left: &HashSet<ClassId>,
        limit: usize,
    ) -> Result<Vec<Class>>;

    /// For each of `wants`, the class's next tasks that the worker is capable of and whose types are
    /// not closed: its flows take turns, each within its cap and with its oldest task first.
    /// `among` is that with which the classes were found.
    async fn heads(
        &mut self,
        allowance: &mut Allowance<'_>,
        among: Among,
        wants: &[Want<'_>],
    ) -> Result<Vec<Vec<Head>>>;

    /// The tasks that the watchdog wants started, the longest stalled first.
    async fn overdue(&mut self, allowance: &mut Allowance<'_>) -> Result<Vec<Ready>>;

    /// Leases what it can of `ids`, which this claim has read. Someone may hold a task locked, or
    /// the hosting server refuse it.
    async fn lease(&mut self, ids: &[i64]) -> Result<HashSet<i64>>;

    /// Records what the classes owe, and puts to sleep those with nothing due.
    async fn settle(&mut self, classes: &[(ClassId, Option<Charge>)]) -> Result<()>;

    /// Whether the claim must end with what it has, though the queue may have more.
    fn is_cut_short(&self) -> bool {
        false
    }
}
