//! Binds policies, and takes them back. None of this runs the policy that is being replaced.

use std::time::Duration;

use super::snapshot::{Scope, Snapshot};
use super::vet::Vetted;
use super::{Deployment, Manifest, governors};
use crate::Result;
use crate::model::{
    Binding, BindingAction, EventKind, Invalid, Payload, PolicySlot, PolicySource, names,
};
use crate::policy::Builtin;
use crate::store::{NewBinding, Tx};

/// A host that has not reported for this long is taken to be gone.
pub(crate) const HOST_SILENCE: Duration = Duration::from_secs(15);

impl From<Builtin> for PolicySource {
    fn from(builtin: Builtin) -> Self {
        Self::new(builtin.name(), builtin.wasm())
    }
}

impl Vetted<'_> {
    /// Whether `current` is this very policy. Binding a quarantined one again gives it another chance.
    pub fn is(&self, current: &Binding) -> bool {
        let value = |config: &Payload| {
            config
                .parse::<serde_json::Value>()
                .map_err(|_| config.as_json().to_owned())
        };
        current.action != BindingAction::Quarantined
            && current.digest.as_deref() == Some(self.component.digest())
            && value(&current.config) == value(&self.config)
            && current.max_stall_s == self.max_stall_s()
    }

    fn max_stall_s(&self) -> Option<u64> {
        self.source.max_stall.map(|max_stall| max_stall.as_secs())
    }

    pub async fn bind(&self, tx: &mut Tx<'_>, current: Option<&Binding>) -> Result<Binding> {
        let Self {
            source, component, ..
        } = self;
        tx.store_component(
            component.digest(),
            component.interface().as_str(),
            &source.wasm,
        )
        .await?;
        let new = NewBinding {
            queue: source.queue.as_deref(),
            slot: self.scope.slot,
            governor: self.scope.governor.as_deref(),
            max_stall_s: self.max_stall_s(),
            action: BindingAction::Bound,
            name: Some(&source.name),
            digest: Some(component.digest()),
            config: self.config.as_json(),
            previous: current.and_then(way_back),
        };
        append(tx, new).await
    }
}

impl Deployment {
    pub async fn bind(&self, source: &PolicySource) -> Result<Binding> {
        let vetted = self.vet(source, &Manifest::new()).await?;
        let mut tx = self.store.begin_change().await?;
        let current = current(&mut tx, &vetted.scope).await?;
        if let Some(same) = current.as_ref().filter(|current| vetted.is(current)) {
            return Ok(same.clone());
        }
        let binding = vetted.bind(&mut tx, current.as_ref()).await?;
        governors::check_bound(&mut tx, [&vetted.scope].into_iter()).await?;
        tx.commit().await?;
        Ok(binding)
    }

    /// Of governors, it takes the one that is named, or else the only one.
    pub async fn unbind(
        &self,
        queue: Option<&str>,
        slot: PolicySlot,
        governor: Option<&str>,
        revision: Option<i64>,
    ) -> Result<Binding> {
        check_scope(queue)?;
        let mut tx = self.store.begin_change().await?;
        let mut bound = tx.current_bindings().await?;
        bound.retain(|current| current.digest.is_some());
        let current = pick(bound, &Scope::new(queue, slot, governor), "to unbind")?;
        check_revision(&current, revision)?;
        let binding = unbind(&mut tx, &current).await?;
        tx.commit().await?;
        Ok(binding)
    }

    /// Returns to what the slot held before. Doing it again goes further back.
    pub async fn roll_back(
        &self,
        queue: Option<&str>,
        slot: PolicySlot,
        governor: Option<&str>,
        revision: Option<i64>,
    ) -> Result<Binding> {
        check_scope(queue)?;
        let mut tx = self.store.begin_change().await?;
        let mut changed = tx.current_bindings().await?;
        changed.retain(|current| current.digest.is_some() || current.previous.is_some());
        let current = pick(changed, &Scope::new(queue, slot, governor), "to roll back")?;
        check_revision(&current, revision)?;
        let earlier = match current.previous {
            Some(revision) => Some(tx.binding(revision).await?),
            None => None,
        };
        let new = match &earlier {
            Some(earlier) => copy(earlier, BindingAction::RolledBack),
            None => emptied(&current, BindingAction::RolledBack, None),
        };
        let binding = append(&mut tx, new).await?;
        let revived =
            (current.digest.is_none() && binding.digest.is_some()).then(|| Scope::of(&binding));
        governors::check_bound(&mut tx, revived.iter()).await?;
        tx.commit().await?;
        Ok(binding)
    }

