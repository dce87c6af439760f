//! One claim's turn at a view: the [`Backlog`] that the deciding code sees.

use std::collections::{HashMap, HashSet};

use super::classes::{Classes, Gap, Merge, Shortfall, Spot};
use super::{Reader, View};
use crate::Result;
use crate::claim::Allowance;
use crate::claim::backlog::Backlog;
use crate::claim::decide;
use crate::model::Claim;
use crate::model::backlog::{Among, Charge, Class, ClassId, Head, Position, Ready, Tiers, Want};
use crate::policy::{Fairness, Guarded};
use crate::store::{Address, Queued, Stretch, TaskRow};

/// How a claim's turn ended.
pub(in crate::claim) enum Served {
    /// In the order in which to start them.
    Tasks(Vec<(i64, Address)>),
    Nothing,
    /// This dispatch cannot tell, or has no room. The next one must try.
    Later,
}

struct Turn<'v, 'a> {
    view: &'v mut View<'a>,
    /// The reader of the classes that were last asked for.
    reader: usize,
    claim: &'v Claim,
    /// The tasks that the deciding code has been shown, and so may lease.
    shown: HashMap<i64, Queued>,
    /// The class and flow of those among them whose flows take turns.
    flows: HashMap<i64, (ClassId, String)>,
    /// Those that it asked for and could not have.
    refused: HashSet<i64>,
    has_skipped: bool,
    /// The dispatch can do no more for this claim, so the queue seems to end here.
    cut_short: bool,
}

impl View<'_> {
    /// Decides one claim, after all that came before it.
    pub(in crate::claim) async fn serve(
        &mut self,
        claim: &Claim,
        policy: &Guarded,
        allowance: &mut Allowance<'_>,
        tiers: &mut Tiers,
    ) -> Result<Served> {
        let reader = self.reader_for(&claim.filter, Among::All);
        self.slots_left = self.slots_left.saturating_sub(claim.max as usize);
        let slots = self.affordable(reader, claim.max);
        if slots < claim.max && !self.taken.is_empty() {
            return Ok(Served::Later);
        }
        let fairness = if self.by_age {
            Fairness::Ordering
        } else {
            Fairness::Sharing
        };
        let mut turn = Turn {
            view: self,
            reader,
            claim,
            shown: HashMap::new(),
            flows: HashMap::new(),
            refused: HashSet::new(),
            has_skipped: false,
            cut_short: false,
        };
        let ids = decide(&mut turn, policy, fairness, allowance, tiers, slots).await?;
        Ok(match (ids.is_empty(), turn.cut_short) {
            (false, _) => Served::Tasks(
                ids.into_iter()
                    .map(|id| (id, turn.shown[&id].address))
                    .collect(),
            ),
            (true, false) => Served::Nothing,
            (true, true) => Served::Later,
        })
    }

    /// How many of `slots` fit in the bytes that are left, were the policy to choose the largest tasks.
    /// Asking it for fewer is fairer than cutting off its answer.
    fn affordable(&self, reader: usize, slots: u32) -> u32 {
        let Reader { front, classes, .. } = &self.readers[reader];
        let lanes = classes.listed.iter().flat_map(|class| &class.lanes);
        let tasks = front.all().chain(lanes.flat_map(|lane| &lane.tasks));
        let mut sizes: Vec<u64> = tasks.map(|task| task.payload_bytes.into()).collect();
        if sizes.iter().sum::<u64>() <= self.bytes_left {
            return slots;
        }
        sizes.sort_unstable();
        let mut total = 0;
        let fit = sizes.iter().rev().take_while(|size| {
            total += **size;
            total <= self.bytes_left
        });
        (fit.count() as u32).clamp(1, slots)
    }
}

impl Turn<'_, '_> {
    fn classes(&self) -> &Classes {
        &self.view.readers[self.reader].classes
    }

    fn look_among(&mut self, among: Among) {
        self.reader = self.view.reader_for(&self.claim.filter, among);
    }

