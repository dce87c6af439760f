//! Resumes a key or a type on one queue, storing no more than that takes.

use super::keys::{describe, key_news};
use super::{Deployment, limit_settings};
use crate::Result;
use crate::model::{Controls, EventKind, KeyChange, Layer, LimitChange, Setting};

const RESUMED: Setting = Setting::Paused(false);

impl Deployment {
    pub async fn resume_key(&self, queue: &str, key: &str) -> Result<()> {
        let change = KeyChange::new(key).queue(queue).paused(false);
        change.validate()?;
        let mut tx = self.store.begin_change().await?;
        let change = change.under(tx.settings().await?.key_case);
        let key = &change.key;
        tx.clear_key(Some(queue), key, Some(RESUMED.field()))
            .await?;
        if is_paused(key, tx.layers_of(queue, std::slice::from_ref(key)).await?) {
            tx.set_key(&change).await?;
        }
        let news = key_news(key, &describe(&change.settings, None));
        tx.log_event(EventKind::KeyChanged, Some(queue), &news)
            .await?;
        Ok(tx.commit().await?)
    }

    pub async fn resume_type(&self, queue: &str, task_type: &str) -> Result<()> {
        let change = LimitChange::task_type(task_type)
            .on_queue(queue)
            .paused(false);
        change.validate()?;
        let mut tx = self.store.begin_change().await?;
        tx.clear_limits(&change.subject, Some(RESUMED.field()))
            .await?;
        if is_paused(
            task_type,
            tx.list_limit_layers(Some(queue), Some(task_type)).await?,
        ) {
            tx.set_limits(&change.subject, &change.settings, None)
                .await?;
        }
        limit_settings::log(&mut tx, &change.subject, &describe(&change.settings, None)).await?;
        Ok(tx.commit().await?)
    }
}

fn is_paused(name: &str, layers: Vec<Layer>) -> bool {
    Controls::resolve(layers).of(name).paused == Some(true)
}
