//! Governors: shows each what its queue has done, and turns its answer into rulings.
//!
//! A [`Book`] holds one governor's memory of one queue, and makes its ticks. The simulator keeps whole
//! books in memory; the engine loads the part that one tick needs, in [`round`].

mod book;
pub(crate) mod round;
mod tick;

use std::time::Duration;

pub(crate) use book::Book;
pub(crate) use tick::{Scene, Verdict};

/// The least time between a queue's ticks, unless one could not show all that was due.
pub(crate) const SPACING: Duration = Duration::from_secs(1);
