//! Key settings and paused queues.
//!
//! Each row of `key_settings` is a layer: one field of one key, for good or until it expires. A
//! later layer covers an earlier one, which shows again when the later one has expired.

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::rows::{column, scope};
use super::{Result, Tx, sql};
use crate::model::duration::interval;
use crate::model::{KeyChange, Layer, Setting, Timestamp};

/// One statement's share of the keys that [`Tx::replace_lasting`] is given. With attributes at their
/// largest, that is about 20 MiB.
const CHUNK_KEYS: usize = 5000;

/// All that one key should have for good, on one queue or on each.
pub(crate) struct LastingSettings<'a> {
    pub queue: Option<&'a str>,
    pub key: &'a str,
    pub settings: &'a [Setting],
}

impl Tx<'_> {
    pub async fn set_key(&mut self, change: &KeyChange) -> Result<()> {
        let query = sql!("keys/set")
            .bind("queue", change.queue.as_deref().unwrap_or_default())
            .bind("key", &change.key)
            .bind("fields", column(&change.settings, Setting::field))
            .bind("settings", to_json(&change.settings)?)
            .bind("lasting", change.lasting.map(interval));
        self.run(query).await.map(drop)
    }

    /// Replaces each key's lasting layers. Its temporary ones stay in force above them.
    pub async fn replace_lasting(&mut self, keys: &[LastingSettings<'_>]) -> Result<()> {
        for keys in keys.chunks(CHUNK_KEYS) {
            let (owners, settings): (Vec<_>, Vec<_>) = keys
                .iter()
                .flat_map(|key| key.settings.iter().map(move |setting| (key, setting)))
                .unzip();
            let query = sql!("keys/replace_lasting")
                .bind("queues", column(keys, |key| key.queue.unwrap_or_default()))
                .bind("keys", column(keys, |key| key.key))
                .bind(
                    "layer_queues",
                    column(&owners, |key| key.queue.unwrap_or_default()),
                )
                .bind("layer_keys", column(&owners, |key| key.key))
                .bind("fields", column(&settings, |setting| setting.field()))
                .bind("settings", to_json(settings)?);
            self.run(query).await?;
        }
        Ok(())
    }

    /// Removes a key's layers: those of one field, or all. Returns whether it had any.
    pub async fn clear_key(
        &mut self,
        queue: Option<&str>,
        key: &str,
        field: Option<&str>,
    ) -> Result<bool> {
        let query = sql!("keys/clear")
            .bind("queue", queue.unwrap_or_default())
            .bind("key", key)
            .bind("field", field);
        Ok(self.run(query).await? > 0)
    }

    /// The layers in force on `queue` for `keys` and for `*`, lowest first.
    pub async fn layers_of(&mut self, queue: &str, keys: &[String]) -> Result<Vec<Layer>> {
        let query = sql!("keys/of").bind("queue", queue).bind("keys", keys);
        Ok(self.all(query, layers).await?.concat())
    }

    /// The live layers that bear on `queue` and are for `key`, where those are given; lowest first.
    pub async fn layers(&mut self, queue: Option<&str>, key: Option<&str>) -> Result<Vec<Layer>> {
        let query = sql!("keys/list").bind("queue", queue).bind("key", key);
        self.all_known(query, layer).await.map(lasting_first)
    }

    /// Like [`layers`](Self::layers), for the next `limit` pairs of a queue and a key.
    #[cfg(feature = "http")]
    pub async fn layers_after(
        &mut self,
        queue: Option<&str>,
        (after_queue, after_key): (&str, &str),
        limit: u32,
    ) -> Result<Vec<Layer>> {
        let query = sql!("keys/page")
            .bind("queue", queue)
            .bind("after_queue", after_queue)
            .bind("after_key", after_key)
            .bind("limit", i64::from(limit));
        self.all_known(query, layer).await.map(lasting_first)
    }

    /// Returns whether that changed anything.
    pub async fn set_paused(&mut self, queue: &str, paused: bool) -> Result<bool> {
        let query = match paused {
            true => sql!("paused_queues/insert"),
            false => sql!("paused_queues/delete"),
        };
        Ok(self.run(query.bind("queue", queue)).await? > 0)
    }

    pub async fn paused_queues(&mut self) -> Result<Vec<String>> {
        self.all(sql!("paused_queues/list"), |row| row.try_get("queue"))
            .await
    }
}

pub(super) fn to_json<'a>(settings: impl IntoIterator<Item = &'a Setting>) -> Result<Vec<String>> {
    let encode =
        |setting| serde_json::to_string(setting).map_err(|error| sqlx::Error::Encode(error.into()));
    settings.into_iter().map(encode).collect()
}

pub(super) fn lasting_first(mut layers: Vec<Layer>) -> Vec<Layer> {
    layers.sort_by_key(|layer| layer.expires_at.is_some());
    layers
}

/// The column `layers`, as the function `layers_of` writes it; lowest first.
pub(super) fn layers(row: &PgRow) -> Result<Vec<Layer>> {
    let Some(json) = row.try_get::<Option<&str>, _>("layers")? else {
        return Ok(Vec::new());
    };
    let stored: Vec<(Option<String>, String, String, Option<Timestamp>)> =
        serde_json::from_str(json).map_err(|error| sqlx::Error::Decode(error.into()))?;
    let known = stored
        .into_iter()
        .filter_map(|(queue, key, setting, expires_at)| {
            let setting = serde_json::from_str(&setting).ok()?;
            Some(Layer {
                queue,
                key,
                setting,
                expires_at,
            })
        });
    Ok(lasting_first(known.collect()))
}

pub(super) fn layer(row: &PgRow) -> Result<Option<Layer>> {
    let Ok(setting) = serde_json::from_str(row.try_get("setting")?) else {
        return Ok(None);
    };
    Ok(Some(Layer {
        queue: scope(row, "queue")?,
        key: row.try_get("key")?,
        setting,
        expires_at: row.try_get("expires_at")?,
    }))
}
