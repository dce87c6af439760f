//! Runs each service's steps for ever, whatever becomes of any one of them.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::backoff::Backoff;
use crate::error::panic_message;
use crate::failure_log::FailureLog;
use crate::model::text;
use crate::store::{Deadline, ServiceReport};
use crate::{Engine, Result};

/// A service that nobody wakes still takes a step this often. That purges what has aged on an
/// idle host, and bounds the harm of a wake-up that never comes.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

const AFTER_FAILURE: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));

/// The most of a failure's message that is stored.
const FAILURE_BYTES: usize = 1024;

pub(super) trait Service: Send + 'static {
    /// Its name in the log and in `doctor`.
    const NAME: &'static str;

    /// When the first step is wanted.
    const FIRST: Next = Next::NOW;

    /// How long a step may take before it is dropped.
    fn deadline(&self, engine: &Engine) -> Duration {
        engine.host_settings().deadline()
    }

    /// Does a bounded piece of work. It may be dropped at any `await`, or panic, and is then called
    /// again, so `self` must make sense at each of them.
    fn step(&mut self, engine: &Engine) -> impl Future<Output = Result<Next>> + Send;
}

/// When a service wants its next step: after `rest`, once it is woken or `sleep` has passed too.
#[derive(Debug, Clone, Copy)]
pub(super) struct Next {
    pub rest: Duration,
    pub sleep: Duration,
}

impl Next {
    pub const NOW: Self = Self::after(Duration::ZERO);

    pub const fn after(rest: Duration) -> Self {
        let sleep = Duration::ZERO;
        Self { rest, sleep }
    }

    pub const fn when_woken(rest: Duration) -> Self {
        let sleep = LONGEST_SLEEP;
        Self { rest, sleep }
    }

    async fn wait(self, wake_up: &Notify) {
        if !self.rest.is_zero() {
            sleep(self.rest).await;
        }
        if !self.sleep.is_zero() {
            let _woken_or_not = timeout(self.sleep, wake_up.notified()).await;
        }
    }
}

/// The tasks of a host's services. Dropping it aborts them.
#[derive(Debug)]
pub(super) struct Runner {
    engine: Engine,
    statuses: Statuses,
    tasks: JoinSet<()>,
}

impl Runner {
    pub fn new(engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
            statuses: Statuses::default(),
            tasks: JoinSet::new(),
        }
    }

    pub fn statuses(&self) -> Statuses {
        self.statuses.clone()
    }

    pub fn spawn<S: Service>(&mut self, service: S, wake_up: &Arc<Notify>) {
        self.statuses.update(S::NAME, |_| ());
        let (engine, statuses) = (self.engine.clone(), self.statuses());
        self.tasks
            .spawn(run(service, engine, wake_up.clone(), statuses));
    }

    pub async fn stop(&mut self) {
        self.tasks.shutdown().await;
    }
}

async fn run<S: Service>(mut service: S, engine: Engine, wake_up: Arc<Notify>, statuses: Statuses) {
    let mut log = FailureLog::new(format!("the {} service", S::NAME));
    let mut next = S::FIRST;
    loop {
        next.wait(&wake_up).await;
        let mut deadline = Deadline::new(service.deadline(&engine));
        let mut backoff = AFTER_FAILURE;
        next = loop {
            let step = deadline.run(engine.store(), "a step", service.step(&engine));
            let (code, failure) = match AssertUnwindSafe(step).catch_unwind().await {
                Ok(Ok(next)) => break next,
                Ok(Err(error)) => (error.code(), error.to_string()),
                Err(panic) => ("panic", format!("it panicked: {}", panic_message(&*panic))),
            };
            log.failed_with(code, &failure);
            let failure = text::storable(&failure, FAILURE_BYTES);
            statuses.update(S::NAME, |status| status.failure = Some(failure));
            backoff.pause().await;
        };
        log.succeeded();
        statuses.update(S::NAME, |status| {
            status.succeeded_at = Some(Instant::now());
            status.failure = None;
        });
    }
}

/// How each of a host's services fares.
#[derive(Debug, Clone, Default)]
pub(super) struct Statuses(Arc<Mutex<BTreeMap<&'static str, Status>>>);

#[derive(Debug, Default)]
struct Status {
    succeeded_at: Option<Instant>,
    /// Why the latest step failed, if it did.
    failure: Option<String>,
}

impl Statuses {
    pub fn reports(&self) -> Vec<ServiceReport> {
        let report = |(&service, status): (_, &Status)| ServiceReport {
            service,
            since_success: status.succeeded_at.map(|at| at.elapsed()),
            failure: status.failure.clone(),
        };
        self.lock().iter().map(report).collect()
    }

    fn update(&self, service: &'static str, change: impl FnOnce(&mut Status)) {
        change(self.lock().entry(service).or_default());
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<&'static str, Status>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
