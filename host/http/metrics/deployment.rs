//! The metrics that describe the whole deployment, and so are the same on every server.

use std::collections::HashSet;
use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{Labels, labels};
use crate::admin::measures::Measures;
use crate::store::{Load, Total};
use crate::{Binding, BindingAction, QueueStatus};

const NAMED_QUEUES: usize = 50;
const NAMED_POLICIES: usize = 50;

type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

/// A metric's name, its help, and how to read it from a `T`.
type Figure<T> = (&'static str, &'static str, fn(&T) -> f64);

#[rustfmt::skip]
const OF_TYPES: [Figure<Total>; 5] = [
    ("task_starts", "Executions that began", |total| total.started as f64),
    ("task_completions", "Executions that completed their tasks", |total| total.completed as f64),
    ("task_failures", "Executions that failed or lost their leases", |total| total.failed as f64),
    ("task_wait_seconds", "Time from being due to starting, over the starts", |total| total.wait_s),
    ("task_run_seconds", "Time spent running, over the completions and failures", |total| total.run_s),
];

#[rustfmt::skip]
const OF_KEYS: [Figure<Load>; 6] = [
    ("key_ready_tasks", "Ready tasks of the leading keys", |key| key.ready as f64),
    ("key_held_tasks", "Those of them that are held back", |key| key.held as f64),
    ("key_running_tasks", "Leased tasks of the leading keys", |key| key.running as f64),
    ("key_recent_failures", "Their failures in the last five minutes", |key| key.failures as f64),
    ("key_oldest_wait_seconds", "Their oldest wait", |key| key.wait_s),
    ("key_oldest_late_seconds", "Their oldest wait that no hold explains", |key| key.late_s),
];

pub(super) fn register(registry: &mut Registry, measures: &Measures) {
    let names = QueueNames::of(&measures.queues);
    register_queues(registry, &measures.queues, &names);
    register_holds(registry, measures, &names);
    register_types(registry, &measures.totals);
    register_keys(registry, &measures.loads);
    register_policies(registry, &measures.policies);
}

/// The busiest queues are labelled by name. The rest share the label `""`, which no queue has.
struct QueueNames<'a>(HashSet<&'a str>);

impl<'a> QueueNames<'a> {
    fn of(busiest_first: &'a [QueueStatus]) -> Self {
        let named = busiest_first.iter().take(NAMED_QUEUES);
        Self(named.map(|status| status.queue.as_str()).collect())
    }

    fn label(&self, queue: &str) -> &str {
        self.0.get(queue).copied().unwrap_or_default()
    }
}

fn register_queues(registry: &mut Registry, queues: &[QueueStatus], names: &QueueNames) {
    let tasks = gauges(registry, "tasks", "Live tasks");
    let help = "How long the oldest ready task has waited";
    let waits = gauges(registry, "oldest_wait_seconds", help);
    let paused = gauges(registry, "queue_paused", "Whether the queue is paused");
    for queue in queues {
        let name = names.label(&queue.queue);
        for (state, count) in [
            ("ready", queue.ready),
            ("delayed", queue.delayed),
            ("leased", queue.running),
            ("retry_wait", queue.retry_wait),
            ("parked", queue.parked),
        ] {
            let labels = labels([("queue", name), ("state", state)]);
            tasks.get_or_create(&labels).inc_by(count as f64);
        }
        let labels = labels([("queue", name)]);
        raise(&waits, &labels, queue.oldest_wait_s.unwrap_or(0.0));
        raise(&paused, &labels, queue.paused.into());
    }
}

/// Tells work that waits on purpose from work that is late.
fn register_holds(registry: &mut Registry, measures: &Measures, names: &QueueNames) {
    let help = "Ready tasks that a pause, a limit, a governor or another task holds back";
    let held = gauges(registry, "held_tasks", help);
    let help = "How long the oldest ready task that nothing holds has waited";
    let late = gauges(registry, "oldest_late_seconds", help);
    for load in measures.loads.iter().filter(|load| load.class.is_none()) {
        let labels = labels([("queue", names.label(&load.queue))]);
        held.get_or_create(&labels).inc_by(load.held as f64);
        raise(&late, &labels, load.late_s);
    }
    let help = "Keys, types and queues that have had ready work but no start for max_stall";
    let stalled = gauges(registry, "stalled_keys", help);
    for found in &measures.stalls {
        let labels = labels([
            ("queue", names.label(&found.queue)),
            ("cause", &found.cause),
        ]);
        stalled.get_or_create(&labels).inc_by(found.stalls as f64);
    }
}

fn register_types(registry: &mut Registry, totals: &[Total]) {
    for (name, help, read) in OF_TYPES {
        let family = Family::<Labels, Counter<f64, AtomicU64>>::default();
        for total in totals {
            let labels = labels([("queue", &total.queue), ("type", &total.task_type)]);
            family.get_or_create(&labels).inc_by(read(total));
        }
        registry.register(name, help, family);
    }
}

fn register_keys(registry: &mut Registry, loads: &[Load]) {
    for (name, help, read) in OF_KEYS {
        let family = gauges(registry, name, help);
        for load in loads {
            let Some((priority, key)) = &load.class else {
                continue;
            };
            let priority = priority.to_string();
            let labels = labels([
                ("queue", &load.queue),
                ("priority", &priority),
                ("key", key),
            ]);
            family.get_or_create(&labels).set(read(load));
        }
    }
}

fn register_policies(registry: &mut Registry, policies: &[Binding]) {
    let faults = Family::<Labels, Counter>::default();
    let help = "Decisions that a stand-in made, on all hosts";
    registry.register("policy_faults", help, faults.clone());
    let help = "Whether the policy's stand-in has taken over";
    let quarantined = gauges(registry, "policy_quarantined", help);
    // The quarantined come first, so that the bound on labels never hides one behind a sound policy.
    let is_quarantined = |binding: &&Binding| binding.action == BindingAction::Quarantined;
    let (first, rest): (Vec<_>, Vec<_>) = policies.iter().partition(is_quarantined);
    for binding in first.into_iter().chain(rest).take(NAMED_POLICIES) {
        let labels = labels([
            ("queue", binding.queue.as_deref().unwrap_or_default()),
            ("slot", binding.slot.as_str()),
            ("policy", binding.name.as_deref().unwrap_or_default()),
        ]);
        faults.get_or_create(&labels).inc_by(binding.faults);
        raise(&quarantined, &labels, is_quarantined(&binding).into());
    }
}

fn gauges(registry: &mut Registry, name: &str, help: &str) -> Gauges {
    let family = Gauges::default();
    registry.register(name, help, family.clone());
    family
}

/// Of several values that share their labels, the highest counts.
fn raise(family: &Gauges, labels: &Labels, value: f64) {
    let highest = family.get_or_create(labels);
    highest.set(highest.get().max(value));
}
