//! The last part of `policy check`: plays crowded queues, to see whom a policy leaves waiting.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::{Arrival, Replay, Simulation};
use crate::Result;
use crate::model::duration::LONGEST;
use crate::model::{DEFAULT_CLASS, EVERY_KEY, KeyCase, KeyChange, Payload, StallCause};
use crate::policy::check::{self, Attributes, Finding, Findings, Options};
use crate::policy::{Builtin, Component, Fault, Interface, MAX_ITEMS, Policy, Sandbox};

const WORKERS: u32 = 10;

/// A claim takes one in so many of the items that a policy is shown: few enough to leave it a choice,
/// and enough that a policy which asks to see many is not slow to check.
const SHOWN_PER_SLOT: u32 = 10;

/// The tenant whose first tasks fail.
const FAILING: &str = "failing";

/// Long enough that a policy which favours what has waited gets to do so.
const SLOW: Duration = Duration::from_secs(60);

/// So short that a failure is still fresh when the run ends.
const QUICK: Duration = Duration::from_millis(20);

/// Runs [`check::run`], and if that finds no fault, plays workloads through the simulator: with
/// failures, with keys that come and go, and with more keys than the policy asks to see.
pub async fn check(
    sandbox: &Sandbox,
    component: &Component,
    config: &str,
    options: &Options,
) -> Result<Findings> {
    let mut findings = check::run(component, config, options).await?;
    if !findings.faults.is_empty() {
        return Ok(findings);
    }
    let mut plays = Plays::new(sandbox, &options.attributes, options.seed);
    let policy = component.configure(config).await?;
    let (starved, warning) = match component.interface() {
        Interface::Ordering => (plays.passed_over(&policy).await?, "starves"),
        Interface::Sharing => (plays.left_out(&policy).await?, "starves"),
        Interface::Governing => (
            plays.held(policy).await?,
            "needs a --max-stall above 5 minutes, or the watchdog will overrule it for",
        ),
        Interface::Retry => return Ok(findings),
    };
    findings.faults.extend(plays.fault.map(|fault| Finding {
        kind: fault.kind(),
        call: "a simulation".into(),
        message: fault.to_string(),
        input: None,
    }));
    findings.starved = starved.into_iter().collect();
    if let [first, rest @ ..] = &findings.starved[..] {
        let others = if rest.is_empty() {
            String::new()
        } else {
            format!(" and {} more", rest.len())
        };
        findings.warnings.push(format!(
            "under a steady backlog it {warning} the key {first}{others}"
        ));
    }
    Ok(findings)
}

struct Plays {
    simulation: Simulation,
    /// Those that have attributes, and two that policies tend to treat apart.
    keys: Vec<String>,
    rng: fastrand::Rng,
    fault: Option<Fault>,
}

impl Plays {
    fn new(sandbox: &Sandbox, attributes: &Attributes, seed: u64) -> Self {
        let mut simulation = Simulation::new(sandbox)
            .workers(WORKERS)
            .key_case(KeyCase::Exact);
        let mut keys = BTreeSet::from([DEFAULT_CLASS, FAILING]);
        for (key, json) in attributes.iter().take(MAX_ITEMS as usize) {
            if let Ok(json) = Payload::from_json(json) {
                simulation = simulation.key(KeyChange::new(key).attributes(json));
                keys.extend((key != EVERY_KEY).then_some(key.as_str()));
            }
        }
        Self {
            simulation,
            keys: keys.into_iter().map(String::from).collect(),
            rng: fastrand::Rng::with_seed(seed),
            fault: None,
        }
    }

