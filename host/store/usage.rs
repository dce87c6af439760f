//! What keys have used of their caps and rates.

use sqlx::Row;

use super::rows::column;
use super::{Result, Tx};
use crate::model::{Bucket, Controls, Timestamp, Usage};

/// The leased tasks of queue `$1`, or of one key in it, in the words that their index serves.
macro_rules! running {
    () => {
        "turnwise.tasks WHERE state = 'leased' AND hashtext(queue) = hashtext($1) AND queue = $1"
    };
    ($key:literal) => {
        concat!(
            running!(),
            " AND hashtext(class_key) = hashtext(",
            $key,
            ") AND class_key = ",
            $key
        )
    };
}

pub(super) use running;

// Counted, not kept in a counter, so that no way of ending a lease can leak a slot.
const RUNNING: &str = concat!(
    "SELECT class_key, count(*) FROM ",
    running!(),
    " GROUP BY class_key"
);

const BUCKETS: &str = "SELECT class_key, spent, at FROM turnwise.rate_buckets WHERE queue = $1";

const SAVE_BUCKETS: &str = "
    INSERT INTO turnwise.rate_buckets (queue, at, class_key, spent, full_at)
    SELECT $1, $2, * FROM unnest($3::text[], $4::float8[], $5::timestamptz[])
    ON CONFLICT (queue, class_key) DO UPDATE SET spent = excluded.spent, at = excluded.at, full_at = excluded.full_at";

impl Tx<'_> {
    /// Reads only what `controls` limit.
    pub async fn usage(&mut self, queue: &str, controls: &Controls) -> Result<Usage> {
        let mut usage = Usage::default();
        if controls.capped {
            let running = self.all(self.query(RUNNING).bind(queue), |row| {
                Ok((row.try_get(0)?, row.try_get::<i64, _>(1)? as u32))
            });
            usage.running.extend(running.await?);
        }
        if controls.rated {
            let buckets = self.all(self.query(BUCKETS).bind(queue), |row| {
                Ok((
                    row.try_get(0)?,
                    Bucket {
                        spent: row.try_get(1)?,
                        at: row.try_get(2)?,
                    },
                ))
            });
            usage.buckets.extend(buckets.await?);
        }
        Ok(usage)
    }

    /// Stores the buckets that were spent from at `now`.
    pub async fn save_buckets(
        &mut self,
        queue: &str,
        controls: &Controls,
        usage: &Usage,
        now: Timestamp,
    ) -> Result<()> {
        let spent = usage.buckets.iter().filter(|(_, bucket)| bucket.at == now);
        let spent: Vec<_> = spent
            .filter_map(|(key, bucket)| Some((key, bucket, controls.of(key).rate?)))
            .collect();
        if spent.is_empty() {
            return Ok(());
        }
        let query = self
            .query(SAVE_BUCKETS)
            .bind(queue)
            .bind(now)
            .bind(column(&spent, |(key, ..)| key.as_str()))
            .bind(column(&spent, |(_, bucket, _)| bucket.spent))
            .bind(column(&spent, |(_, bucket, rate)| bucket.full_at(*rate)));
        self.run(query).await.map(drop)
    }
}
