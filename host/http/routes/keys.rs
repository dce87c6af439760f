//! A key's controls on one queue.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{Reply, Shared};
use crate::http::fields::Field;
use crate::http::request::{JsonBody, Path};
use crate::model::{Invalid, KeyChange, KeySettings, Payload, names};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(in crate::http) struct KeyPath {
    /// The queue's name.
    #[param(min_length = 1, max_length = 128, example = "default")]
    queue: String,
    /// The fairness key, or `*` for every key's defaults.
    #[param(min_length = 1, max_length = 255, example = "acme")]
    key: String,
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
    fn read(self, mut change: KeyChange) -> Result<KeyChange, Invalid> {
        if let Some(weight) = self.weight.whole("weight", names::WEIGHTS)? {
            change = change.weight(weight);
        }
        if self.max_running.sent().is_some() {
            change = change.max_running(self.max_running.whole("max_running", 1..=1_000_000)?);
        }
        if self.rate.sent().is_some() {
            change = change.rate(self.rate.any_text().map(|rate| rate.parse()).transpose()?);
        }
        if let Some(paused) = self.paused.flag("paused")? {
            change = change.paused(paused);
        }
        if let Some(json) = self.attributes.sent() {
            change = change.attributes(Payload::from_json(json)?);
        }
        if let Some(lasting) = self.lasting.duration("for")? {
            change = change.lasting(lasting);
        }
        Ok(change)
    }
}

/// Change a key's controls (admin)
#[utoipa::path(
    put, path = "/v1/queues/{queue}/keys/{key}", tag = "keys", operation_id = "set_key", params(KeyPath),
    request_body = KeyRequest,
    responses((status = OK, description = "What is now set for the key on this queue", body = KeySettings)),
)]
pub(in crate::http) async fn set(
    State(server): Shared,
    Path(path): Path<KeyPath>,
    body: JsonBody,
) -> Reply<KeySettings> {
    let change = body
        .parse::<KeyRequest>()?
        .read(KeyChange::new(path.key).queue(path.queue))?;
    server
        .database
        .run(server.engine.set_key(&change))
        .await
        .map(Json)
}

/// Remove a key's controls (admin)
#[utoipa::path(
    delete, path = "/v1/queues/{queue}/keys/{key}", tag = "keys", operation_id = "clear_key", params(KeyPath),
    responses((status = OK, description = "The key, with nothing set on this queue", body = KeySettings)),
)]
pub(in crate::http) async fn clear(
    State(server): Shared,
    Path(path): Path<KeyPath>,
) -> Reply<KeySettings> {
    let key = names::settings_key(&path.key)?;
    server
        .database
        .run(server.engine.clear_key(&key, Some(&path.queue)))
        .await?;
    Ok(Json(KeySettings {
        key,
        queue: Some(path.queue),
        ..KeySettings::default()
    }))
}
