pub mod fields;
mod json;
mod on_duplicate;

use std::time::Duration;

pub use on_duplicate::OnDuplicate;

use super::{DEFAULT_QUEUE, GivenKey, Invalid, Limits, Payload, Timestamp, duration, names};

/// A task to enqueue. Its fields are checked when it is enqueued, or by [`NewTask::validate`].
///
/// ```
/// # use turnwise::{NewTask, Payload};
/// let task = NewTask::new("email")
///     .fairness_key("acme")
///     .payload(Payload::new(&["welcome", "en"])?);
/// # Ok::<(), turnwise::Invalid>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct NewTask {
    pub(crate) task_type: String,
    pub(crate) queue: String,
    pub(crate) payload: Payload,
    pub(crate) priority: Option<u8>,
    pub(crate) fairness_key: Option<GivenKey>,
    pub(crate) fairness_weight: Option<u16>,
    pub(crate) requires: Vec<String>,
    pub(crate) available_at: Option<Timestamp>,
    pub(crate) delay: Option<Duration>,
    pub(crate) deadline: Option<Timestamp>,
    pub(crate) expires_in: Option<Duration>,
    pub(crate) unique_key: Option<String>,
    pub(crate) parent: Option<i64>,
    pub(crate) flow: Option<String>,
    pub(crate) ordered: bool,
    pub(crate) batch: Option<i64>,
    pub(crate) metadata: Option<Payload>,
    pub(crate) max_attempts: Option<u32>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) on_duplicate: OnDuplicate,
    pub(crate) unique_for: Option<Duration>,
}

/// What became of one task of a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Enqueued {
    /// The new task's id or, for a duplicate, that of the task that holds its unique key.
    pub id: i64,
    /// Whether its unique key was taken, so that nothing was added.
    pub duplicate: bool,
    /// Whether, as a duplicate, it [replaced](OnDuplicate::Replace) the contents of the task `id`.
    pub replaced: bool,
}

impl NewTask {
    /// A task of this type (1 to 128 characters), available now on the queue `default`.
    pub fn new(task_type: impl Into<String>) -> Self {
        Self {
            task_type: task_type.into(),
            queue: DEFAULT_QUEUE.into(),
            payload: Payload::default(),
            priority: None,
            fairness_key: None,
            fairness_weight: None,
            requires: Vec::new(),
            available_at: None,
            delay: None,
            deadline: None,
            expires_in: None,
            unique_key: None,
            parent: None,
            flow: None,
            ordered: false,
            batch: None,
            metadata: None,
            max_attempts: None,
            timeout: None,
            on_duplicate: OnDuplicate::Keep,
            unique_for: None,
        }
    }

    /// The queue: 1 to 128 characters.
    pub fn queue(self, queue: impl Into<String>) -> Self {
        Self {
            queue: queue.into(),
            ..self
        }
    }

    /// What the worker receives.
    pub fn payload(self, payload: Payload) -> Self {
        Self { payload, ..self }
    }

    /// 0 to 9, lower first. Without it: the parent's, or 5.
    pub fn priority(self, priority: u8) -> Self {
        Self {
            priority: Some(priority),
            ..self
        }
    }

    /// The tenant: up to 255 bytes of text without control characters. It is trimmed, and A to Z
    /// are lower-cased unless the deployment's [`KeyCase`](crate::KeyCase) is exact. A blank key
    /// counts as not set.
    pub fn fairness_key(self, key: impl AsRef<str>) -> Self {
        Self {
            fairness_key: GivenKey::unless_blank(key.as_ref()),
            ..self
        }
    }

    /// 1 to 1000. Without it: the parent's, or 1.
    pub fn fairness_weight(self, weight: u16) -> Self {
        Self {
            fairness_weight: Some(weight),
            ..self
        }
    }

