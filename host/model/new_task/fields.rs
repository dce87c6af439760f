//! The fields of a task in JSON. The JSON reader, the CSV reader and the OpenAPI document all
//! follow this one table.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use serde::de::IgnoredAny;

use super::{NewTask, OnDuplicate, flow_unless_blank};
use crate::model::duration::{parse_duration, parse_time};
use crate::model::{GivenKey, Invalid, Payload, Timestamp, names, parse_whole};

/// One field of a task to enqueue.
#[derive(Debug)]
pub struct TaskField {
    /// Its name in JSON, and in a CSV header.
    pub name: &'static str,
    /// What it takes.
    pub values: Values,
    /// What it means, in words for a user.
    pub meaning: &'static str,
    set: fn(&mut NewTask, Given<'_>) -> Result<(), Invalid>,
}

/// The values that a field takes.
#[derive(Debug, Clone, Copy)]
pub enum Values {
    /// From one to this many characters.
    Text(usize),
    /// A fairness key or a flow.
    Key,
    /// A whole number from the first to the second.
    Whole(i64, i64),
    /// A list of up to this many names.
    Names(usize),
    /// A time with a zone.
    Time,
    /// A duration with units.
    Duration,
    /// Any JSON.
    Json,
    /// A JSON object.
    Object,
    /// True or false.
    Flag,
    /// One of these words.
    Choice(&'static [&'static str]),
}

/// Every field of a task to enqueue.
pub const TASK_FIELDS: &[TaskField] = &[
    TaskField {
        name: "type",
        values: Values::Text(names::MAX_NAME_CHARS),
        meaning: "What kind of work it is.",
        set: |task, given| given.text().map(|name| task.task_type = name),
    },
    TaskField {
        name: "queue",
        values: Values::Text(names::MAX_NAME_CHARS),
        meaning: "The queue. In a request whose path names one, it must be the same.",
        set: |task, given| given.text().map(|name| task.queue = name),
    },
    TaskField {
        name: "payload",
        values: Values::Json,
        meaning: "Any JSON. The worker gets every digit and escape as given.",
        set: |task, given| Payload::from_json(given.json).map(|json| task.payload = json),
    },
    TaskField {
        name: "priority",
        values: Values::Whole(
            *names::PRIORITIES.start() as i64,
            *names::PRIORITIES.end() as i64,
        ),
        meaning: "Lower first. Default: the parent's, or 5.",
        set: |task, given| given.whole(names::PRIORITIES).map(|n| task.priority = n),
    },
    TaskField {
        name: "fairness_key",
        values: Values::Key,
        meaning: "The tenant: up to 255 bytes without control characters, trimmed, with A to Z \
                  lower-cased unless the setting `key_case` is `exact`. A whole number stands for \
                  its digits. Default: the parent's, or none.",
        set: |task, given| given.key().map(|key| task.fairness_key = key),
    },
    TaskField {
        name: "fairness_weight",
        values: Values::Whole(*names::WEIGHTS.start() as i64, *names::WEIGHTS.end() as i64),
        meaning: "Default: the parent's, or 1.",
        set: |task, given| {
            given
                .whole(names::WEIGHTS)
                .map(|n| task.fairness_weight = n)
        },
    },
    TaskField {
        name: "requires",
        values: Values::Names(names::MAX_REQUIREMENTS),
        meaning: "The capabilities that a worker must have.",
        set: |task, given| given.names().map(|names| task.requires = names),
    },
    TaskField {
        name: "available_at",
        values: Values::Time,
        meaning: "The earliest start. Give this or `delay`.",
        set: |task, given| given.time().map(|time| task.available_at = time),
    },
    TaskField {
        name: "delay",
        values: Values::Duration,
        meaning: "The earliest start, as a duration from now such as `30s`.",
        set: |task, given| given.duration().map(|span| task.delay = span),
    },
    TaskField {
        name: "deadline",
        values: Values::Time,
        meaning: "The task never starts after this. Give this or `expires_in`.",
        set: |task, given| given.time().map(|time| task.deadline = time),
    },
    TaskField {
        name: "expires_in",
        values: Values::Duration,
        meaning: "The deadline, as a duration from now such as `24h`.",
        set: |task, given| given.duration().map(|span| task.expires_in = span),
    },
    TaskField {
        name: "unique_key",
        values: Values::Text(names::MAX_UNIQUE_KEY_CHARS),
        meaning: "While a live task of the same queue and fairness key has it, that task's id is \
                  returned.",
        set: |task, given| given.text().map(|key| task.unique_key = Some(key)),
    },
    TaskField {
        name: "parent",
        values: Values::Whole(1, i64::MAX),
        meaning: "The task from which to inherit priority, key and weight.",
        set: |task, given| given.whole(1..=i64::MAX).map(|id| task.parent = id),
    },
    TaskField {
        name: "flow",
        values: Values::Key,
        meaning: "A part of the key, such as a user, an endpoint or a document. It takes the same \
                  values as `fairness_key`, and keeps its case.",
        set: |task, given| given.flow().map(|flow| task.flow = flow),
    },
    TaskField {
        name: "ordered",
        values: Values::Flag,
        meaning: "Whether it starts only when each earlier ordered task of its queue, key and flow \
                  is done or cancelled. Default: false.",
        set: |task, given| given.flag().map(|flag| task.ordered = flag),
    },
    TaskField {
        name: "batch",
        values: Values::Whole(1, i64::MAX),
        meaning: "The open batch that it is a member of.",
        set: |task, given| given.whole(1..=i64::MAX).map(|id| task.batch = id),
    },
    TaskField {
        name: "metadata",
        values: Values::Object,
        meaning: "An object of at most 8 KiB, returned as given. Trace context goes in its \
                  `traceparent`.",
        set: |task, given| Payload::from_json(given.json).map(|json| task.metadata = Some(json)),
    },
    TaskField {
        name: "max_attempts",
        values: Values::Whole(
            *names::ATTEMPT_LIMITS.start() as i64,
            *names::ATTEMPT_LIMITS.end() as i64,
        ),
        meaning: "It is parked when this many attempts have failed, if the retry policy has not \
                  parked it before.",
        set: |task, given| {
            given
                .whole(names::ATTEMPT_LIMITS)
                .map(|n| task.max_attempts = n)
        },
    },
    TaskField {
        name: "timeout",
        values: Values::Duration,
        meaning: "An execution fails this long after its claim, however many heartbeats it sends.",
        set: |task, given| given.duration().map(|span| task.timeout = span),
    },
    TaskField {
        name: "on_duplicate",
        values: Values::Choice(OnDuplicate::NAMES),
        meaning: "With `replace`, a task that has the unique key and is not running takes the new \
                  payload, metadata and times; behind one that is, one new task waits. Default: `keep`.",
        set: |task, given| given.any_text().parse().map(|way| task.on_duplicate = way),
    },
    TaskField {
        name: "unique_for",
        values: Values::Duration,
        meaning: "The unique key stays taken for this long after the enqueue, even if the task has ended.",
        set: |task, given| given.duration().map(|span| task.unique_for = span),
    },
];

