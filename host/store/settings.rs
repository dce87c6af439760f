//! The deployment's settings, which are columns of its one row.

use std::time::Duration;

use sqlx::Row;

use super::{Result, Tx, sql};
use crate::model::duration::interval;
use crate::model::{DeploymentSetting, DeploymentSettings, GivenKey, KeyCase};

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
            max_stall: span("max_stall_us")?,
            notify: row.try_get("notify")?,
            key_case: match row.try_get("fold_keys")? {
                true => KeyCase::Fold,
                false => KeyCase::Exact,
            },
        })
    }

    /// `key` as this deployment stores it. Only a key with capitals costs a query.
    pub async fn stored_key(&mut self, key: &GivenKey) -> Result<String> {
        let folded = key.under(KeyCase::Fold);
        if folded == key.as_str() {
            return Ok(folded);
        }
        Ok(key.under(self.settings().await?.key_case))
    }

    /// Any key of a live task or of a setting that folding would change.
    pub async fn key_with_capitals(&mut self) -> Result<Option<String>> {
        let query = sql!("settings/key_with_capitals");
        Ok(self.all(query, |row| row.try_get("key")).await?.pop())
    }

    /// Returns whether that was not yet set to this value.
    pub async fn set_setting(&mut self, setting: &DeploymentSetting) -> Result<bool> {
        let (mut retention, mut event_retention) = (None, None);
        let (mut notify, mut fold_keys, mut max_stall) = (None, None, None);
        match *setting {
            DeploymentSetting::Retention(span) => retention = Some(interval(span)),
            DeploymentSetting::EventRetention(span) => event_retention = Some(interval(span)),
            DeploymentSetting::MaxStall(span) => max_stall = Some(interval(span)),
            DeploymentSetting::Notify(on) => notify = Some(on),
            DeploymentSetting::KeyCase(case) => fold_keys = Some(case == KeyCase::Fold),
        }
        let query = sql!("settings/set")
            .bind("retention", retention)
            .bind("event_retention", event_retention)
            .bind("max_stall", max_stall)
            .bind("notify", notify)
            .bind("fold_keys", fold_keys);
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
