//! Policies for a server that keeps its own task tables, with no Turnwise schema.
//!
//! [`Order`] sorts the candidates that the server has read. [`RetryScan`] settles its waiting
//! retries through a [`RetryTable`]. The server keeps its SQL, its transactions and its lock order.
//! As in the engine, a built-in policy decides whatever a faulty one cannot, and the fault is logged.

mod order;
mod retries;

pub use order::{Order, ReadyTask};
pub use retries::{DueRetry, RetryScan, RetryTable, Settlement};

use crate::policy::{Guarded, Interface, Policy, Sandbox};
use crate::{Invalid, Result};

/// A policy, and the sandbox that has its stand-in.
#[derive(Debug, Clone)]
struct Loaded {
    sandbox: Sandbox,
    policy: Policy,
}

impl Loaded {
    async fn new(sandbox: &Sandbox, wasm: &[u8], config: &str, needed: Interface) -> Result<Self> {
        let component = sandbox.compile(wasm)?;
        let found = component.interface();
        if found != needed {
            let allowed = format_args!("a component with the {} interface", needed.as_str());
            return Err(Invalid::expected("policy", allowed, found.as_str()).into());
        }
        Ok(Self {
            sandbox: sandbox.clone(),
            policy: component.configure(config).await?,
        })
    }

    fn guarded(&self) -> Guarded {
        let interface = self.policy.interface();
        Guarded::lazy(Some(self.policy.clone()), &self.sandbox, interface)
    }

    fn log_faults(&self, guarded: &Guarded) {
        for fault in guarded.take_faults() {
            tracing::warn!(policy = self.policy.digest(), %fault, "a built-in policy stood in");
        }
    }
}
