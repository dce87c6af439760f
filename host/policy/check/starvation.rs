//! Plays claims against a backlog that never ends, to see whom a policy leaves waiting.

use std::collections::BTreeSet;

use super::{Finding, Input};
use crate::policy::generator::{Attributes, Generator};
use crate::policy::{Batch, Candidate, Interface, Policy, Round, ordering, sharing};

const CLASSES: usize = 8;
const SLOTS: u32 = 10;
const ROUNDS: usize = 1000;
/// Each of these claims takes a tenth of the window.
const BATCHES: usize = 200;

/// The keys that the policy starves.
pub(super) async fn starved(
    policy: &Policy,
    attributes: &Attributes,
    seed: u64,
) -> Result<Vec<String>, Box<Finding>> {
    let generator = Generator::typical(seed, attributes);
    let keys = match policy.interface() {
        Interface::Ordering => passed_over(policy, generator).await?,
        Interface::Sharing => never_granted(policy, generator, CLASSES + attributes.len()).await?,
        Interface::Retry => BTreeSet::new(),
    };
    Ok(keys.into_iter().collect())
}

/// The keys with a task from the first batch still waiting after twenty windows have been claimed.
async fn passed_over(
    policy: &Policy,
    mut generator: Generator<'_>,
) -> Result<BTreeSet<String>, Box<Finding>> {
    let failed = |fault, batch: &Batch| Finding::of_fault(&fault, Input::Batch(batch.clone()));
    let window = policy
        .window_for(SLOTS)
        .await
        .map_err(|fault| failed(fault, &Batch::default()))?;
    let size = window.size as usize;
    let mut batch = ordering::samples::batch(&mut generator, size);
    let start = batch.now;
    for _ in 0..BATCHES {
        let mut claimed = policy
            .order(&batch)
            .await
            .map_err(|fault| failed(fault, &batch))?;
        claimed.truncate(size.div_ceil(10));
        claimed.sort_unstable();
        batch.now += 60_000;
        batch.seed = batch.seed.wrapping_add(1);
        for &index in claimed.iter().rev() {
            batch.candidates.remove(index as usize);
            let next = ordering::samples::candidate(&mut generator, batch.classes.len() as u32);
            let deadline = next.deadline.map(|deadline| deadline + (batch.now - start));
            batch.candidates.push(Candidate {
                ready_at: batch.now,
                deadline,
                ..next
            });
        }
    }
    let waiting = batch
        .candidates
        .iter()
        .filter(|candidate| candidate.ready_at <= start);
    Ok(waiting
        .map(|candidate| batch.classes[candidate.class as usize].key.clone())
        .collect())
}

/// The keys granted nothing in the second half of the rounds, once passes have settled.
async fn never_granted(
    policy: &Policy,
    mut generator: Generator<'_>,
    classes: usize,
) -> Result<BTreeSet<String>, Box<Finding>> {
    let failed = |fault, round: &Round| Finding::of_fault(&fault, Input::Round(round.clone()));
    let mut round = Round {
        slots: SLOTS,
        ..sharing::samples::round(&mut generator, classes)
    };
    let breadth = policy
        .breadth(SLOTS)
        .await
        .map_err(|fault| failed(fault, &round))?;
    let mut classes = round.classes.clone();
    let mut starved: BTreeSet<_> = classes.iter().map(|class| class.key.clone()).collect();
    for played in 0..ROUNDS {
        round.now += 1000;
        round.seed = round.seed.wrapping_add(1);
        round.classes = classes.iter().take(breadth as usize).cloned().collect();
        for grant in policy
            .share(&round)
            .await
            .map_err(|fault| failed(fault, &round))?
        {
            let class = &mut classes[grant.class as usize];
            class.pass += grant.stride * u64::from(grant.tasks);
            class.oldest_ready_at = round.now;
            if played >= ROUNDS / 2 {
                starved.remove(&class.key);
            }
        }
        classes.sort_by_key(|class| class.pass);
        let virtual_time = classes[0].pass;
        classes
            .iter_mut()
            .for_each(|class| class.pass -= virtual_time);
    }
    Ok(starved)
}
