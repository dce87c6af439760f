//! The `sharing` interface: the host shows the least-served classes of one priority tier, and the
//! policy grants each some of the claim's slots and says what a task costs it. The host adds that
//! cost to the class's pass, so the policy needs no memory and never sees the backlog's depth.

mod answers;
pub(super) mod samples;
mod types;

use wasmtime::component::TypedFunc;

pub use types::{Grant, Round, RoundClass};

use super::instance::{Exports, Lookup};
use super::interface::StandIn;
use super::{Builtin, Fault, Guarded, Policy, PolicyError};

pub(super) const STAND_IN: StandIn = StandIn {
    builtin: Builtin::FairShare,
    config: "{}",
};

#[derive(Clone, Copy)]
pub(super) struct Functions {
    breadth: TypedFunc<(u32,), (u32,)>,
    share: TypedFunc<(&'static Round,), (Vec<Grant>,)>,
}

impl Functions {
    pub fn find(lookup: &mut Lookup) -> Result<Self, PolicyError> {
        Ok(Self {
            breadth: lookup.func("sharing", "breadth")?,
            share: lookup.func("sharing", "share")?,
        })
    }

    fn of(exports: Exports) -> Option<Self> {
        let Exports::Sharing(functions) = exports else {
            return None;
        };
        Some(functions)
    }
}

impl Policy {
    /// How many classes to show for a claim of `slots`: 1 to [`MAX_ITEMS`](super::MAX_ITEMS).
    pub async fn breadth(&self, slots: u32) -> Result<u32, Fault> {
        let func = |exports| Some(Functions::of(exports)?.breadth);
        self.call(func, (slots,), 0, answers::breadth).await
    }

    /// Divides the round's slots. Each grant is for a different class, and for at least one task
    /// within its room. There is none only if the round has no slots or no room.
    pub async fn share(&self, round: &Round) -> Result<Vec<Grant>, Fault> {
        let func = |exports| Some(Functions::of(exports)?.share);
        let items = round.classes.len().max(round.slots as usize);
        let check = |grants| answers::grants(grants, round);
        self.call(func, (round,), items, check).await
    }
}

impl Guarded {
    /// See [`Policy::breadth`].
    pub async fn breadth(&self, slots: u32) -> Result<u32, Fault> {
        if let Some(policy) = self.trusted()
            && let Some(breadth) = self.attempt(policy.breadth(slots)).await
        {
            return Ok(breadth);
        }
        self.stand_in().await?.breadth(slots).await
    }

    /// See [`Policy::share`]. `last_strides` has each shown class's last stride, if any. The
    /// stand-in's grants reuse it, because the policy may count passes in units of its own.
    pub async fn share(
        &self,
        round: &Round,
        last_strides: &[Option<u64>],
    ) -> Result<Vec<Grant>, Fault> {
        if let Some(policy) = self.trusted()
            && let Some(grants) = self.attempt(policy.share(round)).await
        {
            return Ok(grants);
        }
        let mut grants = self.stand_in().await?.share(round).await?;
        for grant in &mut grants {
            if let Some(&Some(stride)) = last_strides.get(grant.class as usize) {
                grant.stride = stride;
            }
        }
        Ok(grants)
    }
}
