//! Turns what a view's claims decided into what must be written.

use std::collections::HashMap;

use super::View;
use crate::claim::Allowance;
use crate::model::backlog::{Position, Tiers};
use crate::store::{ClassChange, Decisions, KeyHold, LaneMove, SpentBucket};

impl View<'_> {
    pub(in crate::claim) fn decisions(
        &self,
        allowance: &Allowance<'_>,
        tiers: Option<Tiers>,
    ) -> Decisions {
        // Several filters may have read the same class or lane.
        let (mut classes, mut lanes) = (HashMap::new(), HashMap::<_, Position>::new());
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
                if let Some(place) = lane.cleared_up_to(&self.taken) {
                    let furthest = lanes.entry(lane.address).or_insert(place);
                    *furthest = place.max(*furthest);
                    changed = true;
                }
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

        let lane_move = |(address, from): (_, Position)| LaneMove {
            address,
            from_at: from.available_at,
            from_id: from.id,
        };
        Decisions {
            tiers,
            lanes: lanes.into_iter().map(lane_move).collect(),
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
