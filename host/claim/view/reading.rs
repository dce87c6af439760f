//! Reads on where a view falls short.

use super::View;
use super::classes::{Gap, Shortfall};
use super::lane::Lane;
use crate::Result;
use crate::claim::Allowance;
use crate::model::backlog::Position;
use crate::store::{Appetite, ClassRow, LineRow, Page, Search};

/// Each further read is as large as all before it, up to this.
const LARGEST_STEP: usize = 2000;

/// Past this many chores a dispatch reads no more classes. It writes what it has found, and the
/// next one goes on, so that no transaction grows with the number of keys.
const MOST_CHORES: usize = 5000;

/// A read also serves this many tasks of the claims still to come.
const LOOK_AHEAD: usize = 64;

/// A reader's search, which borrows only that part of the view.
macro_rules! search {
    ($view:ident, $reader:ident) => {
        Search {
            queue: $view.queue,
            filter: &$view.readers[$reader].filter,
            by_age: $view.by_age,
            among: $view.readers[$reader].among,
            now: Some($view.now),
        }
    };
}

impl View<'_> {
    pub(super) async fn read_line(
        &mut self,
        reader: usize,
        wanted: usize,
        allowance: &mut Allowance<'_>,
    ) -> Result<()> {
        let front = &self.readers[reader].front;
        let wanted = (wanted + self.look_ahead()).max(front.all().len().min(LARGEST_STEP));
        let page = self
            .tx
            .read_line(search!(self, reader), front.unread(), wanted)
            .await?;
        self.add_line(reader, page, allowance);
        Ok(())
    }

    /// Reads the tasks that the watchdog wants started, unless that is done.
    pub(super) async fn read_overdue(
        &mut self,
        reader: usize,
        allowance: &mut Allowance<'_>,
    ) -> Result<()> {
        if self.has_overdue && self.readers[reader].overdue.is_none() {
            let mut rows = self.tx.read_overdue(search!(self, reader)).await?;
            self.meet_line(&mut rows, allowance);
            self.readers[reader].overdue = Some(rows);
        }
        Ok(())
    }

    /// Reads at least `wanted` more classes, with about `tasks` tasks. Returns false, having read
    /// nothing, if this dispatch has enough chores.
    pub(super) async fn read_classes(
        &mut self,
        reader: usize,
        wanted: usize,
        tasks: usize,
        allowance: &mut Allowance<'_>,
    ) -> Result<bool> {
        if self.chores > MOST_CHORES {
            return Ok(false);
        }
        let listed = &self.readers[reader].classes.listed;
        let appetite = Appetite {
            classes: wanted.max(listed.len()).min(LARGEST_STEP) + 1,
            served: wanted,
            tasks,
        };
        let after = listed.last().map(|last| &last.stored);
        let page = self
            .tx
            .read_classes(search!(self, reader), after, appetite)
            .await?;
        self.add_classes(reader, page, allowance);
        Ok(true)
    }

    /// Reads the lanes and tasks that merges lack: all the tasks in one round trip.
    pub(super) async fn fill_gaps(
        &mut self,
        reader: usize,
        shortfalls: &[Shortfall],
        allowance: &mut Allowance<'_>,
    ) -> Result<()> {
        let (mut lanes, mut wants) = (Vec::new(), Vec::new());
        for Shortfall { tasks, gaps } in shortfalls {
            let wanted = tasks + self.look_ahead();
            for (age, gap) in gaps.iter().enumerate() {
                // The oldest gap may hide all that is wanted. The others get a share.
                let wanted = if age == 0 {
                    wanted
                } else {
                    wanted / gaps.len() + 2
                };
                match *gap {
                    Gap::Tasks { class, lane, from } => {
                        let known = &self.readers[reader].classes.listed[class].lanes[lane];
                        lanes.push((class, lane));
                        wants.push((
                            known.address,
                            from,
                            wanted.max(known.tasks.len().min(LOOK_AHEAD)),
                        ));
                    }
                    Gap::Lanes { class, from } if age == 0 => {
                        self.read_lanes(reader, class, from, wanted, allowance)
                            .await?
                    }
                    Gap::Lanes { .. } | Gap::Classes => {}
                }
            }
        }
        if !wants.is_empty() {
            let pages = self.tx.read_tasks(&wants, self.now).await?;
            for (((class, lane), (_, from, _)), page) in lanes.into_iter().zip(wants).zip(pages) {
                self.readers[reader].classes.listed[class].lanes[lane].extend(from, page);
            }
        }
        Ok(())
    }

    async fn read_lanes(
        &mut self,
        reader: usize,
        class: usize,
        from: Position,
        wanted: usize,
        allowance: &mut Allowance<'_>,
    ) -> Result<()> {
        let listed = &self.readers[reader].classes.listed[class];
        let wanted = wanted.max(listed.lanes.len().min(LARGEST_STEP));
        let (key, closed) = (
            &listed.stored.id.key,
            Vec::from_iter(allowance.closed_types()),
        );
        let page = self
            .tx
            .read_lanes(
                search!(self, reader),
                key,
                (from, listed.last_rank()),
                &closed,
                wanted,
            )
            .await?;
        page.items
            .iter()
            .for_each(|lane| allowance.learn_flow(key, &lane.flow));
        self.readers[reader].classes.listed[class].add_lanes(page);
        Ok(())
    }

    pub(super) fn add_line(
        &mut self,
        reader: usize,
        mut page: Page<LineRow>,
        allowance: &mut Allowance<'_>,
    ) {
        self.meet_line(&mut page.items, allowance);
        let reader = &mut self.readers[reader];
        reader.front.extend(page.items, page.ended, &reader.filter);
    }

    pub(super) fn add_classes(
        &mut self,
        reader: usize,
        page: Page<ClassRow>,
        allowance: &mut Allowance<'_>,
    ) {
        self.readers[reader].classes.ended = page.ended;
        for ClassRow {
            class,
            mut key,
            lanes,
        } in page.items
        {
            self.meet(&mut key, allowance);
            lanes
                .items
                .iter()
                .for_each(|lane| allowance.learn_flow(&key.key, &lane.flow));
            let classes = &mut self.readers[reader].classes;
            let charged = self.settled.get_key_value(&class.id);
            let is_stale = classes.add(class, lanes).lanes.iter().all(Lane::is_stale);
            self.chores += usize::from(is_stale || allowance.room(&key.key) == 0);
            if let Some((class, Some(charge))) = charged {
                classes.charge(class, charge);
            }
        }
    }

    fn look_ahead(&self) -> usize {
        self.slots_left.min(LOOK_AHEAD)
    }
}
