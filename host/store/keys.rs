//! Key settings and paused queues.

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::rows::{column, scope, undecodable};
use super::{Result, Tx};
use crate::model::duration::interval;
use crate::model::{KeyChange, Layer, Timestamp};

// A layer that the new one outlasts could never show again.
const SET: &str = "
    WITH covered AS (
        DELETE FROM turnwise.key_settings
        WHERE queue = $1 AND key = $2 AND field = ANY ($3)
          AND ($5::interval IS NULL OR expires_at <= turnwise.now() + $5)
    )
    INSERT INTO turnwise.key_settings (queue, key, expires_at, field, setting)
    SELECT $1, $2, turnwise.now() + $5, * FROM unnest($3::text[], $4::text[])";

const FOR_QUEUE: &str = "
    SELECT queue, key, setting, expires_at FROM turnwise.key_settings
    WHERE queue IN ('', $1) AND (expires_at IS NULL OR expires_at > $2) ORDER BY id + 0";

const MATCHING: &str = "
    SELECT queue, key, setting, expires_at FROM turnwise.key_settings
    WHERE ($1::text IS NULL OR queue IN ('', $1)) AND ($2::text IS NULL OR key = $2)
      AND (expires_at IS NULL OR expires_at > turnwise.now())
    ORDER BY id";

impl Tx<'_> {
    pub async fn set_key(&mut self, change: &KeyChange) -> Result<()> {
        let settings: serde_json::Result<Vec<_>> =
            change.settings.iter().map(serde_json::to_string).collect();
        let query = self
            .query(SET)
            .bind(change.queue.as_deref().unwrap_or_default())
            .bind(&change.key)
            .bind(column(&change.settings, |setting| setting.field()))
            .bind(settings.map_err(|error| sqlx::Error::Encode(error.into()))?)
            .bind(change.lasting.map(interval));
        self.run(query).await.map(drop)
    }

    /// Removes a key's settings; those that run out by themselves only if `temporary_too`.
    pub async fn clear_key(
        &mut self,
        queue: Option<&str>,
        key: &str,
        temporary_too: bool,
    ) -> Result<bool> {
        let query = self.query("DELETE FROM turnwise.key_settings WHERE queue = $1 AND key = $2 AND ($3 OR expires_at IS NULL)");
        Ok(self
            .run(
                query
                    .bind(queue.unwrap_or_default())
                    .bind(key)
                    .bind(temporary_too),
            )
            .await?
            > 0)
    }

    /// Sets a key's lasting values beneath its temporary ones, which stay in force.
    pub async fn set_key_beneath(&mut self, change: &KeyChange) -> Result<()> {
        let sql = "INSERT INTO turnwise.key_settings (queue, key, field, setting) VALUES ($1, $2, $3, $4)";
        for setting in &change.settings {
            let json = serde_json::to_string(setting)
                .map_err(|error| sqlx::Error::Encode(error.into()))?;
            let query = self
                .query(sql)
                .bind(change.queue.as_deref().unwrap_or_default())
                .bind(&change.key);
            self.run(query.bind(setting.field()).bind(json)).await?;
        }
        Ok(())
    }

    /// The layers in force on `queue` at `now`, lowest first.
    pub async fn layers_for(&mut self, queue: &str, now: Timestamp) -> Result<Vec<Layer>> {
        self.all(self.query(FOR_QUEUE).bind(queue).bind(now), layer)
            .await
            .map(lasting_first)
    }

    /// The live layers that bear on `queue` and are for `key`, where those are given; lowest first.
    pub async fn layers(&mut self, queue: Option<&str>, key: Option<&str>) -> Result<Vec<Layer>> {
        self.all(self.query(MATCHING).bind(queue).bind(key), layer)
            .await
            .map(lasting_first)
    }

    pub async fn set_paused(&mut self, queue: &str, paused: bool) -> Result<()> {
        let sql = match paused {
            true => "INSERT INTO turnwise.paused_queues VALUES ($1) ON CONFLICT DO NOTHING",
            false => "DELETE FROM turnwise.paused_queues WHERE queue = $1",
        };
        self.run(self.query(sql).bind(queue)).await.map(drop)
    }

    pub async fn paused_queues(&mut self) -> Result<Vec<String>> {
        self.all(
            self.query("SELECT queue FROM turnwise.paused_queues"),
            |row| row.try_get(0),
        )
        .await
    }
}

fn lasting_first(mut layers: Vec<Layer>) -> Vec<Layer> {
    layers.sort_by_key(|layer| layer.expires_at.is_some());
    layers
}

fn layer(row: &PgRow) -> Result<Layer> {
    Ok(Layer {
        queue: scope(row, 0)?,
        key: row.try_get(1)?,
        setting: serde_json::from_str(row.try_get(2)?).map_err(undecodable)?,
        expires_at: row.try_get(3)?,
    })
}
