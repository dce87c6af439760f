//! One queue's part of a census, summed up by tenant.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::due::{self, Contender, Standing};
use crate::model::rulings::Kind;
use crate::model::{Binding, Controls, EVERY_KEY, Layer, PolicySlot, Stall, StallCause};
use crate::store::console::{ClassService, Group, Minute, Restraint, Tally};

#[derive(Default)]
pub(crate) struct QueueCensus {
    pub tally: Tally,
    /// Those that ended in the last [`RECENT_MINUTES`](super::RECENT_MINUTES).
    pub executions: u64,
    /// Whether its policy shares worker time, and not starts.
    pub shares_time: bool,
    /// Whether its policy orders tasks by age, so that a backlog delays every tenant.
    pub is_ordered: bool,
    /// By key.
    pub tenants: Vec<Tenant>,
    pub types: BTreeMap<String, Tally>,
    /// The last hour, by key and time.
    pub minutes: Vec<Minute>,
    pub restraints: Vec<Restraint>,
    /// Longest first.
    pub stalls: Vec<Stall>,
}

/// One key on one queue, over all tiers.
#[derive(Default)]
pub(crate) struct Tenant {
    pub key: String,
    pub weight: u16,
    pub tally: Tally,
    pub executions: u64,
    pub run_s: f64,
    pub standing: Standing,
    pub stall: Option<StallCause>,
    /// A governor that limits it, and the reason.
    pub restraint: Option<(String, String)>,
}

/// One key in one tier. Weights count only among the classes of a tier.
#[derive(Default)]
struct Class {
    weight: u16,
    tally: Tally,
    executions: u64,
    run_s: f64,
    /// Whether a limit keeps it from taking more. That is no unfairness.
    held: bool,
}

/// One queue's rows.
#[derive(Default)]
pub(super) struct Rows {
    pub tallies: Vec<(Group, Tally)>,
    pub service: Vec<ClassService>,
    pub minutes: Vec<Minute>,
    pub restraints: Vec<Restraint>,
    pub stalls: Vec<Stall>,
}

impl QueueCensus {
    pub(super) fn new(name: &str, rows: Rows, layers: &LayersByKey, policies: &[Binding]) -> Self {
        let policy = fairness_policy(name, policies);
        let config = policy.and_then(|policy| policy.config.parse::<Value>().ok());
        let mut queue = Self {
            shares_time: config.is_some_and(|config| config["by"] == "time"),
            is_ordered: policy
                .is_some_and(|policy| policy.interface.as_deref() == Some("ordering")),
            minutes: rows.minutes,
            ..Self::default()
        };
        let mut classes = queue.classes(rows.tallies, rows.service);
        let controls = layers.controls(name, classes.keys().map(|(key, _)| key.as_str()));
        for ((key, _), class) in &mut classes {
            let settings = controls.of(key);
            let is_capped = |cap| class.tally.running >= u64::from(cap);
            class.held |=
                settings.paused == Some(true) || settings.max_running.is_some_and(is_capped);
            class.weight = settings.weight.unwrap_or(class.weight);
        }
        queue.add_tenants(classes);
        queue.note(rows.restraints, rows.stalls);
        queue
    }

    pub fn tenant(&self, key: &str) -> Option<&Tenant> {
        self.place_of(key).map(|place| &self.tenants[place])
    }

    fn place_of(&self, key: &str) -> Option<usize> {
        let compare = |tenant: &Tenant| tenant.key.as_str().cmp(key);
        self.tenants.binary_search_by(compare).ok()
    }

    /// Keeps the totals and the types, and returns the classes by key and tier.
    fn classes(
        &mut self,
        tallies: Vec<(Group, Tally)>,
        service: Vec<ClassService>,
    ) -> BTreeMap<(String, i16), Class> {
        let mut classes = BTreeMap::<_, Class>::new();
        for given in service {
            self.executions += given.executions;
            let class = Class {
                weight: given.weight,
                executions: given.executions,
                run_s: given.run_s,
                held: given.held,
                ..Class::default()
            };
            classes.insert((given.key, given.priority), class);
        }
        for (group, tally) in tallies {
            match group {
                Group::Type(name) => {
                    self.tally += tally;
                    self.types.insert(name, tally);
                }
                Group::Class {
                    key,
                    priority,
                    weight,
                } => {
                    let class = classes.entry((key, priority)).or_default();
                    (class.tally, class.weight) = (tally, weight);
                }
            }
        }
        classes
    }

