//! What the console reads.
//!
//! No index serves it, since each would slow claims or enqueues. So whatever needs a whole table is
//! part of the [`census`], which pages share, and a [`search`] reads a bounded span of rows.

mod census;
mod search;
mod tenant;

pub(crate) use census::{ClassService, Group, Minute, Restraint, Tally};
pub(crate) use search::{EventFilter, EventLine, Found, Matches, TaskLine};
pub(crate) use tenant::Lane;
