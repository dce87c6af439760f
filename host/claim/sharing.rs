//! Claims under a `sharing` policy: stride scheduling, in rounds over the most urgent tier.

use std::collections::{HashMap, HashSet};

use super::backlog::{Allowance, Backlog};
use crate::Result;
use crate::model::backlog::{Charge, Class, ClassId, Position, Tiers, Want};
use crate::model::duration::unix_millis;
use crate::model::{Timestamp, seed};
use crate::policy::{Grant, Guarded, MAX_ITEMS, Round, RoundClass};

/// Passes stop here. The host lowers a whole tier long before its virtual time gets near.
pub(crate) const HIGHEST_PASS: i64 = 1 << 62;

/// The most classes that one read fetches beyond those wanted, to get past stale ones.
const READ_AHEAD: usize = 2000;

/// Leases up to `slots` tasks, and returns their ids by tier and virtual start time.
pub(crate) async fn claim(
    backlog: &mut impl Backlog,
    policy: &Guarded,
    allowance: &mut Allowance<'_>,
    tiers: &mut Tiers,
    slots: u32,
) -> Result<Vec<i64>> {
    let mut claim = Rounds {
        backlog,
        allowance,
        tiers,
        left: HashSet::new(),
        reached: HashMap::new(),
        starts: Vec::new(),
    };
    while claim.starts.len() < slots as usize && !claim.backlog.is_cut_short() {
        if !claim
            .round(policy, slots - claim.starts.len() as u32)
            .await?
        {
            break;
        }
    }
    claim
        .starts
        .sort_by_key(|start| (start.priority, start.pass));
    Ok(claim.starts.iter().map(|start| start.id).collect())
}

struct Rounds<'a, 'b, B> {
    backlog: &'a mut B,
    allowance: &'a mut Allowance<'b>,
    tiers: &'a mut Tiers,
    /// Classes that have nothing more for this claim.
    left: HashSet<ClassId>,
    /// The last task tried in each class.
    reached: HashMap<ClassId, Position>,
    starts: Vec<Start>,
}

struct Start {
    priority: u8,
    pass: i64,
    id: i64,
}

/// A class that has a task for this worker, its pass raised to the tier's virtual time.
struct Contender {
    class: Class,
    oldest: Timestamp,
    task_weight: u16,
}

/// One grant while it is being filled.
struct Fill<'a> {
    class: &'a ClassId,
    wanted: usize,
    taken: Vec<i64>,
    /// Whether the class may have tasks beyond those tried.
    has_more: bool,
}

impl<B: Backlog> Rounds<'_, '_, B> {
    /// Returns whether another round could lease anything.
    async fn round(&mut self, policy: &Guarded, slots: u32) -> Result<bool> {
        let breadth = (policy.breadth(slots).await? as usize).min(MAX_ITEMS as usize);
        // One beyond those shown tells how far virtual time may advance.
        let mut tier = self.contenders(breadth + 1).await?;
        let Some(priority) = tier.first().map(|first| first.class.id.priority) else {
            return Ok(false);
        };
        let found = tier.len();
        tier.retain(|contender| contender.class.id.priority == priority);
        let shown = &tier[..breadth.min(tier.len())];

        let last_strides: Vec<_> = shown
            .iter()
            .map(|contender| contender.class.last_stride)
            .collect();
        let mut grants = policy
            .share(&self.describe(priority, slots, shown), &last_strides)
            .await?;
        grants.sort_by_key(|grant| grant.class);
        let fills = self.fill(shown, &grants).await?;

        let mut eligible: Vec<_> = tier
            .iter()
            .map(|contender| Some(contender.class.pass))
            .collect();
        let mut last_start = None;
        let mut settled = Vec::new();
        for (grant, fill) in grants.iter().zip(&fills) {
            let contender = &shown[grant.class as usize];
            let mut pass = contender.class.pass;
            for &id in &fill.taken {
                self.starts.push(Start { priority, pass, id });
                last_start = last_start.max(Some(pass));
                pass = (pass + grant.stride as i64).min(HIGHEST_PASS);
            }
            let stays = fill.has_more && self.allowance.room(&fill.class.key) > 0;
            eligible[grant.class as usize] = stays.then_some(pass);
            if !stays {
                self.left.insert(fill.class.clone());
            }
            let charge =
                (!fill.taken.is_empty()).then(|| self.charge(contender, pass, grant.stride));
            settled.push((fill.class.clone(), charge));
        }
        self.backlog.settle(&settled).await?;

        // Being idle or held earns no credit: such a class is raised to this when it is next shown.
        let lowest_eligible = eligible.into_iter().flatten().min();
        let reached = last_start.map_or(0, |start| start.min(lowest_eligible.unwrap_or(start)));
        let virtual_time = &mut self.tiers.virtual_times[priority as usize];
        *virtual_time = reached.max(*virtual_time);
        Ok(lowest_eligible.is_some() || found > breadth || found > tier.len())
    }

