//! The rules that a policy's answers must keep. Each gives the answer as the host may use it.

use std::mem;

use super::{Grant, MAX_ITEMS, Round, Verdict, Window};

const MAX_STRIDE: u64 = 1 << 44;

pub(super) fn window(window: Window) -> Result<Window, String> {
    match window {
        Window { size: 0, .. } => Err("a window of 0 candidates".into()),
        Window {
            max_batches: Some(0),
            ..
        } => Err("a window of 0 batches".into()),
        _ => Ok(Window {
            size: window.size.min(MAX_ITEMS),
            ..window
        }),
    }
}

pub(super) fn order(order: Vec<u32>, candidates: usize) -> Result<Vec<u32>, String> {
    if order.len() != candidates {
        return Err(format!(
            "{} indexes for {candidates} candidates",
            order.len()
        ));
    }
    each_at_most_once("candidate", order.iter().copied(), candidates)?;
    Ok(order)
}

pub(super) fn breadth(breadth: u32) -> Result<u32, String> {
    match breadth {
        0 => Err("a breadth of 0".into()),
        _ => Ok(breadth.min(MAX_ITEMS)),
    }
}

pub(super) fn grants(mut grants: Vec<Grant>, round: &Round) -> Result<Vec<Grant>, String> {
    each_at_most_once(
        "class",
        grants.iter().map(|grant| grant.class),
        round.classes.len(),
    )?;
    let total: u64 = grants.iter().map(|grant| u64::from(grant.tasks)).sum();
    if total > u64::from(round.slots) {
        return Err(format!("{total} tasks for {} slots", round.slots));
    }
    if total == 0 && round.slots > 0 && round.classes.iter().any(|class| class.room > 0) {
        return Err("no task granted".into());
    }
    grants.retain(|grant| grant.tasks > 0);
    for Grant {
        class,
        tasks,
        stride,
    } in &mut grants
    {
        let room = round.classes[*class as usize].room;
        if *tasks > room {
            return Err(format!(
                "{tasks} tasks for class {class}, which has room for {room}"
            ));
        }
        *stride = (*stride).clamp(1, MAX_STRIDE);
    }
    Ok(grants)
}

pub(super) fn verdicts(verdicts: Vec<Verdict>, failures: usize) -> Result<Vec<Verdict>, String> {
    if verdicts.len() != failures {
        return Err(format!(
            "{} verdicts for {failures} failures",
            verdicts.len()
        ));
    }
    Ok(verdicts)
}

fn each_at_most_once(
    noun: &str,
    indexes: impl Iterator<Item = u32>,
    count: usize,
) -> Result<(), String> {
    let mut seen = vec![false; count];
    for index in indexes {
        let Some(seen) = seen.get_mut(index as usize) else {
            return Err(format!("there is no {noun} {index}"));
        };
        if mem::replace(seen, true) {
            return Err(format!("{noun} {index} appears twice"));
        }
    }
    Ok(())
}
