//! What a sharing policy is shown: the classes of lowest pass, and the next tasks of each.

use std::collections::HashSet;

use super::Turn;
use crate::Result;
use crate::claim::Allowance;
use crate::claim::view::classes::{Shortfall, Spot};
use crate::model::backlog::{Among, Class, ClassId, Head, Position, Want};
use crate::store::Queued;

impl Turn<'_, '_> {
    pub(super) async fn least_served_classes(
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

    pub(super) async fn heads_of_classes(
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
}
