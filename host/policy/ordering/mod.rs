//! The `ordering` interface: the host reads a batch of a queue's oldest ready tasks, and the policy
//! says in which order to try them. It cannot see past the batch.

mod answers;
mod builder;
pub(super) mod samples;
mod types;

use wasmtime::component::TypedFunc;

pub use builder::BatchBuilder;
pub use types::{Batch, BatchClass, Candidate, Window};

use super::instance::{Exports, Lookup};
use super::interface::StandIn;
use super::{Builtin, Fault, Guarded, Policy, PolicyError};

pub(super) const STAND_IN: StandIn = StandIn {
    builtin: Builtin::PhpCompat,
    config: "{}",
};

#[derive(Clone, Copy)]
pub(super) struct Functions {
    window_for: TypedFunc<(u32,), (Window,)>,
    order: TypedFunc<(&'static Batch,), (Vec<u32>,)>,
}

impl Functions {
    pub fn find(lookup: &mut Lookup) -> Result<Self, PolicyError> {
        Ok(Self {
            window_for: lookup.func("ordering", "window-for")?,
            order: lookup.func("ordering", "order")?,
        })
    }

    fn of(exports: Exports) -> Option<Self> {
        let Exports::Ordering(functions) = exports else {
            return None;
        };
        Some(functions)
    }
}

impl Policy {
    /// How to read candidates for a claim of `slots`: 1 to [`MAX_ITEMS`](super::MAX_ITEMS) at a time.
    pub async fn window_for(&self, slots: u32) -> Result<Window, Fault> {
        let func = |exports| Some(Functions::of(exports)?.window_for);
        self.call(func, (slots,), 0, answers::window).await
    }

    /// The order in which to try the candidates: each index exactly once.
    pub async fn order(&self, batch: &Batch) -> Result<Vec<u32>, Fault> {
        let func = |exports| Some(Functions::of(exports)?.order);
        let count = batch.candidates.len();
        self.call(func, (batch,), count, |order| answers::order(order, count))
            .await
    }
}

impl Guarded {
    /// See [`Policy::window_for`].
    pub async fn window_for(&self, slots: u32) -> Result<Window, Fault> {
        if let Some(policy) = self.trusted()
            && let Some(window) = self.attempt(policy.window_for(slots)).await
        {
            return Ok(window);
        }
        self.stand_in().await?.window_for(slots).await
    }

    /// See [`Policy::order`].
    pub async fn order(&self, batch: &Batch) -> Result<Vec<u32>, Fault> {
        if let Some(policy) = self.trusted()
            && let Some(order) = self.attempt(policy.order(batch)).await
        {
            return Ok(order);
        }
        self.stand_in().await?.order(batch).await
    }
}
