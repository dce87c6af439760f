//! The route of each request, and how its fields are spread over a path, a query and a body.

use std::collections::BTreeMap;

use anyhow::Result;
use hyper::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::value::RawValue;
use turnwise::admin::*;

use crate::cli::exit::bad_input;

/// A request that a server takes too.
pub trait Routed: Request {
    /// The method and the path, in which `{field}` stands for that field of the request.
    fn route(&self) -> (Method, &'static str);
}

macro_rules! routes {
    ($($request:ty => $method:ident $path:literal $(, or $other:literal if $test:expr)?;)*) => {$(
        impl Routed for $request {
            fn route(&self) -> (Method, &'static str) {
                $(
                    let test: fn(&Self) -> bool = $test;
                    if test(self) {
                        return (Method::$method, $other);
                    }
                )?
                (Method::$method, $path)
            }
        }
    )*};
}

routes! {
    ListTasks => GET "/v1/tasks";
    ShowTask => GET "/v1/tasks/{id}";
    AwaitTask => GET "/v1/tasks/{id}";
    ExplainTask => GET "/v1/tasks/{id}/why";
    ListAttempts => GET "/v1/tasks/{id}/attempts";
    CancelTasks => POST "/v1/tasks/cancel";
    RedriveTasks => POST "/v1/tasks/redrive";

    ListQueues => GET "/v1/queues";
    ListClasses => GET "/v1/fairness";
    ListEvents => GET "/v1/events";
    Doctor => GET "/v1/doctor";

    ListKeys => GET "/v1/keys";
    SetKey => PUT "/v1/queues/{queue}/keys/{key}";
    ClearKey => DELETE "/v1/queues/{queue}/keys/{key}";

    ListLimits => GET "/v1/limits";
    SetLimit => PUT "/v1/queues/{queue}",
        or "/v1/queues/{queue}/types/{type}" if |request| request.task_type.is_some();
    ClearLimit => DELETE "/v1/queues/{queue}/limits",
        or "/v1/queues/{queue}/types/{type}" if |request| request.task_type.is_some();
    PauseQueue => POST "/v1/queues/{queue}/resume",
        or "/v1/queues/{queue}/pause" if |request| request.paused;

    ListBatches => GET "/v1/batches";
    OpenBatch => POST "/v1/batches";
    ShowBatch => GET "/v1/batches/{id}";
    CloseBatch => POST "/v1/batches/{id}/close";
    CancelBatch => POST "/v1/batches/{id}/cancel";

    ListSchedules => GET "/v1/schedules";
    ShowSchedule => GET "/v1/schedules/{name}";
    SetSchedule => PUT "/v1/schedules/{name}";
    DeleteSchedule => DELETE "/v1/schedules/{name}";
    PauseSchedule => POST "/v1/schedules/{name}/resume",
        or "/v1/schedules/{name}/pause" if |request| request.paused;

    ListPolicies => GET "/v1/policies";
    PolicyHistory => GET "/v1/policies/history";
    UsePolicy => POST "/v1/policies";
    RollBackPolicy => POST "/v1/policies/rollback";
    UnbindPolicy => POST "/v1/policies/unbind";

    ListSettings => GET "/v1/settings";
    SetSetting => PUT "/v1/settings/{name}";
    Apply => POST "/v1/apply";
}

/// The fields in which `null` says something. Any other that is `null` is left out.
const NULLABLE: [&str; 5] = [
    "max_running",
    "flow_max_running",
    "rate",
    "attributes",
    "config",
];

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A request as HTTP carries it.
pub(super) struct Call {
    pub method: Method,
    /// The path and the query.
    pub target: String,
    pub body: String,
}

impl Call {
    /// The fields that the path does not name go in the query, or for a change in a JSON body.
    pub fn of(request: &impl Routed) -> Result<Self> {
        let (method, path) = request.route();
        // Raw, so that a payload keeps every digit and escape.
        let json = serde_json::to_string(request)?;
        let mut fields: BTreeMap<&str, &RawValue> = serde_json::from_str(&json)?;
        fields.retain(|name, value| value.get() != "null" || NULLABLE.contains(name));

        let mut segments = Vec::new();
        for segment in path.split('/') {
            let name = segment.trim_matches(['{', '}']);
            segments.push(match segment.starts_with('{') {
                true => path_segment(name, fields.remove(name))?,
                false => segment.to_owned(),
            });
        }
        let (mut target, mut body) = (segments.join("/"), String::new());
        if method == Method::GET {
            for (place, (name, value)) in fields.into_iter().enumerate() {
                let separator = if place == 0 { '?' } else { '&' };
                target += &format!("{separator}{name}={}", escaped(value)?);
            }
        } else if !fields.is_empty() {
            body = serde_json::to_string(&fields)?;
        }
        Ok(Self {
            method,
            target,
            body,
        })
    }
}

/// Only a queue may be left out, and then stands for each.
fn path_segment(name: &str, value: Option<&RawValue>) -> Result<String> {
    let segment = value.map_or(Ok("*".into()), escaped)?;
    // A proxy would resolve these, and so turn the path into that of another route.
    if ["", ".", ".."].contains(&segment.as_str()) {
        let problem = format!("{name}: `{segment}` cannot be part of a URL's path");
        return Err(bad_input(problem));
    }
    Ok(segment)
}

fn escaped(value: &RawValue) -> Result<String> {
    let text = match value.get().starts_with('"') {
        true => serde_json::from_str(value.get())?,
        false => value.get().to_owned(),
    };
    Ok(utf8_percent_encode(&text, ESCAPED).to_string())
}