    fn merge<'m>(
        &'m self,
        allowance: &'m Allowance<'m>,
        from: Position,
        limit: usize,
        capable_only: bool,
    ) -> Merge<'m> {
        Merge {
            allowance,
            from,
            limit,
            capable_only,
            taken: &self.view.taken,
        }
    }

    /// A class's next tasks that the worker is capable of, after the last that this claim has tried.
    fn next_of_class(
        &self,
        allowance: &Allowance<'_>,
        place: usize,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Spot>, Shortfall> {
        let (class, from) = (
            &self.classes().listed[place],
            after.map_or(Position::FIRST, Position::next),
        );
        let merge = self.merge(allowance, from, limit, true);
        match class.has_flows() {
            true => self.view.turns.merge((place, class), merge, &self.refused),
            false => self.classes().merge_class(place, merge),
        }
    }

    /// Lets the deciding code lease a task of a class.
    fn show(&mut self, spot: Spot, allowance: &Allowance<'_>) -> Head {
        let classes = &self.view.readers[self.reader].classes;
        let (class, task) = (&classes.listed[spot.class], classes.task(spot));
        let lane = &class.lanes[spot.lane];
        self.shown.insert(task.position.id, *task);
        if class.has_flows() {
            self.flows.insert(
                task.position.id,
                (class.stored.id.clone(), lane.flow.clone()),
            );
        }
        Head {
            position: task.position,
            limited_type: allowance.rulings.limited(&lane.task_type),
            flow: lane.flow.clone(),
        }
    }

    /// The oldest tasks of all open lanes, from `from` on. Empty if the claim is cut short.
    async fn merge_lanes(
        &mut self,
        allowance: &mut Allowance<'_>,
        from: Position,
        limit: usize,
        capable_only: bool,
    ) -> Result<Vec<Spot>> {
        while !self.cut_short {
            let open = |key: &str| allowance.room(key) > 0;
            let shortfall = match self
                .classes()
                .merge_all(open, self.merge(allowance, from, limit, capable_only))
            {
                Ok(spots) => return Ok(spots),
                Err(shortfall) => shortfall,
            };
            match shortfall.gaps[0] {
                Gap::Classes => {
                    let wanted = shortfall.tasks;
                    self.cut_short = !self
                        .view
                        .read_classes(self.reader, wanted, wanted, allowance)
                        .await?;
                }
                Gap::Tasks { .. } | Gap::Lanes { .. } => {
                    self.view
                        .fill_gaps(self.reader, &[shortfall], allowance)
                        .await?
                }
            }
        }
        Ok(Vec::new())
    }

    fn describe(&self, place: usize, head: Option<&Spot>, allowance: &Allowance<'_>) -> Class {
        let listed = &self.classes().listed[place];
        let stored = &listed.stored;
        // Where flows take turns, the next task need not be the oldest.
        let oldest = |task: &Queued| {
            if listed.has_flows() {
                stored.due
            } else {
                task.position
            }
        };
        let charge = self.view.settled.get(&stored.id).and_then(Option::as_ref);
        let head = head.map(|spot| self.classes().task(*spot));
        Class {
            id: stored.id.clone(),
            pass: charge.map_or(stored.pass, |charge| charge.pass),
            is_young: charge.is_none() && stored.turn <= 0,
            last_stride: charge.map(|charge| charge.stride).or(stored.stride),
            mean_run_us: stored.mean_run_us,
            failure_rate: stored.failure_rate,
            running: allowance.usage.running(&stored.id.key),
            head: head.map(|task| (oldest(task).available_at, task.weight)),
        }
    }

    /// Those of `ids` that the hosting server allows, and that a careful dispatch can lock.
    async fn available(&mut self, mut ids: Vec<i64>) -> Result<Vec<i64>> {
        if let Some(check) = &self.claim.eligibility {
            let mut eligible = HashSet::new();
            for TaskRow { task, .. } in self.view.tx.find(&ids).await? {
                let id = task.id;
                if check(task).await {
                    eligible.insert(id);
                }
            }
            ids.retain(|id| eligible.contains(id));
        }
        if self.view.careful && !ids.is_empty() {
            let tasks: Vec<_> = ids.iter().map(|id| (*id, self.shown[id].address)).collect();
            let locked: HashSet<i64> = self.view.tx.lock_ready(&tasks).await?.into_iter().collect();
            self.view.met_locked_task |= locked.len() < ids.len();
            ids.retain(|id| locked.contains(id));
        }
        Ok(ids)
    }
}

