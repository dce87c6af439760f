//! The compiler, and the stand-ins that it keeps ready.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use tokio::sync::OnceCell;
use wasmtime::{Cache, CacheConfig, Config, Engine};

use super::error::describe;
use super::interface::StandIn;
use super::{Component, Interface, Policy, PolicyError, SandboxLimits};

const GUEST_STACK_BYTES: usize = 1 << 20;
/// The guest's stack, and room for the host's frames above it.
const FIBER_STACK_BYTES: usize = 2 << 20;
const COMPILER_STACK_BYTES: usize = 8 << 20;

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

    /// A sandbox that keeps compiled code in `dir`, creating it if need be.
    ///
    /// The cache holds machine code that is run as found, so only this user may be able to write it.
    pub fn with_cache(limits: SandboxLimits, dir: &Path) -> Result<Self, PolicyError> {
        let dir =
            std::path::absolute(dir).map_err(|error| PolicyError::Sandbox(error.to_string()))?;
        let mut config = CacheConfig::new();
        config.with_directory(dir);
        let cache = Cache::new(config).map_err(|error| PolicyError::Sandbox(describe(&error)))?;
        Self::build(limits, Some(cache))
    }

    fn build(limits: SandboxLimits, cache: Option<Cache>) -> Result<Self, PolicyError> {
        let mut config = Config::new();
        config
            .cache(cache)
            .consume_fuel(true)
            .max_wasm_stack(GUEST_STACK_BYTES)
            .async_stack_size(FIBER_STACK_BYTES)
            .wasm_backtrace_max_frames(None)
            // Hosts on different processors must reach the same decision.
            .cranelift_nan_canonicalization(true)
            .relaxed_simd_deterministic(true);
        let engine =
            Engine::new(&config).map_err(|error| PolicyError::Sandbox(describe(&error)))?;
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
    pub fn compile(&self, wasm: &[u8]) -> Result<Component, PolicyError> {
        self.compile_under(self.limits().clone(), wasm)
    }

    /// The built-in policy that decides when one of this interface faults, compiled at first use.
    ///
    /// It runs under the default limits, so that tight ones cannot break it too.
    pub async fn stand_in(&self, interface: Interface) -> Result<Policy, PolicyError> {
        let StandIn { builtin, config } = interface.stand_in();
        let load = || async {
            self.compile_under(SandboxLimits::default(), builtin.wasm())?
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
        // A thread of its own, because the caller's stack may be small.
        thread::scope(|scope| {
            thread::Builder::new()
                .name("turnwise-compile".into())
                .stack_size(COMPILER_STACK_BYTES)
                .spawn_scoped(scope, || Component::compile(&self.0.engine, limits, wasm))
                .map_err(|error| PolicyError::Sandbox(error.to_string()))?
                .join()
                .unwrap_or_else(|_| Err(PolicyError::Invalid("the compiler failed on it".into())))
        })
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox")
            .field("limits", self.limits())
            .finish_non_exhaustive()
    }
}
