//! Reading the event log.

use super::Engine;
use crate::Result;
use crate::model::{Event, EventFilter, Invalid};

/// Events that are published in one transaction.
const PUBLISHED: u32 = 10_000;

impl Engine {
    /// Up to `limit` events after the cursor `after`; start with 0. A reader that passes the last
    /// cursor it saw misses none, in whatever order their transactions commit.
    ///
    /// A cursor past the log's end is refused: the database has gone back in time since it was
    /// given, and the reader would miss each new event below it.
    pub async fn events(&self, after: i64, limit: u32) -> Result<Vec<Event>> {
        let everything = EventFilter::default();
        Ok(self.find_events(&everything, Some(after), limit).await?.0)
    }

    /// Up to `limit` matches that follow `after` in the filter's order, and the cursor to go on from.
    /// That is past the events that did not match, so a follower searches each only once.
    pub(crate) async fn find_events(
        &self,
        filter: &EventFilter,
        after: Option<i64>,
        limit: u32,
    ) -> Result<(Vec<Event>, i64)> {
        filter.validate()?;
        self.publish_for(filter, limit).await?;
        let mut tx = self.0.store.begin_paging().await?;
        let end = tx.log_end().await?;
        let (above, below) = match filter.newest_first {
            true => (0, after.unwrap_or(end.visible + 1)),
            false => (after.unwrap_or(0), end.visible + 1),
        };
        if above > end.given {
            let problem = format!(
                "{above} is past the log's end at {}, as after a restore or a failover; \
                 start again from 0",
                end.given
            );
            return Err(Invalid::new("after", problem).into());
        }
        let events = tx.events(filter, (above, below), limit).await?;
        tx.commit().await?;
        let cursor = match events.last() {
            Some(last) if events.len() == limit as usize => last.cursor,
            _ if filter.newest_first => 0,
            _ => end.visible.max(above),
        };
        Ok((events, cursor))
    }

    /// A plain reader needs only its next page published. A search needs the whole log.
    async fn publish_for(&self, filter: &EventFilter, limit: u32) -> Result<()> {
        let store = &self.0.store;
        if *filter == EventFilter::default() {
            store.publish_events(limit).await?;
        } else {
            while store.publish_events(PUBLISHED).await? >= PUBLISHED.into() {}
        }
        Ok(())
    }
}
