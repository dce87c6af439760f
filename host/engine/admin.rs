//! What [`admin`](crate::admin) requests need beside the public methods.

use super::Engine;
use crate::Result;
use crate::deploy::summarize;
use crate::model::KeySettings;

impl Engine {
    /// Up to `limit` of [`keys`](Self::keys), after a queue (`""` for every queue) and a key.
    pub(crate) async fn key_page(
        &self,
        queue: Option<&str>,
        after: (&str, &str),
        limit: u32,
    ) -> Result<Vec<KeySettings>> {
        let mut tx = self.begin_reading(queue).await?;
        let layers = tx.layers_after(queue, after, limit).await?;
        tx.commit().await?;
        Ok(summarize(layers))
    }
}
