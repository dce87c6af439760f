//! The rules that a sharing policy's answers must keep. Each gives the answer as the host may use it.

use super::{Grant, Round};
use crate::policy::MAX_ITEMS;
use crate::policy::calls::each_at_most_once;

const MAX_STRIDE: u64 = 1 << 44;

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
