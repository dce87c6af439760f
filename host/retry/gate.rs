use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::model::{Task, Timestamp};

pub(crate) type Gate = Arc<dyn Fn(Task) -> BoxFuture<'static, GateDecision> + Send + Sync>;

/// The hosting server's word on a retry that is due and has not expired.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum GateDecision {
    /// The task becomes ready.
    Offer,
    /// Ask again after this long. No attempt is spent, and the retry can still expire.
    Defer(Duration),
    /// Like [`Defer`](Self::Defer), until this time.
    DeferUntil(Timestamp),
    /// The task parks with this reason.
    Park(String),
}
