//! What a host does in the background.
//!
//! A service is one file with one *step*: a bounded piece of work, which says when the next is
//! wanted. A long backlog is many steps. The [`runner`] gives each service a task of its own, so
//! that none waits for another, and adds all that they share: a deadline, backoff, recovery from a
//! panic, a thinned log, and the record that `doctor` reads.
//!
//! Most services sleep until they are woken, so that an idle host asks the database little:
//!
//! ```text
//! listen ──▶ poll ──▶ expiry, retries, upkeep     when they have work
//!    │            ├─▶ batches, schedules          likewise
//!    │            └─▶ rollout ──▶ report          each time; these ask only if something changed
//!    │                  └─────▶ govern, watchdog  after a change, and then on timers
//!    └─────▶ look                                 a few times after each notice of work
//! vacuum                                          on a timer
//! ```

mod batches;
mod expiry;
mod govern;
mod listen;
mod look;
mod poll;
mod report;
mod retries;
mod rollout;
mod runner;
mod schedules;
mod upkeep;
mod vacuum;
mod watchdog;

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use tokio::sync::Notify;

use crate::Engine;
use runner::Runner;

/// How long a shutdown tries to tell the database that this host has left.
const SIGN_OFF: Duration = Duration::from_secs(1);

/// A host's running background services. Dropping this stops them.
#[derive(Debug)]
#[must_use = "the services stop when this is dropped"]
pub struct Services {
    engine: Engine,
    runner: Runner,
}

/// How one service wakes another. A wake-up during a step or a rest is kept until after it.
#[derive(Default)]
struct Signals {
    look: Arc<Notify>,
    poll: Arc<Notify>,
    expiry: Arc<Notify>,
    retries: Arc<Notify>,
    upkeep: Arc<Notify>,
    batches: Arc<Notify>,
    schedules: Arc<Notify>,
    rollout: Arc<Notify>,
    report: Arc<Notify>,
    govern: Arc<Notify>,
    watchdog: Arc<Notify>,
    /// The deployment's revision, as last polled.
    revision: AtomicI64,
}

impl Engine {
    /// Starts the scan, upkeep, batches, schedules, policy roll-out, governors, the watchdog and wake-ups
    /// on the current runtime. At least one host of a deployment must run them, and any number may.
    pub fn start(&self) -> Services {
        let signals = Arc::<Signals>::default();
        let mut runner = Runner::new(self);
        let report = report::Report::new(runner.statuses());
        runner.spawn(poll::Poll::new(&signals), &signals.poll);
        runner.spawn(expiry::Expiry::default(), &signals.expiry);
        runner.spawn(retries::Retries::default(), &signals.retries);
        runner.spawn(upkeep::Upkeep::default(), &signals.upkeep);
        runner.spawn(batches::Batches::default(), &signals.batches);
        runner.spawn(schedules::Schedules, &signals.schedules);
        runner.spawn(rollout::Rollout::new(&signals), &signals.rollout);
        runner.spawn(report, &signals.report);
        runner.spawn(govern::Govern::default(), &signals.govern);
        runner.spawn(watchdog::Watchdog::default(), &signals.watchdog);
        runner.spawn_optional(vacuum::Vacuum);
        if self.can_listen() {
            runner.spawn_optional(listen::Listen::new(&signals));
            runner.spawn(look::Look::new(&signals.look), &signals.look);
        }
        Services {
            engine: self.clone(),
            runner,
        }
    }
}

impl Services {
    /// Stops the services, and takes this host off the list of running ones. Whatever a service was
    /// in the middle of is rolled back, and any other host picks it up.
    pub async fn shutdown(mut self) {
        self.runner.stop().await;
        let (engine, statuses) = (&self.engine, self.runner.statuses());
        let signing_off = report::sign_off(engine, &statuses);
        if let Err(error) = engine
            .store()
            .within(SIGN_OFF, "signing off", signing_off)
            .await
        {
            tracing::debug!(%error, "this host leaves the list only after its silence");
        }
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        // The listener's task does the same, but only once the runtime gets to dropping it.
        self.engine.dispatcher().set_listening(false);
    }
}
