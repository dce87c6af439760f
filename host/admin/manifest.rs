//! The format of the apply file: TOML, in which every refusal names its line.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::{Spanned, Value};

use super::policies::empty_config;
use super::{SetKey, SetLimit, SetSchedule, parse};
use crate::model::{
    DeploymentSetting, Invalid, KeyChange, LimitChange, Limits, Missed, NewSchedule, Payload,
    PolicySlot, Rate,
};
use crate::parse_duration;

/// An apply file whose values have been checked. The policies that it names have not.
#[derive(Debug, Default)]
pub struct ManifestFile {
    /// What to bind.
    pub policies: Vec<PolicyEntry>,
    /// The lasting controls of each key.
    pub keys: Vec<KeyChange>,
    /// The lasting limits of queues and task types.
    pub limits: Vec<LimitChange>,
    /// The schedules.
    pub schedules: Vec<NewSchedule>,
    /// The deployment's settings.
    pub settings: Vec<DeploymentSetting>,
}

/// A `fairness` or `retry` table, or one of `governors`.
#[derive(Debug)]
pub struct PolicyEntry {
    /// Where the table starts, from 1.
    pub line: u64,
    /// A built-in's name, or what the file's author calls a component: a path.
    pub policy: String,
    pub(super) slot: PolicySlot,
    pub(super) queue: Option<String>,
    pub(super) config: Payload,
    pub(super) max_stall: Option<Duration>,
}

