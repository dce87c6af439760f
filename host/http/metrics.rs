//! Prometheus metrics. No label takes more values than a constant here allows.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::admin::overview::Counts;
use crate::{Binding, ClassStatus, QueueStatus};

pub(super) const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The busiest queues that are labelled by name. The rest share the label `""`, which no queue has.
const NAMED_QUEUES: usize = 50;
const NAMED_POLICIES: usize = 50;

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

/// What this process has served.
pub(super) struct Metrics {
    requests: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
    pub enqueued: Counter,
    pub claimed: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 9))
            }),
            enqueued: Counter::default(),
            claimed: Counter::default(),
        }
    }
}

impl Metrics {
    /// `route` is the pattern that matched, never the path.
    pub fn observe(&self, route: &str, status: StatusCode, took: Duration) {
        let answered = labels([("route", route), ("status", status.as_str())]);
        self.requests.get_or_create(&answered).inc();
        self.durations
            .get_or_create(&labels([("route", route)]))
            .observe(took.as_secs_f64());
    }

    /// Without `counts`, the database is down.
    pub fn render(&self, counts: Option<&Counts>) -> Result<String, fmt::Error> {
        let mut registry = Registry::with_prefix("turnwise");
        registry.register("http_requests", "Requests answered", self.requests.clone());
        registry.register(
            "http_request_duration_seconds",
            "Time to answer, a claim's wait included",
            self.durations.clone(),
        );
        registry.register(
            "http_tasks_enqueued",
            "Tasks accepted by this server",
            self.enqueued.clone(),
        );
        registry.register(
            "http_tasks_claimed",
            "Tasks handed out by this server",
            self.claimed.clone(),
        );
        let up = Gauge::<i64>::default();
        up.set(counts.is_some().into());
        registry.register("database_up", "Whether the database gave the counts", up);
        if let Some(counts) = counts {
            register_queues(&mut registry, &counts.queues);
            register_classes(&mut registry, &counts.classes);
            register_policies(&mut registry, &counts.policies);
        }
        let mut page = String::new();
        text::encode(&mut page, &registry)?;
        Ok(page)
    }
}

fn register_queues(registry: &mut Registry, queues: &[QueueStatus]) {
    let tasks = gauges(registry, "tasks", "Live tasks");
    let waits = gauges(
        registry,
        "oldest_wait_seconds",
        "How long the oldest ready task has waited",
    );
    let paused = gauges(registry, "queue_paused", "Whether the queue is paused");
    for (rank, queue) in queues.iter().enumerate() {
        let name = if rank < NAMED_QUEUES {
            &queue.queue
        } else {
            ""
        };
        for (state, count) in [
            ("ready", queue.ready),
            ("delayed", queue.delayed),
            ("leased", queue.running),
            ("retry_wait", queue.retry_wait),
            ("parked", queue.parked),
        ] {
            tasks
                .get_or_create(&labels([("queue", name), ("state", state)]))
                .inc_by(count as f64);
        }
        for (family, value) in [
            (&waits, queue.oldest_wait_s.unwrap_or(0.0)),
            (&paused, queue.paused.into()),
        ] {
            let highest = family.get_or_create(&labels([("queue", name)]));
            highest.set(highest.get().max(value));
        }
    }
}

fn register_classes(registry: &mut Registry, classes: &[ClassStatus]) {
    let ready = gauges(
        registry,
        "key_ready_tasks",
        "Ready tasks of the busiest keys",
    );
    let running = gauges(
        registry,
        "key_running_tasks",
        "Leased tasks of the busiest keys",
    );
    let waits = gauges(
        registry,
        "key_oldest_wait_seconds",
        "The oldest wait of the busiest keys",
    );
    for class in classes {
        let priority = class.priority.to_string();
        let labels = labels([
            ("queue", &class.queue),
            ("priority", &priority),
            ("key", &class.fairness_key),
        ]);
        ready.get_or_create(&labels).set(class.ready as f64);
        running.get_or_create(&labels).set(class.running as f64);
        waits
            .get_or_create(&labels)
            .set(class.oldest_wait_s.unwrap_or(0.0));
    }
}

fn register_policies(registry: &mut Registry, policies: &[Binding]) {
    let faults = Family::<Labels, Counter>::default();
    for binding in policies.iter().take(NAMED_POLICIES) {
        let labels = labels([
            ("queue", binding.queue.as_deref().unwrap_or_default()),
            ("slot", binding.slot.as_str()),
            ("policy", binding.name.as_deref().unwrap_or_default()),
        ]);
        faults.get_or_create(&labels).inc_by(binding.faults);
    }
    registry.register(
        "policy_faults",
        "Decisions that a stand-in made, on all hosts",
        faults,
    );
}

fn gauges(registry: &mut Registry, name: &str, help: &str) -> Gauges {
    let family = Gauges::default();
    registry.register(name, help, family.clone());
    family
}

/// The encoder writes values as they are, so they are escaped here.
fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    let escape = |value: &str| {
        value
            .replace('\\', r"\\")
            .replace('"', r#"\""#)
            .replace('\n', r"\n")
    };
    pairs
        .into_iter()
        .map(|(name, value)| (name, escape(value)))
        .collect()
}