pub(super) const FIELD_NAMES: [&str; TASK_FIELDS.len()] = {
    let mut names = [""; TASK_FIELDS.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = TASK_FIELDS[index].name;
        index += 1;
    }
    names
};

impl TaskField {
    /// Gives `task` the value that `json` holds.
    pub(super) fn read_into(&self, task: &mut NewTask, json: &str) -> Result<(), Invalid> {
        let field = self.name;
        (self.set)(task, Given { field, json })
    }
}

/// A field's value as JSON text. Each method reads it as what a [`NewTask`] keeps.
#[derive(Clone, Copy)]
struct Given<'a> {
    field: &'static str,
    json: &'a str,
}

impl Given<'_> {
    fn text(self) -> Result<String, Invalid> {
        serde_json::from_str(self.json).map_err(|_| self.is_not("a string"))
    }

    fn names(self) -> Result<Vec<String>, Invalid> {
        let refusal = |_| self.is_not("a list of strings");
        // Counted first, which takes no memory: millions of short strings would take a great deal.
        let items: Vec<IgnoredAny> = serde_json::from_str(self.json).map_err(refusal)?;
        names::check_requirement_count(items.len())?;
        serde_json::from_str(self.json).map_err(refusal)
    }

    fn key(self) -> Result<Option<GivenKey>, Invalid> {
        names::key_from_json(self.field, self.json).map(|key| GivenKey::unless_blank(&key))
    }

    fn flow(self) -> Result<Option<String>, Invalid> {
        names::key_from_json(self.field, self.json).map(|flow| flow_unless_blank(&flow))
    }

    fn flag(self) -> Result<bool, Invalid> {
        self.json.parse().map_err(|_| self.is_not("true or false"))
    }

    fn whole<T>(self, range: RangeInclusive<T>) -> Result<Option<T>, Invalid>
    where
        T: FromStr + PartialOrd + Display,
    {
        parse_whole(self.field, range, self.json).map(Some)
    }

    fn time(self) -> Result<Option<Timestamp>, Invalid> {
        parse_time(self.field, &self.any_text()).map(Some)
    }

    fn duration(self) -> Result<Option<Duration>, Invalid> {
        parse_duration(self.field, &self.any_text()).map(Some)
    }

    /// `"delay": 30` should hear what a duration looks like, not that it is no string.
    fn any_text(self) -> String {
        self.text().unwrap_or_else(|_| self.json.to_owned())
    }

    fn is_not(self, allowed: &str) -> Invalid {
        Invalid::expected(self.field, allowed, self.json)
    }
}
