//! The policies that ship inside the library. `scripts/build-components` builds their bytes.

use super::Interface;

/// A policy that needs no file. It runs in the sandbox like any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Builtin {
    /// The order of Durable Workflow's PHP server; the default for fairness.
    PhpCompat,
    /// The nearest deadline first, within a priority.
    EarliestDeadline,
    /// Weighted shares of tasks or of worker time, however deep the backlog.
    FairShare,
    /// Exponential backoff inside a time window; the default for retries.
    RetryWindow,
    /// A governor that holds back a key or a type that keeps failing.
    Breaker,
    /// A governor that shares by cost, and keeps quotas.
    Metered,
    /// A governor that keeps a part of the starts for less urgent priorities.
    TierReserves,
}

impl Builtin {
    /// Every built-in policy.
    pub const ALL: &'static [Self] = &[
        Self::PhpCompat,
        Self::EarliestDeadline,
        Self::FairShare,
        Self::RetryWindow,
        Self::Breaker,
        Self::Metered,
        Self::TierReserves,
    ];

    /// The name that commands and config files use.
    pub fn name(self) -> &'static str {
        match self {
            Self::PhpCompat => "php-compat",
            Self::EarliestDeadline => "earliest-deadline",
            Self::FairShare => "fair-share",
            Self::RetryWindow => "retry-window",
            Self::Breaker => "breaker",
            Self::Metered => "metered",
            Self::TierReserves => "tier-reserves",
        }
    }

    /// The built-in of that name, if there is one.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|builtin| builtin.name() == name)
    }

    /// The built-in whose bytes have this [`digest`](super::digest), if there is one.
    pub(crate) fn from_digest(wanted: &str) -> Option<Self> {
        let mut all = Self::ALL.iter().copied();
        all.find(|builtin| super::digest(builtin.wasm()) == wanted)
    }

    /// The component's bytes.
    pub fn wasm(self) -> &'static [u8] {
        match self {
            Self::PhpCompat => include_bytes!("../../policies/php-compat.wasm"),
            Self::EarliestDeadline => include_bytes!("../../policies/earliest-deadline.wasm"),
            Self::FairShare => include_bytes!("../../policies/fair-share.wasm"),
            Self::RetryWindow => include_bytes!("../../policies/retry-window.wasm"),
            Self::Breaker => include_bytes!("../../policies/breaker.wasm"),
            Self::Metered => include_bytes!("../../policies/metered.wasm"),
            Self::TierReserves => include_bytes!("../../policies/tier-reserves.wasm"),
        }
    }

    /// The decision that it makes.
    pub fn interface(self) -> Interface {
        match self {
            Self::PhpCompat | Self::EarliestDeadline => Interface::Ordering,
            Self::FairShare => Interface::Sharing,
            Self::RetryWindow => Interface::Retry,
            Self::Breaker | Self::Metered | Self::TierReserves => Interface::Governing,
        }
    }
}
