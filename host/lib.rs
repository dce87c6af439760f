//! A fair multi-tenant task queue on Postgres, scheduled by WebAssembly policies.
//!
//! The host owns the mechanism: claims, leases, limits and the retry scan. A [`policy`] owns the
//! decision of whose task runs next, and of when a failed one runs again. Start with [`Engine`].

mod claim;
#[cfg(feature = "cluster")]
pub mod cluster;
mod deploy;
mod engine;
mod error;
#[cfg(feature = "http")]
pub mod http;
mod model;
pub mod own_tables;
pub mod policy;
mod retry;
pub mod simulate;
mod store;
pub mod testing;
mod upkeep;
pub mod worker;

pub use deploy::Manifest;
pub use engine::{Engine, EngineBuilder, Services};
pub use error::{Error, Result};
pub use model::{
    Binding, BindingAction, Change, Check, Claim, ClassStatus, DEFAULT_CLASS, DEFAULT_QUEUE, Event,
    EventKind, Failure, Health, Hold, HostPolicy, Invalid, KeyChange, KeySettings, Lease, Limits,
    NewTask, Outcome, Payload, PolicySlot, PolicySource, QueueStatus, Rate, ScanReport, Selection,
    Task, TaskRecord, TaskState, Timestamp, parse_duration,
};
pub use retry::GateDecision;
