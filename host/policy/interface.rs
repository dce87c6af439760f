//! The kinds of policy, and how a component's exports tell which it is.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::error::{PolicyError, one_line};

const PACKAGE: &str = "turnwise:policy/";

/// Every released version of the WIT package.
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
}

impl Interface {
    pub(super) const ALL: [Self; 3] = [Self::Ordering, Self::Sharing, Self::Retry];

    /// The interface's name in the WIT.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ordering => "ordering",
            Self::Sharing => "sharing",
            Self::Retry => "retry",
        }
    }

    /// Finds the one policy interface among a component's exports.
    pub(super) fn among<'a>(exports: impl Iterator<Item = &'a str>) -> Result<Self, PolicyError> {
        let mut found = Vec::new();
        for export in exports.filter_map(|name| name.strip_prefix(PACKAGE)) {
            let (name, version) = export.split_once('@').unwrap_or((export, "(none)"));
            if !WIT_VERSIONS.contains(&version) {
                return Err(PolicyError::WrongVersion(one_line(version)));
            }
            found.extend(name.parse::<Self>());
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
    format!("{PACKAGE}{interface}@{}", WIT_VERSIONS[0])
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Interface {
    type Err = PolicyError;

    fn from_str(name: &str) -> Result<Self, PolicyError> {
        let found = Self::ALL
            .into_iter()
            .find(|interface| interface.as_str() == name);
        found.ok_or_else(|| PolicyError::UnknownInterface(one_line(name)))
    }
}
