//! Tries a policy on generated inputs before it meets real ones.
//!
//! A check asks about ever larger inputs, typical and extreme, under the sandbox's limits. It looks
//! for faults, and for answers that depend on what the instance was asked before.
//! [`simulate::check`](crate::simulate::check) then plays a workload, to see whom the policy leaves waiting.
//!
//! ```
//! use turnwise::policy::check::{self, Depth, Options};
//! use turnwise::policy::{Builtin, Sandbox, SandboxLimits};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let component = Sandbox::new(SandboxLimits::default())?.compile(Builtin::FairShare.wasm())?;
//! let findings = check::run(&component, "{}", &Options::new(Depth::Quick)).await?;
//! assert!(findings.faults.is_empty());
//! # Ok(())
//! # }
//! ```

mod findings;
mod input;
mod trial;

pub use findings::{Cost, Finding, Findings};
pub use input::Input;

pub use super::generator::Attributes;
use super::{Component, PolicyError};
use trial::Trial;

/// How thorough a check is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Depth {
    /// Two inputs of each size up to 100 items: quick enough to come before every binding.
    Quick,
    /// Twenty inputs of each size that the policy can be shown.
    Full,
}

/// How to check a policy.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    depth: Depth,
    pub(crate) attributes: Attributes,
    pub(crate) seed: u64,
}

impl Options {
    /// With no attributes, and the seed 0.
    pub fn new(depth: Depth) -> Self {
        Self {
            depth,
            attributes: Attributes::default(),
            seed: 0,
        }
    }

    /// The attributes that the inputs' keys carry.
    pub fn attributes(self, attributes: Attributes) -> Self {
        Self { attributes, ..self }
    }

    /// Picks the generated inputs. The same seed gives the same findings.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

/// Checks `component` with `config`. It fails only if the policy does not start.
pub async fn run(
    component: &Component,
    config: &str,
    options: &Options,
) -> Result<Findings, PolicyError> {
    let Options {
        depth,
        ref attributes,
        seed,
    } = *options;
    let trial = Trial::start(component, config).await?;
    Ok(trial.run(depth, attributes, seed).await.with_warnings())
}
