//! Brings the deployment to what an apply file describes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::manifest::{ManifestFile, PolicyEntry, at_line};
use super::{Request, Upload, policies};
use crate::model::{Change, Invalid, PolicySource};
use crate::policy::PolicyError;
use crate::{Engine, Error, Manifest, Result};

/// Sets policies, keys, limits, schedules and settings from one file, all or none.
#[derive(Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Apply {
    /// The text of an apply file, which is TOML.
    #[schema(example = "[keys.acme]\nweight = 4")]
    pub file: String,
    /// Each component that is not built in or stored, under the `policy` that names it in the file.
    pub components: BTreeMap<String, Upload>,
    /// Also removes the policies, key settings, limits and schedules that the file leaves out.
    pub prune: bool,
    /// Says what would change, and changes nothing.
    pub dry_run: bool,
}

/// What the file changed, or would change.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Applied {
    /// Policies, keys, limits, schedules and settings, in that order.
    pub changes: Vec<Change>,
}

impl Request for Apply {
    type Reply = Applied;

    async fn run(&self, engine: &Engine) -> Result<Applied> {
        let file = ManifestFile::parse(&self.file)?;
        let mut manifest = file
            .keys
            .into_iter()
            .fold(Manifest::new().prune(self.prune), Manifest::key);
        for entry in &file.policies {
            let source = self.checked(entry, &manifest, engine).await;
            manifest = manifest.policy(source.map_err(|error| blame(entry, error))?);
        }
        let manifest = file.limits.into_iter().fold(manifest, Manifest::limit);
        let manifest = file
            .schedules
            .into_iter()
            .fold(manifest, Manifest::schedule);
        let manifest = file.settings.into_iter().fold(manifest, Manifest::setting);
        let changes = match self.dry_run {
            true => engine.diff(&manifest).await?,
            false => engine.apply(&manifest).await?,
        };
        Ok(Applied { changes })
    }
}

impl Apply {
    /// Checks a policy as [`UsePolicy`](super::UsePolicy) does, and that it is in the right table.
    async fn checked(
        &self,
        entry: &PolicyEntry,
        manifest: &Manifest,
        engine: &Engine,
    ) -> Result<PolicySource> {
        let upload = self.components.get(&entry.policy);
        let source = policies::source(&entry.policy, upload, engine).await?;
        let source = PolicySource {
            queue: entry.queue.clone(),
            max_stall: entry.max_stall,
            ..source.config(entry.config.as_json())
        };
        if engine.deployment().slot_of(&source, manifest).await? != entry.slot {
            let problem = format!("{} is not a {} policy", source.name, entry.slot);
            return Err(Invalid::new("policy", problem).into());
        }
        Ok(source.unchecked())
    }
}

/// Names the entry's line, if the error is the file's fault.
fn blame(entry: &PolicyEntry, error: Error) -> Error {
    match error {
        Error::Policy(PolicyError::Sandbox(_)) => error,
        Error::Invalid(_) | Error::Policy(_) => at_line(entry.line, error).into(),
        _ => error,
    }
}