impl Backlog for Turn<'_, '_> {
    async fn oldest(
        &mut self,
        allowance: &mut Allowance<'_>,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Ready>> {
        let mut from = after.map_or(Position::FIRST, Position::next);
        let mut found = Vec::new();
        while !self.cut_short {
            let (front, taken) = (&mut self.view.readers[self.reader].front, &self.view.taken);
            for (task, kind) in front
                .candidates(from, allowance, taken)
                .take(limit - found.len())
            {
                self.shown.insert(task.position.id, *task);
                found.push(ready(
                    task,
                    &kind.key,
                    &kind.task_type,
                    &kind.flow,
                    kind.capable,
                ));
            }
            if found.len() == limit || front.ended {
                break;
            }
            from = from.max(front.unread().unwrap_or(from));
            if !front.is_obstructed(allowance, taken) {
                self.view
                    .read_line(self.reader, limit - found.len(), allowance)
                    .await?;
                continue;
            }
            for spot in self
                .merge_lanes(allowance, from, limit - found.len(), false)
                .await?
            {
                let class = &self.classes().listed[spot.class];
                let (lane, task) = (&class.lanes[spot.lane], *self.classes().task(spot));
                found.push(ready(
                    &task,
                    &class.stored.id.key,
                    &lane.task_type,
                    &lane.flow,
                    lane.capable,
                ));
                self.shown.insert(task.position.id, task);
            }
            break;
        }
        // Part of a batch would be ordered differently from the whole.
        Ok(if self.cut_short { Vec::new() } else { found })
    }

    async fn skip_batches(
        &mut self,
        allowance: &mut Allowance<'_>,
        after: Position,
        size: usize,
    ) -> Result<Option<Position>> {
        let (front, from) = (&mut self.view.readers[self.reader].front, after.next());
        if front.ended || !front.is_obstructed(allowance, &self.view.taken) {
            return Ok(Some(after));
        }
        let Some(&capable) = self.merge_lanes(allowance, from, 1, true).await?.first() else {
            return Ok(None);
        };
        // Postgres would still count what other filters have taken in this dispatch.
        let mut readers = self.view.readers.iter().enumerate();
        if readers.any(|(place, other)| place != self.reader && other.has_taken) {
            self.cut_short = true;
            return Ok(None);
        }

        let (capable, now) = (self.classes().task(capable).position, self.view.now);
        let open = self.classes().listed.iter().flat_map(|class| {
            let lanes = class.lanes.iter();
            lanes.filter(|lane| allowance.admits(&class.stored.id.key, &lane.task_type, &lane.flow))
        });
        let stretches: Vec<_> = open
            .filter(|lane| {
                !lane.capable && lane.head < capable && lane.head.priority >= from.priority
            })
            .map(|lane| Stretch {
                lane: lane.address,
                from: from.max(lane.head),
                to: capable.min(Position {
                    available_at: now,
                    id: i64::MAX,
                    ..lane.head
                }),
            })
            .collect();
        // Only the first skip of a claim starts near the lanes' heads, from where counts are kept.
        let remember = !std::mem::replace(&mut self.has_skipped, true);
        let (count, mut last) = self
            .view
            .tx
            .count_tasks(&stretches, size, remember, now)
            .await?;
        last.sort_unstable_by_key(|task| task.position);
        let end_of_batch = last
            .iter()
            .rev()
            .nth(count % size)
            .filter(|_| count >= size);
        Ok(Some(end_of_batch.map_or(after, |task| task.position)))
    }

    async fn least_served(
        &mut self,
        allowance: &mut Allowance<'_>,
        among: Among,
        left: &HashSet<ClassId>,
        limit: usize,
    ) -> Result<Vec<Class>> {
        self.look_among(among);
        loop {
            let classes = self.classes();
            // A class that is not read yet could stand anywhere after the last one that is.
            let last_read = classes.listed.last().map(|last| last.stored_rank());
            let known = classes
                .ranked
                .iter()
                .take_while(|(rank, _)| classes.ended || Some(*rank) <= last_read);
            let (mut found, mut shortfalls, mut spent) = (Vec::new(), Vec::new(), Vec::new());
            for &(rank, place) in known {
                let id = &classes.listed[place].stored.id;
                if found.len() + shortfalls.len() == limit {
                    break;
                } else if allowance.room(&id.key) == 0 {
                    spent.push((rank, place));
                    continue;
                }
                match self.next_of_class(allowance, place, None, 1) {
                    // What this claim was refused, a later one may get.
                    Ok(head)
                        if head.is_empty()
                            && self.view.settled.contains_key(id)
                            && self.refused.is_empty() =>
                    {
                        spent.push((rank, place))
                    }
                    _ if left.contains(id) => {}
                    Ok(head) => found.push(self.describe(place, head.first(), allowance)),
                    Err(shortfall) => shortfalls.push(shortfall),
                }
            }
            let classes = &mut self.view.readers[self.reader].classes;
            spent
                .iter()
                .for_each(|entry| _ = classes.ranked.remove(entry));

            if !shortfalls.is_empty() {
                self.view
                    .fill_gaps(self.reader, &shortfalls, allowance)
                    .await?;
            } else if found.len() == limit || classes.ended || self.cut_short {
                return Ok(found);
            } else {
                let tasks = self.claim.max as usize;
                self.cut_short = !self
                    .view
                    .read_classes(self.reader, limit, tasks, allowance)
                    .await?;
            }
        }
    }

