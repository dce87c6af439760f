//! The `governing` interface: about once a second the host shows what a queue's keys and types did,
//! and the governor rules on what they may do. It is never called inside a claim.

mod answers;
pub(super) mod samples;
mod types;

use wasmtime::component::TypedFunc;

pub use types::{
    Decision, Failures, Key, Limits, Reserve, Ruling, TaskType, Tick, Tier, TypeRuling, Usage,
};

use super::instance::{Exports, Lookup};
use super::interface::StandIn;
use super::{Builtin, Fault, Policy, PolicyError};

/// It rules nothing. The host has no need to ask it: a tick that faults just changes nothing.
pub(super) const STAND_IN: StandIn = StandIn {
    builtin: Builtin::TierReserves,
    config: "{}",
};

#[derive(Clone, Copy)]
pub(super) struct Functions {
    govern: TypedFunc<(&'static Tick,), (Decision,)>,
}

impl Functions {
    pub fn find(lookup: &mut Lookup) -> Result<Self, PolicyError> {
        let govern = lookup.func("governing", "govern")?;
        Ok(Self { govern })
    }

    fn of(exports: Exports) -> Option<Self> {
        let Exports::Governing(functions) = exports else {
            return None;
        };
        Some(functions)
    }
}

impl Policy {
    /// A ruling for each key and type that `tick` shows, with prices clamped and reasons cut to size.
    pub async fn govern(&self, tick: &Tick) -> Result<Decision, Fault> {
        let func = |exports| Some(Functions::of(exports)?.govern);
        let items = tick.keys.len() + tick.task_types.len();
        let check = |decision| answers::decision(decision, tick);
        self.call(func, (tick,), items, check).await
    }
}
