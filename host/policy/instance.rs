//! One running copy of a policy.
//!
//! Every call is async, which puts the guest on a stack of its own and lets it yield. So deep
//! recursion cannot overflow the caller's thread, and a long call cannot hold up its executor.

use std::time::Duration;

use wasmtime::component::{ComponentNamedList, Lift, Lower, TypedFunc};
use wasmtime::{Store, UpdateDeadline};

use super::error::{describe, one_line};
use super::interface::export_name;
use super::limits::Meter;
use super::{Component, Fault, Interface, PolicyError, Usage, governing, ordering, retry, sharing};

/// About a millisecond of work.
const YIELD_EVERY_FUEL: u64 = 1_000_000;
/// The most that a guest can make the host copy out in one call.
const MAX_ANSWER_BYTES: usize = 1 << 20;
/// The same for a governor, whose rulings carry memos and reasons.
const MAX_DECISION_BYTES: usize = 4 << 20;
/// Resource handles live in the host's tables, which the memory limit does not see.
const MAX_HANDLES: usize = 100_000;
/// Starting gets the fuel of a call with this many items.
const START_ITEMS: usize = 100;
/// And the time of this many calls: an interpreter has much memory to set up.
const START_CALLS: u32 = 5;
/// An instance is retired once it has grown this much, so that a slow leak never becomes a fault.
const MAX_GROWTH_BYTES: usize = 16 << 20;

/// A policy's functions. In their types `'static` stands for any lifetime: a `TypedFunc` is covariant.
#[derive(Clone, Copy)]
pub(super) enum Exports {
    Ordering(ordering::Functions),
    Sharing(sharing::Functions),
    Retry(retry::Functions),
    Governing(governing::Functions),
}

pub(super) struct Instance {
    pub exports: Exports,
    store: Store<Meter>,
    retire_above_bytes: usize,
}

impl Instance {
    pub async fn start(component: &Component, config: &str) -> Result<Self, PolicyError> {
        let limits = &component.limits;
        let faulted = |error| PolicyError::Start(Fault::from_wasmtime(error));
        let mut store = Store::new(component.linked.engine(), Meter::new(limits));
        store.limiter(|meter| meter);
        store.set_hostcall_fuel(match component.interface() {
            Interface::Ordering | Interface::Sharing | Interface::Retry => MAX_ANSWER_BYTES,
            Interface::Governing => MAX_DECISION_BYTES,
        });
        store.set_max_component_handles(MAX_HANDLES);
        store
            .fuel_async_yield_interval(Some(YIELD_EVERY_FUEL))
            .map_err(faulted)?;
        // Called when the sandbox's ticker finds the guest running, so a short call never is.
        store.epoch_deadline_callback(|store| {
            store.data().check_time()?;
            Ok(UpdateDeadline::Yield(1))
        });
        let time = limits.call_time.saturating_mul(START_CALLS);
        begin_call(&mut store, limits.fuel_for(START_ITEMS), time).map_err(faulted)?;

        let instance = component
            .linked
            .instantiate_async(&mut store)
            .await
            .map_err(faulted)?;
        let mut lookup = Lookup {
            store: &mut store,
            instance,
        };
        let configure = lookup.func::<(&str,), (Result<(), String>,)>("setup", "configure")?;
        let exports = lookup.exports(component.interface())?;
        let (accepted,) = configure
            .call_async(&mut store, (config,))
            .await
            .map_err(faulted)?;
        accepted.map_err(|reason| PolicyError::ConfigRefused(one_line(&reason)))?;

        let used = store.data().memory_bytes;
        let growth = MAX_GROWTH_BYTES.min((limits.memory_bytes - used) / 2);
        Ok(Self {
            exports,
            store,
            retire_above_bytes: used + growth,
        })
    }

    /// After a fault, the instance must be dropped.
    pub async fn call<Params, Answer>(
        &mut self,
        func: TypedFunc<Params, (Answer,)>,
        params: Params,
        fuel: u64,
        time: Duration,
    ) -> Result<Answer, Fault>
    where
        Params: ComponentNamedList + Lower,
        Answer: Lift + 'static,
    {
        begin_call(&mut self.store, fuel, time).map_err(Fault::from_wasmtime)?;
        let (answer,) = func
            .call_async(&mut self.store, params)
            .await
            .map_err(Fault::from_wasmtime)?;
        Ok(answer)
    }

    /// What the last call consumed, given that it had `fuel_limit`.
    pub fn usage(&self, fuel_limit: u64) -> Usage {
        Usage {
            fuel: fuel_limit.saturating_sub(self.store.get_fuel().unwrap_or(0)),
            fuel_limit,
            memory_bytes: self.store.data().memory_bytes,
        }
    }

    pub fn has_grown(&self) -> bool {
        self.store.data().memory_bytes > self.retire_above_bytes
    }
}

fn begin_call(store: &mut Store<Meter>, fuel: u64, time: Duration) -> wasmtime::Result<()> {
    store.data_mut().begin_call(fuel, time);
    store.set_epoch_deadline(1);
    store.set_fuel(fuel)
}

/// Finds an instance's functions and checks their types.
pub(super) struct Lookup<'a> {
    store: &'a mut Store<Meter>,
    instance: wasmtime::component::Instance,
}

impl Lookup<'_> {
    fn exports(&mut self, interface: Interface) -> Result<Exports, PolicyError> {
        match interface {
            Interface::Ordering => ordering::Functions::find(self).map(Exports::Ordering),
            Interface::Sharing => sharing::Functions::find(self).map(Exports::Sharing),
            Interface::Retry => retry::Functions::find(self).map(Exports::Retry),
            Interface::Governing => governing::Functions::find(self).map(Exports::Governing),
        }
    }

    pub fn func<Params, Results>(
        &mut self,
        interface: &str,
        name: &str,
    ) -> Result<TypedFunc<Params, Results>, PolicyError>
    where
        Params: ComponentNamedList + Lower,
        Results: ComponentNamedList + Lift,
    {
        let wrong =
            |problem: &str| PolicyError::WrongExport(format!("`{interface}.{name}`: {problem}"));
        let index = self
            .instance
            .get_export_index(&mut *self.store, None, &export_name(interface))
            .and_then(|parent| {
                self.instance
                    .get_export_index(&mut *self.store, Some(&parent), name)
            })
            .ok_or_else(|| wrong("not exported"))?;
        self.instance
            .get_typed_func(&mut *self.store, index)
            .map_err(|error| wrong(&describe(&error)))
    }
}
