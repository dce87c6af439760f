//! How a host's background services fare: they write it, and health checks and reports read it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::time::Instant;

use crate::locking::lock;
use crate::store::ServiceReport;

/// A service is down once it has failed for this long. A deadlock or a lost connection is over sooner.
const DOWN_AFTER: Duration = Duration::from_secs(3);

type ByService = Mutex<BTreeMap<&'static str, Status>>;

/// The services of each [`Engine::start`](crate::Engine::start) that are still running.
#[derive(Default)]
pub(crate) struct RunningServices(Mutex<Vec<Weak<ByService>>>);

/// The services of one start.
#[derive(Debug, Clone)]
pub(crate) struct Statuses(Arc<ByService>);

#[derive(Debug, Default)]
struct Status {
    /// Tasks flow without it, only more slowly.
    optional: bool,
    succeeded_at: Option<Instant>,
    /// Since when every step has failed, and why the latest did.
    failure: Option<(Instant, String)>,
}

impl RunningServices {
    /// They count for as long as the result or a clone of it lives.
    pub fn add(&self) -> Statuses {
        let (statuses, mut running) = (Arc::default(), lock(&self.0));
        running.retain(|statuses| statuses.strong_count() > 0);
        running.push(Arc::downgrade(&statuses));
        Statuses(statuses)
    }

    /// The services that keep failing, and without which tasks get stuck.
    pub fn down(&self) -> Vec<&'static str> {
        let mut down = Vec::new();
        for statuses in lock(&self.0).iter().filter_map(Weak::upgrade) {
            for (service, status) in lock(&statuses).iter() {
                let failing_for = status.failure.as_ref().map(|(since, _)| since.elapsed());
                if !status.optional && failing_for >= Some(DOWN_AFTER) && !down.contains(service) {
                    down.push(service);
                }
            }
        }
        down
    }
}

impl Statuses {
    pub fn started(&self, service: &'static str) {
        self.update(service, |_| ());
    }

    /// Says that the host is healthy whatever becomes of `service`.
    pub fn set_optional(&self, service: &'static str) {
        self.update(service, |status| status.optional = true);
    }

    pub fn succeeded(&self, service: &'static str) {
        self.update(service, |status| {
            status.succeeded_at = Some(Instant::now());
            status.failure = None;
        });
    }

    pub fn failed(&self, service: &'static str, cause: String) {
        self.update(service, |status| {
            let since = status.failure.take().map(|(since, _)| since);
            status.failure = Some((since.unwrap_or_else(Instant::now), cause));
        });
    }

    pub fn reports(&self) -> Vec<ServiceReport> {
        let report = |(&service, status): (_, &Status)| ServiceReport {
            service,
            since_success: status.succeeded_at.map(|at| at.elapsed()),
            failure: status.failure.as_ref().map(|(_, cause)| cause.clone()),
        };
        lock(&self.0).iter().map(report).collect()
    }

    fn update(&self, service: &'static str, change: impl FnOnce(&mut Status)) {
        change(lock(&self.0).entry(service).or_default());
    }
}