    /// The keys with one of the first tasks still waiting after twenty windows have been claimed.
    async fn passed_over(&mut self, policy: &Policy) -> Result<BTreeSet<String>> {
        let asked = policy.window_for(1).await;
        let shown = asked.map_or(1, |window| window.size.min(MAX_ITEMS));
        let workers = (shown / SHOWN_PER_SLOT).max(1);
        let window = shown + workers;
        let (keys, mut workload) = (self.tenants(8), Vec::new());
        for number in 0..21 * window {
            let at = SLOW * number.saturating_sub(window).div_ceil(workers);
            let task = Arrival::new(at, SLOW).failures((number % 97 == 0).into());
            workload.push(match self.rng.u8(..10) {
                0 => task.fairness_key(format!("new-{number}")),
                1..=3 => task
                    .deadline(at + SLOW * 100_000)
                    .fairness_key(&keys[self.rng.usize(..keys.len())]),
                _ => task.fairness_key(&keys[self.rng.usize(..keys.len())]),
            });
        }
        let replay = self
            .play(self.unwatched(workers), policy, &workload)
            .await?;
        let last_arrival = SLOW * (20 * window / workers);
        let late = replay.executions.iter().filter(|run| {
            run.attempt == 1 && run.ready_at.is_zero() && run.started_at > last_arrival
        });
        Ok(late.map(|run| workload[run.task].class().into()).collect())
    }

    /// The keys that go without a start for half of the time in which all have a backlog.
    async fn left_out(&mut self, policy: &Policy) -> Result<BTreeSet<String>> {
        let breadth = policy
            .breadth(WORKERS)
            .await
            .map_or(1, |breadth| breadth.min(MAX_ITEMS));
        let workers = (breadth / SHOWN_PER_SLOT).max(WORKERS);
        let mut starved = BTreeSet::new();
        for run in [SLOW, QUICK] {
            let (workload, length) = self.backlogs(breadth as usize + 8, workers, run);
            let replay = self
                .play(self.unwatched(workers), policy, &workload)
                .await?;
            let mut last_starts = HashMap::new();
            for execution in replay
                .executions
                .iter()
                .filter(|execution| execution.attempt == 1)
            {
                let key = workload[execution.task].class();
                let since = last_starts
                    .insert(key, execution.started_at)
                    .unwrap_or(execution.ready_at);
                if execution.started_at - since > length / 2 && (run == SLOW || key == FAILING) {
                    starved.insert(key.to_owned());
                }
            }
        }
        Ok(starved)
    }

    /// The keys that the watchdog takes out of a governor's hold.
    async fn held(&mut self, governor: Policy) -> Result<BTreeSet<String>> {
        let fair_share = self
            .simulation
            .sandbox
            .compile(Builtin::FairShare.wasm())?
            .configure("{}")
            .await?;
        let (mut workload, _) = self.backlogs(8, WORKERS, Duration::from_secs(2));
        workload.truncate(1000);
        let replay = self
            .play(
                self.simulation.clone().governor(governor),
                &fair_share,
                &workload,
            )
            .await?;
        let held = replay
            .starved
            .into_iter()
            .filter(|(_, cause)| *cause == StallCause::Governor);
        Ok(held.map(|(key, _)| key).collect())
    }

    /// A backlog for each of so many tenants, and a trickle of one-task keys; and how long the backlogs last.
    fn backlogs(
        &mut self,
        tenants: usize,
        workers: u32,
        run: Duration,
    ) -> (Vec<Arrival>, Duration) {
        let keys = self.tenants(tenants);
        let rounds = (3000 / keys.len()).max(20);
        let length = run * (rounds * keys.len()) as u32 / workers;
        let mut workload = Vec::new();
        for round in 0..rounds {
            let task = |key: &String| {
                Arrival::new(Duration::ZERO, run)
                    .fairness_key(key)
                    .failures((key == FAILING && round < 5).into())
            };
            workload.extend(keys.iter().map(task));
            let newcomer = Arrival::new(length.mul_f64(self.rng.f64() / 2.0), run);
            workload.push(newcomer.fairness_key(format!("new-{round}")));
        }
        (workload, length)
    }

    /// The watchdog would hide what the policy does.
    fn unwatched(&self, workers: u32) -> Simulation {
        self.simulation.clone().workers(workers).max_stall(LONGEST)
    }

    fn tenants(&self, more: usize) -> Vec<String> {
        let more = (1..=more).map(|number| format!("tenant-{number}"));
        self.keys.iter().cloned().chain(more).collect()
    }

    async fn play(
        &mut self,
        simulation: Simulation,
        fairness: &Policy,
        workload: &[Arrival],
    ) -> Result<Replay> {
        let replay = simulation.run(fairness, workload).await?;
        let first = replay
            .fairness_faults
            .iter()
            .chain(&replay.governor_faults)
            .next();
        self.fault = self.fault.take().or(first.cloned());
        Ok(replay)
    }
}
