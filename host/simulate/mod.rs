//! Replays a workload through real policies in virtual time, with no database.
//!
//! The code that decides is the engine's own; only the queue is in memory. The workers are one
//! pool, which claims for all its free slots whenever anything changes. Policies see the
//! workload's times as Unix times.
//!
//! [`Simulation::run`] gives every execution under one policy. [`Simulation::compare`] runs several,
//! and gives each tenant's waits as figures, as a table or as a page with charts.
//!
//! ```
//! use std::time::Duration;
//! use turnwise::policy::{Builtin, Sandbox, SandboxLimits};
//! use turnwise::simulate::{Arrival, Simulation};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let task = |key| Arrival::new(Duration::ZERO, Duration::from_secs(1)).fairness_key(key);
//! let mut workload = vec![task("flood"); 100];
//! workload.push(task("quiet"));
//!
//! let sandbox = Sandbox::new(SandboxLimits::default())?;
//! let policy = sandbox.compile(Builtin::FairShare.wasm())?.configure("{}").await?;
//! let replay = Simulation::new(&sandbox).run(&policy, &workload).await?;
//! assert_eq!(replay.executions[1].task, 100);
//! # Ok(())
//! # }
//! ```

mod arrival;
mod backlog;
mod comparison;
mod figures;
mod flows;
mod governors;
mod outage;
mod ready;
mod replay;
mod report;
mod setup;
mod starvation;
mod supervised;
mod verdict;
mod watchdog;
mod world;

use std::borrow::Cow;
use std::time::Duration;

pub use arrival::Arrival;
pub use comparison::{Comparison, PolicyRun};
pub use figures::Figures;
pub use outage::Outage;
pub use replay::{Execution, Replay};
pub use setup::Setup;
pub use starvation::check;

use crate::deploy::MOST_GOVERNORS;
use crate::model::rulings::{Ruling, Rulings};
use crate::model::{
    Controls, DEFAULT_QUEUE, DeploymentSetting, DeploymentSettings, Invalid, KeyCase, KeyChange,
    Layer, LimitChange, PolicySlot, Timestamp, names,
};
use crate::policy::{Builtin, Fairness, Policy, Sandbox};
use crate::{Error, Result};
use supervised::Supervised;
use world::World;

/// The conditions under which fairness policies are tried.
#[derive(Debug, Clone)]
#[must_use]
pub struct Simulation {
    sandbox: Sandbox,
    workers: u32,
    queue: String,
    retry: Option<Policy>,
    keys: Vec<KeyChange>,
    limits: Vec<LimitChange>,
    key_case: KeyCase,
    governors: Vec<Policy>,
    outages: Vec<Outage>,
    max_stall: Duration,
}

impl Simulation {
    /// One worker, the default queue, the default retry policy and no key settings.
    pub fn new(sandbox: &Sandbox) -> Self {
        Self {
            sandbox: sandbox.clone(),
            workers: 1,
            queue: DEFAULT_QUEUE.into(),
            retry: None,
            keys: Vec::new(),
            limits: Vec::new(),
            key_case: KeyCase::Fold,
            governors: Vec::new(),
            outages: Vec::new(),
            max_stall: DeploymentSettings::default().max_stall,
        }
    }

    /// How many tasks can run at once: 1 to 1,000,000.
    pub fn workers(self, workers: u32) -> Self {
        Self { workers, ..self }
    }

    /// The queue's name, which policies see and which selects among the key settings.
    pub fn queue(self, queue: impl Into<String>) -> Self {
        Self {
            queue: queue.into(),
            ..self
        }
    }

    /// The policy that decides when a failed task runs again.
    pub fn retry(self, policy: Policy) -> Self {
        Self {
            retry: Some(policy),
            ..self
        }
    }

    /// Adds a key's settings. They hold for the whole run, so they cannot be temporary.
    pub fn key(mut self, change: KeyChange) -> Self {
        self.keys.push(change);
        self
    }

    /// Adds a limit on the queue or on a type. Like a key's settings, it cannot be temporary.
    pub fn limit(mut self, change: LimitChange) -> Self {
        self.limits.push(change);
        self
    }

    /// How the keys of tasks and of settings are compared. Default: folded.
    pub fn key_case(self, key_case: KeyCase) -> Self {
        Self { key_case, ..self }
    }

    /// Adds a governor to every run. It needs a sharing policy.
    pub fn governor(mut self, governor: Policy) -> Self {
        self.governors.push(governor);
        self
    }

    /// Adds an outage.
    pub fn outage(mut self, outage: Outage) -> Self {
        self.outages.push(outage);
        self
    }

    /// How long a policy or a governor may keep a key from starting. Default: 5 minutes.
    pub fn max_stall(self, max_stall: Duration) -> Self {
        Self { max_stall, ..self }
    }

