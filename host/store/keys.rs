//! Key settings and paused queues.
//!
//! Each row of `key_settings` is a layer: one field of one key, for good or until it expires. A
//! later layer covers an earlier one, which shows again when the later one has expired.

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::rows::{column, scope};
use super::{Query, Result, Tx, sql};
use crate::model::duration::interval;
use crate::model::{KeyChange, Layer, Timestamp};

impl Tx<'_> {
    pub async fn set_key(&mut self, change: &KeyChange) -> Result<()> {
        let query = bind_change(sql!("keys/set"), change)?;
        let query = query.bind("lasting", change.lasting.map(interval));
        self.run(query).await.map(drop)
    }

    /// Sets a key's lasting values beneath its temporary ones, which stay in force.
    pub async fn set_key_beneath(&mut self, change: &KeyChange) -> Result<()> {
        let query = bind_change(sql!("keys/set_beneath"), change)?;
        self.run(query).await.map(drop)
    }

    /// Removes a key's settings; those that run out by themselves only if `temporary_too`.
    pub async fn clear_key(
        &mut self,
        queue: Option<&str>,
        key: &str,
        temporary_too: bool,
    ) -> Result<bool> {
        let query = sql!("keys/clear")
            .bind("queue", queue.unwrap_or_default())
            .bind("key", key)
            .bind("temporary_too", temporary_too);
        Ok(self.run(query).await? > 0)
    }

    /// The layers in force on `queue` at `now`, lowest first.
    pub async fn layers_for(&mut self, queue: &str, now: Timestamp) -> Result<Vec<Layer>> {
        let query = sql!("keys/in_force").bind("queue", queue).bind("now", now);
        self.all_known(query, layer).await.map(lasting_first)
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

    pub async fn set_paused(&mut self, queue: &str, paused: bool) -> Result<()> {
        let query = match paused {
            true => sql!("paused_queues/insert"),
            false => sql!("paused_queues/delete"),
        };
        self.run(query.bind("queue", queue)).await.map(drop)
    }

    pub async fn paused_queues(&mut self) -> Result<Vec<String>> {
        self.all(sql!("paused_queues/list"), |row| row.try_get("queue"))
            .await
    }
}

fn bind_change(query: Query, change: &KeyChange) -> Result<Query> {
    let settings = change.settings.iter().map(serde_json::to_string);
    let settings = settings
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| sqlx::Error::Encode(error.into()))?;
    Ok(query
        .bind("queue", change.queue.as_deref().unwrap_or_default())
        .bind("key", &change.key)
        .bind(
            "fields",
            column(&change.settings, |setting| setting.field()),
        )
        .bind("settings", settings))
}

fn lasting_first(mut layers: Vec<Layer>) -> Vec<Layer> {
    layers.sort_by_key(|layer| layer.expires_at.is_some());
    layers
}

fn layer(row: &PgRow) -> Result<Option<Layer>> {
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
