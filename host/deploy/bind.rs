//! Binds policies, and takes them back. None of this runs the policy that is being replaced.

use std::time::Duration;

use super::Deployment;
use super::snapshot::Snapshot;
use crate::Result;
use crate::model::{
    Binding, BindingAction, EventKind, Invalid, Payload, PolicySlot, PolicySource, names,
};
use crate::policy::{Builtin, Component};
use crate::store::{NewBinding, Tx};

/// A host that has not reported for this long is taken to be gone.
pub(crate) const HOST_SILENCE: Duration = Duration::from_secs(15);

impl From<Builtin> for PolicySource {
    fn from(builtin: Builtin) -> Self {
        Self::new(builtin.name(), builtin.wasm())
    }
}

/// A policy that compiled and accepted its config.
pub(super) struct Vetted<'a> {
    pub source: &'a PolicySource,
    pub config: Payload,
    pub component: Component,
    pub slot: PolicySlot,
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
            slot: self.slot,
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
    pub async fn compile(&self, source: &PolicySource) -> Result<Component> {
        self.serving.loader.compile(source.wasm.clone()).await
    }

    pub(super) async fn vet<'a>(&self, source: &'a PolicySource) -> Result<Vetted<'a>> {
        names::check_text("name", &source.name, 256)?;
        check_scope(source.queue.as_deref())?;
        let config = Payload::from_json(&source.config)
            .map_err(|invalid| Invalid::new("config", invalid.problem))?;
        let component = self.compile(source).await?;
        component.configure(config.as_json()).await?;
        let slot = component.interface().slot();
        Ok(Vetted {
            source,
            config,
            component,
            slot,
        })
    }

    pub async fn bind(&self, source: &PolicySource) -> Result<Binding> {
        let vetted = self.vet(source).await?;
        let mut tx = self.store.begin_change().await?;
        let current = current(&mut tx, source.queue.as_deref(), vetted.slot).await?;
        if let Some(same) = current.as_ref().filter(|current| vetted.is(current)) {
            return Ok(same.clone());
        }
        let binding = vetted.bind(&mut tx, current.as_ref()).await?;
        tx.commit().await?;
        Ok(binding)
    }

    pub async fn unbind(&self, queue: Option<&str>, slot: PolicySlot) -> Result<Binding> {
        check_scope(queue)?;
        let mut tx = self.store.begin_change().await?;
        let current = current(&mut tx, queue, slot)
            .await?
            .filter(|current| current.digest.is_some());
        let binding = unbind(
            &mut tx,
            &current.ok_or_else(|| nothing(queue, slot, "to unbind"))?,
        )
        .await?;
        tx.commit().await?;
        Ok(binding)
    }

    /// Returns to what the slot held before. Doing it again goes further back.
    pub async fn roll_back(&self, queue: Option<&str>, slot: PolicySlot) -> Result<Binding> {
        check_scope(queue)?;
        let mut tx = self.store.begin_change().await?;
        let current = current(&mut tx, queue, slot)
            .await?
            .filter(|current| current.digest.is_some() || current.previous.is_some());
        let earlier = match current
            .ok_or_else(|| nothing(queue, slot, "to roll back"))?
            .previous
        {
            Some(revision) => Some(tx.binding(revision).await?),
            None => None,
        };
        let new = match &earlier {
            Some(earlier) => copy(earlier, BindingAction::RolledBack),
            None => NewBinding {
                queue,
                slot,
                action: BindingAction::RolledBack,
                name: None,
                digest: None,
                config: "{}",
                previous: None,
            },
        };
        let binding = append(&mut tx, new).await?;
        tx.commit().await?;
        Ok(binding)
    }

    /// What decides for the deployment, and for each queue with a policy of its own.
    pub async fn in_force(&self) -> Result<Vec<Binding>> {
        let mut tx = self.store.begin_unpinned().await?;
        let snapshot = Snapshot::read(&mut tx).await?;
        let hosts = tx.host_policies(HOST_SILENCE).await?;
        tx.commit().await?;
        let own = snapshot
            .wanted
            .into_iter()
            .filter(|((queue, _), wanted)| *queue == wanted.binding.queue);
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
        bindings.sort_by(|a, b| (&a.queue, a.slot).cmp(&(&b.queue, b.slot)));
        Ok(bindings)
    }
}

pub(super) async fn current(
    tx: &mut Tx<'_>,
    queue: Option<&str>,
    slot: PolicySlot,
) -> Result<Option<Binding>> {
    let bindings = tx.current_bindings().await?;
    Ok(bindings
        .into_iter()
        .find(|binding| binding.queue.as_deref() == queue && binding.slot == slot))
}

pub(super) async fn unbind(tx: &mut Tx<'_>, current: &Binding) -> Result<Binding> {
    let new = NewBinding {
        name: None,
        digest: None,
        config: "{}",
        previous: way_back(current),
        ..copy(current, BindingAction::Unbound)
    };
    append(tx, new).await
}

pub(super) fn copy(binding: &Binding, action: BindingAction) -> NewBinding<'_> {
    NewBinding {
        queue: binding.queue.as_deref(),
        slot: binding.slot,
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
        new.name.unwrap_or("the default")
    );
    tx.log_policy_event(EventKind::PolicyChanged, new.queue, &reason)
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

fn nothing(queue: Option<&str>, slot: PolicySlot, what: &str) -> Invalid {
    let scope = if queue.is_some() {
        "this queue"
    } else {
        "the deployment"
    };
    Invalid::new(
        slot.as_str(),
        format!("there is no policy of {scope} {what}"),
    )
}
