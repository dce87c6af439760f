//! What is read afresh for tenants, so that an operator's change shows at once.

use std::collections::HashMap;

use crate::deploy::summarize;
use crate::model::{Controls, GivenKey, KeySettings, Timestamp, names};
use crate::store::console::{Lane, Minute};
use crate::{Engine, Result};

const SHOWN_LANES: u32 = 20;

/// The settings in force for each of `tenants`, which are pairs of a queue and a key.
pub(crate) async fn controls_of(
    engine: &Engine,
    tenants: Vec<(&str, &str)>,
) -> Result<Vec<KeySettings>> {
    let mut keys = HashMap::<_, Vec<_>>::new();
    for &(queue, key) in &tenants {
        keys.entry(queue).or_default().push(key.to_owned());
    }
    let mut tx = engine.store().begin().await?;
    let mut controls = HashMap::new();
    for (queue, keys) in keys {
        controls.insert(queue, Controls::resolve(tx.layers_of(queue, &keys).await?));
    }
    tx.commit().await?;
    let of = |(queue, key)| controls[queue].of(key).clone();
    Ok(tenants.into_iter().map(of).collect())
}

/// One key on one queue.
pub(crate) struct TenantDetail {
    /// What its own settings and the defaults come to.
    pub in_force: KeySettings,
    /// Its own settings, for this queue and for every queue.
    pub stored: Vec<KeySettings>,
    pub lanes: Vec<Lane>,
    /// The hour up to the time that was asked for.
    pub minutes: Vec<Minute>,
}

impl TenantDetail {
    pub async fn read(engine: &Engine, queue: &str, key: &str, at: Timestamp) -> Result<Self> {
        names::check_name("queue", queue)?;
        names::check_key("key", key)?;
        let mut tx = engine.store().begin_paging().await?;
        let mut layers = tx.layers_of(queue, &[key.into()]).await?;
        let lanes = tx.oldest_lanes(queue, key, SHOWN_LANES).await?;
        let minutes = tx.key_minutes(queue, key, at).await?;
        tx.commit().await?;
        let in_force = Controls::resolve(layers.clone()).of(key).clone();
        layers.retain(|layer| layer.key == key);
        Ok(Self {
            in_force,
            stored: summarize(layers),
            lanes,
            minutes,
        })
    }
}

/// `key` as the deployment stores it.
pub(crate) async fn stored_key(engine: &Engine, key: &str) -> Result<String> {
    Ok(GivenKey::new(key).under(engine.settings().await?.key_case))
}
