//! A fair multi-tenant task queue on Postgres, scheduled by WebAssembly policies.
//!
//! The host owns the mechanism: claims, leases, limits and the retry scan. A [`policy`] owns the
//! decision of whose task runs next, and of when a failed one runs again.
//!
//! ```no_run
//! use turnwise::worker::Worker;
//! use turnwise::{Engine, NewTask, Payload};
//!
//! # async fn example(pool: sqlx::PgPool) -> turnwise::Result<()> {
//! let engine = Engine::builder(pool).migrate(true).build().await?;
//!
//! let task = NewTask::new("greet").fairness_key("acme");
//! engine.enqueue(&task.payload(Payload::new("world")?)).await?;
//!
//! Worker::new(&engine)
//!     .handle("greet", |name: String, _context| async move {
//!         println!("hello, {name}");
//!         Ok(())
//!     })
//!     .run(async { tokio::signal::ctrl_c().await.unwrap_or_default() })
//!     .await
//! # }
//! ```
//!
//! [`Engine`] enqueues, claims and operates; [`worker`] runs handlers; [`testing`] moves time; and
//! [`own_tables`] serves a server that keeps its own task tables.

#[cfg(feature = "http")]
#[doc(hidden)]
pub mod admin;
mod backoff;
mod claim;
#[cfg(feature = "cluster")]
pub mod cluster;
mod deploy;
mod engine;
mod error;
mod failure_log;
mod govern;
mod health;
#[cfg(feature = "http")]
pub mod http;
mod lifecycle;
mod locking;
mod model;
pub mod own_tables;
pub mod policy;
mod retry;
mod services;
pub mod simulate;
mod store;
pub mod testing;
mod upkeep;
mod watchdog;
pub mod worker;

pub use deploy::Manifest;
pub use engine::{Engine, EngineBuilder};
pub use error::{Error, Result};
pub use model::{
    AttemptOutcome, AttemptRecord, Batch, BatchState, Binding, BindingAction, Change, Check, Claim,
    ClassStatus, Completion, DEFAULT_CLASS, DEFAULT_QUEUE, DeploymentSetting, DeploymentSettings,
    Enqueued, Event, EventKind, Failure, Health, Hold, HostPolicy, Invalid, KeyCase, KeyChange,
    KeySettings, Lease, LimitChange, LimitSettings, Limits, Missed, NewSchedule, NewTask,
    OnDuplicate, Outcome, Payload, PolicySlot, PolicySource, QueueStatus, Rate, Role, ScanReport,
    Schedule, Selection, StallCause, Task, TaskRecord, TaskState, Timestamp, parse_duration,
    parse_time,
};
// For the binary, which is a crate of its own. They are no part of the API.
#[doc(hidden)]
pub use model::{fields, text};
pub use retry::GateDecision;
pub use services::Services;

#[cfg(all(doctest, feature = "cluster", feature = "http"))]
#[doc = include_str!("../docs/embedding.md")]
struct EmbeddingGuide;

#[cfg(all(doctest, feature = "http"))]
#[doc = include_str!("../docs/http.md")]
struct HttpGuide;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
