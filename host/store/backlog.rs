//! What a dispatch reads of a queue: its line of tasks by age, its classes, their lanes, and the
//! tasks of those. Everything here needs the queue's lock.

use std::fmt;
use std::str::FromStr;

use chrono::TimeDelta;
use serde::Serialize;
use sqlx::Row;
use sqlx::postgres::PgRow;

use super::flows::FlowRow;
use super::governors::rulings;
use super::keys::layers;
use super::rows::{column, count};
use super::script::{Inline, inline_sql};
use super::{Result, Tx, sql};
use crate::model::backlog::{Among, ClassId, Position};
use crate::model::rulings::Ruling;
use crate::model::{Bucket, Filter, Layer, Timestamp};

/// Where a row was when it was read: its `ctid`, which is good until the row changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(into = "String")]
pub(crate) struct Address {
    page: u32,
    item: u16,
}

/// A ready task, without what it shares with the rest of its lane.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Queued {
    pub address: Address,
    pub position: Position,
    pub deadline: Option<Timestamp>,
    pub attempts: u32,
    pub weight: u16,
    pub payload_bytes: u32,
}

/// Part of a list, in order.
#[derive(Debug)]
pub(crate) struct Page<T> {
    pub items: Vec<T>,
    /// Whether nothing that is due comes after it.
    pub ended: bool,
}

/// A key's settings, and what it has used of them.
#[derive(Debug)]
pub(crate) struct KeyRow {
    pub key: String,
    pub layers: Vec<Layer>,
    pub running: u32,
    pub bucket: Option<Bucket>,
    pub rulings: Vec<Ruling>,
}

/// The tasks that one lane has in a stretch of the queue's line.
#[derive(Debug)]
pub(crate) struct LineRow {
    pub key: KeyRow,
    pub task_type: String,
    pub capable: bool,
    pub flow: FlowRow,
    pub tasks: Vec<Queued>,
}

#[derive(Debug)]
pub(crate) struct ClassRow {
    pub class: StoredClass,
    pub key: KeyRow,
    pub lanes: Page<LaneRow>,
}

#[derive(Debug, Clone)]
pub(crate) struct StoredClass {
    pub address: Address,
    pub id: ClassId,
    pub pass: i64,
    pub turn: i64,
    pub stride: Option<u64>,
    pub mean_run_us: Option<f64>,
    pub failure_rate: f64,
    /// None of its tasks stands before this.
    pub due: Position,
}

#[derive(Debug)]
pub(crate) struct LaneRow {
    pub address: Address,
    pub task_type: String,
    pub capable: bool,
    pub flow: FlowRow,
    /// Its place among its class's lanes, if the class has flows. Ranks sort as text.
    pub rank: Option<String>,
    pub head: Position,
    pub tasks: Page<Queued>,
}

/// Which tasks a read looks for: those of one queue that one filter matches.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub queue: &'a str,
    pub filter: &'a Filter,
    /// Whether an ordering policy decides.
    pub by_age: bool,
    pub among: Among,
    /// `None` while the dispatch has yet to learn the time.
    pub now: Option<Timestamp>,
}

/// How much to read, as in `read_classes.sql`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Appetite {
    pub classes: usize,
    pub served: usize,
    pub tasks: usize,
}

/// The tasks of one lane from one position up to another.
pub(crate) struct Stretch {
    pub lane: Address,
    pub from: Position,
    pub to: Position,
}

impl Search<'_> {
    fn bind(self, statement: Inline) -> Inline {
        statement
            .bind("queue", self.queue)
            .bind("types", self.filter.types.as_deref())
            .bind("capabilities", self.filter.capabilities.as_slice())
            .bind("by_age", self.by_age)
            .bind("now", self.now)
    }

    pub(super) fn line(self, from: Option<Position>, wanted: usize) -> Inline {
        self.bind(inline_sql!("backlog/line"))
            .bind("from_tier", from.map(|from| i16::from(from.priority)))
            .bind("from_at", from.map(|from| from.available_at))
            .bind("from_id", from.map(|from| from.id))
            .bind("wanted", wanted as i32)
    }

    pub(super) fn classes(self, after: Option<&StoredClass>, appetite: Appetite) -> Inline {
        let (among, only_tier) = match self.among {
            Among::All => ("all", None),
            Among::Tier(tier) => ("all", Some(tier)),
            Among::Established(tier) => ("established", Some(tier)),
        };
        self.bind(inline_sql!("backlog/classes"))
            .bind("among", among)
            .bind("only_tier", only_tier.map(i16::from))
            .bind(
                "after_tier",
                after.map(|class| i16::from(class.id.priority)),
            )
            .bind("after_pass", after.map(|class| class.pass))
            .bind("after_turn", after.map(|class| class.turn))
            .bind("after_at", after.map(|class| class.due.available_at))
            .bind("after_id", after.map(|class| class.due.id))
            .bind("wanted", appetite.classes as i32)
            .bind("served", appetite.served as i32)
            .bind("slots", appetite.tasks as i32)
    }
}