/// The whole file, or one queue's part of it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    fairness: Option<Spanned<Policy>>,
    retry: Option<Spanned<Policy>>,
    #[serde(default)]
    governors: Vec<Spanned<Policy>>,
    #[serde(default)]
    keys: BTreeMap<Spanned<String>, Key>,
    #[serde(default)]
    types: BTreeMap<Spanned<String>, TaskType>,
    #[serde(default, deserialize_with = "cap")]
    max_running: Option<Option<u32>>,
    #[serde(default, deserialize_with = "rate")]
    rate: Option<Option<Rate>>,
    #[serde(default)]
    schedules: BTreeMap<Spanned<String>, Schedule>,
    #[serde(default)]
    settings: BTreeMap<Spanned<String>, Value>,
    #[serde(default)]
    queues: BTreeMap<Spanned<String>, Section>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Policy {
    policy: String,
    #[serde(default, deserialize_with = "json")]
    config: Option<Payload>,
    #[serde(default, deserialize_with = "max_stall")]
    max_stall: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Key {
    #[serde(default, deserialize_with = "weight")]
    weight: Option<u16>,
    #[serde(default, deserialize_with = "cap")]
    flow_max_running: Option<Option<u32>>,
    #[serde(default, deserialize_with = "cap")]
    max_running: Option<Option<u32>>,
    #[serde(default, deserialize_with = "rate")]
    rate: Option<Option<Rate>>,
    paused: Option<bool>,
    #[serde(default, deserialize_with = "json")]
    attributes: Option<Payload>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskType {
    #[serde(default, deserialize_with = "cap")]
    max_running: Option<Option<u32>>,
    #[serde(default, deserialize_with = "rate")]
    rate: Option<Option<Rate>>,
    paused: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Schedule {
    cron: String,
    time_zone: Option<String>,
    missed: Option<Missed>,
    #[serde(deserialize_with = "json")]
    task: Option<Payload>,
}

impl Schedule {
    fn checked(self, name: &str) -> Result<NewSchedule, Invalid> {
        let request = SetSchedule {
            name: name.into(),
            cron: self.cron,
            time_zone: self.time_zone,
            missed: self.missed,
            task: self.task.unwrap_or_default(),
        };
        // The host that applies the file knows how large a payload may be.
        let any_size = Limits {
            payload_bytes: usize::MAX,
            payload_depth: usize::MAX,
            ..Limits::default()
        };
        let schedule = request.schedule()?;
        schedule.validate(&any_size).map(|()| schedule)
    }
}

impl ManifestFile {
    /// Reads the file's text.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let mut root: Section =
            toml::from_str(text).map_err(|error| Invalid::new("file", error.to_string()))?;
        let lines = Lines::new(text);
        let mut file = Self::default();
        for (name, value) in std::mem::take(&mut root.settings) {
            let setting = DeploymentSetting::parse(name.get_ref(), &as_text(value));
            file.settings
                .push(setting.map_err(|invalid| at_line(lines.of(&name), invalid))?);
        }
        for (name, table) in std::mem::take(&mut root.schedules) {
            let schedule = table.checked(name.get_ref());
            file.schedules
                .push(schedule.map_err(|invalid| at_line(lines.of(&name), invalid))?);
        }
        if root.max_running.is_some() || root.rate.is_some() {
            let problem = "max_running and rate are a queue's: put them under [queues.NAME]";
            return Err(Invalid::new("file", problem));
        }
        let queues = std::mem::take(&mut root.queues);
        file.add(root, None, &lines)?;
        for (queue, section) in queues {
            if let Some(nested) = section.queues.keys().next() {
                return Err(at_line(lines.of(nested), "a queue cannot hold queues"));
            }
            if let Some(setting) = section.settings.keys().next() {
                let problem = "settings are the whole deployment's: put them under [settings]";
                return Err(at_line(lines.of(setting), problem));
            }
            if let Some(schedule) = section.schedules.keys().next() {
                let problem = "a schedule's task names its queue: put it under [schedules]";
                return Err(at_line(lines.of(schedule), problem));
            }
            if section.max_running.is_some() || section.rate.is_some() {
                let request = SetLimit {
                    queue: Some(queue.get_ref().clone()),
                    max_running: section.max_running,
                    rate: section.rate,
                    ..SetLimit::default()
                };
                file.add_limit(&request, lines.of(&queue))?;
            }
            file.add(section, Some(queue.into_inner()), &lines)?;
        }
        Ok(file)
    }

    fn add(
        &mut self,
        section: Section,
        queue: Option<String>,
        lines: &Lines,
    ) -> Result<(), Invalid> {
        let fairness = section.fairness.map(|table| (PolicySlot::Fairness, table));
        let retry = section.retry.map(|table| (PolicySlot::Retry, table));
        let governors = section
            .governors
            .into_iter()
            .map(|table| (PolicySlot::Governor, table));
        for (slot, table) in fairness.into_iter().chain(retry).chain(governors) {
            let (
                line,
                Policy {
                    policy,
                    config,
                    max_stall,
                },
            ) = (lines.of(&table), table.into_inner());
            self.policies.push(PolicyEntry {
                line,
                policy,
                slot,
                queue: queue.clone(),
                config: config.unwrap_or_else(empty_config),
                max_stall,
            });
        }
        for (name, key) in section.keys {
            let request = SetKey {
                key: name.get_ref().clone(),
                queue: queue.clone(),
                weight: key.weight,
                max_running: key.max_running,
                flow_max_running: key.flow_max_running,
                rate: key.rate,
                paused: key.paused,
                attributes: key.attributes,
                lasting: None,
            };
            let change = request.change();
            change
                .validate()
                .map_err(|invalid| at_line(lines.of(&name), invalid))?;
            self.keys.push(change);
        }
        for (name, limits) in section.types {
            let request = SetLimit {
                queue: queue.clone(),
                task_type: Some(name.get_ref().clone()),
                max_running: limits.max_running,
                rate: limits.rate,
                paused: limits.paused,
                lasting: None,
            };
            self.add_limit(&request, lines.of(&name))?;
        }
        Ok(())
    }

    fn add_limit(&mut self, request: &SetLimit, line: u64) -> Result<(), Invalid> {
        let change = request.change();
        change
            .validate()
            .map_err(|invalid| at_line(line, invalid))?;
        self.limits.push(change);
        Ok(())
    }
}

pub(super) fn at_line(line: u64, problem: impl Display) -> Invalid {
    Invalid::new(&format!("line {line}"), problem.to_string())
}

/// The offsets of a text's line breaks.
struct Lines(Vec<usize>);

impl Lines {
    fn new(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    fn of<T>(&self, item: &Spanned<T>) -> u64 {
        self.0.partition_point(|&at| at < item.span().start) as u64 + 1
    }
}

fn weight<'de, D: Deserializer<'de>>(value: D) -> Result<Option<u16>, D::Error> {
    like_a_flag(value, parse::weight)
}

fn cap<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Option<u32>>, D::Error> {
    like_a_flag(value, parse::cap)
}

fn rate<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Option<Rate>>, D::Error> {
    like_a_flag(value, parse::rate)
}

fn max_stall<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Duration>, D::Error> {
    like_a_flag(value, |text| parse_duration("max_stall", text))
}

/// Reads a value as a command reads the flag of the same name.
fn like_a_flag<'de, D: Deserializer<'de>, T>(
    value: D,
    parse: fn(&str) -> Result<T, Invalid>,
) -> Result<Option<T>, D::Error> {
    let parsed = parse(&as_text(Value::deserialize(value)?));
    parsed
        .map(Some)
        .map_err(|invalid| D::Error::custom(invalid.problem))
}

fn as_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// A table, or a string of JSON for what TOML cannot say, such as `null`.
fn json<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Payload>, D::Error> {
    let text = match Value::deserialize(value)? {
        Value::String(text) => text,
        other => to_json(other).to_string(),
    };
    Payload::from_json(text)
        .map(Some)
        .map_err(|invalid| D::Error::custom(invalid.problem))
}

/// Serde's own conversion would turn a date into an object with a private key.
fn to_json(value: Value) -> serde_json::Value {
    match value {
        Value::String(text) => text.into(),
        Value::Integer(number) => number.into(),
        Value::Float(number) => number.into(),
        Value::Boolean(flag) => flag.into(),
        Value::Datetime(time) => time.to_string().into(),
        Value::Array(items) => items.into_iter().map(to_json).collect(),
        Value::Table(table) => table
            .into_iter()
            .map(|(name, item)| (name, to_json(item)))
            .collect(),
    }
}
