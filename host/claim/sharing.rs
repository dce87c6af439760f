//! Claims under a `sharing` policy: stride scheduling, in rounds over the most urgent tier.
//!
//! Two kinds of round come first when they are due. A less urgent tier gets what a governor has
//! reserved for it. And since a class that has just woken goes to the front, a flood of such *young*
//! classes would leave the others nothing: so *established* ones keep one start in eight.

use std::collections::{HashMap, HashSet};

use super::Allowance;
use super::backlog::Backlog;
use crate::Result;
use crate::model::backlog::{Among, Charge, Class, ClassId, Head, Position, Tiers, Want};
use crate::model::duration::unix_millis;
use crate::model::{Timestamp, seed};
use crate::policy::{Grant, Guarded, MAX_ITEMS, Round, RoundClass};

/// Passes stop here. The host lowers a whole tier long before its virtual time gets near.
pub(crate) const HIGHEST_PASS: i64 = 1 << 62;

/// The most classes that one read fetches beyond those wanted, to get past stale ones.
const READ_AHEAD: usize = 2000;

/// After this many starts of young classes, a round is for the established ones.
const YOUNG_STARTS: i32 = 16;

/// How many young starts each other start makes up for.
const YOUNG_PER_ESTABLISHED: i32 = 7;

/// A class that the policy passes over keeps a claim to this many of the others' strides.
const MOST_CREDIT: i64 = 8;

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
    let reserved = claim.tiers.reserved;
    claim.serve_reserves(policy, slots).await?;
    while let wanted @ 1.. = claim.wanted(slots)
        && claim.round(policy, Among::All, wanted).await?
    {}
    if claim.starts.is_empty() {
        claim.tiers.reserved = reserved;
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
    stride: i64,
    id: i64,
}

/// A class that has a task for this worker, its pass raised to the tier's virtual time.
struct Contender {
    class: Class,
    oldest: Timestamp,
    task_weight: u16,
}

/// What a round leaves.
struct Served {
    /// The lowest pass among the shown classes that still have work and room.
    waiting: Option<i64>,
    /// How many young classes had their first start.
    young: i32,
}

/// One grant while it is being filled.
struct Fill<'a> {
    class: &'a ClassId,
    wanted: usize,
    taken: Vec<i64>,
    /// Whether the class may have tasks beyond those tried.
    has_more: bool,
}

impl Start {
    fn next_pass(&self) -> i64 {
        (self.pass + self.stride).min(HIGHEST_PASS)
    }
}

/// The virtual time that a round's `starts` reach, given the lowest pass that still contends.
fn virtual_time(starts: &[Start], lowest_waiting: Option<i64>) -> i64 {
    let Some(lowest_waiting) = lowest_waiting else {
        // Service that nobody else wanted is no debt.
        return starts.iter().map(Start::next_pass).max().unwrap_or(0);
    };
    let last_start = starts.iter().map(|start| start.pass).max().unwrap_or(0);
    let credit_ends = |start: &Start| {
        start
            .pass
            .saturating_sub(start.stride.saturating_mul(MOST_CREDIT))
    };
    let oldest_credit = starts.iter().map(credit_ends).min().unwrap_or(0);
    last_start.min(lowest_waiting).max(oldest_credit)
}

/// A stride at a price: never free, and so small that a pass cannot overflow.
fn scaled(stride: u64, price: f64) -> u64 {
    ((stride as f64 * price).round() as u64).clamp(1, 1 << 60)
}

impl<B: Backlog> Rounds<'_, '_, B> {
    /// The slots of the next round: what is left of `slots`, and so few that no limit can be passed.
    fn wanted(&self, slots: u32) -> u32 {
        if self.backlog.is_cut_short() {
            return 0;
        }
        let room = self
            .allowance
            .queue_room()
            .min(self.allowance.room_in_open_types());
        room.min(slots - self.starts.len() as u32)
    }

    async fn serve_reserves(&mut self, policy: &Guarded, slots: u32) -> Result<()> {
        let starts = slots.min(self.allowance.queue_room()).min(1_000_000) as i32;
        let reserves = self.allowance.rulings.reserves(self.allowance.now);
        for (priority, per_thousand) in reserves.into_iter().enumerate() {
            let earned = self.tiers.reserved[priority] + i32::from(per_thousand) * starts;
            // Several governors may reserve more than there is.
            let mut earned = if per_thousand == 0 {
                0
            } else {
                earned.min(1000 * (starts + 9))
            };
            while let wanted @ 1.. = self.wanted(slots).min(earned as u32 / 1000) {
                let before = self.starts.len();
                let has_more = self
                    .round(policy, Among::Tier(priority as u8), wanted)
                    .await?;
                earned -= 1000 * (self.starts.len() - before) as i32;
                if !has_more {
                    earned %= 1000;
                }
            }
            self.tiers.reserved[priority] = earned;
        }
        Ok(())
    }

