//! `turnwise apply`

pub mod file;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use turnwise::Change;

use super::Globals;

#[derive(Args)]
pub struct ApplyArgs {
    /// A TOML file of policies and key settings
    file: PathBuf,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// Also remove the policies and key settings that the file leaves out
    #[arg(long)]
    prune: bool,
}

pub async fn run(args: ApplyArgs, globals: &Globals) -> Result<()> {
    let manifest = file::read(&args.file, &globals.engine.sandbox.build()?)
        .await?
        .prune(args.prune);
    let (engine, output) = (globals.engine.open().await?, globals.output);
    let changes = match args.dry_run {
        true => engine.diff(&manifest).await?,
        false => engine.apply(&manifest).await?,
    };
    for change in &changes {
        output.item(change, describe(change))?;
    }
    output.text(match (changes.len(), args.dry_run) {
        (0, _) => "Nothing to change.",
        (_, true) => "This was a dry run; nothing changed.",
        (_, false) => "Applied.",
    })
}

fn describe(change: &Change) -> String {
    let mut subject = format!("{} {}", change.kind, change.name);
    subject.extend(
        change
            .queue
            .as_ref()
            .map(|queue| format!(" on the queue {queue}")),
    );
    match (&change.from, change.to.as_deref()) {
        (Some(from), Some(to)) => format!("~ {subject}: {from} -> {to}"),
        (Some(from), None) => format!("- {subject}: {from}"),
        (None, to) => format!("+ {subject}: {}", to.unwrap_or_default()),
    }
}
