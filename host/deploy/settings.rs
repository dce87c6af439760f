//! Changes the deployment's settings, and lays one host's own retentions over them.
//!
//! History is gone once any host deletes it, so two rules guard it against hosts that disagree:
//!
//! - A host whose own retention is shorter than the stored one follows its own, and warns.
//! - Until an operator sets a retention, it is the longest that any host was given, and at least
//!   the default. So a host that was given none never deletes what another was told to keep.

use std::sync::Mutex;
use std::time::Duration;

use super::{Deployment, lock};
use crate::Result;
use crate::model::text::excerpt;
use crate::model::{
    Change, DeploymentSetting, DeploymentSettings, EventKind, Invalid, KeyCase, Settings,
};
use crate::store::Tx;

/// The retentions that this host was given, by a flag or a builder method.
pub(crate) struct Overrides {
    retention: Override,
    event_retention: Override,
}

struct Override {
    own: Option<Duration>,
    setting: fn(Duration) -> DeploymentSetting,
    /// The stored value that the last warning was about.
    warned_of: Mutex<Option<Duration>>,
}

impl Overrides {
    pub fn new(settings: &Settings) -> Self {
        let new = |own, setting| Override {
            own,
            setting,
            warned_of: Mutex::default(),
        };
        Self {
            retention: new(settings.retention, DeploymentSetting::Retention),
            event_retention: new(settings.event_retention, DeploymentSetting::EventRetention),
        }
    }

    /// The settings that this host acts on.
    pub fn over(&self, stored: DeploymentSettings) -> DeploymentSettings {
        DeploymentSettings {
            retention: self.retention.over(stored.retention),
            event_retention: self.event_retention.over(stored.event_retention),
            ..stored
        }
    }

    /// Those that are longer than the stored ones.
    fn longer_than(&self, stored: &DeploymentSettings) -> Vec<DeploymentSetting> {
        [
            (&self.retention, stored.retention),
            (&self.event_retention, stored.event_retention),
        ]
        .into_iter()
        .filter_map(|(host, stored)| host.own.filter(|own| *own > stored).map(host.setting))
        .collect()
    }
}

impl Override {
    fn over(&self, stored: Duration) -> Duration {
        let own = self.own.unwrap_or(stored);
        if own < stored && lock(&self.warned_of).replace(stored) != Some(stored) {
            let [own, stored] = [own, stored].map(self.setting);
            tracing::warn!(
                "this host's own {name} of {} deletes what the deployment's setting keeps for {}; \
                 to agree, drop the former or run `turnwise settings set {name}`",
                own.value(),
                stored.value(),
                name = own.name(),
            );
        }
        own
    }
}

impl Deployment {
    /// Whether a task that finishes on this host is kept.
    pub fn keeps_finished(&self) -> bool {
        let stored = self.snapshot().settings.retention;
        !self.overrides.retention.over(stored).is_zero()
    }

    /// The settings that this host acts on, read afresh: its copy may lag a change that keeps more.
    pub async fn current_settings(&self, tx: &mut Tx<'_>) -> Result<DeploymentSettings> {
        Ok(self.overrides.over(tx.settings().await?))
    }

    pub async fn set_setting(&self, setting: &DeploymentSetting) -> Result<DeploymentSettings> {
        let mut tx = self.store.begin_change().await?;
        let change = set(&mut tx, setting).await?;
        let settings = tx.settings().await?;
        if change.is_some() {
            tx.commit().await?;
            self.refresh().await?;
        }
        Ok(settings)
    }

    /// Asks the other hosts to keep history for as long as this one does. A host that may not
    /// write the deployment, such as one on a standby, still starts.
    pub(super) async fn share_overrides(&self) {
        let stored = self.snapshot().settings.clone();
        if self.overrides.longer_than(&stored).is_empty() {
            return;
        }
        let stored = self.raise_defaults().await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot store this host's retention");
            stored
        });
        for own in self.overrides.longer_than(&stored) {
            tracing::warn!(
                "this host's own {name} is {value}, but hosts that follow the deployment's setting \
                 delete sooner; to agree, run `turnwise settings set {name} {value}`",
                name = own.name(),
                value = own.value(),
            );
        }
    }

    async fn raise_defaults(&self) -> Result<DeploymentSettings> {
        let Overrides {
            retention,
            event_retention,
        } = &self.overrides;
        let mut tx = self.store.begin_change().await?;
        let before = tx.settings().await?;
        tx.raise_default_retentions(retention.own, event_retention.own)
            .await?;
        let after = tx.settings().await?;
        if before != after {
            for (old, new) in before.list().iter().zip(&after.list()) {
                if old != new {
                    log_change(&mut tx, new, "to match a host's own").await?;
                }
            }
            tx.commit().await?;
        }
        Ok(after)
    }
}

/// Stores a setting, and says what changed.
pub(super) async fn set(tx: &mut Tx<'_>, setting: &DeploymentSetting) -> Result<Option<Change>> {
    setting.validate()?;
    let before = tx.settings().await?.get(setting.name());
    if !tx.set_setting(setting).await? {
        return Ok(None);
    }
    if setting.key_case() == Some(KeyCase::Fold) {
        check_foldable(tx).await?;
    }
    // Setting a retention to its default is a change too: no host raises it any more.
    let from = before.filter(|old| old != setting).map(|old| old.value());
    let note = format!("was {}", from.as_deref().unwrap_or("not set"));
    log_change(tx, setting, &note).await?;
    Ok(Some(Change {
        kind: "setting",
        queue: None,
        name: setting.name().into(),
        from,
        to: Some(setting.value()),
    }))
}

/// A key with capitals would merge with its twin in lower case, or be cut off from its new tasks.
async fn check_foldable(tx: &mut Tx<'_>) -> Result<()> {
    let Some(key) = tx.key_with_capitals().await? else {
        return Ok(());
    };
    let problem = format!(
        "`fold` would merge the key `{}` into `{}`; first end its tasks and clear its settings",
        excerpt(&key),
        excerpt(&key.to_ascii_lowercase()),
    );
    Err(Invalid::new("key_case", problem).into())
}

async fn log_change(tx: &mut Tx<'_>, setting: &DeploymentSetting, note: &str) -> Result<()> {
    let reason = format!("{}: {} ({note})", setting.name(), setting.value());
    let logged = tx.log_event(EventKind::SettingsChanged, None, &reason);
    Ok(logged.await?)
}
