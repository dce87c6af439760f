//! Brings the deployment to a described state, in one transaction.

use std::collections::{BTreeMap, HashSet};

use super::keys::key_news;
use super::snapshot::Scope;
use super::vet::Vetted;
use super::{Deployment, bind, governors, limit_settings, schedules, settings, summarize};
use crate::Result;
use crate::model::text::short_digest;
use crate::model::{
    Binding, Change, DeploymentSetting, EventKind, Invalid, KeyCase, KeyChange, KeySettings,
    LimitChange, Limits, NewSchedule, PolicySource,
};
use crate::store::{LastingSettings, Tx};

/// The policies, key settings, limits, schedules and settings that a deployment should have.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Manifest {
    policies: Vec<PolicySource>,
    keys: Vec<KeyChange>,
    limits: Vec<LimitChange>,
    schedules: Vec<NewSchedule>,
    settings: Vec<DeploymentSetting>,
    prune: bool,
}

impl Manifest {
    /// A manifest that names nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a policy to bind.
    pub fn policy(mut self, policy: impl Into<PolicySource>) -> Self {
        self.policies.push(policy.into());
        self
    }

    /// Adds a key. Its lasting settings become exactly these; temporary ones stay on top.
    pub fn key(mut self, key: KeyChange) -> Self {
        self.keys.push(key);
        self
    }

    /// Adds a queue or a task type. Its lasting limits become exactly these; temporary ones stay on top.
    pub fn limit(mut self, limit: LimitChange) -> Self {
        self.limits.push(limit);
        self
    }

    /// Adds a schedule. One that is stored as it is given keeps its next tick, and its pause.
    pub fn schedule(mut self, schedule: NewSchedule) -> Self {
        self.schedules.push(schedule);
        self
    }

    /// Adds one of the deployment's settings. A later value for it replaces an earlier one.
    pub fn setting(mut self, setting: DeploymentSetting) -> Self {
        self.settings.retain(|old| old.name() != setting.name());
        self.settings.push(setting);
        self
    }

    /// Also removes the bindings, lasting key settings, lasting limits and schedules that the manifest
    /// does not name. The deployment's settings stay, since returning a retention to its default could
    /// delete history.
    pub fn prune(self, prune: bool) -> Self {
        Self { prune, ..self }
    }

    /// The keys that it names.
    pub fn keys(&self) -> &[KeyChange] {
        &self.keys
    }

    pub(super) fn prunes(&self) -> bool {
        self.prune
    }

    /// Its keys as they will be stored: under its own `key_case` if it has one, or else under `stored`.
    fn checked_keys(&self, stored: KeyCase) -> Result<Vec<KeyChange>, Invalid> {
        let own = self.settings.iter().find_map(DeploymentSetting::key_case);
        let case = own.unwrap_or(stored);
        let keys: Vec<_> = self.keys.iter().map(|change| change.under(case)).collect();
        let mut named = HashSet::new();
        for change in &keys {
            change.validate()?;
            if !named.insert((&change.queue, &change.key)) || change.lasting.is_some() {
                let allowed = "named once for a queue, and with no expiry";
                return Err(Invalid::expected("key", allowed, &change.key));
            }
        }
        Ok(keys)
    }
}

