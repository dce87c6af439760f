//! What a claim reads: ready tasks by age, and classes by pass.

use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{Postgres, Row};

use super::rows::column;
use super::usage::running;
use super::{Result, Tx};
use crate::model::backlog::{Class, ClassId, Position, Ready, Want};
use crate::model::{Claim, Timestamp};

/// The tasks that one claim can reach. It supplies `$1` to `$4` of each query here.
#[derive(Clone, Copy)]
pub(crate) struct Reach<'a> {
    pub claim: &'a Claim,
    pub now: Timestamp,
}

/// Where a task's row was when a claim read it: its `ctid`, which is good until the row changes.
pub(crate) struct Address(pub(super) String);

/// The lanes of class `c` that the worker can take from.
macro_rules! lanes_in_reach {
    () => {
        "(SELECT * FROM turnwise.lanes
          WHERE queue = $1 AND priority = c.priority AND class_key = c.class_key AND head_at <= $2
            AND ($3::text[] IS NULL OR type = ANY ($3) IS TRUE) AND requires <@ $4
          OFFSET 0)"
    };
}

/// The ready tasks of lane `l`, in the form that `tasks_by_lane` serves.
macro_rules! ready_in_lane {
    () => {
        "turnwise.tasks AS t
         WHERE t.state < 'leased'
           AND turnwise.lane_hash(t.queue, t.priority, t.class_key, t.type, t.requires)
             = turnwise.lane_hash(l.queue, l.priority, l.class_key, l.type, l.requires)
           AND t.queue = l.queue AND t.priority = l.priority AND t.class_key = l.class_key
           AND t.type = l.type AND t.requires = l.requires"
    };
}
pub(super) use ready_in_lane;

/// The due tasks of lane `l`.
macro_rules! due_in_lane {
    () => {
        concat!(
            ready_in_lane!(),
            " AND t.available_at <= $2 AND (t.deadline IS NULL OR t.deadline > $2)"
        )
    };
}

// One range per tier: a single range over all tiers would walk every delayed task of the more
// urgent ones. The nested loop yields the tiers in order, and stops at the outer limit.
const OLDEST: &str = "
    SELECT t.* FROM generate_series($7::integer, 9) AS tier
    CROSS JOIN LATERAL (
        SELECT ctid::text, available_at, id, priority, class_key, type, fairness_weight, attempts, deadline,
               requires <@ $4 AS capable
        FROM turnwise.tasks
        WHERE state = 'ready' AND queue = $1 AND priority = tier::smallint AND available_at <= $2
          AND (available_at, id) > (CASE WHEN tier = $7 THEN coalesce($8, '-infinity'::timestamptz) ELSE '-infinity' END, $9)
          AND (deadline IS NULL OR deadline > $2)
          AND ($3::text[] IS NULL OR type = ANY ($3))
          AND class_key NOT IN (SELECT unnest($5::text[]))
          AND ($6::text[] IS NULL OR class_key IN (SELECT unnest($6)))
        ORDER BY available_at, id LIMIT $10
    ) AS t
    LIMIT $10";

