//! Turns among the flows of one class, within a dispatch. `flows.sql` keeps them between dispatches.

use std::collections::{HashMap, HashSet, VecDeque};

use super::classes::{Gap, Listed, Merge, Shortfall, Spot};
use super::lane::{Lane, Next};
use crate::model::backlog::ClassId;
use crate::store::FlowTurn;

/// `settle_classes.sql` keeps the turn before this for the flows that arrive next.
const FIRST_TURN: i64 = 2;

/// The flows that this dispatch has served, each with its latest turn.
#[derive(Default)]
pub(super) struct Turns {
    by_class: HashMap<ClassId, HashMap<String, i64>>,
    count: i64,
}

/// One flow's place in the round.
struct Flow {
    room: u32,
    /// Each of its lanes, with the index from which to look for that one's next task.
    lanes: Vec<(usize, usize)>,
}

/// Those that have yet to be served go by their stored ranks, as do those that have not been read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank<'a> {
    Stored(Option<&'a str>),
    Unlisted,
    Served(i64),
}

impl Turns {
    pub fn serve(&mut self, class: ClassId, flow: String) {
        let flows = self.by_class.entry(class).or_default();
        flows.insert(flow, FIRST_TURN + self.count);
        self.count += 1;
    }

    pub fn of(&self, class: &ClassId, flow: &str) -> Option<i64> {
        self.by_class.get(class)?.get(flow).copied()
    }

    pub fn all(&self) -> Vec<FlowTurn> {
        let turns = self.by_class.iter().flat_map(|(class, flows)| {
            flows.iter().map(|(flow, turn)| FlowTurn {
                key: class.key.clone(),
                priority: class.priority,
                flow: flow.clone(),
                turn: *turn,
            })
        });
        turns.collect()
    }

    /// The next tasks of the class at `place`, one from each flow in turn, without the `refused`.
    pub fn merge(
        &self,
        (place, class): (usize, &Listed),
        merge: Merge<'_>,
        refused: &HashSet<i64>,
    ) -> Result<Vec<Spot>, Shortfall> {
        let mut round = self.round(class, merge);
        let (mut spots, mut shortfall) = (Vec::new(), None::<Shortfall>);
        while spots.len() < merge.limit
            && let Some(flow) = round.pop_front()
        {
            let gap = match flow {
                None => Gap::Lanes {
                    class: place,
                    from: class.stored.due,
                },
                Some(mut flow) => match flow.take(&class.lanes, merge.taken, refused) {
                    Some((lane, Next::Task(index))) => {
                        spots.push(Spot {
                            class: place,
                            lane,
                            index,
                        });
                        round.extend((flow.room > 0).then_some(Some(flow)));
                        continue;
                    }
                    Some((lane, Next::Unread(from))) => Gap::Tasks {
                        class: place,
                        lane,
                        from,
                    },
                    Some((_, Next::End)) | None => continue,
                },
            };
            let first = || Shortfall {
                tasks: merge.limit - spots.len(),
                gaps: Vec::new(),
            };
            shortfall.get_or_insert_with(first).gaps.push(gap);
        }
        shortfall.map_or(Ok(spots), Err)
    }

    /// The flows that may start a task, in order. `None` stands for those that have not been read.
    fn round(&self, class: &Listed, Merge { allowance, .. }: Merge<'_>) -> VecDeque<Option<Flow>> {
        let id = &class.stored.id;
        let mut flows = HashMap::<&str, (Rank, Flow)>::new();
        for (place, lane) in class.lanes.iter().enumerate() {
            let room = allowance.flow_room(&id.key, &lane.flow);
            if room == 0 || !lane.capable || allowance.is_closed(&lane.task_type) {
                continue;
            }
            let rank =
                (self.of(id, &lane.flow)).map_or(Rank::Stored(lane.rank.as_deref()), Rank::Served);
            let lanes = Vec::new();
            let (lowest, flow) = flows
                .entry(&lane.flow)
                .or_insert((rank, Flow { room, lanes }));
            *lowest = rank.min(*lowest);
            flow.lanes.push((place, 0));
        }
        let listed = flows.into_values().map(|(rank, flow)| (rank, Some(flow)));
        let unlisted = class.unlisted.map(|_| (Rank::Unlisted, None));
        let mut round: Vec<_> = listed.chain(unlisted).collect();
        round.sort_unstable_by_key(|(rank, _)| *rank);
        round.into_iter().map(|(_, flow)| flow).collect()
    }
}

impl Flow {
    /// Its oldest task and that one's lane, or a lane that must be read on to tell.
    fn take(
        &mut self,
        lanes: &[Lane],
        taken: &HashSet<i64>,
        refused: &HashSet<i64>,
    ) -> Option<(usize, Next)> {
        let nexts = self.lanes.iter_mut().filter_map(|cursor| {
            let lane = &lanes[cursor.0];
            loop {
                match lane.onward(cursor.1, taken) {
                    Next::Task(index) if refused.contains(&lane.tasks[index].position.id) => {
                        cursor.1 = index + 1
                    }
                    next @ Next::Task(index) => {
                        return Some((lane.tasks[index].position, cursor, next));
                    }
                    next @ Next::Unread(from) => return Some((from, cursor, next)),
                    Next::End => return None,
                }
            }
        });
        let (_, cursor, next) = nexts.min_by_key(|(position, ..)| *position)?;
        if let Next::Task(index) = next {
            cursor.1 = index + 1;
            self.room -= 1;
        }
        Some((cursor.0, next))
    }
}
