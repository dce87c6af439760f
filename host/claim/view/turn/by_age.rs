//! What an ordering policy is shown: the queue's ready tasks, oldest first.

use super::{Turn, ready};
use crate::Result;
use crate::claim::Allowance;
use crate::claim::view::classes::{Gap, Spot};
use crate::model::backlog::{Position, Ready};
use crate::store::Stretch;

impl Turn<'_, '_> {
    pub(super) async fn oldest_tasks(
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

    pub(super) async fn skip_incapable_batches(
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
}