const LEAST_SERVED: &str = concat!(
    "SELECT c.priority, c.class_key, c.pass, c.turn, c.stride, c.mean_run_us, c.failure_rate,
            (SELECT count(*) FROM ",
    running!("c.class_key"),
    "),
            head.available_at, head.fairness_weight
     FROM (
         SELECT * FROM turnwise.classes AS c
         WHERE awake AND queue = $1
           AND class_key NOT IN (SELECT unnest($5::text[]))
           AND ($6::text[] IS NULL OR class_key IN (SELECT unnest($6)))
           AND priority || class_key NOT IN (SELECT unnest($7::text[]))
           AND EXISTS ",
    lanes_in_reach!(),
    "
         ORDER BY priority, pass, turn LIMIT $8
     ) AS c
     LEFT JOIN LATERAL (
         SELECT t.* FROM ",
    lanes_in_reach!(),
    " AS l
         CROSS JOIN LATERAL (
             SELECT available_at, id, fairness_weight FROM ",
    due_in_lane!(),
    "
               AND (available_at, id) >= (l.head_at, l.head_id)
             ORDER BY available_at, id LIMIT 1
         ) AS t
         ORDER BY available_at, id LIMIT 1
     ) AS head ON true"
);

// The scan starts at the later of the lane's cursor and the place that this claim has reached.
const HEADS: &str = concat!(
    "SELECT t.address::text, t.available_at, t.id, c.place
     FROM unnest($5::smallint[], $6::text[], $7::timestamptz[], $8::bigint[], $9::bigint[])
         WITH ORDINALITY AS c (priority, class_key, after_at, after_id, wanted, place)
     CROSS JOIN LATERAL (
         SELECT t.* FROM ", lanes_in_reach!(), " AS l
         CROSS JOIN LATERAL (
             SELECT ctid AS address, available_at, id FROM ", due_in_lane!(), "
               AND (available_at, id) >= (
                   greatest(l.head_at, c.after_at),
                   CASE WHEN (c.after_at, c.after_id) >= (l.head_at, l.head_id) THEN c.after_id + 1 ELSE l.head_id END
               )
             ORDER BY available_at, id LIMIT c.wanted
         ) AS t
         ORDER BY available_at, id LIMIT c.wanted
     ) AS t"
);

const NEXT_DUE: &str = "
    SELECT min(available_at) FROM generate_series(0, 9) AS tier
    CROSS JOIN LATERAL (
        SELECT available_at FROM turnwise.tasks
        WHERE state = 'ready' AND queue = $1 AND priority = tier::smallint AND available_at > $2
        ORDER BY available_at LIMIT 1
    ) AS t";

impl Tx<'_> {
    /// The oldest ready tasks after `after`, leaving out `held` keys and, if given, all but `only`.
    pub async fn oldest(
        &mut self,
        reach: Reach<'_>,
        (held, only): (&[String], Option<&[String]>),
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<(Ready, Address)>> {
        let query = self
            .within(reach, OLDEST)
            .bind(held)
            .bind(only)
            .bind(after.map_or(0, |after| i32::from(after.priority)))
            .bind(after.map(|after| after.available_at))
            .bind(after.map_or(0, |after| after.id))
            .bind(limit as i64);
        self.all(query, ready).await
    }

    /// Classes by tier, pass and turn, leaving out those in `left` and keys as in [`Self::oldest`].
    pub async fn least_served(
        &mut self,
        reach: Reach<'_>,
        (held, only): (&[String], Option<&[String]>),
        left: &[ClassId],
        limit: usize,
    ) -> Result<Vec<Class>> {
        let left = column(left, |class| format!("{}{}", class.priority, class.key));
        let query = self
            .within(reach, LEAST_SERVED)
            .bind(held)
            .bind(only)
            .bind(left)
            .bind(limit as i64);
        let mut classes = self.all(query, class).await?;
        classes.sort_by_key(|class| (class.id.priority, class.pass, class.turn));
        Ok(classes)
    }

    /// For each of `wants`, the tasks that it asks for, oldest first.
    pub async fn heads(
        &mut self,
        reach: Reach<'_>,
        wants: &[Want<'_>],
    ) -> Result<Vec<Vec<(Position, Address)>>> {
        let query = self
            .within(reach, HEADS)
            .bind(column(wants, |want| i16::from(want.class.priority)))
            .bind(column(wants, |want| want.class.key.as_str()))
            .bind(column(wants, |want| {
                want.after.map(|after| after.available_at)
            }))
            .bind(column(wants, |want| want.after.map(|after| after.id)))
            .bind(column(wants, |want| i64::from(want.limit)));
        let mut heads = column(wants, |_| Vec::new());
        self.all(query, |row| {
            let place = row.try_get_unchecked::<i64, _>(3)? as usize - 1;
            heads[place].push(located(row, wants[place].class.priority)?);
            Ok(())
        })
        .await?;
        Ok(heads)
    }

    /// When the queue's next delayed task becomes available.
    pub async fn next_due(&mut self, queue: &str, now: Timestamp) -> Result<Option<Timestamp>> {
        self.one(self.query(NEXT_DUE).bind(queue).bind(now))
            .await?
            .try_get(0)
    }

    fn within(&self, reach: Reach<'_>, sql: &'static str) -> Query<'static, Postgres, PgArguments> {
        let Reach { claim, now } = reach;
        self.query(sql)
            .bind(&claim.queue)
            .bind(now)
            .bind(&claim.types)
            .bind(&claim.capabilities)
    }
}

fn located(row: &PgRow, priority: u8) -> Result<(Position, Address)> {
    let position = Position {
        priority,
        available_at: row.try_get_unchecked(1)?,
        id: row.try_get_unchecked(2)?,
    };
    Ok((position, Address(row.try_get_unchecked(0)?)))
}

fn ready(row: &PgRow) -> Result<(Ready, Address)> {
    let (position, address) = located(row, row.try_get_unchecked::<i16, _>(3)? as u8)?;
    let task = Ready {
        position,
        key: row.try_get_unchecked(4)?,
        task_type: row.try_get_unchecked(5)?,
        weight: row.try_get_unchecked::<i16, _>(6)? as u16,
        attempts: row.try_get_unchecked::<i32, _>(7)? as u32,
        deadline: row.try_get_unchecked(8)?,
        capable: row.try_get_unchecked(9)?,
    };
    Ok((task, address))
}

fn class(row: &PgRow) -> Result<Class> {
    let weight = row
        .try_get::<Option<i16>, _>(9)?
        .map(|weight| weight as u16);
    Ok(Class {
        id: ClassId {
            priority: row.try_get::<i16, _>(0)? as u8,
            key: row.try_get(1)?,
        },
        pass: row.try_get(2)?,
        turn: row.try_get(3)?,
        last_stride: row
            .try_get::<Option<i64>, _>(4)?
            .map(|stride| stride as u64),
        mean_run_us: row.try_get(5)?,
        failure_rate: row.try_get(6)?,
        running: row.try_get::<i64, _>(7)? as u32,
        head: row.try_get::<Option<Timestamp>, _>(8)?.zip(weight),
    })
}
