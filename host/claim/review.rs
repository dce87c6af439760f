//! Brings a queue's holds and passes into line with changed settings, or a changed policy.
//! Everything here needs the queue's lock.

use super::sharing::HIGHEST_PASS;
use crate::Result;
use crate::model::Controls;
use crate::model::backlog::Tiers;
use crate::model::names::EVERY_KEY;
use crate::model::rulings::Ruling;
use crate::store::{ChangedKey, Tx};

/// The keys that one statement reweighs.
const PAGE: usize = 2000;

/// Applies what operators have changed, or what has expired, since the queue's last review.
pub(crate) async fn review_settings(tx: &mut Tx<'_>, queue: &str) -> Result<()> {
    let changes = tx.take_key_changes(queue).await?;
    let Some(limits) = tx.limits_in_force(queue).await? else {
        return Ok(());
    };
    let rulings = Ruling::of_limits(limits.layers, &limits.rulings, limits.now);
    if !(rulings.is_empty() && limits.rulings.is_empty()) {
        tx.impose_limits(queue, &rulings).await?;
    }
    if limits.miscounts_flows || changes.iter().any(|change| change.flow_cap) {
        tx.recount_flows(queue).await?;
    }
    review_keys(tx, queue, changes).await
}

/// Ends the holds on keys whose limits have changed, and rescales the debts of those whose weight has.
async fn review_keys(tx: &mut Tx<'_>, queue: &str, changes: Vec<ChangedKey>) -> Result<()> {
    let (mut limited, mut weighed) = (Vec::new(), Vec::new());
    for change in changes {
        limited.extend(change.limits.then(|| change.key.clone()));
        weighed.extend(change.weight.then_some(change.key));
    }
    let names_every_key = |keys: &[String]| keys.iter().any(|key| key == EVERY_KEY);

    if !limited.is_empty() {
        let keys = (!names_every_key(&limited)).then_some(limited.as_slice());
        tx.end_holds(queue, keys).await?;
    }
    if !names_every_key(&weighed) {
        for keys in weighed.chunks(PAGE) {
            reweigh(tx, queue, keys).await?;
        }
        return Ok(());
    }
    let mut keys = tx.indebted_keys(queue, "", PAGE).await?;
    while let Some(last) = keys.last() {
        reweigh(tx, queue, &keys).await?;
        keys = tx.indebted_keys(queue, last, PAGE).await?;
    }
    Ok(())
}

async fn reweigh(tx: &mut Tx<'_>, queue: &str, keys: &[String]) -> Result<()> {
    let controls = Controls::resolve(tx.layers_of(queue, keys).await?);
    let weights: Vec<_> = keys
        .iter()
        .map(|key| (key.as_str(), controls.of(key).weight))
        .collect();
    Ok(tx.reweigh(queue, &weights).await?)
}

/// Whether passes must be lowered, so that they never reach their limit.
pub(crate) fn passes_are_high(tiers: &Tiers) -> bool {
    tiers
        .virtual_times
        .iter()
        .any(|time| *time > HIGHEST_PASS / 2)
}
