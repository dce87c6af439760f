//! The rules that a governor's decision must keep. It comes out as the host may use it.

use super::{Decision, Limits, Tick};
use crate::model::text;
use crate::policy::calls::each_at_most_once;

const MEMO_BYTES: usize = 256;
const QUEUE_MEMO_BYTES: usize = 64 << 10;
const REASON_BYTES: usize = 200;
const HIGHEST_PRICE: f32 = 65_536.0;

pub(super) fn decision(mut decision: Decision, tick: &Tick) -> Result<Decision, String> {
    one_each("keys", decision.keys.len(), tick.keys.len())?;
    one_each("types", decision.task_types.len(), tick.task_types.len())?;
    for ruling in &mut decision.keys {
        if !ruling.price.is_finite() {
            return Err(format!("a price of {}", ruling.price));
        }
        ruling.price = ruling.price.clamp(HIGHEST_PRICE.recip(), HIGHEST_PRICE);
        limits(&mut ruling.limits)?;
        memo(&ruling.memo, MEMO_BYTES)?;
    }
    for ruling in &mut decision.task_types {
        limits(&mut ruling.limits)?;
        memo(&ruling.memo, MEMO_BYTES)?;
    }
    limits(&mut decision.unruled)?;
    limits(&mut decision.queue)?;
    memo(&decision.memo, QUEUE_MEMO_BYTES)?;

    let reserves = || decision.reserves.iter();
    each_at_most_once(
        "priority",
        reserves().map(|reserve| reserve.priority.into()),
        10,
    )?;
    match reserves()
        .map(|reserve| u32::from(reserve.per_thousand))
        .sum()
    {
        total @ 1001.. => Err(format!("reserves of {total} in a thousand")),
        0..=1000_u32 => Ok(decision),
    }
}

fn one_each(noun: &str, rulings: usize, shown: usize) -> Result<(), String> {
    match rulings == shown {
        true => Ok(()),
        false => Err(format!("{rulings} rulings for {shown} {noun}")),
    }
}

fn limits(limits: &mut Limits) -> Result<(), String> {
    if !limits.are_set() {
        limits.reason.clear();
    } else if limits.reason.trim().is_empty() {
        return Err("a limit without a reason".into());
    }
    limits.reason = text::storable(&limits.reason, REASON_BYTES);
    Ok(())
}

fn memo(memo: &[u8], limit: usize) -> Result<(), String> {
    match memo.len() {
        bytes if bytes > limit => Err(format!(
            "a memo of {bytes} bytes, where {limit} are allowed"
        )),
        _ => Ok(()),
    }
}