    fn add_tenants(&mut self, classes: BTreeMap<(String, i16), Class>) {
        let shares_time = self.shares_time;
        let got = |class: &Class| match shares_time {
            true => class.run_s,
            false => class.executions as f64,
        };
        let total: f64 = classes.values().map(got).sum();
        let per_execution = total / self.executions.max(1) as f64;
        let contender = |class: &Class| {
            let wanted = if class.held { 0 } else { class.tally.ready };
            Contender {
                weight: class.weight.max(1).into(),
                demand: got(class) + wanted as f64 * per_execution,
            }
        };

        let mut tiers = HashMap::<i16, (Vec<Contender>, f64)>::new();
        for ((_, priority), class) in &classes {
            let (contenders, given) = tiers.entry(*priority).or_default();
            contenders.push(contender(class));
            *given += got(class);
        }
        let level = |(tier, (contenders, given))| (tier, due::level(contenders, given));
        let levels: HashMap<_, _> = tiers.into_iter().map(level).collect();

        for ((key, priority), class) in classes {
            let mut tenant = self
                .tenants
                .pop_if(|last| last.key == key)
                .unwrap_or_default();
            tenant.key = key;
            tenant.weight = tenant.weight.max(class.weight);
            tenant.tally += class.tally;
            tenant.executions += class.executions;
            tenant.run_s += class.run_s;
            if total > 0.0 {
                let Contender { weight, demand } = contender(&class);
                let due = demand.min(weight * levels[&priority]);
                tenant.standing.share += got(&class) / total;
                tenant.standing.due += due / total;
                tenant.standing.shortfall += (due - got(&class)) / per_execution;
            }
            self.tenants.push(tenant);
        }
    }

    fn note(&mut self, restraints: Vec<Restraint>, stalls: Vec<Stall>) {
        for restraint in restraints.iter().filter(|it| it.subject.kind == Kind::Key) {
            if let Some(place) = self.place_of(&restraint.subject.name) {
                let Restraint {
                    governor, reason, ..
                } = restraint;
                self.tenants[place].restraint = Some((governor.clone(), reason.clone()));
            }
        }
        for stall in stalls.iter().filter(|it| it.subject.kind == Kind::Key) {
            if let Some(place) = self.place_of(&stall.subject.name) {
                self.tenants[place].stall = Some(stall.cause);
            }
        }
        (self.restraints, self.stalls) = (restraints, stalls);
    }
}

/// The queue's own, or else the deployment's.
fn fairness_policy<'a>(queue: &str, policies: &'a [Binding]) -> Option<&'a Binding> {
    let applies = |policy: &&Binding| {
        policy.slot == PolicySlot::Fairness && policy.queue.as_ref().is_none_or(|own| own == queue)
    };
    let applying = policies.iter().filter(applies);
    applying.max_by_key(|policy| policy.queue.is_some())
}

/// Every key's settings, so that each queue resolves only those of the keys that it has.
pub(super) struct LayersByKey(HashMap<String, Vec<Layer>>);

impl LayersByKey {
    pub fn new(layers: Vec<Layer>) -> Self {
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for layer in layers {
            by_key.entry(layer.key.clone()).or_default().push(layer);
        }
        Self(by_key)
    }

    fn controls<'a>(&self, queue: &str, keys: impl Iterator<Item = &'a str>) -> Controls {
        let layers = keys.chain([EVERY_KEY]).filter_map(|key| self.0.get(key));
        let applies = |layer: &&Layer| layer.queue.as_ref().is_none_or(|own| own == queue);
        Controls::resolve(layers.flatten().filter(applies).cloned().collect())
    }
}
