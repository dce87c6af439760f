//! What is bound, paused and set, as of one revision of the deployment.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::Result;
use crate::model::{Binding, BindingAction, DeploymentSettings, Payload, PolicySlot};
use crate::policy::{Builtin, Interface, digest};
use crate::store::Tx;

/// A slot of one queue, or of the deployment.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Scope {
    pub queue: Option<String>,
    pub slot: PolicySlot,
    /// The name of a governor's slot.
    pub governor: Option<String>,
}

impl Scope {
    pub fn new(queue: Option<&str>, slot: PolicySlot, governor: Option<&str>) -> Self {
        Self {
            queue: queue.map(String::from),
            slot,
            governor: governor.map(String::from),
        }
    }

    pub fn of(binding: &Binding) -> Self {
        Self::new(
            binding.queue.as_deref(),
            binding.slot,
            binding.governor.as_deref(),
        )
    }
}

#[derive(Debug)]
pub(super) struct Snapshot {
    pub revision: i64,
    pub paused: HashSet<String>,
    pub settings: DeploymentSettings,
    /// Every scope that has a history, and always the deployment's of the same slot. Where no governor
    /// is bound, the binding has no digest.
    pub wanted: HashMap<Scope, Wanted>,
    governor_names: BTreeSet<String>,
}

/// The policy that a scope should run.
#[derive(Debug, Clone)]
pub(super) struct Wanted {
    /// Rises whenever the scope's policy changes, also when it follows the deployment's default.
    pub revision: i64,
    pub binding: Binding,
}

impl Snapshot {
    pub async fn read(tx: &mut Tx<'_>) -> Result<Self> {
        // The revision comes first, so the snapshot is at least as new as it claims.
        let (_, revision) = tx.now_and_revision().await?;
        tx.check_not_outdated().await?;
        let bindings = tx.current_bindings().await?;
        let mut wanted = HashMap::new();
        let governor_names: BTreeSet<_> = bindings
            .iter()
            .filter_map(|binding| binding.governor.clone())
            .collect();
        let governors = governor_names
            .iter()
            .map(|name| (PolicySlot::Governor, Some(name.as_str())));
        for (slot, governor) in [(PolicySlot::Fairness, None), (PolicySlot::Retry, None)]
            .into_iter()
            .chain(governors)
        {
            let in_slot = || {
                bindings.iter().filter(|binding| {
                    (binding.slot, binding.governor.as_deref()) == (slot, governor)
                })
            };
            let latest = in_slot().find(|binding| binding.queue.is_none());
            let revision = latest.map_or(0, |binding| binding.revision);
            let bound = latest.filter(|binding| binding.digest.is_some()).cloned();
            let default = Wanted {
                revision,
                binding: bound.unwrap_or_else(|| built_in_default(slot, governor, revision)),
            };
            for binding in in_slot().filter(|binding| binding.queue.is_some()) {
                let own = match binding.digest {
                    Some(_) => Wanted {
                        revision: binding.revision,
                        binding: binding.clone(),
                    },
                    None => Wanted {
                        revision: binding.revision.max(default.revision),
                        ..default.clone()
                    },
                };
                wanted.insert(Scope::of(binding), own);
            }
            wanted.insert(Scope::new(None, slot, governor), default);
        }
        Ok(Self {
            revision,
            paused: tx.paused_queues().await?.into_iter().collect(),
            settings: tx.settings().await?,
            wanted,
            governor_names,
        })
    }

    /// Whether each scope's history still has the binding that it had in `earlier`, as far as can be told.
    pub fn follows(&self, earlier: &Self) -> bool {
        earlier.wanted.iter().all(|(scope, old)| {
            let is_same =
                |new: &Wanted| new.revision == old.revision && new.binding.at == old.binding.at;
            self.wanted
                .get(scope)
                .is_some_and(|new| new.revision > old.revision || is_same(new))
        })
    }

    /// The scope whose fairness or retry policy serves `queue`.
    pub fn scope(&self, queue: &str, slot: PolicySlot) -> Scope {
        self.serving(Scope::new(Some(queue), slot, None))
    }

    /// The governors that are bound for a queue, or for the deployment, whether or not they rule.
    pub fn bound_governors<'a>(
        &'a self,
        queue: Option<&'a str>,
    ) -> impl Iterator<Item = (Scope, &'a Wanted)> {
        self.governor_names.iter().filter_map(move |name| {
            let scope = self.serving(Scope::new(queue, PolicySlot::Governor, Some(name)));
            let wanted = &self.wanted[&scope];
            wanted.binding.digest.is_some().then_some((scope, wanted))
        })
    }

    /// Those whose rulings count on `queue`.
    pub fn ruling_governors<'a>(
        &'a self,
        queue: &'a str,
    ) -> impl Iterator<Item = (Scope, &'a Wanted)> {
        self.bound_governors(Some(queue))
            .filter(move |(_, wanted)| {
                wanted.binding.action != BindingAction::Quarantined
                    && self.ordering_policy(Some(queue)).is_none()
            })
    }

    /// The name of the fairness policy, if it is one that no governor can work with.
    pub fn ordering_policy(&self, queue: Option<&str>) -> Option<&str> {
        let binding =
            &self.wanted[&self.serving(Scope::new(queue, PolicySlot::Fairness, None))].binding;
        let orders = binding.interface.as_deref() == Some(Interface::Ordering.as_str());
        binding.name.as_deref().filter(|_| orders)
    }

    /// The deployment, and each queue that has had a policy of its own.
    pub fn queues(&self) -> BTreeSet<Option<&str>> {
        self.wanted
            .keys()
            .map(|scope| scope.queue.as_deref())
            .collect()
    }

    fn serving(&self, own: Scope) -> Scope {
        match self.wanted.contains_key(&own) {
            true => own,
            false => Scope { queue: None, ..own },
        }
    }
}

fn built_in_default(slot: PolicySlot, governor: Option<&str>, revision: i64) -> Binding {
    let builtin = match slot {
        PolicySlot::Fairness => Some(Builtin::PhpCompat),
        PolicySlot::Retry => Some(Builtin::RetryWindow),
        PolicySlot::Governor => None,
    };
    Binding {
        revision,
        queue: None,
        slot,
        governor: governor.map(String::from),
        max_stall_s: None,
        action: BindingAction::Default,
        name: builtin.map(|builtin| builtin.name().into()),
        digest: builtin.map(|builtin| digest(builtin.wasm())),
        interface: builtin.map(|builtin| builtin.interface().as_str().into()),
        config: Payload::from_json("{}").unwrap_or_default(),
        at: None,
        faults: 0,
        last_fault: None,
        hosts: Vec::new(),
        previous: None,
    }
}
