//! Finds and sorts tenants in a census.

use std::str::FromStr;

use super::{Census, Tenant};
use crate::model::Invalid;

/// What puts a tenant first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// Its recent executions, and the tasks that are ready or running.
    Activity,
    Shortfall,
    Backlog,
    Running,
    Failures,
    Time,
    Wait,
    Key,
}

impl Order {
    pub const ALL: [Self; 8] = [
        Self::Activity,
        Self::Backlog,
        Self::Wait,
        Self::Running,
        Self::Failures,
        Self::Time,
        Self::Shortfall,
        Self::Key,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Activity => "activity",
            Self::Shortfall => "shortfall",
            Self::Backlog => "backlog",
            Self::Running => "running",
            Self::Failures => "failures",
            Self::Time => "time",
            Self::Wait => "wait",
            Self::Key => "key",
        }
    }

    /// The highest comes first.
    fn score(self, tenant: &Tenant) -> f64 {
        let tally = &tenant.tally;
        match self {
            Self::Activity => (tenant.executions + tally.ready + tally.running) as f64,
            Self::Shortfall => tenant.standing.shortfall,
            Self::Backlog => tally.ready as f64,
            Self::Running => tally.running as f64,
            Self::Failures => tally.failing() as f64,
            Self::Time => tenant.run_s,
            Self::Wait => tally
                .waiting_since
                .map_or(f64::MIN, |since| -since.timestamp_millis() as f64),
            Self::Key => 0.0,
        }
    }
}

impl FromStr for Order {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        let order = Self::ALL.into_iter().find(|order| order.as_str() == name);
        order.ok_or_else(|| {
            let allowed = Self::ALL.map(Self::as_str).join(", ");
            Invalid::expected("sort", format!("one of {allowed}"), name)
        })
    }
}

/// Which tenants to list.
pub(crate) struct Ranking<'a> {
    pub order: Order,
    pub queue: Option<&'a str>,
    /// Only keys that contain this, whatever the case.
    pub search: Option<&'a str>,
    pub skip: usize,
    pub size: usize,
}

impl<'a> Ranking<'a> {
    pub fn top(order: Order, size: usize) -> Self {
        Self {
            order,
            queue: None,
            search: None,
            skip: 0,
            size,
        }
    }

    /// The page's tenants with their queues, and how many match in all.
    pub fn of<'c>(&self, census: &'c Census) -> (Vec<(&'c str, &'c Tenant)>, usize) {
        let search = self.search.map(|text| text.trim().to_lowercase());
        let matches = |tenant: &&Tenant| {
            let contains = |text: &String| tenant.key.to_lowercase().contains(text.as_str());
            search.as_ref().is_none_or(contains)
        };
        let mut scored = Vec::new();
        for (name, queue) in &census.queues {
            if self.queue.is_none_or(|wanted| wanted == name) {
                for tenant in queue.tenants.iter().filter(matches) {
                    // Its place settles ties, so that pages neither overlap nor leave any out.
                    let rank = (-self.order.score(tenant), scored.len());
                    scored.push((rank, name.as_str(), tenant));
                }
            }
        }

        type Scored<'c> = ((f64, usize), &'c str, &'c Tenant);
        let compare = |(a, ..): &Scored, (b, ..): &Scored| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        let (total, end) = (scored.len(), self.skip.saturating_add(self.size));
        if end < total {
            scored.select_nth_unstable_by(end, compare);
            scored.truncate(end);
        }
        scored.sort_unstable_by(compare);
        let page = scored.into_iter().skip(self.skip);
        (
            page.map(|(_, queue, tenant)| (queue, tenant)).collect(),
            total,
        )
    }
}
