use std::str::FromStr;

use crate::model::Invalid;

/// What an enqueue does when another task, its twin, has its unique key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnDuplicate {
    /// Nothing: the twin stays as it is.
    #[default]
    Keep,
    /// A twin that is not running takes the new payload, metadata and times. Behind one that is,
    /// the new task waits, and later duplicates replace that.
    Replace,
}

impl OnDuplicate {
    pub(super) const NAMES: &[&str] = &["keep", "replace"];
}

impl FromStr for OnDuplicate {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        match name {
            "keep" => Ok(Self::Keep),
            "replace" => Ok(Self::Replace),
            _ => Err(Invalid::expected("on_duplicate", "keep or replace", name)),
        }
    }
}
