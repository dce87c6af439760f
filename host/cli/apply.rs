//! `turnwise apply`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use turnwise::Change;
use turnwise::admin::{Apply, ManifestFile};

use super::Globals;
use super::admin::Admin;
use super::exit::describe as describe_error;
use super::input::{error_at, read_text};
use super::policy::file::upload;

const MAX_FILE_BYTES: usize = 16 << 20;

#[derive(Args)]
pub struct ApplyArgs {
    /// A TOML file of policies, keys, limits, schedules and settings
    file: PathBuf,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// Also remove the policies, key settings, limits and schedules that the file leaves out
    #[arg(long)]
    prune: bool,
}

pub async fn run(args: ApplyArgs, globals: &Globals) -> Result<()> {
    let (request, output) = (args.read(globals)?, globals.output);
    let changes = Admin::open(globals).await?.send(&request).await?.changes;
    for change in &changes {
        output.item(change, describe(change))?;
    }
    output.text(match (changes.len(), args.dry_run) {
        (0, _) => "Nothing to change.",
        (_, true) => "This was a dry run; nothing changed.",
        (_, false) => "Applied.",
    })
}

/// What an apply file says.
pub fn read_file(path: &Path) -> Result<ManifestFile> {
    Ok(ManifestFile::parse(&read_text(path, MAX_FILE_BYTES)?)?)
}

impl ApplyArgs {
    /// Reads the file, and the components that it names.
    fn read(&self, globals: &Globals) -> Result<Apply> {
        let file = read_text(&self.file, MAX_FILE_BYTES)?;
        let folder = self.file.parent().unwrap_or(Path::new(""));
        let mut components = BTreeMap::new();
        for entry in ManifestFile::parse(&file)?.policies {
            let component = upload(folder, &entry.policy, &globals.engine.sandbox.limits())
                .map_err(|error| error_at(entry.line, describe_error(&error)))?;
            components.extend(component.map(|component| (entry.policy, component)));
        }
        Ok(Apply {
            file,
            components,
            prune: self.prune,
            dry_run: self.dry_run,
        })
    }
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
