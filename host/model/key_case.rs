//! Whether case tells fairness keys apart.
//!
//! That is a setting of the deployment, which code that builds a task or a change does not know.
//! So a key is carried as it was given, and folded only where it meets the stored ones.

use std::fmt;
use std::str::FromStr;

use super::Invalid;

/// How fairness keys are compared.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyCase {
    /// A to Z are lower-cased, so `Acme` and `acme` are one key.
    #[default]
    Fold,
    /// Keys that differ in case are different keys.
    Exact,
}

impl KeyCase {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Fold => "fold",
            Self::Exact => "exact",
        }
    }
}

impl fmt::Display for KeyCase {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl FromStr for KeyCase {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        [Self::Fold, Self::Exact]
            .into_iter()
            .find(|case| case.as_str().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| Invalid::expected("key_case", "fold or exact", name))
    }
}

/// A key that is trimmed, and still has its case. Two are equal if they are under the default.
#[derive(Debug, Clone, Default, Eq)]
pub(crate) struct GivenKey(String);

impl GivenKey {
    pub fn new(key: &str) -> Self {
        Self(key.trim_ascii().into())
    }

    pub fn unless_blank(key: &str) -> Option<Self> {
        Some(Self::new(key)).filter(|key| !key.0.is_empty())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The key as it is stored. Only A to Z are folded, so that no locale or version of Unicode can
    /// make Rust and Postgres differ.
    pub fn under(&self, case: KeyCase) -> String {
        match case {
            KeyCase::Fold => self.0.to_ascii_lowercase(),
            KeyCase::Exact => self.0.clone(),
        }
    }
}

impl PartialEq for GivenKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}
