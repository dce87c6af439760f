//! The simulator: against the engine, by itself, and through the binary.

mod command;
mod governors;
mod parity;
mod replay;
mod starvation;

use std::sync::LazyLock;
use std::time::Duration;

use turnwise::policy::{Policy, Sandbox, SandboxLimits};
use turnwise::simulate::Arrival;

static SANDBOX: LazyLock<Sandbox> =
    LazyLock::new(|| Sandbox::new(SandboxLimits::default()).unwrap());

async fn load(wasm: &[u8], config: &str) -> Policy {
    let component = SANDBOX.compile(wasm).unwrap();
    component.configure(config).await.unwrap()
}

fn task(key: &str, at_s: u64, run_s: u64) -> Arrival {
    Arrival::new(Duration::from_secs(at_s), Duration::from_secs(run_s)).fairness_key(key)
}
