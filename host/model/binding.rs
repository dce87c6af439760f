use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Invalid, Payload, Timestamp};

/// A policy to bind: a component, its config, and where it applies.
#[derive(Clone)]
#[must_use]
pub struct PolicySource {
    pub(crate) name: String,
    pub(crate) wasm: Arc<[u8]>,
    pub(crate) config: String,
    pub(crate) queue: Option<String>,
    pub(crate) max_stall: Option<Duration>,
    pub(crate) checked: bool,
}

impl PolicySource {
    /// The component in `wasm`, shown to operators as `name`, as the deployment's default with the
    /// config `{}`. A [`Builtin`](crate::policy::Builtin) converts into one too.
    pub fn new(name: impl Into<String>, wasm: impl Into<Arc<[u8]>>) -> Self {
        Self {
            name: name.into(),
            wasm: wasm.into(),
            config: "{}".into(),
            queue: None,
            max_stall: None,
            checked: true,
        }
    }

    /// The JSON that the policy's `configure` receives.
    pub fn config(self, json: impl Into<String>) -> Self {
        Self {
            config: json.into(),
            ..self
        }
    }

    /// Binds the policy to this queue alone.
    pub fn queue(self, queue: impl Into<String>) -> Self {
        Self {
            queue: Some(queue.into()),
            ..self
        }
    }

    /// How long this fairness policy or governor may keep a key from starting, in whole seconds.
    /// Default: the deployment's [`max_stall`](crate::DeploymentSettings::max_stall).
    pub fn max_stall(self, max_stall: Duration) -> Self {
        Self {
            max_stall: Some(max_stall),
            ..self
        }
    }

    /// Binds it without first trying it on generated inputs and the stored attributes.
    pub fn unchecked(self) -> Self {
        Self {
            checked: false,
            ..self
        }
    }
}

impl fmt::Debug for PolicySource {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("PolicySource")
            .field("name", &self.name)
            .field("config", &self.config)
            .field("queue", &self.queue)
            .finish_non_exhaustive()
    }
}

/// The decisions that a queue can have a policy for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PolicySlot {
    /// Whose task starts next: an ordering or a sharing policy.
    Fairness,
    /// When a failed task runs again.
    Retry,
    /// How much may start. A queue has up to four governors, each in a slot under its own name.
    Governor,
}

impl PolicySlot {
    pub(crate) const ALL: [Self; 3] = [Self::Fairness, Self::Retry, Self::Governor];

    /// The name in JSON and SQL.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Fairness => "fairness",
            Self::Retry => "retry",
            Self::Governor => "governor",
        }
    }
}

impl fmt::Display for PolicySlot {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl FromStr for PolicySlot {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        let slot = Self::ALL.into_iter().find(|slot| slot.as_str() == name);
        slot.ok_or_else(|| Invalid::expected("slot", "fairness, retry or governor", name))
    }
}

/// One entry in the history of a slot. The latest is in force.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Binding {
    /// Rises with each change; 0 for the default that was never changed.
    pub revision: i64,
    /// The queue; none for the deployment's default.
    pub queue: Option<String>,
    /// The decision that it is for.
    pub slot: PolicySlot,
    /// For a governor, the name of its slot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub governor: Option<String>,
    /// Its own `max_stall`, in seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_stall_s: Option<u64>,
    /// How it came about.
    pub action: BindingAction,
    /// The policy's name; none where the slot went back to its default.
    pub name: Option<String>,
    /// The component's digest.
    pub digest: Option<String>,
    /// `ordering`, `sharing`, `retry` or `governing`.
    pub interface: Option<String>,
    /// The policy's config.
    #[cfg_attr(feature = "http", schema(value_type = Value))]
    pub config: Payload,
    /// When it was made.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub at: Option<Timestamp>,
    /// Decisions that the stand-in had to make, on all hosts.
    pub faults: u64,
    /// The latest fault.
    pub last_fault: Option<String>,
    /// The hosts that run it now.
    pub hosts: Vec<String>,
    /// The revision that a rollback returns to.
    #[serde(skip)]
    pub(crate) previous: Option<i64>,
}

/// How a [`Binding`] came about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BindingAction {
    /// Nothing is bound, so the built-in default decides.
    Default,
    /// An operator bound the policy.
    Bound,
    /// An operator returned the slot to its default.
    Unbound,
    /// An operator returned the slot to what it held before.
    RolledBack,
    /// The policy kept faulting. Its stand-in decides until the next change.
    Quarantined,
    /// An action that a later release wrote.
    Unknown,
}

impl BindingAction {
    /// The name in JSON and SQL.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Bound => "bound",
            Self::Unbound => "unbound",
            Self::RolledBack => "rolled_back",
            Self::Quarantined => "quarantined",
            Self::Unknown => "unknown",
        }
    }
}

/// The policy that one running host uses for one slot. It lags a change while the host compiles.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct HostPolicy {
    /// The host's name.
    pub host: String,
    /// The queue; none for the deployment's default.
    pub queue: Option<String>,
    /// The decision that it is for.
    pub slot: PolicySlot,
    /// For a governor, the name of its slot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub governor: Option<String>,
    /// The [`Binding::revision`] that the host has reached.
    pub revision: i64,
    /// The component that decides there; none while a stand-in does.
    pub digest: Option<String>,
}
