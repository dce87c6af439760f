//! The policy that this host runs for each scope, which lags the deployment while it compiles.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::OnceCell;

use super::loader::Loader;
use super::snapshot::{Scope, Snapshot, Wanted};
use crate::model::{Binding, BindingAction, HostPolicy, PolicySlot};
use crate::policy::{Interface, Policy};
use crate::{Error, Result};

/// A policy that is ready to decide.
#[derive(Debug)]
pub(crate) struct Active {
    /// As in [`Wanted::revision`].
    pub revision: i64,
    pub interface: Interface,
    /// `None` while the stand-in decides: the policy is quarantined, or this host cannot load it.
    pub(super) policy: Option<Policy>,
    pub(super) binding: Binding,
}

impl Active {
    pub fn digest(&self) -> Option<&str> {
        self.policy.as_ref().map(Policy::digest)
    }
}

pub(super) struct Serving {
    pub loader: Loader,
    seats: Mutex<HashMap<Scope, Seat>>,
}

#[derive(Default)]
struct Seat {
    active: Option<Arc<Active>>,
    /// The revision that is being loaded, so that it is loaded once.
    next: Option<(i64, Arc<OnceCell<Arc<Active>>>)>,
}

impl Serving {
    pub fn new(loader: Loader) -> Self {
        Self {
            loader,
            seats: Mutex::default(),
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
            let default = self.active(&(None, PolicySlot::Fairness))?;
            (scope.1 == PolicySlot::Fairness && default.revision < wanted.revision)
                .then_some(default)
        };
        let predecessor = own.or_else(inherited);
        match predecessor.filter(|_| self.needs_compiling(&wanted.binding)) {
            Some(predecessor) => {
                if self.cell(scope, wanted).1 {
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
        let (cell, _) = self.cell(scope, wanted);
        let loaded = cell
            .get_or_try_init(|| self.activate(wanted))
            .await
            .cloned();
        let mut seats = self.seats();
        let seat = seats.entry(scope.clone()).or_default();
        match &loaded {
            Ok(new)
                if seat
                    .active
                    .as_ref()
                    .is_none_or(|old| old.revision < new.revision) =>
            {
                seat.active = Some(new.clone())
            }
            Ok(_) => {}
            Err(_) => seat.next = None,
        }
        loaded
    }

    pub fn report(&self, host: &str) -> Vec<HostPolicy> {
        let describe = |((queue, slot), seat): (&Scope, &Seat)| {
            let active = seat.active.as_ref()?;
            let digest = active.digest().map(String::from);
            Some(HostPolicy {
                host: host.into(),
                queue: queue.clone(),
                slot: *slot,
                revision: active.revision,
                digest,
            })
        };
        let mut policies: Vec<_> = self.seats().iter().filter_map(describe).collect();
        policies.sort_by(|a, b| (&a.queue, a.slot).cmp(&(&b.queue, b.slot)));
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
            .and_then(|name| name.parse().ok())
            .unwrap_or(match binding.slot {
                PolicySlot::Fairness => Interface::Sharing,
                PolicySlot::Retry => Interface::Retry,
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

    /// The cell that `wanted` is loaded into, and whether it is new.
    fn cell(&self, scope: &Scope, wanted: &Wanted) -> (Arc<OnceCell<Arc<Active>>>, bool) {
        let mut seats = self.seats();
        let next = &mut seats.entry(scope.clone()).or_default().next;
        match next {
            Some((revision, cell)) if *revision == wanted.revision => (cell.clone(), false),
            _ => (
                next.insert((wanted.revision, Arc::default())).1.clone(),
                true,
            ),
        }
    }

    fn active(&self, scope: &Scope) -> Option<Arc<Active>> {
        self.seats().get(scope)?.active.clone()
    }

    fn seats(&self) -> MutexGuard<'_, HashMap<Scope, Seat>> {
        self.seats.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
