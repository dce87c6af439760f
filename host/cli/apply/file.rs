//! The TOML file that `apply` reads.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::Spanned;
use turnwise::policy::Sandbox;
use turnwise::{KeyChange, Manifest, Payload, PolicySlot, PolicySource, Rate};

use crate::cli::exit::{bad_input, describe};
use crate::cli::input::{error_at, read_text};
use crate::cli::policy::check;
use crate::cli::policy::file::PolicyFile;
use crate::cli::values::{self, Maybe, OrNone};

const MAX_BYTES: usize = 16 << 20;

/// The whole deployment's settings, or one queue's.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    fairness: Option<Spanned<Policy>>,
    retry: Option<Spanned<Policy>>,
    #[serde(default)]
    keys: BTreeMap<Spanned<String>, Key>,
    #[serde(default)]
    queues: BTreeMap<Spanned<String>, Section>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Policy {
    policy: String,
    #[serde(default, deserialize_with = "json")]
    config: Option<Payload>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Key {
    #[serde(default, deserialize_with = "weight")]
    weight: Option<u16>,
    #[serde(default, deserialize_with = "cap")]
    max_running: Option<OrNone<u32>>,
    #[serde(default, deserialize_with = "rate")]
    rate: Option<OrNone<Rate>>,
    paused: Option<bool>,
    #[serde(default, deserialize_with = "json")]
    attributes: Option<Payload>,
}

/// Reads the file, and the components that it names.
pub async fn read(path: &Path, sandbox: &Sandbox) -> Result<Manifest> {
    let text = read_text(path, MAX_BYTES)?;
    let file = File {
        text: &text,
        folder: path.parent().unwrap_or(Path::new("")),
        sandbox,
    };
    let mut root: Section = toml::from_str(&text).map_err(bad_input)?;
    let queues = std::mem::take(&mut root.queues);
    let mut manifest = file.add(root, None, Manifest::new()).await?;
    for (queue, section) in queues {
        if let Some(nested) = section.queues.keys().next() {
            return Err(error_at(file.line_of(nested), "a queue cannot hold queues"));
        }
        manifest = file.add(section, Some(queue.get_ref()), manifest).await?;
    }
    Ok(manifest)
}

struct File<'a> {
    text: &'a str,
    folder: &'a Path,
    sandbox: &'a Sandbox,
}

impl File<'_> {
    async fn add(
        &self,
        section: Section,
        queue: Option<&str>,
        mut manifest: Manifest,
    ) -> Result<Manifest> {
        for (slot, policy) in [
            (PolicySlot::Fairness, section.fairness),
            (PolicySlot::Retry, section.retry),
        ] {
            let Some(policy) = policy else { continue };
            let source = self.source(slot, policy.get_ref()).await;
            let source =
                source.map_err(|error| error_at(self.line_of(&policy), describe(&error)))?;
            manifest = manifest.policy(source.maybe(queue, PolicySource::queue));
        }
        for (name, key) in section.keys {
            let change = KeyChange::new(name.get_ref())
                .maybe(queue, KeyChange::queue)
                .maybe(key.weight, KeyChange::weight)
                .maybe(key.max_running.map(|cap| cap.0), KeyChange::max_running)
                .maybe(key.rate.map(|rate| rate.0), KeyChange::rate)
                .maybe(key.paused, KeyChange::paused)
                .maybe(key.attributes, KeyChange::attributes);
            change
                .validate()
                .map_err(|invalid| error_at(self.line_of(&name), invalid))?;
            manifest = manifest.key(change);
        }
        Ok(manifest)
    }

    /// Checks the policy as `policy use` does, and here, so that a refusal can name its line.
    async fn source(&self, slot: PolicySlot, policy: &Policy) -> Result<PolicySource> {
        let file = PolicyFile::read_from(self.folder, &policy.policy, self.sandbox.limits())?;
        let component = self.sandbox.compile(&file.wasm)?;
        if component.interface().slot() != slot {
            return Err(bad_input(format!("{} is not a {slot} policy", file.name)));
        }
        let config = policy.config.as_ref().map_or("{}", Payload::as_json);
        check::quick(&component, config).await?;
        Ok(PolicySource::new(file.name, file.wasm).config(config))
    }

    fn line_of<T>(&self, item: &Spanned<T>) -> u64 {
        let before = self.text.bytes().take(item.span().start);
        before.filter(|&byte| byte == b'\n').count() as u64 + 1
    }
}

fn weight<'de, D: Deserializer<'de>>(value: D) -> Result<Option<u16>, D::Error> {
    like_a_flag(value, values::weight)
}

fn cap<'de, D: Deserializer<'de>>(value: D) -> Result<Option<OrNone<u32>>, D::Error> {
    like_a_flag(value, values::cap)
}

fn rate<'de, D: Deserializer<'de>>(value: D) -> Result<Option<OrNone<Rate>>, D::Error> {
    like_a_flag(value, values::rate)
}

/// Reads a value as `key set` reads the flag of the same name.
fn like_a_flag<'de, D: Deserializer<'de>, T>(
    value: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, D::Error> {
    let text = match toml::Value::deserialize(value)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    parse(&text).map(Some).map_err(D::Error::custom)
}

/// A table, or a string of JSON for what TOML cannot say, such as `null`.
fn json<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Payload>, D::Error> {
    let text = match toml::Value::deserialize(value)? {
        toml::Value::String(text) => text,
        other => to_json(other).to_string(),
    };
    values::json(&text).map(Some).map_err(D::Error::custom)
}

/// Serde's own conversion would turn a date into an object with a private key.
fn to_json(value: toml::Value) -> serde_json::Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => table
            .into_iter()
            .map(|(name, item)| (name, to_json(item)))
            .collect(),
    }
}
