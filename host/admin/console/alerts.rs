//! What is wrong.

use chrono::TimeDelta;

use super::{Census, QueueCensus, Tenant};
use crate::admin::Policies;
use crate::model::{Binding, BindingAction, LimitSettings, Stall, StallCause};
use crate::store::console::Restraint;

/// A backlog of this many, and of most of its queue, is a flood.
const FLOOD: u64 = 500;

/// This many waiting retries are a storm, unless they are a small part of the recent executions.
const STORM: u64 = 50;
const EXECUTIONS_PER_USUAL_RETRY: u64 = 5;

/// Ready work that nothing has run for this long has no worker.
const UNATTENDED: TimeDelta = TimeDelta::minutes(2);

/// Something that an operator should know. Where a queue has many of a kind, one stands for `more`.
pub(crate) enum Alert<'a> {
    Quarantined(&'a Binding),
    Stalled {
        queue: &'a str,
        stall: &'a Stall,
        more: usize,
    },
    Stopped {
        queue: &'a str,
        restraint: &'a Restraint,
        more: usize,
    },
    RetryStorm {
        queue: &'a str,
        retries: u64,
        worst: &'a Tenant,
    },
    Flood {
        queue: &'a str,
        tenant: &'a Tenant,
        others: usize,
    },
    Unattended {
        queue: &'a str,
        ready: u64,
    },
    NoServices,
    Faulting(&'a Binding),
    Paused(&'a str),
}

impl Alert<'_> {
    /// 0 if something fails, 1 if it harms tenants, and 2 if it is only worth knowing.
    pub fn gravity(&self) -> usize {
        match self {
            Self::Quarantined(_) | Self::Stalled { .. } | Self::RetryStorm { .. } => 0,
            Self::Stopped { .. } | Self::Flood { .. } | Self::Unattended { .. } => 1,
            Self::NoServices => 1,
            Self::Faulting(_) | Self::Paused(_) => 2,
        }
    }
}

/// Gravest first.
pub(crate) fn alerts<'a>(
    census: &'a Census,
    policies: &'a Policies,
    limits: &'a [LimitSettings],
) -> Vec<Alert<'a>> {
    let of_policy = |binding: &'a Binding| match binding.action {
        BindingAction::Quarantined => Some(Alert::Quarantined(binding)),
        _ => (binding.faults > 0).then_some(Alert::Faulting(binding)),
    };
    let mut alerts: Vec<_> = policies.policies.iter().filter_map(of_policy).collect();
    let pauses = limits
        .iter()
        .filter(|limit| limit.task_type.is_none() && limit.paused == Some(true));
    let paused: Vec<_> = pauses.filter_map(|limit| limit.queue.as_deref()).collect();

    for (queue, counted) in &census.queues {
        alerts.extend(stalled(queue, counted));
        alerts.extend(stopped(queue, counted));
        alerts.extend(retry_storm(queue, counted));
        alerts.extend(flood(queue, counted));
        let tally = counted.tally;
        let is_idle = tally.running == 0 && counted.executions == 0;
        let is_late = |since| census.at - since > UNATTENDED;
        if is_idle && tally.waiting_since.is_some_and(is_late) && !paused.contains(&queue.as_str())
        {
            let ready = tally.ready;
            alerts.push(Alert::Unattended { queue, ready });
        }
    }
    if policies.hosts.is_empty() && !census.queues.is_empty() {
        alerts.push(Alert::NoServices);
    }
    alerts.extend(paused.into_iter().map(Alert::Paused));
    alerts.sort_by_key(Alert::gravity);
    alerts
}

/// What an operator's own limit holds is no surprise.
fn stalled<'a>(queue: &'a str, counted: &'a QueueCensus) -> Option<Alert<'a>> {
    let is_surprise = |stall: &&Stall| stall.cause != StallCause::Limit;
    let mut stalls = counted.stalls.iter().filter(is_surprise);
    Some(Alert::Stalled {
        queue,
        stall: stalls.next()?,
        more: stalls.count(),
    })
}

fn stopped<'a>(queue: &'a str, counted: &'a QueueCensus) -> Option<Alert<'a>> {
    let mut stops = counted
        .restraints
        .iter()
        .filter(|restraint| restraint.stops);
    Some(Alert::Stopped {
        queue,
        restraint: stops.next()?,
        more: stops.count(),
    })
}

fn retry_storm<'a>(queue: &'a str, counted: &'a QueueCensus) -> Option<Alert<'a>> {
    let is_storm = |retries, executions| {
        retries >= STORM && retries * EXECUTIONS_PER_USUAL_RETRY >= executions
    };
    let tenants = counted.tenants.iter();
    let worst = tenants.max_by_key(|tenant| tenant.tally.retry_wait)?;
    let retries = counted.tally.retry_wait;
    let rages =
        is_storm(retries, counted.executions) || is_storm(worst.tally.retry_wait, worst.executions);
    rages.then_some(Alert::RetryStorm {
        queue,
        retries,
        worst,
    })
}

fn flood<'a>(queue: &'a str, counted: &'a QueueCensus) -> Option<Alert<'a>> {
    let tenants = counted.tenants.iter();
    let tenant = tenants.max_by_key(|tenant| tenant.tally.ready)?;
    let (ready, others) = (tenant.tally.ready, counted.tenants.len() - 1);
    let floods =
        counted.is_ordered && others > 0 && ready >= FLOOD && ready * 2 > counted.tally.ready;
    floods.then_some(Alert::Flood {
        queue,
        tenant,
        others,
    })
}
