//! `turnwise key ...`

use std::time::Duration;

use anyhow::Result;
use clap::{ArgGroup, Args, Subcommand};
use turnwise::admin::{ClearKey, ClearedKey, KeyPage, LARGEST_PAGE, ListKeys, SetKey};
use turnwise::{KeySettings, Payload, Rate};

use super::Globals;
use super::admin::Admin;
use super::output::Output;
use super::values::{self, OrNone, cell, limit_cell};

#[derive(Subcommand)]
pub enum Command {
    /// Change a key's weight, caps, rate, pause or attributes; the others keep their values
    Set(SetArgs),
    /// Remove a key's settings
    Clear {
        /// The fairness key, or * for every key's defaults
        key: String,
        /// Remove the settings made for this queue [default: those made without --queue]
        #[arg(long)]
        queue: Option<String>,
    },
    /// List the keys that have settings
    List {
        /// Only the settings that apply to this queue
        #[arg(long)]
        queue: Option<String>,
    },
}

#[derive(Args)]
#[command(group = ArgGroup::new("setting").required(true).multiple(true))]
pub struct SetArgs {
    /// The fairness key, or * for every key's defaults
    key: String,
    /// Change the key on this queue alone [default: on each queue separately]
    #[arg(long)]
    queue: Option<String>,
    /// 1 to 1000; overrides the weight of the key's tasks
    #[arg(long, group = "setting", value_parser = values::weight, allow_negative_numbers = true)]
    weight: Option<u16>,
    /// The most tasks running at once, or `none`
    #[arg(long, group = "setting", value_name = "N", value_parser = values::cap, allow_negative_numbers = true)]
    max_running: Option<OrNone<u32>>,
    /// The most tasks of any one of the key's flows running at once, or `none`
    #[arg(long, group = "setting", value_name = "N", value_parser = values::cap, allow_negative_numbers = true)]
    flow_max_running: Option<OrNone<u32>>,
    /// The most starts per period, such as 10/s or 500/15m, or `none`
    #[arg(long, group = "setting", value_parser = values::rate, allow_hyphen_values = true)]
    rate: Option<OrNone<Rate>>,
    /// Hold the key's tasks back
    #[arg(long, group = "setting", conflicts_with = "resume")]
    pause: bool,
    /// Let the key's tasks start again
    #[arg(long, group = "setting")]
    resume: bool,
    /// JSON that policies receive with the key
    #[arg(long, group = "setting", value_name = "JSON", value_parser = values::json)]
    attributes: Option<Payload>,
    /// Go back to the earlier values after this long
    #[arg(long = "for", value_name = "DURATION", value_parser = values::duration)]
    lasting: Option<Duration>,
}

pub async fn run(command: Command, globals: &Globals) -> Result<()> {
    let (admin, output) = (Admin::open(globals).await?, globals.output);
    match command {
        Command::Set(args) => print(&[admin.send(&args.request()).await?], output),
        Command::List { queue } => list(queue, &admin, output).await,
        Command::Clear { key, queue } => {
            // The output repeats the key as it was typed.
            let request = ClearKey { key, queue };
            let reply = ClearedKey {
                key: request.key.clone(),
                ..admin.send(&request).await?
            };
            let text = match reply.cleared {
                true => format!("Cleared the settings of {}.", reply.key),
                false => format!(
                    "{} had no settings there; see `turnwise key list`.",
                    reply.key
                ),
            };
            output.item(&reply, text)
        }
    }
}

impl SetArgs {
    fn request(self) -> SetKey {
        SetKey {
            key: self.key,
            queue: self.queue,
            weight: self.weight,
            max_running: self.max_running.map(|cap| cap.0),
            flow_max_running: self.flow_max_running.map(|cap| cap.0),
            rate: self.rate.map(|rate| rate.0),
            paused: (self.pause || self.resume).then_some(self.pause),
            attributes: self.attributes,
            lasting: self.lasting,
        }
    }
}

async fn list(queue: Option<String>, admin: &Admin, output: Output) -> Result<()> {
    let first = ListKeys {
        queue,
        after: None,
        limit: Some(LARGEST_PAGE),
    };
    let mut keys = Vec::new();
    let gather = |page: KeyPage| {
        keys.extend(page.keys);
        Ok(())
    };
    admin.each_page(first, gather).await?;
    print(&keys, output)
}

fn print(keys: &[KeySettings], output: Output) -> Result<()> {
    let headings = [
        "KEY",
        "QUEUE",
        "WEIGHT",
        "MAX RUNNING",
        "PER FLOW",
        "RATE",
        "PAUSED",
        "UNTIL",
        "ATTRIBUTES",
    ];
    output.table(keys, headings, |key| {
        [
            key.key.clone(),
            values::scope(key.queue.as_deref()),
            cell(key.weight),
            limit_cell(key.max_running, "max_running", &key.unlimited),
            limit_cell(key.flow_max_running, "flow_max_running", &key.unlimited),
            limit_cell(key.rate, "rate", &key.unlimited),
            cell(key.paused.map(values::yes_or_no)),
            cell(key.expires_at.map(values::time)),
            cell(
                key.attributes
                    .as_ref()
                    .map(|json| values::excerpt(json.as_json())),
            ),
        ]
    })
}
