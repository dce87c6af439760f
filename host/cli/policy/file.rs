//! Reads a POLICY argument: a built-in's name, or the path of a component.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use turnwise::admin::Upload;
use turnwise::policy::{Builtin, SandboxLimits};

use crate::cli::exit::bad_input;

pub struct PolicyFile {
    /// The built-in's name, or the file's without its extension.
    pub name: String,
    pub wasm: Vec<u8>,
}

impl PolicyFile {
    pub fn read(policy: &str, limits: &SandboxLimits) -> Result<Self> {
        Self::read_from(Path::new(""), policy, limits)
    }

    /// Like [`read`](Self::read), with a relative path starting at `folder`.
    fn read_from(folder: &Path, policy: &str, limits: &SandboxLimits) -> Result<Self> {
        if let Some(builtin) = Builtin::from_name(policy) {
            return Ok(Self {
                name: policy.to_owned(),
                wasm: builtin.wasm().to_vec(),
            });
        }
        let path = folder.join(policy);
        let mut wasm = Vec::new();
        // One byte past the limit is enough for the sandbox to refuse it.
        let most = (limits.component_bytes as u64).saturating_add(1);
        File::open(&path)
            .and_then(|file| file.take(most).read_to_end(&mut wasm))
            .map_err(|error| {
                let names: Vec<_> = Builtin::ALL.iter().map(|builtin| builtin.name()).collect();
                bad_input(format!(
                    "cannot read {}: {error}; a policy is a .wasm file or one of {}",
                    path.display(),
                    names.join(", ")
                ))
            })?;
        let name = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Ok(Self { name, wasm })
    }
}

/// What a request must carry for `policy`: nothing for a built-in, which every host has.
pub fn upload(folder: &Path, policy: &str, limits: &SandboxLimits) -> Result<Option<Upload>> {
    if Builtin::from_name(policy).is_some() {
        return Ok(None);
    }
    let PolicyFile { name, wasm } = PolicyFile::read_from(folder, policy, limits)?;
    Ok(Some(Upload {
        name,
        wasm: wasm.into(),
    }))
}
