//! The settings that the deployment stores, and that every host follows.
//!
//! A new one needs a column of `deployment`, a field and a variant here, and its place in
//! `store/settings.rs` and its statements. The command line and the apply file then know it by name.

use std::time::Duration;

use super::{Invalid, KeyCase, duration, parse_duration};

/// What every host follows. [`Engine::set_setting`](crate::Engine::set_setting) changes one.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeploymentSettings {
    /// How long done and cancelled tasks are kept. With zero, they are deleted as they finish, and
    /// completions write no event. Default: 24 hours.
    pub retention: Duration,
    /// How long events are kept. Default: 24 hours.
    pub event_retention: Duration,
    /// Whether an enqueue may send `NOTIFY`. Without it, two-phase commit works, and waiting
    /// workers find new tasks by polling. Default: yes.
    pub notify: bool,
    /// Whether fairness keys that differ in case are different keys. It cannot return to folding
    /// while a live task or a key's settings have a key with capitals. Default: fold.
    pub key_case: KeyCase,
    /// How long a key with ready work may go without a start before the watchdog acts. A binding may
    /// set its own. Default: 5 minutes.
    pub max_stall: Duration,
}

impl Default for DeploymentSettings {
    fn default() -> Self {
        Self {
            retention: Duration::from_hours(24),
            event_retention: Duration::from_hours(24),
            notify: true,
            key_case: KeyCase::Fold,
            max_stall: Duration::from_mins(5),
        }
    }
}

impl DeploymentSettings {
    /// Every setting, in the order in which operators see them.
    pub(crate) fn list(&self) -> Vec<DeploymentSetting> {
        vec![
            DeploymentSetting::Retention(self.retention),
            DeploymentSetting::EventRetention(self.event_retention),
            DeploymentSetting::Notify(self.notify),
            DeploymentSetting::KeyCase(self.key_case),
            DeploymentSetting::MaxStall(self.max_stall),
        ]
    }

    pub(crate) fn get(&self, name: &str) -> Option<DeploymentSetting> {
        let mut settings = self.list().into_iter();
        settings.find(|setting| setting.name() == name)
    }
}

/// A value for one of the [`DeploymentSettings`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeploymentSetting {
    /// [`DeploymentSettings::retention`].
    Retention(Duration),
    /// [`DeploymentSettings::event_retention`].
    EventRetention(Duration),
    /// [`DeploymentSettings::notify`].
    Notify(bool),
    /// [`DeploymentSettings::key_case`].
    KeyCase(KeyCase),
    /// [`DeploymentSettings::max_stall`].
    MaxStall(Duration),
}

impl DeploymentSetting {
    /// Reads a setting as operators write it, such as `retention` and `30d`.
    pub fn parse(name: &str, value: &str) -> Result<Self, Invalid> {
        let defaults = DeploymentSettings::default();
        // The flags of the same names have hyphens.
        let Some(known) = defaults.get(&name.replace('-', "_")) else {
            let names: Vec<_> = defaults.list().iter().map(Self::name).collect();
            let allowed = format_args!("one of {}", names.join(", "));
            return Err(Invalid::expected("setting", allowed, name));
        };
        let name = known.name();
        Ok(match known {
            Self::Retention(_) => Self::Retention(parse_duration(name, value)?),
            Self::EventRetention(_) => Self::EventRetention(parse_duration(name, value)?),
            Self::Notify(_) => Self::Notify(parse_switch(name, value)?),
            Self::KeyCase(_) => Self::KeyCase(value.parse()?),
            Self::MaxStall(_) => Self::MaxStall(parse_duration(name, value)?),
        })
    }

    /// Its value, if this is the setting `key_case`.
    #[doc(hidden)]
    pub fn key_case(&self) -> Option<KeyCase> {
        match self {
            Self::KeyCase(case) => Some(*case),
            _ => None,
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Retention(_) => "retention",
            Self::EventRetention(_) => "event_retention",
            Self::Notify(_) => "notify",
            Self::KeyCase(_) => "key_case",
            Self::MaxStall(_) => "max_stall",
        }
    }

    /// The value, as [`parse`](Self::parse) reads it.
    pub(crate) fn value(&self) -> String {
        match self {
            Self::Retention(span) | Self::EventRetention(span) | Self::MaxStall(span) => {
                in_one_unit(*span)
            }
            Self::Notify(on) => if *on { "on" } else { "off" }.into(),
            Self::KeyCase(case) => case.to_string(),
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        match self {
            Self::Retention(span) | Self::EventRetention(span) => {
                duration::check(self.name(), *span, Duration::ZERO)
            }
            Self::MaxStall(span) => duration::check(self.name(), *span, Duration::from_secs(1)),
            Self::Notify(_) | Self::KeyCase(_) => Ok(()),
        }
    }
}

fn parse_switch(name: &str, value: &str) -> Result<bool, Invalid> {
    match value.trim().to_ascii_lowercase().as_str() {
        "on" | "true" => Ok(true),
        "off" | "false" => Ok(false),
        _ => Err(Invalid::expected(name, "on or off", value)),
    }
}

/// `90d`, which humantime would show as `2months 29days 2h 52m 48s`. A single day reads `24h`.
fn in_one_unit(span: Duration) -> String {
    const UNITS: [(&str, Duration); 3] = [
        ("d", Duration::from_hours(24)),
        ("h", Duration::from_hours(1)),
        ("m", Duration::from_mins(1)),
    ];
    UNITS
        .into_iter()
        .filter(|(name, unit)| *name != "d" || span != *unit)
        .find(|(_, unit)| span >= *unit && span.as_nanos().is_multiple_of(unit.as_nanos()))
        .map_or_else(
            || humantime::format_duration(span).to_string(),
            |(name, unit)| format!("{}{name}", span.as_secs() / unit.as_secs()),
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_shown_as_it_is_usually_written() {
        for text in ["0s", "250ms", "1m 30s", "1h", "90m", "24h", "36h", "90d"] {
            let setting = DeploymentSetting::parse("retention", text).unwrap();
            assert_eq!(setting.value(), text);
        }
    }

    #[test]
    fn every_setting_reads_its_own_value_back() {
        for setting in DeploymentSettings::default().list() {
            let read = DeploymentSetting::parse(setting.name(), &setting.value());
            assert_eq!(read, Ok(setting));
        }
    }
}
