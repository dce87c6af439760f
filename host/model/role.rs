use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Invalid;

/// What a caller of the HTTP API may do, by the token that it holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Anything. On a server without tokens, every caller has this role.
    Admin,
    /// Reads what an admin reads, and changes nothing.
    Viewer,
    /// Enqueues, claims, reports outcomes, and reads what that takes.
    Worker,
}

impl Role {
    /// The name in JSON and SQL.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Viewer => "viewer",
            Self::Worker => "worker",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl FromStr for Role {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        let roles = [Self::Admin, Self::Viewer, Self::Worker];
        let role = roles.into_iter().find(|role| role.as_str() == name);
        role.ok_or_else(|| Invalid::expected("role", "admin, viewer or worker", name))
    }
}
