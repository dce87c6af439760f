//! The deployment's settings, which are columns of its one row.

use std::time::Duration;

use sqlx::Row;

use super::{Result, Tx, sql};
use crate::model::duration::interval;
use crate::model::{DeploymentSetting, DeploymentSettings};

impl Tx<'_> {
    pub async fn settings(&mut self) -> Result<DeploymentSettings> {
        let row = self.one(sql!("settings/read")).await?;
        let span = |column| {
            row.try_get(column)
                .map(|micros: i64| Duration::from_micros(micros.unsigned_abs()))
        };
        Ok(DeploymentSettings {
            retention: span("retention_us")?,
            event_retention: span("event_retention_us")?,
            notify: row.try_get("notify")?,
        })
    }

    /// Returns whether that was not yet set to this value.
    pub async fn set_setting(&mut self, setting: &DeploymentSetting) -> Result<bool> {
        let (mut retention, mut event_retention, mut notify) = (None, None, None);
        match *setting {
            DeploymentSetting::Retention(span) => retention = Some(interval(span)),
            DeploymentSetting::EventRetention(span) => event_retention = Some(interval(span)),
            DeploymentSetting::Notify(on) => notify = Some(on),
        }
        let query = sql!("settings/set")
            .bind("retention", retention)
            .bind("event_retention", event_retention)
            .bind("notify", notify);
        Ok(self.run(query).await? > 0)
    }

    /// Lengthens the retentions that hold until an operator sets them. It never shortens one.
    pub async fn raise_default_retentions(
        &mut self,
        retention: Option<Duration>,
        event_retention: Option<Duration>,
    ) -> Result<()> {
        let query = sql!("settings/raise_defaults")
            .bind("retention", retention.map(interval))
            .bind("event_retention", event_retention.map(interval));
        self.run(query).await.map(drop)
    }
}