impl Tx<'_> {
    pub async fn read_line(
        &mut self,
        search: Search<'_>,
        from: Option<Position>,
        wanted: usize,
    ) -> Result<Page<LineRow>> {
        self.inline(search.line(from, wanted), line).await
    }

    pub async fn read_classes(
        &mut self,
        search: Search<'_>,
        after: Option<&StoredClass>,
        appetite: Appetite,
    ) -> Result<Page<ClassRow>> {
        let read = |rows: &[PgRow]| classes(rows, search.by_age, appetite);
        self.inline(search.classes(after, appetite), read).await
    }

    /// The tasks that the watchdog wants started, one to a row.
    pub async fn read_overdue(&mut self, search: Search<'_>) -> Result<Vec<LineRow>> {
        let page = self.inline(search.bind(inline_sql!("backlog/overdue")), line);
        Ok(page.await?.items)
    }

    /// A class's lanes from `from` on, or those after `rank` where flows take turns, with about the first
    /// `wanted` of their tasks. Those of `closed` types are left out.
    pub async fn read_lanes(
        &mut self,
        search: Search<'_>,
        key: &str,
        (from, rank): (Position, Option<&str>),
        closed: &[&str],
        wanted: usize,
    ) -> Result<Page<LaneRow>> {
        let query = sql!("backlog/lanes")
            .bind("queue", search.queue)
            .bind("types", &search.filter.types)
            .bind("capabilities", &search.filter.capabilities)
            .bind("by_age", search.by_age)
            .bind("now", search.now)
            .bind("key", key)
            .bind("closed", closed)
            .bind("from_rank", rank.map(|rank| format!("{rank}00")))
            .bind("tier", i16::from(from.priority))
            .bind("from_at", from.available_at)
            .bind("from_id", from.id)
            .bind("wanted", wanted as i32);
        let mut ended = true;
        let read = |row: &PgRow| {
            ended = row.try_get("lanes_ended")?;
            lane(row, from.priority)
        };
        let items = self.all(query, read).await?;
        Ok(Page { items, ended })
    }

    /// For each lane, that many tasks from that position on.
    pub async fn read_tasks(
        &mut self,
        wants: &[(Address, Position, usize)],
        now: Timestamp,
    ) -> Result<Vec<Page<Queued>>> {
        let query = sql!("backlog/tasks")
            .bind("lanes", column(wants, |(lane, ..)| lane.to_string()))
            .bind("from_ats", column(wants, |(_, from, _)| from.available_at))
            .bind("from_ids", column(wants, |(_, from, _)| from.id))
            .bind("counts", column(wants, |(.., count)| *count as i32))
            .bind("now", now);
        let read = |row: &PgRow| {
            let place = count(row, "place")? as usize - 1;
            Ok((place, tasks(row, wants[place].1.priority)?))
        };
        let mut pages = self.all(query, read).await?;
        pages.sort_by_key(|(place, _)| *place);
        Ok(pages.into_iter().map(|(_, page)| page).collect())
    }

    /// How many tasks the stretches have in all, and the `last` ones of each. `remember` is as in
    /// `count_lane.sql`.
    pub async fn count_tasks(
        &mut self,
        stretches: &[Stretch],
        last: usize,
        remember: bool,
        now: Timestamp,
    ) -> Result<(usize, Vec<Queued>)> {
        let query = sql!("backlog/count")
            .bind(
                "lanes",
                column(stretches, |stretch| stretch.lane.to_string()),
            )
            .bind(
                "from_ats",
                column(stretches, |stretch| stretch.from.available_at),
            )
            .bind("from_ids", column(stretches, |stretch| stretch.from.id))
            .bind(
                "to_ats",
                column(stretches, |stretch| stretch.to.available_at),
            )
            .bind("to_ids", column(stretches, |stretch| stretch.to.id))
            .bind("last", last as i64)
            .bind("remember", remember)
            .bind("now", now);
        let (mut total, mut tasks) = (0, Vec::new());
        self.all(query, |row| {
            total += row.try_get::<i64, _>("count")?;
            tasks.extend(unpack(row, priority(row)?)?);
            Ok(())
        })
        .await?;
        Ok((total.max(0) as usize, tasks))
    }
}

pub(super) fn line(rows: &[PgRow]) -> Result<Page<LineRow>> {
    let read = |row: &PgRow| {
        Ok(LineRow {
            key: key(row)?,
            task_type: row.try_get("type")?,
            capable: row.try_get("capable")?,
            flow: FlowRow::read(row)?,
            tasks: unpack(row, priority(row)?)?,
        })
    };
    Ok(Page {
        items: rows.iter().map(read).collect::<Result<_>>()?,
        ended: rows
            .first()
            .map_or(Ok(true), |row| row.try_get("tasks_ended"))?,
    })
}

