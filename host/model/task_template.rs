//! A task that is stored now and enqueued later: a batch's `then`, or what a schedule enqueues.

use std::collections::HashMap;
use std::time::Duration;

use chrono::SecondsFormat;
use serde::Serialize;
use serde::de::IgnoredAny;

use super::{GivenKey, Invalid, Limits, NewTask, OnDuplicate, Payload, Timestamp};

/// A checked task, in the JSON that SQL's `read_task` reads. Equal tasks have equal text.
/// The function `open_batch` repeats the checks for SQL's callers.
pub(crate) struct TaskTemplate(String);

impl TaskTemplate {
    pub fn for_batch(then: &NewTask, limits: &Limits) -> Result<Self, Invalid> {
        Self::new(then, "batch", limits).map_err(|invalid| invalid.within("then"))
    }

    pub fn for_schedule(task: &NewTask, limits: &Limits) -> Result<Self, Invalid> {
        let same_for_each = |field, instead| {
            let problem = format!("would be the same for every tick; give `{instead}`");
            Err(Invalid::new(field, problem))
        };
        let template = match (task.available_at, task.deadline) {
            (Some(_), _) => same_for_each("available_at", "delay"),
            (_, Some(_)) => same_for_each("deadline", "expires_in"),
            (None, None) => Self::new(task, "schedule", limits),
        };
        template.map_err(|invalid| invalid.within("task"))
    }

    pub fn as_json(&self) -> &str {
        &self.0
    }

    /// `added` is the name under which the enqueue adds to the task's metadata.
    fn new(task: &NewTask, added: &str, limits: &Limits) -> Result<Self, Invalid> {
        task.validate(limits)?;
        // Either may be gone by then, and nobody would be there to hear of the refusal.
        for (field, id) in [("parent", task.parent), ("batch", task.batch)] {
            if id.is_some() {
                let problem = "cannot be set on a task that is stored for later";
                return Err(Invalid::new(field, problem));
            }
        }
        let members = task
            .metadata
            .as_ref()
            .map(Payload::parse::<HashMap<String, IgnoredAny>>);
        if matches!(members, Some(Ok(members)) if members.contains_key(added)) {
            let problem =
                format!("cannot have `{added}`, which is added when the task is enqueued");
            return Err(Invalid::new("metadata", problem));
        }
        Ok(Self(to_json(task)))
    }
}

/// The fields that are set. The pattern names each one, so that a new field cannot be forgotten.
fn to_json(task: &NewTask) -> String {
    let NewTask {
        task_type,
        queue,
        payload,
        priority,
        fairness_key,
        fairness_weight,
        requires,
        available_at,
        delay,
        deadline,
        expires_in,
        unique_key,
        parent,
        flow,
        ordered,
        batch,
        metadata,
        max_attempts,
        timeout,
        on_duplicate,
        unique_for,
    } = task;
    let time = |time: &Option<Timestamp>| {
        json(time.map(|time| time.to_rfc3339_opts(SecondsFormat::Micros, true)))
    };
    let span = |span: &Option<Duration>| {
        json(span.map(|span| humantime::format_duration(span).to_string()))
    };
    let fields = [
        ("type", json(task_type)),
        ("queue", json(queue)),
        (
            "fairness_key",
            json(fairness_key.as_ref().map(GivenKey::as_str)),
        ),
        ("flow", json(flow)),
        ("payload", json(payload)),
        ("metadata", json(metadata)),
        ("priority", json(priority)),
        ("fairness_weight", json(fairness_weight)),
        ("requires", json((!requires.is_empty()).then_some(requires))),
        ("ordered", json(ordered.then_some(true))),
        ("available_at", time(available_at)),
        ("delay", span(delay)),
        ("deadline", time(deadline)),
        ("expires_in", span(expires_in)),
        ("timeout", span(timeout)),
        ("max_attempts", json(max_attempts)),
        ("unique_key", json(unique_key)),
        ("unique_for", span(unique_for)),
        (
            "on_duplicate",
            json((*on_duplicate == OnDuplicate::Replace).then_some("replace")),
        ),
        ("parent", json(parent)),
        ("batch", json(batch)),
    ];
    let set = fields.iter().filter(|(_, value)| value != "null");
    let members: Vec<_> = set
        .map(|(name, value)| format!("\"{name}\":{value}"))
        .collect();
    format!("{{{}}}", members.join(","))
}

fn json(value: impl Serialize) -> String {
    serde_json::to_string(&value).expect("text, numbers and JSON always serialize")
}
