//! A configured policy: its pool of instances, and the calls that it answers.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wasmtime::component::{ComponentNamedList, Lift, Lower, TypedFunc};

use super::instance::{Exports, Instance};
use super::{
    Batch, Component, Failure, Fault, Grant, Interface, PolicyError, Round, Usage, Verdict, Window,
    answers,
};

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

    /// How to read candidates for a claim of `slots`: 1 to [`MAX_ITEMS`](super::MAX_ITEMS) at a time.
    pub async fn window_for(&self, slots: u32) -> Result<Window, Fault> {
        let func = |exports| match exports {
            Exports::Ordering { window_for, .. } => Some(window_for),
            _ => None,
        };
        self.call(func, (slots,), 0, answers::window).await
    }

    /// The order in which to try the candidates: each index exactly once.
    pub async fn order(&self, batch: &Batch) -> Result<Vec<u32>, Fault> {
        let func = |exports| match exports {
            Exports::Ordering { order, .. } => Some(order),
            _ => None,
        };
        let count = batch.candidates.len();
        self.call(func, (batch,), count, |order| answers::order(order, count))
            .await
    }

    /// How many classes to show for a claim of `slots`: 1 to [`MAX_ITEMS`](super::MAX_ITEMS).
    pub async fn breadth(&self, slots: u32) -> Result<u32, Fault> {
        let func = |exports| match exports {
            Exports::Sharing { breadth, .. } => Some(breadth),
            _ => None,
        };
        self.call(func, (slots,), 0, answers::breadth).await
    }

    /// Divides the round's slots. Each grant is for a different class, and for at least one task
    /// within its room. There is none only if the round has no slots or no room.
    pub async fn share(&self, round: &Round) -> Result<Vec<Grant>, Fault> {
        let func = |exports| match exports {
            Exports::Sharing { share, .. } => Some(share),
            _ => None,
        };
        let items = round.classes.len().max(round.slots as usize);
        self.call(func, (round,), items, |grants| {
            answers::grants(grants, round)
        })
        .await
    }

    /// One verdict for each failure, in order.
    pub async fn decide(&self, now: u64, failures: &[Failure]) -> Result<Vec<Verdict>, Fault> {
        let func = |exports| match exports {
            Exports::Retry { decide } => Some(decide),
            _ => None,
        };
        let count = failures.len();
        self.call(func, (now, failures), count, |verdicts| {
            answers::verdicts(verdicts, count)
        })
        .await
    }

    /// The instance is out of the pool meanwhile, so a fault or a dropped future discards it.
    async fn call<Params, Answer>(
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
        let fuel = self.0.component.limits.fuel_for(items);
        let answer = instance.call(func, params, fuel).await;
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
        self.0.pool.lock().unwrap_or_else(PoisonError::into_inner)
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
