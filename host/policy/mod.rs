//! Runs policies: WebAssembly components that export the interfaces in `wit/`.
//!
//! A [`Sandbox`] compiles bytes into a [`Component`]. With its config, a component becomes a
//! [`Policy`], whose every answer is checked. [`Guarded`] adds the rule that a built-in policy
//! decides whatever a faulty one cannot. Nothing here needs a database or a particular runtime.
//! [`check`] tries a policy on generated inputs. Times in a policy's arguments are Unix milliseconds.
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

// Each interface has a module with its records, its calls, the rules for its answers, its stand-in
// and its sample inputs. The records are written out, not generated from the WIT, so that a call
// copies them straight into the guest and they still have their own names and documentation.
pub mod governing;
mod ordering;
mod retry;
mod sharing;

mod builtin;
mod cache;
mod calls;
pub mod check;
mod component;
mod error;
mod generator;
mod guarded;
mod instance;
mod interface;
mod limits;
mod sandbox;
mod wasi;

pub use builtin::Builtin;
pub use calls::Policy;
pub use component::{Component, digest};
pub use error::{Fault, PolicyError};
pub use guarded::Guarded;
pub(crate) use interface::Fairness;
pub use interface::Interface;
pub use limits::{MAX_ITEMS, SandboxLimits, Usage};
// For the binary, which is a crate of its own. It is no part of the API.
#[doc(hidden)]
pub use ordering::BatchBuilder;
pub use ordering::{Batch, BatchClass, Candidate, Window};
pub use retry::{Cause, Failure, Schedule, Verdict};
pub use sandbox::Sandbox;
pub use sharing::{Grant, Round, RoundClass};