    /// The `count` least-served classes that really have a task. On the way, it settles those
    /// whose cursors were out of date, as they are after a time under an ordering policy.
    async fn contenders(&mut self, count: usize) -> Result<Vec<Contender>> {
        let mut limit = count;
        loop {
            let classes = self
                .backlog
                .least_served(self.allowance, &self.left, limit)
                .await?;
            let ended = classes.len() < limit;
            let (mut contenders, mut stale) = (Vec::new(), Vec::new());
            for mut class in classes {
                class.pass = class
                    .pass
                    .max(self.tiers.virtual_times[class.id.priority as usize]);
                match class.head {
                    Some((oldest, task_weight)) => contenders.push(Contender {
                        class,
                        oldest,
                        task_weight,
                    }),
                    None => stale.push((class.id, None)),
                }
            }
            if !stale.is_empty() {
                self.backlog.settle(&stale).await?;
                self.left.extend(stale.into_iter().map(|(class, _)| class));
            }
            if ended || contenders.len() >= count {
                contenders.truncate(count);
                return Ok(contenders);
            }
            limit = (limit * 2).min(count + READ_AHEAD);
        }
    }

    fn describe(&self, priority: u8, slots: u32, shown: &[Contender]) -> Round {
        let allowance = &self.allowance;
        let classes = shown.iter().map(
            |Contender {
                 class,
                 oldest,
                 task_weight,
             }| RoundClass {
                key: class.id.key.clone(),
                attributes: allowance.controls.attributes(&class.id.key),
                weight: allowance.weight(&class.id.key, *task_weight),
                pass: (class.pass - self.tiers.virtual_times[priority as usize]) as u64,
                room: allowance.room(&class.id.key),
                running: class.running,
                oldest_ready_at: unix_millis(*oldest),
                mean_run_us: class.mean_run_us.map(|mean| mean.round() as u64),
                failure_rate: class.failure_rate as f32,
            },
        );
        Round {
            now: unix_millis(allowance.now),
            seed: seed(self.tiers.turns, priority.into()),
            queue: allowance.queue.into(),
            priority,
            slots,
            classes: classes.collect(),
        }
    }

    /// Leases each grant's tasks, reading further into a class for those that cannot be taken.
    async fn fill<'c>(
        &mut self,
        shown: &'c [Contender],
        grants: &[Grant],
    ) -> Result<Vec<Fill<'c>>> {
        let start = |grant: &Grant| Fill {
            class: &shown[grant.class as usize].class.id,
            wanted: grant.tasks as usize,
            taken: Vec::new(),
            has_more: true,
        };
        let mut fills: Vec<Fill> = grants.iter().map(start).collect();
        loop {
            let mut open: Vec<&mut Fill> = fills
                .iter_mut()
                .filter(|fill| fill.has_more && fill.wanted > 0)
                .collect();
            if open.is_empty() || self.backlog.is_cut_short() {
                return Ok(fills);
            }
            // One more than is wanted tells whether the class has run out.
            let want = |fill: &&mut Fill<'c>| Want {
                class: fill.class,
                after: self.reached.get(fill.class).copied(),
                limit: fill.wanted as u32 + 1,
            };
            let wants: Vec<Want> = open.iter().map(want).collect();
            let mut tries = self.backlog.heads(&wants).await?;
            for (fill, tries) in open.iter_mut().zip(&mut tries) {
                fill.has_more = tries.len() > fill.wanted;
                tries.truncate(fill.wanted);
            }
            let ids: Vec<i64> = tries.iter().flatten().map(|position| position.id).collect();
            let leased = self.backlog.lease(&ids).await?;
            for (fill, tries) in open.into_iter().zip(tries) {
                self.reached
                    .extend(tries.last().map(|last| (fill.class.clone(), *last)));
                for position in tries
                    .iter()
                    .filter(|position| leased.contains(&position.id))
                {
                    self.allowance.spend(&fill.class.key);
                    fill.taken.push(position.id);
                    fill.wanted -= 1;
                }
            }
        }
    }

    fn charge(&mut self, contender: &Contender, pass: i64, stride: u64) -> Charge {
        self.tiers.turns += 1;
        let weight = self
            .allowance
            .weight(&contender.class.id.key, contender.task_weight);
        Charge {
            pass,
            turn: self.tiers.turns,
            stride,
            weight,
            task_weight: contender.task_weight,
        }
    }
}
