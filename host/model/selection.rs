use super::{GivenKey, Invalid, TaskState, names};

/// Which tasks to list, cancel or redrive. A task must meet every condition that is set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct Selection {
    pub(crate) ids: Option<Vec<i64>>,
    pub(crate) queue: Option<String>,
    pub(crate) state: Option<TaskState>,
    pub(crate) key: Option<GivenKey>,
    pub(crate) task_type: Option<String>,
    pub(crate) flow: Option<String>,
    pub(crate) batch: Option<i64>,
    pub(crate) reason: Option<String>,
    pub(crate) after: i64,
    /// The highest id that a cancel or a redrive goes on to, once it has begun.
    pub(crate) through: Option<i64>,
    pub(crate) limit: Option<u32>,
    /// Lists from the highest id down, starting below `after`.
    pub(crate) newest_first: bool,
}

impl Selection {
    /// Every task.
    pub fn all() -> Self {
        Self::default()
    }

    /// Only these tasks.
    pub fn ids(self, ids: impl IntoIterator<Item = i64>) -> Self {
        Self {
            ids: Some(ids.into_iter().collect()),
            ..self
        }
    }

    /// Only tasks on this queue.
    pub fn queue(self, queue: impl Into<String>) -> Self {
        Self {
            queue: Some(queue.into()),
            ..self
        }
    }

    /// Only tasks in this state.
    pub fn state(self, state: TaskState) -> Self {
        Self {
            state: Some(state),
            ..self
        }
    }

    /// Only tasks with this fairness key; `__default__` selects those without one.
    pub fn key(self, key: impl AsRef<str>) -> Self {
        Self {
            key: Some(GivenKey::new(key.as_ref())),
            ..self
        }
    }

    /// Only tasks of this type.
    pub fn task_type(self, task_type: impl Into<String>) -> Self {
        Self {
            task_type: Some(task_type.into()),
            ..self
        }
    }

    /// Only tasks of this flow, under whichever key.
    pub fn flow(self, flow: impl AsRef<str>) -> Self {
        Self {
            flow: Some(flow.as_ref().trim_ascii().into()),
            ..self
        }
    }

    /// Only members of this batch.
    pub fn batch(self, id: i64) -> Self {
        Self {
            batch: Some(id),
            ..self
        }
    }

    /// Only parked tasks whose reason contains this text.
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..self
        }
    }

    /// Only tasks with a greater id: the way to page.
    pub fn after(self, id: i64) -> Self {
        Self { after: id, ..self }
    }

    /// At most this many, lowest ids first.
    pub fn limit(self, limit: u32) -> Self {
        Self {
            limit: Some(limit),
            ..self
        }
    }

    /// Whether a task in `state` can be selected.
    pub(crate) fn admits(&self, state: TaskState) -> bool {
        self.state.is_none_or(|wanted| wanted == state)
            && (self.reason.is_none() || state == TaskState::Parked)
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        self.queue
            .iter()
            .try_for_each(|queue| names::check_name("queue", queue))?;
        self.key
            .iter()
            .try_for_each(|key| names::check_key("key", key.as_str()))?;
        self.task_type
            .iter()
            .try_for_each(|name| names::check_name("type", name))?;
        self.flow
            .iter()
            .try_for_each(|flow| names::check_key("flow", flow))?;
        self.reason
            .iter()
            .try_for_each(|reason| names::check_text("reason", reason, 8192))
    }
}