    /// The capabilities that a worker must have: at most 16.
    pub fn requires(self, capabilities: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            requires: capabilities.into_iter().map(Into::into).collect(),
            ..self
        }
    }

    /// The earliest start. Set this or [`delay`](Self::delay).
    pub fn available_at(self, time: Timestamp) -> Self {
        Self {
            available_at: Some(time),
            ..self
        }
    }

    /// The earliest start, counted from the database's clock.
    pub fn delay(self, delay: Duration) -> Self {
        Self {
            delay: Some(delay),
            ..self
        }
    }

    /// The task never starts after this. Set this or [`expires_in`](Self::expires_in).
    pub fn deadline(self, time: Timestamp) -> Self {
        Self {
            deadline: Some(time),
            ..self
        }
    }

    /// The deadline, counted from the database's clock.
    pub fn expires_in(self, duration: Duration) -> Self {
        Self {
            expires_in: Some(duration),
            ..self
        }
    }

    /// While a ready, leased or waiting task of the same queue and fairness key has this key
    /// (1 to 256 characters), enqueueing returns that task's id and adds nothing.
    pub fn unique_key(self, key: impl Into<String>) -> Self {
        Self {
            unique_key: Some(key.into()),
            ..self
        }
    }

    /// What to do if the [`unique_key`](Self::unique_key) is taken.
    pub fn on_duplicate(self, on_duplicate: OnDuplicate) -> Self {
        Self {
            on_duplicate,
            ..self
        }
    }

    /// Keeps the [`unique_key`](Self::unique_key) taken for this long after the enqueue, even if the
    /// task has ended.
    pub fn unique_for(self, duration: Duration) -> Self {
        Self {
            unique_for: Some(duration),
            ..self
        }
    }

    /// The task whose priority, key and weight this one inherits, where it sets none itself.
    pub fn parent(self, id: i64) -> Self {
        Self {
            parent: Some(id),
            ..self
        }
    }

    /// A part of the key, such as a user, an endpoint or a document. It takes the same values as
    /// [`fairness_key`](Self::fairness_key), and keeps its case.
    pub fn flow(self, flow: impl AsRef<str>) -> Self {
        Self {
            flow: flow_unless_blank(flow.as_ref()),
            ..self
        }
    }

    /// Whether it starts only when each earlier ordered task of its queue, key and flow is done or
    /// cancelled.
    pub fn ordered(self, ordered: bool) -> Self {
        Self { ordered, ..self }
    }

    /// Makes it a member of this batch, which must be open.
    pub fn batch(self, id: i64) -> Self {
        Self {
            batch: Some(id),
            ..self
        }
    }

    /// A JSON object of at most 8 KiB, which the worker receives beside the payload. Trace context
    /// goes in its `traceparent`.
    pub fn metadata(self, metadata: Payload) -> Self {
        Self {
            metadata: Some(metadata),
            ..self
        }
    }

    /// Parks the task when this many attempts have failed, whatever the retry policy would say.
    pub fn max_attempts(self, attempts: u32) -> Self {
        Self {
            max_attempts: Some(attempts),
            ..self
        }
    }

    /// Fails an execution this long after its claim, however many heartbeats it sends.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self {
            timeout: Some(timeout),
            ..self
        }
    }

    /// The queue that the task is for.
    pub fn queue_name(&self) -> &str {
        &self.queue
    }

    /// Checks every field, as enqueueing does.
    pub fn validate(&self, limits: &Limits) -> Result<(), Invalid> {
        names::check_name("type", &self.task_type)?;
        names::check_name("queue", &self.queue)?;
        self.payload.check("payload", limits)?;
        if let Some(priority) = self.priority {
            Invalid::check_range("priority", names::PRIORITIES, priority)?;
        }
        if let Some(key) = &self.fairness_key {
            names::check_key("fairness_key", key.as_str())?;
        }
        if let Some(weight) = self.fairness_weight {
            Invalid::check_range("fairness_weight", names::WEIGHTS, weight)?;
        }
        if let Some(key) = &self.unique_key {
            names::check_text("unique_key", key, names::MAX_UNIQUE_KEY_CHARS)?;
        }
        names::check_requirements(&self.requires)?;
        check_moment(("available_at", self.available_at), ("delay", self.delay))?;
        check_moment(("deadline", self.deadline), ("expires_in", self.expires_in))?;
        if let Some(flow) = &self.flow {
            names::check_key("flow", flow)?;
        }
        if let Some(metadata) = &self.metadata {
            check_metadata(metadata, limits)?;
        }
        if let Some(attempts) = self.max_attempts {
            Invalid::check_range("max_attempts", names::ATTEMPT_LIMITS, attempts)?;
        }
        if let Some(timeout) = self.timeout {
            duration::check_positive("timeout", timeout)?;
        }
        self.check_uniqueness()
    }

    fn check_uniqueness(&self) -> Result<(), Invalid> {
        let needs_key = |field| Err(Invalid::new(field, "needs a unique_key"));
        match (&self.unique_key, self.on_duplicate, self.unique_for) {
            (None, OnDuplicate::Replace, _) => needs_key("on_duplicate"),
            (None, _, Some(_)) => needs_key("unique_for"),
            (_, _, Some(span)) => duration::check("unique_for", span, Duration::ZERO),
            (_, _, None) => Ok(()),
        }
    }

    /// The size of its payload and its metadata.
    pub(crate) fn json_bytes(&self) -> usize {
        let metadata = self.metadata.as_ref().map_or("", Payload::as_json);
        self.payload.as_json().len() + metadata.len()
    }
}

fn flow_unless_blank(flow: &str) -> Option<String> {
    GivenKey::unless_blank(flow).map(|flow| flow.as_str().into())
}

fn check_metadata(metadata: &Payload, limits: &Limits) -> Result<(), Invalid> {
    match metadata.as_json() {
        json if json.starts_with('{') => metadata.check_note("metadata", limits),
        json => Err(Invalid::expected("metadata", "a JSON object", json)),
    }
}

/// A moment is given by one of two fields: as a time, or as a duration from now.
fn check_moment(
    time: (&str, Option<Timestamp>),
    span: (&str, Option<Duration>),
) -> Result<(), Invalid> {
    match (time.1, span.1) {
        (Some(_), Some(_)) => Err(Invalid::new(
            span.0,
            format!("cannot be set together with {}", time.0),
        )),
        (Some(at), None) => duration::check_time(time.0, at),
        (None, Some(after)) => duration::check(span.0, after, Duration::ZERO),
        (None, None) => Ok(()),
    }
}
