//! The policy that this host runs for each scope.
//!
//! Postgres says which policy a scope should run, but a host may need seconds to compile it. So a
//! scope has an active policy, which decides now, and may have a pending one, which is loaded in
//! the background and then replaces it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::OnceCell;

use super::loader::Loader;
use super::snapshot::{Scope, Snapshot, Wanted};
use crate::locking::lock;
use crate::model::{Binding, BindingAction, HostPolicy, PolicySlot};
use crate::policy::{Fairness, Interface, Policy};
use crate::{Error, Result};

/// A policy that is ready to decide.
#[derive(Debug)]
pub(crate) struct Active {
    /// As in [`Wanted::revision`].
    pub revision: i64,
    pub interface: Interface,
    /// `None` while the stand-in decides: the policy is quarantined, or this host cannot load it.
    pub policy: Option<Policy>,
    pub(super) binding: Binding,
}

impl Active {
    pub fn digest(&self) -> Option<&str> {
        self.policy.as_ref().map(Policy::digest)
    }

    /// How a policy in the fairness slot decides claims.
    pub fn fairness(&self) -> Fairness {
        let fairness = self.interface.fairness();
        fairness.expect("a policy is activated only with an interface that fits its slot")
    }
}

pub(super) struct Serving {
    pub loader: Loader,
    scopes: Mutex<HashMap<Scope, ScopeState>>,
}

#[derive(Default)]
struct ScopeState {
    active: Option<Arc<Active>>,
    pending: Option<PendingLoad>,
}

/// The latest load to have begun. Whoever needs that revision shares it, so it is loaded once.
struct PendingLoad {
    revision: i64,
    result: Arc<OnceCell<Arc<Active>>>,
}

impl Serving {
    pub fn new(loader: Loader) -> Self {
        Self {
            loader,
            scopes: Mutex::default(),
        }
    }

    /// The scope's policy. If that has yet to be compiled, its predecessor serves meanwhile; only
    /// a host that has none waits.
    pub async fn get(self: &Arc<Self>, snapshot: &Snapshot, scope: &Scope) -> Result<Arc<Active>> {
        let wanted = &snapshot.wanted[scope];
        let own = self.active(scope);
        if let Some(active) = own
            .as_ref()
            .filter(|active| active.revision >= wanted.revision)
        {
            return Ok(active.clone());
        }
        // A queue's first fairness policy succeeds the deployment's. A retry verdict may be final,
        // so no other scope's policy gives it.
        let inherited = || {
            let default = self.active(&Scope::new(None, PolicySlot::Fairness, None))?;
            (scope.slot == PolicySlot::Fairness && default.revision < wanted.revision)
                .then_some(default)
        };
        let predecessor = own.or_else(inherited);
        match predecessor.filter(|_| self.needs_compiling(&wanted.binding)) {
            Some(predecessor) => {
                let (_, is_first) = self.pending(scope, wanted);
                if is_first {
                    let (serving, scope, wanted) = (self.clone(), scope.clone(), wanted.clone());
                    tokio::spawn(async move {
                        if let Err(error) = serving.load(&scope, &wanted).await {
                            tracing::warn!(%error, "cannot fetch a policy; will try again");
                        }
                    });
                }
                Ok(predecessor)
            }
            None => self.load(scope, wanted).await,
        }
    }

    /// Loads the scope's policy, however long that takes.
    pub async fn load(&self, scope: &Scope, wanted: &Wanted) -> Result<Arc<Active>> {
        let (result, _) = self.pending(scope, wanted);
        let loaded = result
            .get_or_try_init(|| self.activate(wanted))
            .await
            .cloned();
        let mut scopes = self.scopes();
        let state = scopes.entry(scope.clone()).or_default();
        match &loaded {
            Ok(new) => {
                // A later revision may have finished loading first.
                if state
                    .active
                    .as_ref()
                    .is_none_or(|old| old.revision < new.revision)
                {
                    state.active = Some(new.clone());
                }
            }
            Err(_) => state.pending = None,
        }
        loaded
    }

    /// Lets go of every policy, so that one with an earlier revision can take its place.
    pub fn forget(&self) {
        self.scopes().clear();
    }

    pub fn report(&self, host: &str) -> Vec<HostPolicy> {
        let describe = |(scope, state): (&Scope, &ScopeState)| {
            let active = state
                .active
                .as_ref()
                .filter(|active| active.binding.digest.is_some())?;
            let digest = active.digest().map(String::from);
            Some(HostPolicy {
                host: host.into(),
                queue: scope.queue.clone(),
                slot: scope.slot,
                governor: scope.governor.clone(),
                revision: active.revision,
                digest,
            })
        };
        let mut policies: Vec<_> = self.scopes().iter().filter_map(describe).collect();
        policies
            .sort_by(|a, b| (&a.queue, a.slot, &a.governor).cmp(&(&b.queue, b.slot, &b.governor)));
        policies
    }

    async fn activate(&self, wanted: &Wanted) -> Result<Arc<Active>> {
        let binding = wanted.binding.clone();
        let policy = match binding
            .digest
            .as_ref()
            .filter(|_| binding.action != BindingAction::Quarantined)
        {
            None => None,
            Some(digest) => match self.loader.load(digest, binding.config.as_json()).await {
                Ok(policy) => Some(policy),
                Err(Error::Policy(error)) => {
                    tracing::error!(policy = ?binding.name, %error, "a bound policy does not load; its stand-in decides");
                    None
                }
                Err(error) => return Err(error),
            },
        };
        // An interface of a later release gets the nearest stand-in that this one has.
        let interface = binding
            .interface
            .as_deref()
            .and_then(|name| name.parse::<Interface>().ok())
            .filter(|interface| interface.slot() == binding.slot)
            .unwrap_or(match binding.slot {
                PolicySlot::Fairness => Interface::Sharing,
                PolicySlot::Retry => Interface::Retry,
                PolicySlot::Governor => Interface::Governing,
            });
        Ok(Arc::new(Active {
            revision: wanted.revision,
            interface,
            policy,
            binding,
        }))
    }

    fn needs_compiling(&self, binding: &Binding) -> bool {
        binding.action != BindingAction::Quarantined
            && binding
                .digest
                .as_ref()
                .is_some_and(|digest| self.loader.compiled(digest).is_none())
    }

    /// Where `wanted` is loaded to, and whether the caller is the first to ask for it.
    fn pending(&self, scope: &Scope, wanted: &Wanted) -> (Arc<OnceCell<Arc<Active>>>, bool) {
        let mut scopes = self.scopes();
        let pending = &mut scopes.entry(scope.clone()).or_default().pending;
        if let Some(load) = pending
            && load.revision == wanted.revision
        {
            return (load.result.clone(), false);
        }
        let load = pending.insert(PendingLoad {
            revision: wanted.revision,
            result: Arc::default(),
        });
        (load.result.clone(), true)
    }

    pub fn active(&self, scope: &Scope) -> Option<Arc<Active>> {
        self.scopes().get(scope)?.active.clone()
    }

    fn scopes(&self) -> MutexGuard<'_, HashMap<Scope, ScopeState>> {
        lock(&self.scopes)
    }
}
