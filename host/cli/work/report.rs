//! The files in which a command says more than its exit status can.

use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tempfile::TempDir;
use tokio::time::sleep;
use turnwise::worker::Context;
use turnwise::{Failure, Payload, parse_duration};

/// Each file is named in a variable, such as `TURNWISE_RESULT_FILE`.
const FILES: [&str; 4] = ["result", "progress", "cost", "snooze"];

/// How often a running command's progress is read.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

/// One execution's files, which are removed when this is dropped. Without a folder, the command
/// runs all the same, and can report nothing.
pub struct Report<'a> {
    folder: Option<TempDir>,
    context: &'a Context,
}

impl<'a> Report<'a> {
    pub fn new(context: &'a Context) -> Self {
        static WARNING: Once = Once::new();

        let folder = tempfile::Builder::new()
            .prefix("turnwise-task-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir();
        if let Err(error) = &folder {
            WARNING.call_once(|| {
                tracing::warn!(%error, "commands cannot report results; set TMPDIR to a writable folder");
            });
        }
        Self {
            folder: folder.ok(),
            context,
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = (String, PathBuf)> {
        FILES.into_iter().filter_map(|name| {
            let variable = format!("TURNWISE_{}_FILE", name.to_uppercase());
            Some((variable, self.path(name)?))
        })
    }

    /// Passes on what the command reports, until `command` has ended.
    pub async fn follow(
        &self,
        command: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        let watch = async {
            loop {
                sleep(PROGRESS_INTERVAL).await;
                // The command may be in the middle of writing it.
                let _read_or_not = self.pass_on_progress();
            }
        };
        let ended = tokio::select! {
            ended = command => ended,
            never = watch => never,
        };
        for passed_on in [self.pass_on_progress(), self.pass_on_cost()] {
            if let Err(error) = passed_on {
                let task = self.context.task().id;
                tracing::warn!(task, "ignored what the command reported: {error}");
            }
        }
        ended?;
        // Running the command again would repeat its work, and is unlikely to mend its report.
        self.pass_on_ending().map_err(|error| {
            let failure = Failure::new(format!("the command succeeded, but {error}"));
            failure.kind("bad-report").permanent()
        })
    }

    fn pass_on_progress(&self) -> Result<()> {
        let Some(text) = self.read("progress")? else {
            return Ok(());
        };
        Ok(self
            .context
            .set_progress(&json_or_string("progress", &text)?)?)
    }

    fn pass_on_cost(&self) -> Result<()> {
        if let Some(text) = self.read("cost")? {
            self.context.set_cost_text(&text);
        }
        Ok(())
    }

    fn pass_on_ending(&self) -> Result<()> {
        if let Some(text) = self.read("snooze")? {
            self.context.snooze(parse_duration("snooze", &text)?);
        } else if let Some(text) = self.read("result")? {
            self.context.set_result(&json_or_string("result", &text)?)?;
        }
        Ok(())
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.path().join(name))
    }

    /// The file's text, trimmed; none if it is missing or blank.
    fn read(&self, name: &str) -> Result<Option<String>> {
        // Opening anything else, such as a pipe, could block.
        let Some(path) = self.path(name).filter(|path| path.is_file()) else {
            return Ok(None);
        };
        let most = self.context.engine().limits().payload_bytes;
        // With room for a line break, and for one byte that shows an excess.
        let room = (most as u64).saturating_add(3);
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(room).read_to_end(&mut bytes));
        let unreadable = |error: io::Error| anyhow!("{name}: cannot be read: {error}");
        if read.map_err(unreadable)? as u64 == room {
            bail!("{name}: must be at most {most} bytes");
        }
        let Ok(text) = str::from_utf8(&bytes) else {
            bail!("{name}: must be UTF-8");
        };
        Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
    }
}

/// Text that does not even begin like an object or a list may be a plain string.
fn json_or_string(name: &str, text: &str) -> Result<Payload> {
    match Payload::from_json(text) {
        Ok(json) => Ok(json),
        Err(invalid) if text.starts_with(['{', '[']) => {
            bail!("{name}: {}", invalid.problem)
        }
        Err(_) => Ok(Payload::new(text)?),
    }
}
