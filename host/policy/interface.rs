//! The kinds of policy, and how a component's exports tell which it is.
//!
//! Code that depends on the kind matches it with no wildcard and compares it with no `==`, so that
//! a new interface fails to compile wherever it needs thought.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::error::{PolicyError, one_line};
use super::{Builtin, governing, ordering, retry, sharing};
use crate::model::PolicySlot;

const POLICY_PACKAGE: &str = "turnwise:policy";
const GOVERNOR_PACKAGE: &str = "turnwise:governor";

/// Every released version of the two WIT packages.
pub(super) const WIT_VERSIONS: [&str; 1] = ["0.1.0"];

/// The decision that a policy makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Interface {
    /// Orders a batch of the oldest ready tasks.
    Ordering,
    /// Divides a claim among the least-served classes.
    Sharing,
    /// Decides when a failed task runs again.
    Retry,
    /// Sets limits and prices on a queue, its keys and its types, outside any claim.
    Governing,
}

/// The interfaces that can decide a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fairness {
    Ordering,
    Sharing,
}

/// The built-in policy that decides when one of its interface cannot.
pub(super) struct StandIn {
    pub builtin: Builtin,
    pub config: &'static str,
}

impl Interface {
    /// Every interface.
    pub const ALL: &'static [Self] = &[Self::Ordering, Self::Sharing, Self::Retry, Self::Governing];

    /// The slot that a policy of this interface is bound to.
    pub fn slot(self) -> PolicySlot {
        match self {
            Self::Ordering | Self::Sharing => PolicySlot::Fairness,
            Self::Retry => PolicySlot::Retry,
            Self::Governing => PolicySlot::Governor,
        }
    }

    /// How it decides a claim, if it does.
    pub(crate) fn fairness(self) -> Option<Fairness> {
        match self {
            Self::Ordering => Some(Fairness::Ordering),
            Self::Sharing => Some(Fairness::Sharing),
            Self::Retry | Self::Governing => None,
        }
    }

    pub(super) fn stand_in(self) -> StandIn {
        match self {
            Self::Ordering => ordering::STAND_IN,
            Self::Sharing => sharing::STAND_IN,
            Self::Retry => retry::STAND_IN,
            Self::Governing => governing::STAND_IN,
        }
    }

    /// The interface's name in the WIT.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ordering => "ordering",
            Self::Sharing => "sharing",
            Self::Retry => "retry",
            Self::Governing => "governing",
        }
    }

    /// Finds the one policy interface among a component's exports.
    pub(super) fn among<'a>(exports: impl Iterator<Item = &'a str>) -> Result<Self, PolicyError> {
        let mut found = Vec::new();
        for (package, export) in exports.filter_map(|name| name.split_once('/')) {
            if ![POLICY_PACKAGE, GOVERNOR_PACKAGE].contains(&package) {
                continue;
            }
            let (name, version) = export.split_once('@').unwrap_or((export, "(none)"));
            if !WIT_VERSIONS.contains(&version) {
                let (version, known) = (one_line(version), WIT_VERSIONS.join(", "));
                return Err(match package {
                    POLICY_PACKAGE => PolicyError::WrongVersion(version),
                    _ => PolicyError::Invalid(format!(
                        "built for version {version} of {package}; this host accepts {known}"
                    )),
                });
            }
            found.extend(
                name.parse::<Self>()
                    .ok()
                    .filter(|_| package == package_of(name)),
            );
        }
        match found[..] {
            [] => Err(PolicyError::NoInterface),
            [interface] => Ok(interface),
            _ => Err(PolicyError::SeveralInterfaces(found)),
        }
    }
}

/// The name under which a component exports `interface`.
pub(super) fn export_name(interface: &str) -> String {
    format!("{}/{interface}@{}", package_of(interface), WIT_VERSIONS[0])
}

fn package_of(interface: &str) -> &'static str {
    match interface {
        "governing" => GOVERNOR_PACKAGE,
        _ => POLICY_PACKAGE,
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Interface {
    type Err = PolicyError;

    fn from_str(name: &str) -> Result<Self, PolicyError> {
        // Operators know it by its world's name.
        let name = if name == "governor" {
            "governing"
        } else {
            name
        };
        let found = Self::ALL
            .iter()
            .copied()
            .find(|interface| interface.as_str() == name);
        found.ok_or_else(|| PolicyError::UnknownInterface(one_line(name)))
    }
}