    /// Runs `workload`, which need not be sorted, under an ordering or a sharing policy.
    /// The same input gives the same replay.
    pub async fn run(&self, fairness: &Policy, workload: &[Arrival]) -> Result<Replay> {
        Invalid::check_range("workers", 1..=1_000_000, self.workers)?;
        names::check_name("queue", &self.queue)?;
        for (index, arrival) in workload.iter().enumerate() {
            arrival
                .validate()
                .map_err(|invalid| Error::InvalidTask { index, invalid })?;
        }
        let fairness = Supervised::new(fairness.clone(), &self.sandbox);
        let retry = Supervised::new(self.retry_policy().await?, &self.sandbox);
        let Some(kind) = fairness.interface().fairness() else {
            return Err(Invalid::new("policy", "must be an ordering or a sharing policy").into());
        };
        if retry.interface().slot() != PolicySlot::Retry {
            return Err(Invalid::new("retry", "must be a retry policy").into());
        }
        let (controls, workload) = ((self.controls()?, self.rulings()?), self.keyed(workload));
        self.check_oversight(kind, &workload)?;
        World::new(self, controls, &workload, kind, fairness, retry)
            .run()
            .await
    }

    /// Runs `workload` under each of `policies`, which come with the labels to show them by.
    pub async fn compare(
        &self,
        policies: &[(String, Policy)],
        workload: &[Arrival],
    ) -> Result<Comparison> {
        let setup = |(label, policy): &(String, Policy)| Setup::new(label, policy.clone());
        self.compare_setups(&policies.iter().map(setup).collect::<Vec<_>>(), workload)
            .await
    }

    /// Like [`compare`](Self::compare), where each policy may have governors of its own.
    pub async fn compare_setups(
        &self,
        setups: &[Setup],
        workload: &[Arrival],
    ) -> Result<Comparison> {
        if setups.is_empty() {
            return Err(Invalid::new("policies", "must not be empty").into());
        }
        let mut comparison = Comparison::new(&self.keyed(workload), self.workers);
        for setup in setups {
            let simulation = setup
                .governors
                .iter()
                .cloned()
                .fold(self.clone(), Self::governor);
            let replay = simulation.run(&setup.fairness, workload).await?;
            comparison.add(
                setup.label.clone(),
                replay,
                !simulation.governors.is_empty(),
            );
        }
        Ok(comparison)
    }

    fn check_oversight(&self, kind: Fairness, workload: &[Arrival]) -> Result<(), Invalid> {
        DeploymentSetting::MaxStall(self.max_stall).validate()?;
        Invalid::check_range("governors", 0..=MOST_GOVERNORS, self.governors.len())?;
        if self
            .governors
            .iter()
            .any(|governor| governor.interface().slot() != PolicySlot::Governor)
        {
            return Err(Invalid::new("governor", "must be a governor"));
        }
        if !self.governors.is_empty() && kind != Fairness::Sharing {
            return Err(Invalid::new(
                "governor",
                "needs a sharing policy such as fair-share",
            ));
        }
        let is_idle = |outage: &&Outage| {
            !workload
                .iter()
                .any(|task| outage.concerns(task, self.key_case))
        };
        match self.outages.iter().find(is_idle) {
            Some(outage) => Err(Invalid::expected(
                "outage",
                "of a key or a type that the workload has",
                outage.name(),
            )),
            None => Ok(()),
        }
    }

    /// `workload` with its keys as a deployment would store them.
    fn keyed<'a>(&self, workload: &'a [Arrival]) -> Cow<'a, [Arrival]> {
        match self.key_case {
            KeyCase::Fold => workload.into(),
            case => workload
                .iter()
                .map(|task| task.clone().under(case))
                .collect(),
        }
    }

    async fn retry_policy(&self) -> Result<Policy> {
        if let Some(policy) = &self.retry {
            return Ok(policy.clone());
        }
        let component = self.sandbox.compile(Builtin::RetryWindow.wasm())?;
        Ok(component.configure("{}").await?)
    }

    fn rulings(&self) -> Result<Rulings> {
        let mut layers = Vec::new();
        for change in &self.limits {
            change.validate()?;
            let subject = &change.subject;
            if change.lasting.is_some() {
                return Err(Invalid::expected("limit", "set with no expiry", subject).into());
            }
            if subject
                .queue
                .as_ref()
                .is_none_or(|name| *name == self.queue)
            {
                layers.extend(change.settings.iter().map(|setting| Layer {
                    queue: subject.queue.clone(),
                    key: subject.task_type.clone().unwrap_or_default(),
                    setting: setting.clone(),
                    expires_at: None,
                }));
            }
        }
        let mut rulings = Rulings::default();
        rulings.add(Ruling::of_limits(layers, &[], Timestamp::UNIX_EPOCH));
        Ok(rulings)
    }

    fn controls(&self) -> Result<Controls> {
        let mut layers = Vec::new();
        for change in &self.keys {
            change.validate()?;
            if change.lasting.is_some() {
                return Err(Invalid::expected("key", "set with no expiry", &change.key).into());
            }
            if change.queue.as_ref().is_none_or(|name| *name == self.queue) {
                layers.extend(change.settings.iter().map(|setting| Layer {
                    queue: change.queue.clone(),
                    key: change.given_key.under(self.key_case),
                    setting: setting.clone(),
                    expires_at: None,
                }));
            }
        }
        Ok(Controls::resolve(layers))
    }
}
