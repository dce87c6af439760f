//! What a policy may consume, and the meter that holds it to that.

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
}

impl Default for SandboxLimits {
    fn default() -> Self {
        Self {
            component_bytes: 64 << 20,
            memory_bytes: 128 << 20,
            base_fuel: 10_000_000,
            fuel_per_item: 500_000,
        }
    }
}

impl SandboxLimits {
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
    pub stub_fuel: u64,
}

impl Meter {
    pub fn new(limits: &SandboxLimits) -> Self {
        Self {
            memory_bytes: 0,
            memory_limit: limits.memory_bytes,
            stub_fuel: 0,
        }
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
