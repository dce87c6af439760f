//! Keys' controls.

use axum::Json;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{Cleared, Reply};
use crate::admin::{ClearKey, KeyPage, ListKeys, SetKey};
use crate::http::fields::Field;
use crate::http::operator::Operator;
use crate::http::request::{JsonBody, Path, Query};
use crate::model::{CAPS, Invalid, KeySettings, Payload, names};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct KeyPath {
    /// The queue's name, or `*` for each queue separately.
    #[param(min_length = 1, max_length = 128, example = "default")]
    queue: String,
    /// The fairness key, or `*` for every key's defaults.
    #[param(min_length = 1, max_length = 255, example = "acme")]
    key: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct KeyName {
    /// The fairness key, or `*` for every key's defaults.
    #[param(min_length = 1, max_length = 255, example = "acme")]
    key: String,
}

impl KeyName {
    fn on_each_queue(self) -> Path<KeyPath> {
        let (queue, key) = ("*".into(), self.key);
        Path(KeyPath { queue, key })
    }
}

/// Fields that are left out keep their values.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct KeyRequest {
    /// Overrides the weight of the key's tasks.
    #[serde(default)]
    #[schema(value_type = u16, minimum = 1, maximum = 1000)]
    weight: Field,
    /// The most tasks leased at once. `null` lifts the cap.
    #[serde(default)]
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1_000_000)]
    max_running: Field,
    /// The most tasks of any one of the key's flows leased at once. `null` lifts the cap.
    #[serde(default)]
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1_000_000)]
    flow_max_running: Field,
    /// The most starts per period. `null` lifts the rate.
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "10/s")]
    rate: Field,
    /// Holds the key's tasks back, or lets them go again.
    #[serde(default)]
    #[schema(value_type = bool)]
    paused: Field,
    /// JSON that policies receive with the key: at most 4 KiB.
    #[serde(default)]
    #[schema(value_type = Value)]
    attributes: Field,
    /// The earlier values return after this long.
    #[serde(default, rename = "for")]
    #[schema(value_type = Option<String>, example = "1h")]
    lasting: Field,
}

impl KeyRequest {
    fn read(self, KeyPath { queue, key }: KeyPath) -> Result<SetKey, Invalid> {
        let weight = self.weight.whole("weight", names::WEIGHTS)?;
        let cap = self.max_running.whole("max_running", CAPS)?;
        let flow_cap = self.flow_max_running.whole("flow_max_running", CAPS)?;
        let rate = self.rate.any_text().map(|rate| rate.parse()).transpose()?;
        Ok(SetKey {
            key,
            queue: Some(queue),
            weight,
            max_running: self.max_running.sent().and(Some(cap)),
            flow_max_running: self.flow_max_running.sent().and(Some(flow_cap)),
            rate: self.rate.sent().and(Some(rate)),
            paused: self.paused.flag("paused")?,
            attributes: self.attributes.sent().map(Payload::from_json).transpose()?,
            lasting: self.lasting.duration("for")?,
        })
    }
}

/// Change a key's controls (admin)
#[utoipa::path(
    put, path = "/v1/queues/{queue}/keys/{key}", tag = "keys", operation_id = "set_key", params(KeyPath),
    request_body = KeyRequest,
    responses((status = OK, description = "What is now set for the key on this queue", body = KeySettings)),
)]
pub(super) async fn set(
    operator: Operator,
    Path(path): Path<KeyPath>,
    body: JsonBody,
) -> Reply<KeySettings> {
    let request = body.parse::<KeyRequest>()?.read(path)?;
    operator.send(&request).await
}

/// Remove a key's controls (admin)
#[utoipa::path(
    delete, path = "/v1/queues/{queue}/keys/{key}", tag = "keys", operation_id = "clear_key", params(KeyPath),
    responses((status = OK, description = "The key, with nothing set on this queue", body = Cleared<KeySettings>)),
)]
pub(super) async fn clear(
    operator: Operator,
    Path(path): Path<KeyPath>,
) -> Reply<Cleared<KeySettings>> {
    let request = ClearKey {
        key: path.key,
        queue: Some(path.queue),
    };
    let Json(reply) = operator.send(&request).await?;
    Ok(Json(Cleared {
        settings: KeySettings {
            key: reply.key,
            queue: reply.queue,
            ..KeySettings::default()
        },
        cleared: reply.cleared,
    }))
}

/// Change a key's controls on each queue (admin)
#[utoipa::path(
    put, path = "/v1/keys/{key}", tag = "keys", operation_id = "set_key_everywhere", params(KeyName),
    request_body = KeyRequest,
    responses((status = OK, description = "What is now set for the key on each queue", body = KeySettings)),
)]
pub(super) async fn set_everywhere(
    operator: Operator,
    Path(name): Path<KeyName>,
    body: JsonBody,
) -> Reply<KeySettings> {
    set(operator, name.on_each_queue(), body).await
}

/// Remove the controls that a key has on each queue (admin)
#[utoipa::path(
    delete, path = "/v1/keys/{key}", tag = "keys", operation_id = "clear_key_everywhere", params(KeyName),
    responses((status = OK, description = "The key. What is set for single queues stays", body = Cleared<KeySettings>)),
)]
pub(super) async fn clear_everywhere(
    operator: Operator,
    Path(name): Path<KeyName>,
) -> Reply<Cleared<KeySettings>> {
    clear(operator, name.on_each_queue()).await
}

/// List the keys that have controls (admin)
#[utoipa::path(
    get, path = "/v1/keys", tag = "keys", operation_id = "list_keys", params(ListKeys),
    responses((status = OK, description = "One page", body = KeyPage)),
)]
pub(super) async fn list(operator: Operator, Query(request): Query<ListKeys>) -> Reply<KeyPage> {
    operator.send(&request).await
}
