//! Runs each service's steps for ever, whatever becomes of any one of them.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::backoff::Backoff;
use crate::error::panic_message;
use crate::failure_log::FailureLog;
use crate::health::Statuses;
use crate::model::text;
use crate::store::Deadline;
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
            statuses: engine.running_services().add(),
            tasks: JoinSet::new(),
        }
    }

    pub fn statuses(&self) -> Statuses {
        self.statuses.clone()
    }

    pub fn spawn<S: Service>(&mut self, service: S, wake_up: &Arc<Notify>) {
        self.statuses.started(S::NAME);
        let (engine, statuses) = (self.engine.clone(), self.statuses());
        self.tasks
            .spawn(run(service, engine, wake_up.clone(), statuses));
    }

    /// For a service that nothing wakes, and without which tasks flow more slowly but still flow.
    pub fn spawn_optional<S: Service>(&mut self, service: S) {
        self.statuses.set_optional(S::NAME);
        self.spawn(service, &Arc::default());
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
            statuses.failed(S::NAME, text::storable(&failure, FAILURE_BYTES));
            backoff.pause().await;
        };
        log.succeeded();
        statuses.succeeded(S::NAME);
    }
}
