//! Tries a policy before it is bound, on generated inputs and the attributes that it will meet.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use super::bind::check_scope;
use super::snapshot::Scope;
use super::{Deployment, Manifest};
use crate::Result;
use crate::model::text::excerpt;
use crate::model::{Invalid, Payload, PolicySlot, PolicySource, Setting, duration, names};
use crate::policy::check::{self, Attributes, Depth, Finding, Input, Options};
use crate::policy::{Builtin, Component};

/// A policy that compiled and accepted its config.
pub(super) struct Vetted<'a> {
    pub source: &'a PolicySource,
    pub config: Payload,
    pub component: Component,
    pub scope: Scope,
}

impl Deployment {
    /// The slot of a policy that could be bound along with the keys of `manifest`.
    #[cfg(feature = "http")]
    pub async fn slot_of(&self, source: &PolicySource, manifest: &Manifest) -> Result<PolicySlot> {
        Ok(self.vet(source, manifest).await?.scope.slot)
    }

    pub(super) async fn vet<'a>(
        &self,
        source: &'a PolicySource,
        manifest: &Manifest,
    ) -> Result<Vetted<'a>> {
        check_policy_name(&source.name)?;
        check_scope(source.queue.as_deref())?;
        let config = Payload::from_json(&source.config)
            .map_err(|invalid| Invalid::new("config", invalid.problem))?;
        let component = self.serving.loader.compile(source.wasm.clone()).await?;
        component.configure(config.as_json()).await?;
        let slot = component.interface().slot();
        if let Some(max_stall) = source.max_stall {
            duration::check("max_stall", max_stall, Duration::from_secs(1))?;
            if slot == PolicySlot::Retry {
                return Err(
                    Invalid::new("max_stall", "is for a fairness policy or a governor").into(),
                );
            }
        }
        // The built-ins are tested to pass over attributes that they cannot read.
        if source.checked && Builtin::from_digest(component.digest()).is_none() {
            let attributes = self.attributes(source.queue.as_deref(), manifest).await?;
            let options = Options::new(Depth::Quick).attributes(attributes);
            if let Some(fault) = check::run(&component, config.as_json(), &options)
                .await?
                .faults
                .first()
            {
                let problem = format!(
                    "{fault}; `turnwise policy check` shows the input{}",
                    culprits(fault)
                );
                return Err(Invalid::new("policy", problem).into());
            }
        }
        let governor = (slot == PolicySlot::Governor).then_some(source.name.as_str());
        let scope = Scope::new(source.queue.as_deref(), slot, governor);
        Ok(Vetted {
            source,
            config,
            component,
            scope,
        })
    }

    /// Each distinct value that keys will have on `queue`, or on any queue, once `manifest` is applied.
    async fn attributes(&self, queue: Option<&str>, manifest: &Manifest) -> Result<Attributes> {
        let mut tx = self.store.begin_unpinned().await?;
        let stored = tx.layers(queue, None).await?;
        tx.commit().await?;

        let replaced: HashSet<_> = manifest
            .keys()
            .iter()
            .map(|change| (&change.queue, &change.key))
            .collect();
        let kept = stored.iter().filter(|layer| {
            layer.expires_at.is_some()
                || !manifest.prunes() && !replaced.contains(&(&layer.queue, &layer.key))
        });
        let given = manifest.keys().iter().filter(|change| {
            queue.is_none() || change.queue.as_deref().is_none_or(|own| Some(own) == queue)
        });
        let given =
            given.flat_map(|change| change.settings.iter().map(|setting| (&change.key, setting)));

        let (mut by_key, mut seen) = (BTreeMap::new(), HashSet::new());
        for (key, setting) in kept.map(|layer| (&layer.key, &layer.setting)).chain(given) {
            if let Setting::Attributes(json) = setting
                && seen.insert(json.as_json())
            {
                // A key may have other attributes on each queue.
                let name = if by_key.contains_key(key) {
                    format!("{key} ({})", seen.len())
                } else {
                    key.clone()
                };
                by_key.insert(name, json.as_json().to_owned());
            }
        }
        Ok(by_key.into_iter().collect())
    }
}

pub(super) fn check_policy_name(name: &str) -> Result<(), Invalid> {
    names::check_text("name", name, 256)
}

/// Names the attributes in a failing input, without which `policy check` may pass.
fn culprits(fault: &Finding) -> String {
    let first = fault.input.as_ref().and_then(Input::attributes);
    first.map_or(String::new(), |(key, json)| {
        format!(", given --attributes {key}='{}'", excerpt(json))
    })
}