    /// Returns whether another round could lease anything.
    async fn round(&mut self, policy: &Guarded, among: Among, slots: u32) -> Result<bool> {
        let breadth = (policy.breadth(slots).await? as usize).min(MAX_ITEMS as usize);
        // One beyond those shown tells how far virtual time may advance.
        let mut tier = self.contenders(among, breadth + 1).await?;
        let Some(priority) = tier.first().map(|first| first.class.id.priority) else {
            return Ok(false);
        };
        if among == Among::All
            && self
                .serve_established(policy, priority, breadth, slots)
                .await?
        {
            return Ok(true);
        }
        let found = tier.len();
        tier.retain(|contender| contender.class.id.priority == priority);

        let (shown, unshown) = tier.split_at(breadth.min(tier.len()));
        let before = self.starts.len();
        let served = self.serve(policy, among, shown, slots).await?;
        let waiting = served
            .waiting
            .into_iter()
            .chain(unshown.iter().map(|next| next.class.pass));
        let lowest_waiting = waiting.min();

        let starts = &self.starts[before..];
        let established = starts.len() as i32 - served.young;
        let young_starts =
            self.tiers.young_starts + served.young - YOUNG_PER_ESTABLISHED * established;
        self.tiers.young_starts = lowest_waiting.map_or(0, |_| young_starts.max(0));

        // Being idle or held earns no credit: such a class is raised to this when it is next shown.
        let reached = virtual_time(starts, lowest_waiting.filter(|_| tier.len() > 1));
        let virtual_time = &mut self.tiers.virtual_times[priority as usize];
        *virtual_time = reached.max(*virtual_time);
        Ok(lowest_waiting.is_some() || found > tier.len())
    }

    /// Gives the tier's established classes a round, if they are due one. It leaves virtual time alone,
    /// or later young classes would queue behind earlier ones. Returns whether there was such a round.
    async fn serve_established(
        &mut self,
        policy: &Guarded,
        priority: u8,
        breadth: usize,
        slots: u32,
    ) -> Result<bool> {
        let Ok(excess) = u32::try_from(self.tiers.young_starts - YOUNG_STARTS) else {
            return Ok(false);
        };
        let among = Among::Established(priority);
        let shown = self.contenders(among, breadth).await?;
        if shown.is_empty() {
            self.tiers.young_starts = 0;
            return Ok(false);
        }
        let (before, due) = (self.starts.len(), 1 + excess / YOUNG_PER_ESTABLISHED as u32);
        self.serve(policy, among, &shown, slots.min(due)).await?;
        self.tiers.young_starts -= YOUNG_PER_ESTABLISHED * (self.starts.len() - before) as i32;
        Ok(true)
    }

    /// Asks the policy to divide `slots` among `shown`, leases what it grants, and charges for it.
    async fn serve(
        &mut self,
        policy: &Guarded,
        among: Among,
        shown: &[Contender],
        slots: u32,
    ) -> Result<Served> {
        let priority = shown[0].class.id.priority;
        let price = |contender: &Contender| {
            self.allowance
                .rulings
                .price(&contender.class.id.key, self.allowance.now)
        };
        let prices: Vec<f64> = shown.iter().map(price).collect();
        let unpriced = |(contender, price): (&Contender, &f64)| {
            Some(scaled(contender.class.last_stride?, price.recip()))
        };
        let last_strides: Vec<_> = shown.iter().zip(&prices).map(unpriced).collect();
        let mut grants = policy
            .share(&self.describe(priority, slots, shown), &last_strides)
            .await?;
        grants.sort_by_key(|grant| grant.class);
        let fills = self.fill(among, shown, &grants).await?;

        let mut waiting: Vec<_> = shown
            .iter()
            .map(|contender| Some(contender.class.pass))
            .collect();
        let (mut settled, mut young) = (Vec::new(), 0);
        for (grant, fill) in grants.iter().zip(&fills) {
            let place = grant.class as usize;
            let (contender, stride) = (&shown[place], scaled(grant.stride, prices[place]));
            let mut pass = contender.class.pass;
            for &id in &fill.taken {
                let start = self.starts.push_mut(Start {
                    priority,
                    pass,
                    stride: stride as i64,
                    id,
                });
                pass = start.next_pass();
            }
            let stays = fill.has_more && self.allowance.room(&fill.class.key) > 0;
            waiting[place] = stays.then_some(pass);
            if !stays {
                self.left.insert(fill.class.clone());
            }
            let charge = (!fill.taken.is_empty()).then(|| self.charge(contender, pass, stride));
            young += i32::from(charge.is_some() && contender.class.is_young);
            settled.push((fill.class.clone(), charge));
        }
        self.backlog.settle(&settled).await?;
        let waiting = waiting.into_iter().flatten().min();
        Ok(Served { waiting, young })
    }

    /// The `count` least-served classes that really have a task. On the way, it settles those
    /// whose cursors were out of date, as they are after a time under an ordering policy.
    async fn contenders(&mut self, among: Among, count: usize) -> Result<Vec<Contender>> {
        let mut limit = count;
        loop {
            let classes = self
                .backlog
                .least_served(self.allowance, among, &self.left, limit)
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
        among: Among,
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
            let mut tries = self.backlog.heads(self.allowance, among, &wants).await?;
            for (fill, tries) in open.iter_mut().zip(&mut tries) {
                fill.has_more = tries.len() > fill.wanted;
                tries.truncate(fill.wanted);
            }
            let ids: Vec<i64> = tries
                .iter()
                .flatten()
                .map(|head| head.position.id)
                .collect();
            let leased = self.backlog.lease(&ids).await?;
            for (fill, tries) in open.into_iter().zip(tries) {
                self.reached
                    .extend(tries.last().map(|last| (fill.class.clone(), last.position)));
                for Head {
                    position,
                    limited_type,
                    flow,
                } in tries
                    .iter()
                    .filter(|head| leased.contains(&head.position.id))
                {
                    self.allowance
                        .spend(&fill.class.key, limited_type.as_deref(), flow);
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
