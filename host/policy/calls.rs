//! A configured policy: its pool of instances, and how one of them is called.
//!
//! Each interface's module adds its own calls to [`Policy`].

use std::sync::{Arc, Mutex, MutexGuard};
use std::{fmt, mem};

use wasmtime::component::{ComponentNamedList, Lift, Lower, TypedFunc};

use super::instance::{Exports, Instance};
use super::{Component, Fault, Interface, PolicyError, Usage};
use crate::locking::lock;

const MAX_IDLE_INSTANCES: usize = 16;

/// A policy with its config, from [`Component::configure`].
///
/// Every answer is checked against the rules of the interface. A [`Fault`] spoils only its own
/// call: the next one gets a fresh instance. Clones share instances, and may be called at once.
#[derive(Clone)]
pub struct Policy(Arc<Inner>);

struct Inner {
    component: Component,
    config: String,
    pool: Mutex<Pool>,
}

struct Pool {
    idle: Vec<Instance>,
    last_usage: Usage,
}

impl Policy {
    pub(super) async fn start(component: Component, config: &str) -> Result<Self, PolicyError> {
        let idle = vec![Instance::start(&component, config).await?];
        let pool = Mutex::new(Pool {
            idle,
            last_usage: Usage::default(),
        });
        Ok(Self(Arc::new(Inner {
            component,
            config: config.to_owned(),
            pool,
        })))
    }

    /// The decision that it makes. Calling another interface's function is a fault.
    pub fn interface(&self) -> Interface {
        self.0.component.interface()
    }

    /// The [`digest`](super::digest) of its component.
    pub fn digest(&self) -> &str {
        self.0.component.digest()
    }

    /// What the last call to finish, on this value or any clone of it, consumed.
    pub fn last_usage(&self) -> Usage {
        self.pool().last_usage
    }

    /// The instance is out of the pool meanwhile, so a fault or a dropped future discards it.
    pub(super) async fn call<Params, Answer>(
        &self,
        func: impl FnOnce(Exports) -> Option<TypedFunc<Params, (Answer,)>>,
        params: Params,
        items: usize,
        check: impl FnOnce(Answer) -> Result<Answer, String>,
    ) -> Result<Answer, Fault>
    where
        Params: ComponentNamedList + Lower,
        Answer: Lift + 'static,
    {
        let mut instance = self.take_instance().await?;
        let func = func(instance.exports).ok_or_else(|| {
            Fault::Unavailable(format!(
                "the {} interface has no such function",
                self.interface()
            ))
        })?;
        let limits = &self.0.component.limits;
        let fuel = limits.fuel_for(items);
        let answer = instance.call(func, params, fuel, limits.call_time).await;
        let answer = answer.and_then(|answer| check(answer).map_err(Fault::WrongAnswer));

        let mut pool = self.pool();
        pool.last_usage = instance.usage(fuel);
        if answer.is_ok() && !instance.has_grown() && pool.idle.len() < MAX_IDLE_INSTANCES {
            pool.idle.push(instance);
        }
        answer
    }

    async fn take_instance(&self) -> Result<Instance, Fault> {
        if let Some(instance) = self.pool().idle.pop() {
            return Ok(instance);
        }
        // Boxed, so that the rare start does not enlarge the future of every call.
        let started = Box::pin(Instance::start(&self.0.component, &self.0.config)).await;
        started.map_err(|error| Fault::Unavailable(error.to_string()))
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        lock(&self.0.pool)
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy")
            .field("component", &self.0.component)
            .field("config", &self.0.config)
            .finish_non_exhaustive()
    }
}

/// The rule for an answer that picks among `count` things by index.
pub(super) fn each_at_most_once(
    noun: &str,
    indexes: impl Iterator<Item = u32>,
    count: usize,
) -> Result<(), String> {
    let mut seen = vec![false; count];
    for index in indexes {
        let Some(seen) = seen.get_mut(index as usize) else {
            return Err(format!("there is no {noun} {index}"));
        };
        if mem::replace(seen, true) {
            return Err(format!("{noun} {index} appears twice"));
        }
    }
    Ok(())
}
