//! One claim: the policy's choice, and around it the tasks that the watchdog wants started.

use super::backlog::Backlog;
use super::{Allowance, ordering, sharing};
use crate::Result;
use crate::model::backlog::Tiers;
use crate::policy::{Fairness, Guarded};

/// While the policy has work for every slot, the watchdog gets one in this many. Under overload
/// every key may be overdue, and weights must still mean something.
const RESCUE_EVERY: u32 = 8;

/// Leases up to `slots` tasks, and returns their ids in start order.
pub(crate) async fn decide(
    backlog: &mut impl Backlog,
    policy: &Guarded,
    fairness: Fairness,
    allowance: &mut Allowance<'_>,
    tiers: &mut Tiers,
    slots: u32,
) -> Result<Vec<i64>> {
    let mut ids = Vec::new();
    if tiers.rescue_pause == 0 {
        ids = rescue(backlog, allowance, slots.div_ceil(RESCUE_EVERY)).await?;
        tiers.rescue_pause = ids.len() as i32 * (RESCUE_EVERY as i32 - 1);
    }
    if let left @ 1.. = slots - ids.len() as u32 {
        let chosen = match fairness {
            Fairness::Ordering => ordering::claim(backlog, policy, allowance, left).await?,
            Fairness::Sharing => sharing::claim(backlog, policy, allowance, tiers, left).await?,
        };
        tiers.rescue_pause = (tiers.rescue_pause - chosen.len() as i32).max(0);
        ids.extend(chosen);
    }
    if let unused @ 1.. = slots - ids.len() as u32 {
        ids.extend(rescue(backlog, allowance, unused).await?);
    }
    Ok(ids)
}

/// Leases up to `slots` overdue tasks. They are charged to no class, and only an operator can hold them.
async fn rescue(
    backlog: &mut impl Backlog,
    allowance: &mut Allowance<'_>,
    slots: u32,
) -> Result<Vec<i64>> {
    let mut ids = Vec::new();
    for task in backlog.overdue(allowance).await? {
        if ids.len() == slots as usize || backlog.is_cut_short() {
            break;
        }
        let id = task.position.id;
        if allowance.operators_admit(&task.key, &task.task_type, &task.flow)
            && backlog.lease(&[id]).await?.contains(&id)
        {
            let limited_type = allowance.rulings.limited(&task.task_type);
            allowance.spend(&task.key, limited_type.as_deref(), &task.flow);
            ids.push(id);
        }
    }
    Ok(ids)
}
