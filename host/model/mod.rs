//! The vocabulary: validated types, with no I/O.

pub(crate) mod accounts;
pub(crate) mod backlog;
mod batch;
mod binding;
mod claim;
mod controls;
mod deployment_settings;
pub(crate) mod duration;
mod event;
pub(crate) mod flows;
mod hold;
mod invalid;
mod key_case;
mod keys;
mod limit_settings;
mod limits;
pub(crate) mod names;
mod new_task;
mod outcome;
mod payload;
mod rate;
mod report;
mod role;
pub(crate) mod rulings;
mod schedule;
mod seed;
mod selection;
mod settings;
mod stall;
mod task;
mod task_template;
pub mod text;
mod timetable;
mod whole;

pub use batch::{Batch, BatchState};
pub use binding::{Binding, BindingAction, HostPolicy, PolicySlot, PolicySource};
pub use claim::Claim;
pub(crate) use claim::Filter;
pub(crate) use controls::{Controls, Layer, Setting, Usage};
pub use deployment_settings::{DeploymentSetting, DeploymentSettings};
pub use duration::{parse_duration, parse_time};
pub(crate) use event::EventFilter;
pub use event::{Event, EventKind};
pub use hold::Hold;
pub use invalid::Invalid;
pub(crate) use key_case::GivenKey;
pub use key_case::KeyCase;
#[cfg(feature = "http")]
pub(crate) use keys::CAPS;
pub use keys::{KeyChange, KeySettings};
pub(crate) use limit_settings::LimitSubject;
pub use limit_settings::{LimitChange, LimitSettings};
pub use limits::Limits;
pub(crate) use limits::REPLY_BYTES;
pub(crate) use names::EVERY_KEY;
pub use new_task::{Enqueued, NewTask, OnDuplicate, fields};
pub(crate) use outcome::HIGHEST_COST;
pub use outcome::{Completion, Failure, Outcome};
pub use payload::Payload;
pub(crate) use rate::Bucket;
pub use rate::Rate;
pub use report::{Change, Check, ClassStatus, Health, QueueStatus, ScanReport, TaskRecord};
pub use role::Role;
pub(crate) use schedule::CheckedSchedule;
pub use schedule::{Missed, NewSchedule, Schedule};
pub(crate) use seed::seed;
pub use selection::Selection;
pub(crate) use settings::Settings;
pub use stall::StallCause;
pub(crate) use stall::{Patience, Stall};
pub use task::{AttemptOutcome, AttemptRecord, Lease, Task, TaskState};
pub(crate) use task_template::TaskTemplate;
pub(crate) use timetable::{Advance, Timetable};
pub(crate) use whole::parse_whole;

/// A moment on the database's clock.
pub type Timestamp = chrono::DateTime<chrono::Utc>;

/// The queue of a task that names none.
pub const DEFAULT_QUEUE: &str = "default";

/// The class that tasks without a fairness key share.
pub const DEFAULT_CLASS: &str = "__default__";