impl Deployment {
    /// Makes the changes either way, so that a dry run meets the same errors; `commit` keeps them.
    pub async fn apply(
        &self,
        manifest: &Manifest,
        limits: &Limits,
        commit: bool,
    ) -> Result<Vec<Change>> {
        let wanted_schedules = schedules::check_all(&manifest.schedules, limits)?;
        let (mut policies, mut slots) = (Vec::new(), HashSet::new());
        for source in &manifest.policies {
            let vetted = self.vet(source, manifest).await?;
            if !slots.insert(vetted.scope.clone()) {
                let allowed = match vetted.scope.governor {
                    Some(_) => "the only governor of that name on its queue".to_owned(),
                    None => format!("the only {} policy of its queue", vetted.scope.slot),
                };
                return Err(Invalid::expected("policy", allowed, &source.name).into());
            }
            policies.push(vetted);
        }
        let mut tx = self.store.begin_change().await?;
        let keys = manifest.checked_keys(tx.settings().await?.key_case)?;
        let mut changes = apply_policies(&mut tx, &policies, manifest.prune).await?;
        governors::check_bound(&mut tx, policies.iter().map(|policy| &policy.scope)).await?;
        changes.extend(apply_keys(&mut tx, &keys, manifest.prune).await?);
        changes.extend(limit_settings::apply(&mut tx, &manifest.limits, manifest.prune).await?);
        changes.extend(schedules::apply(&mut tx, wanted_schedules, manifest.prune).await?);
        for setting in &manifest.settings {
            changes.extend(settings::set(&mut tx, setting).await?);
        }
        if commit && !changes.is_empty() {
            tx.commit().await?;
            self.refresh().await?;
        }
        Ok(changes)
    }
}

async fn apply_policies(
    tx: &mut Tx<'_>,
    policies: &[Vetted<'_>],
    prune: bool,
) -> Result<Vec<Change>> {
    let bindings = tx.current_bindings().await?;
    let mut unnamed: BTreeMap<_, _> = bindings
        .iter()
        .map(|binding| (Scope::of(binding), binding))
        .collect();
    let mut changes = Vec::new();
    let mut note = |from: Option<&Binding>, to: Binding| {
        let (from, name) = (from.and_then(describe_binding), to.slot.to_string());
        changes.push(Change {
            kind: "policy",
            name,
            from,
            to: describe_binding(&to),
            queue: to.queue,
        });
    };
    for policy in policies {
        let current = unnamed.remove(&policy.scope);
        if !current.is_some_and(|current| policy.is(current)) {
            note(current, policy.bind(tx, current).await?);
        }
    }
    for current in unnamed
        .into_values()
        .filter(|current| prune && current.digest.is_some())
    {
        note(Some(current), bind::unbind(tx, current).await?);
    }
    Ok(changes)
}

async fn apply_keys(tx: &mut Tx<'_>, keys: &[KeyChange], prune: bool) -> Result<Vec<Change>> {
    let mut layers = tx.layers(None, None).await?;
    layers.retain(|layer| layer.expires_at.is_none());
    let stored = summarize(layers);
    let mut unnamed: BTreeMap<_, _> = stored
        .iter()
        .map(|key| ((key.queue.as_deref(), key.key.as_str()), key.describe()))
        .collect();
    let (mut writes, mut changes) = (Vec::new(), Vec::new());
    let mut replace = |(queue, key), settings, from, to| {
        writes.push(LastingSettings {
            queue,
            key,
            settings,
        });
        changes.push(Change {
            kind: "key",
            queue: queue.map(String::from),
            name: key.into(),
            from,
            to,
        });
    };
    for change in keys {
        let wanted = KeySettings::of(&change.settings);
        let name = (change.queue.as_deref(), change.key.as_str());
        let (from, to) = (unnamed.remove(&name), Some(wanted.describe()));
        if from != to {
            replace(name, &change.settings[..], from, to);
        }
    }
    if prune {
        for (name, from) in unnamed {
            replace(name, &[], Some(from), None);
        }
    }
    tx.replace_lasting(&writes).await?;
    let events = changes.iter().map(|change| {
        let news = change.to.as_deref().unwrap_or("cleared");
        (change.queue.as_deref(), key_news(&change.name, news))
    });
    tx.log_events(EventKind::KeyChanged, &Vec::from_iter(events))
        .await?;
    Ok(changes)
}

fn describe_binding(binding: &Binding) -> Option<String> {
    let digest = short_digest(binding.digest.as_deref()?);
    let max_stall = binding
        .max_stall_s
        .map_or(String::new(), |seconds| format!(" max_stall={seconds}s"));
    Some(format!(
        "{} ({digest}) {}{max_stall}",
        binding.name.as_deref()?,
        binding.config.as_json()
    ))
}
