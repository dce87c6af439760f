//! The compiler, and the stand-ins that it keeps ready.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use tokio::sync::OnceCell;
use wasmtime::{Cache, Config, Engine};

use super::error::describe;
use super::interface::StandIn;
use super::{Component, Interface, Policy, PolicyError, SandboxLimits, cache};

const GUEST_STACK_BYTES: usize = 1 << 20;
/// The guest's stack, and room for the host's frames above it.
const FIBER_STACK_BYTES: usize = 2 << 20;
const COMPILER_STACK_BYTES: usize = 8 << 20;
/// How often a running guest is made to look at the clock.
const TICK: Duration = Duration::from_millis(100);
/// Where address space is limited, a guest's memory can grow this much before it has to move.
const ROOM_TO_GROW_BYTES: u64 = 16 << 20;
const SMALL_GUARD_BYTES: u64 = 64 << 10;

/// Compiles policies, which then run with no access to anything but their arguments.
///
/// Clones share one compiler.
#[derive(Clone)]
pub struct Sandbox(Arc<Inner>);

struct Inner {
    engine: Engine,
    limits: SandboxLimits,
    stand_ins: [OnceCell<Policy>; Interface::ALL.len()],
}

impl Sandbox {
    /// A sandbox that compiles every component afresh.
    pub fn new(limits: SandboxLimits) -> Result<Self, PolicyError> {
        Self::build(limits, None)
    }

    /// A sandbox that keeps compiled code in a subfolder of `dir`, creating both if need be.
    ///
    /// That code is run as found. So if another user could change it, the sandbox logs a warning
    /// and compiles afresh.
    pub fn with_cache(limits: SandboxLimits, dir: &Path) -> Result<Self, PolicyError> {
        Self::build(limits, cache::open(dir)?)
    }

    fn build(limits: SandboxLimits, cache: Option<Cache>) -> Result<Self, PolicyError> {
        let mut config = Config::new();
        config
            .cache(cache)
            .consume_fuel(true)
            .epoch_interruption(true)
            .max_wasm_stack(GUEST_STACK_BYTES)
            .async_stack_size(FIBER_STACK_BYTES)
            .wasm_backtrace_max_frames(None)
            // Hosts on different processors must reach the same decision.
            .cranelift_nan_canonicalization(true)
            .relaxed_simd_deterministic(true);
        // wasmtime reserves 4 GiB of addresses for each memory, which spares the code its bounds
        // checks. Under `ulimit -v` that fails, so there the code checks.
        if address_space_is_limited() {
            config
                .memory_reservation(0)
                .memory_reservation_for_growth(ROOM_TO_GROW_BYTES)
                .memory_guard_size(SMALL_GUARD_BYTES);
        }
        let engine =
            Engine::new(&config).map_err(|error| PolicyError::Sandbox(describe(&error)))?;
        start_ticker(&engine)?;
        Ok(Self(Arc::new(Inner {
            engine,
            limits,
            stand_ins: Default::default(),
        })))
    }

    /// The limits that its policies run under.
    pub fn limits(&self) -> &SandboxLimits {
        &self.0.limits
    }

    /// Compiles a component, and checks what it imports and exports.
    ///
    /// This blocks: for milliseconds on a Rust policy, for seconds on one that holds an interpreter.
    /// Past [`SandboxLimits::compile_time`] the component is refused.
    pub fn compile(&self, wasm: &[u8]) -> Result<Component, PolicyError> {
        self.compile_under(self.limits().clone(), wasm)
    }

    /// The built-in policy that decides when one of this interface faults, compiled at first use.
    ///
    /// It runs under the default limits and no deadline, so that tight ones cannot break it too.
    pub async fn stand_in(&self, interface: Interface) -> Result<Policy, PolicyError> {
        let StandIn { builtin, config } = interface.stand_in();
        let load = || async {
            self.compile_under(SandboxLimits::for_stand_ins(), builtin.wasm())?
                .configure(config)
                .await
        };
        self.0.stand_ins[interface as usize]
            .get_or_try_init(load)
            .await
            .cloned()
    }

    fn compile_under(&self, limits: SandboxLimits, wasm: &[u8]) -> Result<Component, PolicyError> {
        if wasm.len() > limits.component_bytes {
            return Err(PolicyError::TooLarge {
                limit: limits.component_bytes,
            });
        }
        // A thread of its own, because the caller's stack may be small, and because the compiler
        // cannot be interrupted: one that is too slow is left to finish, and its work is dropped.
        let (engine, wasm, limit) = (self.0.engine.clone(), wasm.to_vec(), limits.compile_time);
        let (sender, compiled) = mpsc::channel();
        thread::Builder::new()
            .name("turnwise-compile".into())
            .stack_size(COMPILER_STACK_BYTES)
            .spawn(move || drop(sender.send(Component::compile(&engine, limits, &wasm))))
            .map_err(|error| PolicyError::Sandbox(error.to_string()))?;
        compiled.recv_timeout(limit).map_err(|error| match error {
            RecvTimeoutError::Timeout => PolicyError::SlowToCompile { limit },
            RecvTimeoutError::Disconnected => {
                PolicyError::Invalid("the compiler failed on it".into())
            }
        })?
    }
}

/// Advances the engine's epoch for as long as the engine lives. It is a thread and not a task,
/// because the guest that has to be stopped may be holding the only executor.
fn start_ticker(engine: &Engine) -> Result<(), PolicyError> {
    let engine = engine.weak();
    let tick = move || {
        while engine.upgrade().inspect(Engine::increment_epoch).is_some() {
            thread::sleep(TICK);
        }
    };
    let ticker = thread::Builder::new()
        .name("turnwise-ticker".into())
        .spawn(tick);
    ticker
        .map(drop)
        .map_err(|error| PolicyError::Sandbox(error.to_string()))
}

#[cfg(unix)]
fn address_space_is_limited() -> bool {
    use rustix::process::{Resource, getrlimit};
    getrlimit(Resource::As).current.is_some()
}

#[cfg(not(unix))]
fn address_space_is_limited() -> bool {
    false
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox")
            .field("limits", self.limits())
            .finish_non_exhaustive()
    }
}
