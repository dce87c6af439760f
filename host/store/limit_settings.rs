//! Operators' limits on queues and task types. Their rows are layers, like those of [`keys`](super::keys).

use std::time::Duration;

use super::keys::{lasting_first, layer, to_json};
use super::rows::column;
use super::{Query, Result, Tx, sql};
use crate::model::duration::interval;
use crate::model::{Layer, LimitSubject, Setting};

impl Tx<'_> {
    /// Lays `settings` over the subject's, for good or for a while.
    pub async fn set_limits(
        &mut self,
        subject: &LimitSubject,
        settings: &[Setting],
        lasting: Option<Duration>,
    ) -> Result<()> {
        let query = about(subject, sql!("limit_settings/set"))
            .bind("fields", column(settings, Setting::field))
            .bind("settings", to_json(settings)?)
            .bind("lasting", lasting.map(interval));
        self.run(query).await.map(drop)
    }

    /// Removes a subject's layers: those of one field, or all. Returns whether it had any.
    pub async fn clear_limits(
        &mut self,
        subject: &LimitSubject,
        field: Option<&str>,
    ) -> Result<bool> {
        let query = about(subject, sql!("limit_settings/clear"))
            .bind("field", field)
            .bind("temporary_too", true);
        Ok(self.run(query).await? > 0)
    }

    /// Replaces a subject's lasting layers. Its temporary ones stay in force above them.
    pub async fn replace_lasting_limits(
        &mut self,
        subject: &LimitSubject,
        settings: &[Setting],
    ) -> Result<()> {
        let query = about(subject, sql!("limit_settings/clear"))
            .bind("field", None::<&str>)
            .bind("temporary_too", false);
        self.run(query).await?;
        // Setting a lasting layer would remove the temporary ones of its field.
        let query = about(subject, sql!("limit_settings/insert_lasting"))
            .bind("fields", column(settings, Setting::field))
            .bind("settings", to_json(settings)?);
        self.run(query).await.map(drop)
    }

    /// The live layers that bear on `queue` and are for `task_type`, where those are given; lowest
    /// first. A layer's `key` is its type, and `""` stands for the queue as a whole.
    pub async fn list_limit_layers(
        &mut self,
        queue: Option<&str>,
        task_type: Option<&str>,
    ) -> Result<Vec<Layer>> {
        let query = sql!("limit_settings/list")
            .bind("queue", queue)
            .bind("type", task_type);
        self.all_known(query, layer).await.map(lasting_first)
    }
}

fn about(subject: &LimitSubject, query: Query) -> Query {
    query
        .bind("queue", subject.queue.as_deref().unwrap_or_default())
        .bind("type", subject.task_type.as_deref().unwrap_or_default())
}
