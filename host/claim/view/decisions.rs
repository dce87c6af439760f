//! Turns what a view's claims decided into what must be written.

use std::collections::HashMap;

use super::View;
use crate::claim::Allowance;
use crate::model::backlog::Tiers;
use crate::store::{ClassChange, Decisions, KeyHold, LaneMove, SpentBucket};

impl View<'_> {
    pub(in crate::claim) fn decisions(
        &self,
        allowance: &Allowance<'_>,
        tiers: Option<Tiers>,
    ) -> Decisions {
        // Several filters may have read the same class or lane.
        let (mut classes, mut lanes) = (HashMap::new(), HashMap::<_, LaneMove>::new());
        for class in self
            .readers
            .iter()
            .flat_map(|reader| &reader.classes.listed)
        {
            let settled = self.settled.get(&class.stored.id);
            // When a class goes to sleep bears on its next turn, so sharing leaves that to its rounds.
            if !self.by_age && settled.is_none() {
                continue;
            }
            let mut changed = settled.is_some();
            for lane in &class.lanes {
                let (id, cleared) = (&class.stored.id, lane.cleared_up_to(&self.taken));
                let held = allowance.flow_room(&id.key, &lane.flow) == 0;
                let Some(from) = cleared.or(held.then_some(lane.head)) else {
                    continue;
                };
                let is_behind = |other: &LaneMove| {
                    (other.from_at, other.from_id) < (from.available_at, from.id)
                };
                if lanes.get(&lane.address).is_none_or(is_behind) {
                    let moved = LaneMove {
                        address: lane.address,
                        from_at: from.available_at,
                        from_id: from.id,
                        turn: self.turns.of(id, &lane.flow),
                        held,
                    };
                    lanes.insert(lane.address, moved);
                }
                changed = true;
            }
            if changed {
                classes.insert(class.stored.address, settled.cloned().flatten());
            }
        }

        let Allowance {
            controls,
            usage,
            now,
            ..
        } = allowance;
        let (mut holds, mut buckets) = (Vec::new(), Vec::new());
        for key in &self.known_keys {
            if allowance.room(key) == 0 {
                let until = allowance.room_at(key);
                holds.push(KeyHold {
                    key: key.clone(),
                    until,
                });
            }
            let spent_now = usage.buckets.get(key).filter(|bucket| bucket.at == *now);
            if let Some((bucket, rate)) = spent_now.zip(controls.of(key).rate) {
                buckets.push(SpentBucket {
                    key: key.clone(),
                    spent: bucket.spent,
                    full_at: bucket.full_at(rate),
                });
            }
        }

        Decisions {
            tiers,
            lanes: lanes.into_values().collect(),
            turns: self.turns.all(),
            classes: classes
                .into_iter()
                .map(|(address, charge)| ClassChange { address, charge })
                .collect(),
            holds,
            buckets,
            rulings: allowance.rulings.spent(),
            rescued: self.rescued(),
            requests: Vec::new(),
        }
    }
}
