use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::{DEFAULT_QUEUE, Invalid, Limits, Task, duration, names};

type Eligibility = Arc<dyn Fn(Task) -> BoxFuture<'static, bool> + Send + Sync>;

/// A worker's request for tasks. The default asks the queue `default` for one task for 30 seconds.
#[derive(Clone)]
#[must_use]
pub struct Claim {
    pub(crate) queue: String,
    pub(crate) max: u32,
    pub(crate) filter: Filter,
    pub(crate) lease: Duration,
    pub(crate) wait: Duration,
    pub(crate) request_id: Option<String>,
    pub(crate) eligibility: Option<Eligibility>,
}

/// Which tasks a worker can take. Both lists are sorted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Filter {
    /// `None` stands for any type.
    pub types: Option<Vec<String>>,
    pub capabilities: Vec<String>,
}

impl Filter {
    pub fn takes_type(&self, task_type: &str) -> bool {
        let has_it = |types: &Vec<String>| {
            types
                .binary_search_by(|known| known.as_str().cmp(task_type))
                .is_ok()
        };
        self.types.as_ref().is_none_or(has_it)
    }
}

impl Claim {
    /// Asks `queue` for one task of any type, leased for 30 seconds.
    pub fn new(queue: impl Into<String>) -> Self {
        Self {
            queue: queue.into(),
            max: 1,
            filter: Filter::default(),
            lease: Duration::from_secs(30),
            wait: Duration::ZERO,
            request_id: None,
            eligibility: None,
        }
    }

    /// The most tasks to take.
    pub fn max(self, max: u32) -> Self {
        Self { max, ..self }
    }

    /// Takes only these types. An empty list means any type.
    pub fn types(mut self, types: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.filter.types = Some(sorted(types)).filter(|types| !types.is_empty());
        self
    }

    /// What the worker has. A task that requires anything else is left for others.
    pub fn capabilities(
        mut self,
        capabilities: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.filter.capabilities = sorted(capabilities);
        self
    }

    /// How long the worker has before it must send a heartbeat or an outcome.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// When there is nothing to take, waits up to this long for something. Waiting holds no connection.
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Makes the claim safe to repeat: while any of its leases is live, a claim on the same queue
    /// with the same id (1 to 128 characters) returns those leases and takes nothing new.
    pub fn request_id(self, id: impl Into<String>) -> Self {
        Self {
            request_id: Some(id.into()),
            ..self
        }
    }

    /// The hosting server's own check. A task that it refuses stays ready for other workers.
    ///
    /// It runs while the claim holds the queue's lock, so it should be quick: one that outlasts
    /// [`stall_timeout`](crate::EngineBuilder::stall_timeout) fails the claim.
    pub fn eligible<F: Future<Output = bool> + Send + 'static>(
        self,
        check: impl Fn(Task) -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            eligibility: Some(Arc::new(move |task| check(task).boxed())),
            ..self
        }
    }

    /// Whether `other` would find nothing where this one does. The size counts, since an ordering
    /// policy may let a larger claim look further.
    pub(crate) fn sees_the_same_as(&self, other: &Self) -> bool {
        self.max == other.max && self.filter == other.filter
    }

    pub(crate) fn validate(&self, limits: &Limits) -> Result<(), Invalid> {
        names::check_name("queue", &self.queue)?;
        Invalid::check_range("max", 1..=limits.claim_tasks, self.max)?;
        self.filter
            .types
            .iter()
            .flatten()
            .try_for_each(|name| names::check_name("types", name))?;
        self.filter
            .capabilities
            .iter()
            .try_for_each(|name| names::check_capability("capabilities", name))?;
        self.request_id
            .iter()
            .try_for_each(|id| names::check_name("request_id", id))?;
        duration::check_positive("lease", self.lease)?;
        duration::check("wait", self.wait, Duration::ZERO)
    }
}

fn sorted(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let mut names: Vec<String> = names.into_iter().map(Into::into).collect();
    names.sort_unstable();
    names.dedup();
    names
}

impl Default for Claim {
    fn default() -> Self {
        Self::new(DEFAULT_QUEUE)
    }
}

impl fmt::Debug for Claim {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Claim")
            .field("queue", &self.queue)
            .field("max", &self.max)
            .field("types", &self.filter.types)
            .field("capabilities", &self.filter.capabilities)
            .field("lease", &self.lease)
            .finish_non_exhaustive()
    }
}