    /// What decides for the deployment, and for each queue with a policy of its own.
    pub async fn in_force(&self) -> Result<Vec<Binding>> {
        let mut tx = self.store.begin_unpinned().await?;
        let snapshot = Snapshot::read(&mut tx).await?;
        let hosts = tx.host_policies(HOST_SILENCE).await?;
        tx.commit().await?;
        let own = snapshot.wanted.into_iter().filter(|(scope, wanted)| {
            scope.queue == wanted.binding.queue && wanted.binding.digest.is_some()
        });
        let mut bindings: Vec<Binding> = own.map(|(_, wanted)| wanted.binding).collect();
        for binding in &mut bindings {
            let running = hosts.iter().filter(|host| {
                (&host.queue, host.slot, host.revision)
                    == (&binding.queue, binding.slot, binding.revision)
            });
            binding.hosts = running
                .filter(|host| host.digest.is_some())
                .map(|host| host.host.clone())
                .collect();
        }
        bindings.sort_by_cached_key(Scope::of);
        Ok(bindings)
    }
}

pub(super) async fn current(tx: &mut Tx<'_>, scope: &Scope) -> Result<Option<Binding>> {
    let bindings = tx.current_bindings().await?;
    Ok(bindings
        .into_iter()
        .find(|binding| Scope::of(binding) == *scope))
}

/// The one of `bindings` that is in `scope`, which may leave a governor's name open.
fn pick(mut bindings: Vec<Binding>, scope: &Scope, purpose: &str) -> Result<Binding, Invalid> {
    bindings.retain(|binding| {
        (&binding.queue, binding.slot) == (&scope.queue, scope.slot)
            && (scope.governor.is_none() || binding.governor == scope.governor)
    });
    let owner = if scope.queue.is_some() {
        "this queue"
    } else {
        "the deployment"
    };
    let problem = match (bindings.len(), &scope.governor) {
        (1, _) => return Ok(bindings.remove(0)),
        (0, None) => format!("there is no policy of {owner} {purpose}"),
        (0, Some(name)) => format!("there is no governor {name} of {owner} {purpose}"),
        _ => {
            let names: Vec<_> = bindings
                .into_iter()
                .filter_map(|binding| binding.governor)
                .collect();
            format!("name the one {purpose}: {}", names.join(" or "))
        }
    };
    Err(Invalid::new(scope.slot.as_str(), problem))
}

/// Keeps two operators who take back one change from taking back two.
fn check_revision(current: &Binding, expected: Option<i64>) -> Result<(), Invalid> {
    if expected.is_none_or(|expected| expected == current.revision) {
        return Ok(());
    }
    let problem = format!(
        "the policy has changed since, and is now at {}",
        current.revision
    );
    Err(Invalid::new("revision", problem))
}

pub(super) async fn unbind(tx: &mut Tx<'_>, current: &Binding) -> Result<Binding> {
    append(
        tx,
        emptied(current, BindingAction::Unbound, way_back(current)),
    )
    .await
}

fn emptied(binding: &Binding, action: BindingAction, previous: Option<i64>) -> NewBinding<'_> {
    NewBinding {
        name: None,
        digest: None,
        config: "{}",
        max_stall_s: None,
        previous,
        ..copy(binding, action)
    }
}

pub(super) fn copy(binding: &Binding, action: BindingAction) -> NewBinding<'_> {
    NewBinding {
        queue: binding.queue.as_deref(),
        slot: binding.slot,
        governor: binding.governor.as_deref(),
        max_stall_s: binding.max_stall_s,
        action,
        name: binding.name.as_deref(),
        digest: binding.digest.as_deref(),
        config: binding.config.as_json(),
        previous: binding.previous,
    }
}

async fn append(tx: &mut Tx<'_>, new: NewBinding<'_>) -> Result<Binding> {
    let reason = format!(
        "{} {}: {}",
        new.slot,
        new.action.as_str(),
        new.name.or(new.governor).unwrap_or("the default")
    );
    tx.log_event(EventKind::PolicyChanged, new.queue, &reason)
        .await?;
    Ok(tx.append_binding(new).await?)
}

/// Where a rollback of `current`'s successor leads. It never leads back into quarantine.
fn way_back(current: &Binding) -> Option<i64> {
    if current.action == BindingAction::Quarantined {
        current.previous
    } else {
        Some(current.revision)
    }
}

pub(super) fn check_scope(queue: Option<&str>) -> Result<(), Invalid> {
    queue.map_or(Ok(()), |queue| names::check_name("queue", queue))
}
