//! What a policy may consume, and the meter that holds it to that.
//!
//! Fuel counts a guest's instructions, so it stops a loop at the same point on every host. Work
//! that wasmtime does for a guest, such as copying between its inner components, costs no fuel.
//! The clock bounds that.

use std::time::{Duration, Instant};

use wasmtime::ResourceLimiter;

use super::Fault;

/// The most candidates or classes that a policy can ask to see in one call.
pub const MAX_ITEMS: u32 = 1000;

/// What a policy may consume.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SandboxLimits {
    /// The size of a component's file. 64 MiB by default.
    pub component_bytes: usize,
    /// All the memories and tables of one instance together. 128 MiB by default.
    pub memory_bytes: usize,
    /// Fuel for every call; one unit is about one instruction. 10 million by default.
    pub base_fuel: u64,
    /// More fuel for each candidate, class, slot or failure in a call. 500,000 by default.
    pub fuel_per_item: u64,
    /// One call, by the clock. 1 second by default. Starting an instance may take five times that.
    pub call_time: Duration,
    /// All the calls of one [`Guarded`](super::Guarded) together. Once it is spent, the stand-in
    /// decides the rest of that operation. 2 seconds by default.
    pub operation_time: Duration,
    /// Compiling a component. 60 seconds by default.
    pub compile_time: Duration,
}

impl Default for SandboxLimits {
    fn default() -> Self {
        Self {
            component_bytes: 64 << 20,
            memory_bytes: 128 << 20,
            base_fuel: 10_000_000,
            fuel_per_item: 500_000,
            call_time: Duration::from_secs(1),
            operation_time: Duration::from_secs(2),
            compile_time: Duration::from_secs(60),
        }
    }
}

impl SandboxLimits {
    /// Nothing stands behind a stand-in, so neither tight settings nor a busy machine may stop it.
    pub(super) fn for_stand_ins() -> Self {
        Self {
            call_time: Duration::MAX,
            compile_time: Duration::MAX,
            ..Self::default()
        }
    }

    pub(super) fn fuel_for(&self, items: usize) -> u64 {
        self.base_fuel
            .saturating_add(self.fuel_per_item.saturating_mul(items as u64))
    }
}

/// What one call consumed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The fuel that it burned.
    pub fuel: u64,
    /// The fuel that it was given.
    pub fuel_limit: u64,
    /// The instance's memory afterwards.
    pub memory_bytes: usize,
}

/// The host's account of one instance.
pub(super) struct Meter {
    pub memory_bytes: usize,
    memory_limit: usize,
    /// What is left for the host's work in WASI stubs, which the guest's own fuel does not count.
    stub_fuel: u64,
    call_started: Instant,
    call_time: Duration,
}

impl Meter {
    pub fn new(limits: &SandboxLimits) -> Self {
        Self {
            memory_bytes: 0,
            memory_limit: limits.memory_bytes,
            stub_fuel: 0,
            call_started: Instant::now(),
            call_time: Duration::ZERO,
        }
    }

    pub fn begin_call(&mut self, fuel: u64, time: Duration) {
        (self.stub_fuel, self.call_started, self.call_time) = (fuel, Instant::now(), time);
    }

    pub fn check_time(&self) -> Result<(), Fault> {
        if self.call_started.elapsed() > self.call_time {
            return Err(Fault::OutOfTime);
        }
        Ok(())
    }

    pub fn burn(&mut self, fuel: u64) -> wasmtime::Result<()> {
        self.stub_fuel = self.stub_fuel.checked_sub(fuel).ok_or(Fault::OutOfFuel)?;
        Ok(())
    }

    /// Traps at the limit. A mere refusal would surface as whatever the guest's allocator does next.
    pub fn allocate(&mut self, bytes: usize) -> wasmtime::Result<()> {
        let total = self.memory_bytes.checked_add(bytes);
        self.memory_bytes = total
            .filter(|&total| total <= self.memory_limit)
            .ok_or(Fault::OutOfMemory)?;
        Ok(())
    }
}

impl ResourceLimiter for Meter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.allocate(desired.saturating_sub(current))
            .map(|()| true)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let elements = desired.saturating_sub(current);
        self.allocate(elements.saturating_mul(size_of::<usize>()))
            .map(|()| true)
    }

    // A Python component has about 40 core instances, and a JavaScript one has 3 memories.
    fn instances(&self) -> usize {
        256
    }

    fn tables(&self) -> usize {
        64
    }

    fn memories(&self) -> usize {
        8
    }
}
