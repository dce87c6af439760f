//! `turnwise policy use`, `rollback`, `unbind`, `list` and `history`

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use turnwise::admin::{
    HistoryPage, ListPolicies, Policies, PolicyHistory, RollBackPolicy, UnbindPolicy, UsePolicy,
};
use turnwise::policy::SandboxLimits;
use turnwise::text::short_digest;
use turnwise::{Binding, BindingAction, HostPolicy, Payload, PolicySlot};

use super::file::upload;
use crate::cli::Globals;
use crate::cli::admin::Admin;
use crate::cli::output::Output;
use crate::cli::values::{self, cell, excerpt};

#[derive(Subcommand)]
pub enum Command {
    /// Bind a policy on every host, after a quick check
    Use(UseArgs),
    /// Return to the policy that was bound before
    Rollback(SlotArgs),
    /// Return a queue to the deployment's policy, or the deployment to the built-in one
    Unbind(SlotArgs),
    /// Show the policies in force, and what each host runs
    List,
    /// Show every change of policy
    History {
        /// Only the changes that bear on this queue
        #[arg(long)]
        queue: Option<String>,
    },
}

#[derive(Args)]
pub struct UseArgs {
    /// A built-in policy's name, or the path of a .wasm component
    policy: String,
    /// Bind it to this queue alone [default: the whole deployment]
    #[arg(long)]
    queue: Option<String>,
    /// The policy's config
    #[arg(long, value_name = "JSON", default_value = "{}", value_parser = values::json)]
    config: Payload,
    /// How long it may keep a key from starting [default: the setting max_stall]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    max_stall: Option<Duration>,
    /// Bind it even if it faults on generated inputs or the keys' attributes
    #[arg(long)]
    no_check: bool,
}

#[derive(Args)]
pub struct SlotArgs {
    /// Which policy: fairness, retry or governor
    slot: PolicySlot,
    /// Which governor, if there are several
    #[arg(value_name = "NAME")]
    governor: Option<String>,
    /// This queue's own policy [default: the deployment's]
    #[arg(long)]
    queue: Option<String>,
}

pub async fn run(command: Command, globals: &Globals) -> Result<()> {
    let (admin, output) = (Admin::open(globals).await?, globals.output);
    let binding = match command {
        Command::Use(args) => {
            let request = args.request(&globals.engine.sandbox.limits())?;
            let outcome = admin.send(&request).await;
            outcome.with_context(|| format!("cannot use {}", request.policy))?
        }
        Command::Rollback(SlotArgs {
            slot,
            governor,
            queue,
        }) => {
            admin
                .send(&RollBackPolicy {
                    slot,
                    governor,
                    queue,
                    revision: None,
                })
                .await?
        }
        Command::Unbind(SlotArgs {
            slot,
            governor,
            queue,
        }) => {
            admin
                .send(&UnbindPolicy {
                    slot,
                    governor,
                    queue,
                    revision: None,
                })
                .await?
        }
        Command::List => {
            let Policies { policies, hosts } = admin.send(&ListPolicies {}).await?;
            return list(&policies, &hosts, output);
        }
        Command::History { queue } => return history(queue, &admin, output).await,
    };
    output.item(&binding, describe(&binding))
}

impl UseArgs {
    fn request(self, limits: &SandboxLimits) -> Result<UsePolicy> {
        Ok(UsePolicy {
            component: upload(Path::new(""), &self.policy, limits)?,
            policy: self.policy,
            queue: self.queue,
            config: self.config,
            max_stall_s: self.max_stall.map(|max_stall| max_stall.as_secs()),
            no_check: self.no_check,
        })
    }
}

fn describe(binding: &Binding) -> String {
    let (scope, default) = match &binding.queue {
        Some(queue) => (format!("the queue {queue}"), "the deployment's"),
        None => ("the deployment".to_owned(), "the built-in default"),
    };
    if let Some(name) = &binding.governor {
        return match binding.digest.as_deref() {
            Some(digest) => format!(
                "The governor {name} ({}) rules {scope}.",
                short_digest(digest)
            ),
            None => format!("The governor {name} is no longer bound to {scope}."),
        };
    }
    let policy = match &binding.name {
        Some(name) => format!("{name} ({})", short(binding.digest.as_deref())),
        None => default.to_owned(),
    };
    format!("The {} policy of {scope} is {policy}.", binding.slot)
}

fn list(bindings: &[Binding], hosts: &[HostPolicy], output: Output) -> Result<()> {
    let headings = [
        "QUEUE", "SLOT", "POLICY", "DIGEST", "REVISION", "FAULTS", "CONFIG",
    ];
    output.table(bindings, headings, |binding| {
        let note = if binding.action == BindingAction::Quarantined {
            " (quarantined)"
        } else {
            ""
        };
        [
            values::scope(binding.queue.as_deref()),
            binding.slot.to_string(),
            cell(binding.name.as_ref()) + note,
            short(binding.digest.as_deref()),
            binding.revision.to_string(),
            binding.faults.to_string(),
            config(binding),
        ]
    })?;
    for binding in bindings {
        if let (Some(name), Some(fault)) = (&binding.name, &binding.last_fault) {
            output.text(format!("The last fault of {name}: {fault}"))?;
        }
    }
    if !hosts.is_empty() {
        output.text("")?;
    }
    let rows = hosts.iter().map(|host| {
        [
            host.host.clone(),
            values::scope(host.queue.as_deref()),
            host.governor
                .as_ref()
                .map_or(host.slot.to_string(), |name| format!("governor {name}")),
            short(host.digest.as_deref().or(Some("(stand-in)"))),
            host.revision.to_string(),
        ]
    });
    output.grid(["HOST", "QUEUE", "SLOT", "DIGEST", "REVISION"], rows)
}

async fn history(queue: Option<String>, admin: &Admin, output: Output) -> Result<()> {
    let first = PolicyHistory {
        queue,
        ..PolicyHistory::default()
    };
    let mut changes = Vec::new();
    let gather = |page: HistoryPage| {
        changes.extend(page.changes);
        Ok(())
    };
    admin.each_page(first, gather).await?;
    let headings = [
        "REVISION", "AT", "QUEUE", "SLOT", "ACTION", "POLICY", "DIGEST", "CONFIG",
    ];
    output.table(&changes, headings, |change| {
        [
            change.revision.to_string(),
            cell(change.at.map(values::time)),
            values::scope(change.queue.as_deref()),
            change.slot.to_string(),
            change.action.as_str().to_owned(),
            cell(change.name.as_ref().or(change.governor.as_ref())),
            short(change.digest.as_deref()),
            config(change),
        ]
    })
}

fn config(binding: &Binding) -> String {
    let max_stall = binding
        .max_stall_s
        .map(|seconds| format!(" (max_stall {})", values::seconds(seconds as f64)));
    excerpt(binding.config.as_json()) + &max_stall.unwrap_or_default()
}

fn short(digest: Option<&str>) -> String {
    cell(digest.map(short_digest))
}