    async fn heads(
        &mut self,
        allowance: &mut Allowance<'_>,
        among: Among,
        wants: &[Want<'_>],
    ) -> Result<Vec<Vec<Head>>> {
        self.look_among(among);
        loop {
            let (mut heads, mut shortfalls) = (Vec::new(), Vec::new());
            for Want {
                class,
                after,
                limit,
            } in wants
            {
                match self.next_of_class(
                    allowance,
                    self.classes().places[*class],
                    *after,
                    *limit as usize,
                ) {
                    Ok(spots) => heads.push(spots),
                    Err(shortfall) => shortfalls.push(shortfall),
                }
            }
            if shortfalls.is_empty() {
                let mut show = |spot| self.show(spot, allowance);
                return Ok(heads
                    .into_iter()
                    .map(|spots| spots.into_iter().map(&mut show).collect())
                    .collect());
            }
            self.view
                .fill_gaps(self.reader, &shortfalls, allowance)
                .await?;
        }
    }

    async fn overdue(&mut self, allowance: &mut Allowance<'_>) -> Result<Vec<Ready>> {
        self.look_among(Among::All);
        self.view.read_overdue(self.reader, allowance).await?;
        let mut found = Vec::new();
        for row in self.view.readers[self.reader].overdue.iter().flatten() {
            for task in row
                .tasks
                .iter()
                .filter(|task| !self.view.taken.contains(&task.position.id))
            {
                self.shown.insert(task.position.id, *task);
                found.push(ready(
                    task,
                    &row.key.key,
                    &row.task_type,
                    &row.flow.name,
                    row.capable,
                ));
            }
        }
        Ok(found)
    }

    async fn lease(&mut self, ids: &[i64]) -> Result<HashSet<i64>> {
        let mut leased = HashSet::with_capacity(ids.len());
        let mut untaken = ids.to_vec();
        // A key and its type may both have named one task as overdue.
        untaken.retain(|id| !self.view.taken.contains(id));
        for id in self.available(untaken).await? {
            let bytes = self.shown[&id].payload_bytes.into();
            if bytes > self.view.bytes_left && !self.view.taken.is_empty() {
                self.cut_short = true;
                break;
            }
            self.view.bytes_left = self.view.bytes_left.saturating_sub(bytes);
            self.view.taken.insert(id);
            leased.insert(id);
            if let Some((class, flow)) = self.flows.remove(&id) {
                self.view.turns.serve(class, flow);
            }
        }
        if leased.len() < ids.len() {
            self.refused
                .extend(ids.iter().filter(|id| !leased.contains(id)));
        }
        self.view.readers[self.reader].has_taken |= !leased.is_empty();
        Ok(leased)
    }

    async fn settle(&mut self, classes: &[(ClassId, Option<Charge>)]) -> Result<()> {
        for (class, charge) in classes {
            let latest = self.view.settled.entry(class.clone()).or_default();
            if let Some(charge) = charge {
                *latest = Some(charge.clone());
                self.view
                    .readers
                    .iter_mut()
                    .for_each(|reader| reader.classes.charge(class, charge));
            }
        }
        Ok(())
    }

    fn is_cut_short(&self) -> bool {
        self.cut_short
    }
}

fn ready(task: &Queued, key: &str, task_type: &str, flow: &str, capable: bool) -> Ready {
    Ready {
        position: task.position,
        key: key.into(),
        task_type: task_type.into(),
        flow: flow.into(),
        weight: task.weight,
        attempts: task.attempts,
        deadline: task.deadline,
        capable,
    }
}
