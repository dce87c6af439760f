//! The arguments of a command that runs one policy without a database.

use anyhow::{Context, Result};
use clap::Args;
use serde::de::IgnoredAny;
use turnwise::admin::parse;
use turnwise::policy::check::Attributes;
use turnwise::policy::{Component, Policy, Sandbox};

use super::file::PolicyFile;
use crate::cli::sandbox::SandboxArgs;

#[derive(Args)]
pub struct SubjectArgs {
    /// A built-in policy's name, or the path of a .wasm component
    policy: String,
    /// The policy's config
    #[arg(long, value_name = "JSON", default_value = "{}", value_parser = json)]
    config: String,
    /// A key's attributes, as in acme='{"plan": "paid"}'; the key * stands for all others
    #[arg(long, value_name = "KEY=JSON", value_parser = key_and_json)]
    attributes: Vec<(String, String)>,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

/// A policy that has accepted its config.
pub struct Subject {
    pub name: String,
    pub sandbox: Sandbox,
    pub component: Component,
    pub config: String,
    pub policy: Policy,
    pub attributes: Attributes,
}

impl SubjectArgs {
    pub async fn load(self) -> Result<Subject> {
        let sandbox = self.sandbox.build()?;
        let PolicyFile { name, wasm } = PolicyFile::read(&self.policy, sandbox.limits())?;
        let cannot_load = || format!("cannot load {}", self.policy);
        let component = sandbox.compile(&wasm).with_context(cannot_load)?;
        let policy = component
            .configure(&self.config)
            .await
            .with_context(cannot_load)?;
        Ok(Subject {
            name,
            sandbox,
            component,
            config: self.config,
            policy,
            attributes: Attributes::from_iter(self.attributes),
        })
    }
}

fn json(text: &str) -> Result<String, String> {
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| format!("not JSON: {error}"))?;
    Ok(text.to_owned())
}

fn key_and_json(text: &str) -> Result<(String, String), String> {
    let (key, attributes) = text.split_once('=').ok_or("expected KEY=JSON")?;
    let attributes = json(attributes).map_err(|_| "expected JSON after the =")?;
    let key = parse::key(key).map_err(|invalid| invalid.to_string())?;
    Ok((key, attributes))
}
