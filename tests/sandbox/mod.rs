//! The sandbox and the built-in policies, on real components and with no database.

mod builtins;
mod fallback;
mod faults;
mod loading;
mod machine;
mod time;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;

use turnwise::policy::{
    Batch, BatchClass, Builtin, Candidate, Component, Failure, Policy, Round, RoundClass, Sandbox,
    SandboxLimits,
};

const NOW: u64 = 1_800_000_000_000;
const UNIT: u64 = 1 << 20;

/// With time to spare, so that on a busy machine too it is fuel that stops a loop.
static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    sandbox(|limits| (limits.call_time, limits.operation_time) = (Duration::MAX, Duration::MAX))
});

fn sandbox(change: impl FnOnce(&mut SandboxLimits)) -> Sandbox {
    let mut limits = SandboxLimits::default();
    change(&mut limits);
    Sandbox::new(limits).unwrap()
}

/// A built-in by name, or a file under `tests/` without its extension.
fn wasm(name: &str) -> Vec<u8> {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/{name}.wasm"));
    Builtin::from_name(name).map_or_else(
        || std::fs::read(file).unwrap(),
        |builtin| builtin.wasm().into(),
    )
}

/// Compiles each component once for all the tests.
fn component(name: &str) -> Component {
    static COMPILED: LazyLock<Mutex<HashMap<String, Arc<OnceLock<Component>>>>> =
        LazyLock::new(Mutex::default);
    let slot = COMPILED
        .lock()
        .unwrap()
        .entry(name.into())
        .or_default()
        .clone();
    slot.get_or_init(|| SANDBOX.compile(&wasm(name)).unwrap())
        .clone()
}

async fn policy(name: &str, config: &str) -> Policy {
    component(name).configure(config).await.unwrap()
}

async fn broken(interface: &str, fault: &str) -> Policy {
    policy(
        &format!("guests/broken-{interface}"),
        &format!(r#"{{"fault": "{fault}"}}"#),
    )
    .await
}

/// A candidate of weight 1 in each of these classes.
fn batch(classes: &[u32]) -> Batch {
    let class = |index| BatchClass {
        key: format!("key-{index}"),
        ..BatchClass::default()
    };
    let candidate = |&class| Candidate {
        class,
        weight: 1,
        ..Candidate::default()
    };
    Batch {
        now: NOW,
        classes: (0..=classes.iter().copied().max().unwrap_or(0))
            .map(class)
            .collect(),
        task_types: vec!["echo".into()],
        candidates: classes.iter().map(candidate).collect(),
        ..Batch::default()
    }
}

/// A class of each weight, all at pass 0 and with room to spare.
fn round(slots: u32, weights: &[u16]) -> Round {
    let class = |(index, &weight)| RoundClass {
        key: format!("key-{index}"),
        weight,
        room: u32::MAX,
        ..RoundClass::default()
    };
    Round {
        now: NOW,
        slots,
        classes: weights.iter().enumerate().map(class).collect(),
        ..Round::default()
    }
}

/// A first failure, just now.
fn failure(task_type: &str) -> Failure {
    Failure {
        task_type: task_type.into(),
        attempts: 1,
        enqueued_at: NOW,
        first_failed_at: NOW,
        last_failed_at: NOW,
        ..Failure::default()
    }
}
