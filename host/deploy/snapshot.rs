//! What is bound, paused and set, as of one revision of the deployment.

use std::collections::{HashMap, HashSet};

use crate::Result;
use crate::model::{Binding, BindingAction, DeploymentSettings, Payload, PolicySlot};
use crate::policy::{Builtin, digest};
use crate::store::Tx;

/// A slot of one queue, or with `None` of the deployment.
pub(super) type Scope = (Option<String>, PolicySlot);

#[derive(Debug)]
pub(super) struct Snapshot {
    pub revision: i64,
    pub paused: HashSet<String>,
    pub settings: DeploymentSettings,
    /// Every scope that has a history, and always both of the deployment's.
    pub wanted: HashMap<Scope, Wanted>,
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
        for slot in PolicySlot::ALL {
            let in_slot = || bindings.iter().filter(|binding| binding.slot == slot);
            let latest = in_slot().find(|binding| binding.queue.is_none());
            let revision = latest.map_or(0, |binding| binding.revision);
            let bound = latest.filter(|binding| binding.digest.is_some()).cloned();
            let default = Wanted {
                revision,
                binding: bound.unwrap_or_else(|| built_in_default(slot, revision)),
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
                wanted.insert((binding.queue.clone(), slot), own);
            }
            wanted.insert((None, slot), default);
        }
        Ok(Self {
            revision,
            paused: tx.paused_queues().await?.into_iter().collect(),
            settings: tx.settings().await?,
            wanted,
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

    /// The scope whose policy serves `queue`.
    pub fn scope(&self, queue: &str, slot: PolicySlot) -> Scope {
        Some((Some(queue.to_owned()), slot))
            .filter(|own| self.wanted.contains_key(own))
            .unwrap_or((None, slot))
    }
}

fn built_in_default(slot: PolicySlot, revision: i64) -> Binding {
    let builtin = match slot {
        PolicySlot::Fairness => Builtin::PhpCompat,
        PolicySlot::Retry => Builtin::RetryWindow,
    };
    Binding {
        revision,
        queue: None,
        slot,
        action: BindingAction::Default,
        name: Some(builtin.name().into()),
        digest: Some(digest(builtin.wasm())),
        interface: Some(builtin.interface().as_str().into()),
        config: Payload::from_json("{}").unwrap_or_default(),
        at: None,
        faults: 0,
        last_fault: None,
        hosts: Vec::new(),
        previous: None,
    }
}
