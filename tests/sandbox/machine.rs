//! The sandbox on a machine that it shares: other users' folders, and limited address space.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use turnwise::policy::{Sandbox, SandboxLimits};

use super::wasm;
use crate::support::cli::{Cli, finish, wrapped};
use crate::support::harness::eventually;

const PRIVATE: &str = "modules/turnwise";

fn compile_with_cache(folder: &Path) -> Sandbox {
    let sandbox = Sandbox::with_cache(SandboxLimits::default(), folder).unwrap();
    sandbox.compile(&wasm("guests/reverse")).unwrap();
    sandbox
}

#[tokio::test]
async fn the_cache_cleans_only_a_subfolder_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let stray = path(PRIVATE).join("stray");
    let others = [path("notes.txt"), path("modules/main.tf")];
    drop(Sandbox::with_cache(SandboxLimits::default(), folder.path()).unwrap());
    for file in others.iter().chain([&stray]) {
        fs::write(file, "text").unwrap();
    }

    let _sandbox = compile_with_cache(folder.path());
    eventually("the cache is cleaned", async || !stray.exists()).await;
    assert!(others.iter().all(|file| file.exists()));
    let mode = path(PRIVATE).metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);
}

#[test]
fn a_cache_that_others_can_write_is_not_used() {
    for (name, mode, is_used) in [
        ("", 0o777, false),
        ("", 0o1777, true),
        ("modules", 0o777, false),
        (PRIVATE, 0o770, false),
        (PRIVATE, 0o755, true),
    ] {
        let folder = tempfile::tempdir().unwrap();
        drop(Sandbox::with_cache(SandboxLimits::default(), folder.path()).unwrap());
        fs::set_permissions(folder.path().join(name), Permissions::from_mode(mode)).unwrap();
        compile_with_cache(folder.path());
        let mut kept = folder.path().join(PRIVATE).read_dir().unwrap();
        assert_eq!(kept.next().is_some(), is_used, "{name} with mode {mode:o}");
    }
}

#[test]
fn policies_run_in_less_than_four_gigabytes_of_address_space() {
    let cli = Cli::migrated();
    cli.enqueue("acme", 1);
    let limit = ["sh", "-c", r#"ulimit -v 4000000 && exec "$@""#, "sh"];
    let mut limited = wrapped(&limit, &cli.command("claim --json"));
    let finished = finish(&mut limited, "");
    assert!(!finished.stderr.contains("stand-in"), "{finished:?}");
    assert_eq!(finished.items().len(), 1);
}
