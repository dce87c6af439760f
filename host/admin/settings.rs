//! The settings that the deployment stores, by name.

use serde::{Deserialize, Serialize};

use super::Request;
use crate::model::{DeploymentSetting, DeploymentSettings};
use crate::{Engine, Result};

/// Lists every setting.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListSettings {}

/// Changes one setting on every host.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetSetting {
    /// Such as `retention`.
    pub name: String,
    /// Such as `30d`.
    pub value: String,
}

/// Every setting.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Settings {
    /// Always in the same order.
    pub settings: Vec<SettingStatus>,
}

/// One setting, in the text that sets it.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct SettingStatus {
    /// Its name.
    pub name: String,
    /// What hosts follow now.
    pub value: String,
    /// What a new deployment has.
    pub default: String,
}

impl SettingStatus {
    fn new(setting: &DeploymentSetting) -> Self {
        let default = DeploymentSettings::default().get(setting.name());
        Self {
            name: setting.name().into(),
            value: setting.value(),
            default: default.as_ref().unwrap_or(setting).value(),
        }
    }
}

impl Request for ListSettings {
    type Reply = Settings;

    async fn run(&self, engine: &Engine) -> Result<Settings> {
        let settings = engine.settings().await?.list();
        Ok(Settings {
            settings: settings.iter().map(SettingStatus::new).collect(),
        })
    }
}

impl Request for SetSetting {
    type Reply = SettingStatus;

    async fn run(&self, engine: &Engine) -> Result<SettingStatus> {
        let setting = DeploymentSetting::parse(&self.name, &self.value)?;
        engine.set_setting(setting.clone()).await?;
        Ok(SettingStatus::new(&setting))
    }
}
