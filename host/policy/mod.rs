//! Runs policies: WebAssembly components that export the interfaces of `wit/policy.wit`.
//!
//! A [`Sandbox`] compiles bytes into a [`Component`]. With its config, a component becomes a
//! [`Policy`], whose every answer is checked. [`Guarded`] adds the rule that a built-in policy
//! decides whatever a faulty one cannot. Nothing here needs a database or a particular runtime.
//!
//! ```
//! use turnwise::policy::{Builtin, Sandbox, SandboxLimits};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let sandbox = Sandbox::new(SandboxLimits::default())?;
//! let component = sandbox.compile(Builtin::EarliestDeadline.wasm())?;
//! let policy = component.configure(r#"{"window": 250}"#).await?;
//! assert_eq!(policy.window_for(1).await?.size, 250);
//! # Ok(())
//! # }
//! ```

mod answers;
mod builtin;
mod calls;
mod component;
mod error;
mod guarded;
mod instance;
mod interface;
mod limits;
mod sandbox;
mod types;
mod wasi;

pub use builtin::Builtin;
pub use calls::Policy;
pub use component::{Component, digest};
pub use error::{Fault, PolicyError};
pub use guarded::Guarded;
pub use interface::Interface;
pub use limits::{MAX_ITEMS, SandboxLimits, Usage};
pub use sandbox::Sandbox;
pub use types::{
    Batch, BatchClass, Candidate, Cause, Failure, Grant, Round, RoundClass, Schedule, Verdict,
    Window,
};