pub(super) fn classes(rows: &[PgRow], by_age: bool, appetite: Appetite) -> Result<Page<ClassRow>> {
    let mut items: Vec<ClassRow> = Vec::new();
    for row in rows {
        let address: Address = row.try_get::<&str, _>("class")?.parse()?;
        let lane = lane(row, priority(row)?)?;
        match items
            .last_mut()
            .filter(|last| last.class.address == address)
        {
            Some(last) => last.lanes.items.push(lane),
            None => items.push(ClassRow {
                class: class(row, address)?,
                key: key(row)?,
                lanes: Page {
                    items: vec![lane],
                    ended: row.try_get("lanes_ended")?,
                },
            }),
        }
    }
    match by_age {
        true => items.sort_by_key(|row| row.class.due),
        false => items.sort_by_key(|row| (row.class.id.priority, row.class.pass, row.class.turn)),
    }
    let ended = items.len() < appetite.classes;
    Ok(Page { items, ended })
}

pub(super) fn key(row: &PgRow) -> Result<KeyRow> {
    let spent = row.try_get::<Option<f64>, _>("spent")?;
    let bucket = spent.zip(row.try_get("spent_at")?);
    Ok(KeyRow {
        key: row.try_get("class_key")?,
        layers: layers(row)?,
        running: row
            .try_get::<Option<i64>, _>("running")?
            .unwrap_or(0)
            .max(0) as u32,
        bucket: bucket.map(|(spent, at)| Bucket { spent, at }),
        rulings: rulings(row)?,
    })
}

fn class(row: &PgRow, address: Address) -> Result<StoredClass> {
    let priority = priority(row)?;
    Ok(StoredClass {
        address,
        id: ClassId {
            priority,
            key: row.try_get("class_key")?,
        },
        pass: row.try_get("pass")?,
        turn: row.try_get("turn")?,
        stride: row
            .try_get::<Option<i64>, _>("stride")?
            .map(|stride| stride as u64),
        mean_run_us: row.try_get("mean_run_us")?,
        failure_rate: row.try_get("failure_rate")?,
        due: Position {
            priority,
            available_at: row.try_get("due_at")?,
            id: row.try_get("due_id")?,
        },
    })
}

fn lane(row: &PgRow, priority: u8) -> Result<LaneRow> {
    Ok(LaneRow {
        address: row.try_get::<&str, _>("lane")?.parse()?,
        task_type: row.try_get("type")?,
        capable: row.try_get("capable")?,
        flow: FlowRow::read(row)?,
        rank: row.try_get("rank")?,
        head: Position {
            priority,
            available_at: row.try_get("head_at")?,
            id: row.try_get("head_id")?,
        },
        tasks: tasks(row, priority)?,
    })
}

fn tasks(row: &PgRow, priority: u8) -> Result<Page<Queued>> {
    Ok(Page {
        items: unpack(row, priority)?,
        ended: row.try_get("tasks_ended")?,
    })
}

fn priority(row: &PgRow) -> Result<u8> {
    Ok(row.try_get::<i16, _>("priority")? as u8)
}

/// The column `tasks`, which holds what `pack_task.sql` makes of each.
fn unpack(row: &PgRow, priority: u8) -> Result<Vec<Queued>> {
    /// Postgres counts microseconds from the year 2000, and sends `infinity` as the largest number.
    const EPOCH: Timestamp = Timestamp::from_timestamp_nanos(946_684_800 * 1_000_000_000);
    let time = |micros: u64| EPOCH.checked_add_signed(TimeDelta::microseconds(micros as i64));

    let packed = hex::decode(row.try_get::<Option<&str>, _>("tasks")?.unwrap_or_default());
    let packed = packed.map_err(|error| sqlx::Error::Decode(error.into()))?;
    let unpack_one = |task: &[u8; 40]| {
        let mut bytes = task.iter();
        let mut next = |length| {
            bytes
                .by_ref()
                .take(length)
                .fold(0, |number, byte| number << 8 | u64::from(*byte))
        };
        Queued {
            address: Address {
                page: next(4) as u32,
                item: next(2) as u16,
            },
            position: Position {
                priority,
                available_at: time(next(8)).unwrap_or_default(),
                id: next(8) as i64,
            },
            deadline: time(next(8)),
            attempts: next(4) as u32,
            weight: next(2) as u16,
            payload_bytes: next(4) as u32,
        }
    };
    let mut tasks: Vec<_> = packed.as_chunks().0.iter().map(unpack_one).collect();
    tasks.sort_unstable_by_key(|task| task.position);
    Ok(tasks)
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "({},{})", self.page, self.item)
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl FromStr for Address {
    type Err = sqlx::Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.trim_matches(['(', ')']).split_once(',');
        let address = numbers.and_then(|(page, item)| {
            Some(Self {
                page: page.parse().ok()?,
                item: item.parse().ok()?,
            })
        });
        address.ok_or_else(|| sqlx::Error::Decode(format!("{text:?} is no ctid").into()))
    }
}
