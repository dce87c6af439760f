//! What the console shows. It only reads: the console's actions are the requests beside this module.

mod alerts;
mod census;
mod due;
mod limits;
mod queue;
mod ranking;
pub(crate) mod search;
mod tenant;

pub(crate) use alerts::{Alert, alerts};
pub(crate) use census::{Census, RECENT_MINUTES};
pub(crate) use due::Standing;
pub(crate) use limits::limits_in_force;
pub(crate) use queue::{QueueCensus, Tenant};
pub(crate) use ranking::{Order, Ranking};
pub(crate) use tenant::{TenantDetail, controls_of, stored_key};
