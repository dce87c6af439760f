//! The classes that one filter reaches, as far as they have been read, and the merge of their lanes.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap, HashSet};

use super::lane::{Lane, Next};
use crate::claim::Allowance;
use crate::model::backlog::{Charge, ClassId, Position};
use crate::store::{LaneRow, Page, Queued, StoredClass};

/// Tier, pass and turn.
pub(super) type Rank = (u8, i64, i64);

#[derive(Default)]
pub(super) struct Classes {
    /// In the order in which they were read: by rank, or under an ordering policy by age.
    pub listed: Vec<Listed>,
    /// Whether no class comes after them.
    pub ended: bool,
    pub places: HashMap<ClassId, usize>,
    /// The places of those that may yet have a task, by their ranks as the charges so far leave them.
    pub ranked: BTreeSet<(Rank, usize)>,
}

pub(super) struct Listed {
    pub stored: StoredClass,
    pub lanes: Vec<Lane>,
    /// Where the heads of the lanes that are not read yet begin, if there are any.
    pub unlisted: Option<Position>,
    rank: Rank,
}

/// Where a task is among [`Classes`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Spot {
    pub class: usize,
    pub lane: usize,
    pub index: usize,
}

/// Which tasks to merge.
#[derive(Clone, Copy)]
pub(super) struct Merge<'a> {
    pub from: Position,
    pub limit: usize,
    pub capable_only: bool,
    pub taken: &'a HashSet<i64>,
    /// It says which types are closed, and which flows are at their caps.
    pub allowance: &'a Allowance<'a>,
}

/// What must be read before a merge can go on, in order of age.
pub(super) struct Shortfall {
    /// How many tasks the merge still needs.
    pub tasks: usize,
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    Tasks {
        class: usize,
        lane: usize,
        from: Position,
    },
    Lanes {
        class: usize,
        from: Position,
    },
    Classes,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Task(Spot),
    Gap(Gap),
}

impl Listed {
    pub fn add_lanes(&mut self, page: Page<LaneRow>) {
        let last_head = page.items.iter().map(|lane| lane.head).max();
        self.unlisted = last_head.filter(|_| !page.ended).map(Position::next);
        self.lanes.extend(page.items.into_iter().map(Lane::new));
    }

    /// The highest rank that has been read, if the class has flows.
    pub fn last_rank(&self) -> Option<&str> {
        self.lanes
            .iter()
            .filter_map(|lane| lane.rank.as_deref())
            .max()
    }

    pub fn has_flows(&self) -> bool {
        self.lanes.first().is_some_and(|lane| lane.rank.is_some())
    }

    pub fn stored_rank(&self) -> Rank {
        (self.stored.id.priority, self.stored.pass, self.stored.turn)
    }
}

impl Classes {
    pub fn add(&mut self, stored: StoredClass, lanes: Page<LaneRow>) -> &Listed {
        let (place, rank) = (
            self.listed.len(),
            (stored.id.priority, stored.pass, stored.turn),
        );
        self.places.insert(stored.id.clone(), place);
        self.ranked.insert((rank, place));
        let listed = self.listed.push_mut(Listed {
            stored,
            lanes: Vec::new(),
            unlisted: None,
            rank,
        });
        listed.add_lanes(lanes);
        listed
    }

    /// Moves a class to the rank that `charge` gives it.
    pub fn charge(&mut self, class: &ClassId, charge: &Charge) {
        let Some(&place) = self.places.get(class) else {
            return;
        };
        let rank = (class.priority, charge.pass, charge.turn);
        let old = std::mem::replace(&mut self.listed[place].rank, rank);
        if self.ranked.remove(&(old, place)) {
            self.ranked.insert((rank, place));
        }
    }

    pub fn task(&self, spot: Spot) -> &Queued {
        &self.listed[spot.class].lanes[spot.lane].tasks[spot.index]
    }

    /// The oldest tasks of one class.
    pub fn merge_class(&self, place: usize, merge: Merge<'_>) -> Result<Vec<Spot>, Shortfall> {
        self.merge([place], None, merge)
    }

    /// The oldest tasks of all classes whose keys are `open`. They must have been read by age.
    pub fn merge_all(
        &self,
        open: impl Fn(&str) -> bool,
        merge: Merge<'_>,
    ) -> Result<Vec<Spot>, Shortfall> {
        let places =
            (0..self.listed.len()).filter(|place| open(&self.listed[*place].stored.id.key));
        let unlisted = self
            .listed
            .last()
            .map_or(Position::FIRST, |last| last.stored.due.next());
        self.merge(places, (!self.ended).then_some(unlisted), merge)
    }

    /// Each gap takes part with the earliest position that it could hide. If one comes up, the merge
    /// goes on only to find the others that matter, so that one read can fill them all.
    fn merge(
        &self,
        places: impl IntoIterator<Item = usize>,
        unlisted_classes: Option<Position>,
        Merge {
            from,
            limit,
            capable_only,
            taken,
            allowance,
        }: Merge<'_>,
    ) -> Result<Vec<Spot>, Shortfall> {
        let entry = |class, lane, next| match next {
            Next::Task(index) => {
                let spot = Spot { class, lane, index };
                Some(Reverse((self.task(spot).position, Source::Task(spot))))
            }
            Next::Unread(from) => Some(Reverse((
                from,
                Source::Gap(Gap::Tasks { class, lane, from }),
            ))),
            Next::End => None,
        };
        let mut heap = BinaryHeap::new();
        heap.extend(unlisted_classes.map(|from| Reverse((from, Source::Gap(Gap::Classes)))));
        for class in places {
            let Listed {
                stored,
                lanes,
                unlisted,
                ..
            } = &self.listed[class];
            heap.extend(
                unlisted.map(|from| Reverse((from, Source::Gap(Gap::Lanes { class, from })))),
            );
            for (place, lane) in lanes.iter().enumerate().filter(|(_, lane)| {
                (lane.capable || !capable_only)
                    && !allowance.is_closed(&lane.task_type)
                    && allowance.flow_room(&stored.id.key, &lane.flow) > 0
            }) {
                heap.extend(entry(class, place, lane.first(from, taken)));
            }
        }

        let (mut spots, mut shortfall) = (Vec::new(), None);
        while spots.len() < limit
            && let Some(Reverse((_, source))) = heap.pop()
        {
            match source {
                Source::Task(spot @ Spot { class, lane, index }) => {
                    spots.push(spot);
                    heap.extend(entry(
                        class,
                        lane,
                        self.listed[class].lanes[lane].onward(index + 1, taken),
                    ));
                }
                Source::Gap(gap) => {
                    let first = || Shortfall {
                        tasks: limit - spots.len(),
                        gaps: Vec::new(),
                    };
                    shortfall.get_or_insert_with(first).gaps.push(gap);
                }
            }
        }
        shortfall.map_or(Ok(spots), Err)
    }
}
