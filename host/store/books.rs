//! The usage that governors are shown, and their memos. All of it is for the holder of a queue's
//! [`Lock::Governing`](super::Lock::Governing).

use std::collections::HashMap;

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::rows::{column, count, from_json, to_json, variant};
use super::{Result, Tx, sql};
use crate::model::Timestamp;
use crate::model::accounts::{Account, KeyFacts, UsageEntry};
use crate::model::rulings::Subject;

/// A row of `books`.
pub(crate) struct OpenBook {
    pub id: i64,
    pub omits_rulings: bool,
    /// Whether this binding has had no tick yet.
    pub is_new: bool,
}

impl Tx<'_> {
    /// Takes about `limit` entries from the log, summed and in order, and says whether it has more.
    pub async fn take_usage(&mut self, queue: &str, limit: u32) -> Result<(Vec<UsageEntry>, bool)> {
        let mut more = false;
        let read = |row: &PgRow| {
            more = row.try_get("more")?;
            Ok(UsageEntry {
                key: row.try_get("key")?,
                task_type: row.try_get("type")?,
                error_kind: row.try_get("error_kind")?,
                started: count(row, "started")? as u32,
                done: count(row, "done")? as u32,
                failed: count(row, "failed")? as u32,
                run_us: row.try_get::<f64, _>("run_us")?.round() as u64,
                cost: row.try_get::<f64, _>("cost")? as u64,
            })
        };
        let query = sql!("governors/take_usage")
            .bind("queue", queue)
            .bind("limit", i64::from(limit));
        let entries = self.all(query, read).await?;
        Ok((entries, more))
    }

    pub async fn open_book(
        &mut self,
        queue: &str,
        governor: &str,
        digest: &str,
        revision: i64,
    ) -> Result<OpenBook> {
        let query = sql!("governors/open_book")
            .bind("queue", queue)
            .bind("governor", governor)
            .bind("digest", digest)
            .bind("revision", revision);
        let row = self.one(query).await?;
        Ok(OpenBook {
            id: row.try_get("id")?,
            omits_rulings: row.try_get("omits_rulings")?,
            is_new: row.try_get("is_new")?,
        })
    }

    /// Returns when the governor next has something to be shown.
    pub async fn close_book(
        &mut self,
        queue: &str,
        governor: &str,
        omits_rulings: bool,
    ) -> Result<Option<Timestamp>> {
        let query = sql!("governors/close_book")
            .bind("queue", queue)
            .bind("governor", governor)
            .bind("omits_rulings", omits_rulings);
        self.one(query).await?.try_get("tick_at")
    }

    /// Has everything that the governor could rule on shown to it.
    pub async fn show_all(&mut self, queue: &str, book: i64, now: Timestamp) -> Result<()> {
        let query = sql!("governors/show_all")
            .bind("queue", queue)
            .bind("book", book)
            .bind("now", now);
        self.run(query).await.map(drop)
    }

    /// The accounts of `named`, and the first `limit` keys and types that are due to be shown.
    pub async fn accounts(
        &mut self,
        book: i64,
        named: &[Subject],
        now: Timestamp,
        limit: u32,
    ) -> Result<Vec<(Subject, Account)>> {
        let query = sql!("governors/accounts")
            .bind("book", book)
            .bind("kinds", column(named, |subject| subject.kind.as_str()))
            .bind("names", column(named, |subject| subject.name.as_str()))
            .bind("now", now)
            .bind("limit", i64::from(limit));
        self.all_known(query, |row| {
            let account = Account {
                tally: from_json(row, "tally")?,
                since: row.try_get("since")?,
                active_at: row.try_get("active_at")?,
                show_at: row.try_get("show_at")?,
                memo: row.try_get("memo")?,
            };
            Ok(subject(row)?.map(|subject| (subject, account)))
        })
        .await
    }

    pub async fn save_accounts(
        &mut self,
        book: i64,
        accounts: &[(Subject, Account)],
    ) -> Result<()> {
        let tally = |(_, account): &(_, Account)| {
            (!account.tally.is_empty())
                .then(|| to_json(&account.tally))
                .transpose()
        };
        let query = sql!("governors/save_accounts")
            .bind("book", book)
            .bind(
                "kinds",
                column(accounts, |(subject, _)| subject.kind.as_str()),
            )
            .bind(
                "names",
                column(accounts, |(subject, _)| subject.name.as_str()),
            )
            .bind("sinces", column(accounts, |(_, account)| account.since))
            .bind(
                "active_ats",
                column(accounts, |(_, account)| account.active_at),
            )
            .bind("show_ats", column(accounts, |(_, account)| account.show_at))
            .bind(
                "tallies",
                accounts.iter().map(tally).collect::<Result<Vec<_>>>()?,
            )
            .bind(
                "memos",
                column(accounts, |(_, account)| account.memo.as_slice()),
            );
        self.run(query).await.map(drop)
    }

    /// How those of `keys` stand that have had a task within the hour.
    pub async fn key_facts(
        &mut self,
        queue: &str,
        keys: &[String],
        now: Timestamp,
    ) -> Result<HashMap<String, KeyFacts>> {
        let query = sql!("governors/key_facts")
            .bind("queue", queue)
            .bind("keys", keys)
            .bind("now", now);
        let read = |row: &PgRow| {
            let facts = KeyFacts {
                running: count(row, "running")? as u32,
                oldest_ready_at: row.try_get("oldest_ready_at")?,
            };
            Ok((row.try_get("key")?, facts))
        };
        Ok(self.all(query, read).await?.into_iter().collect())
    }
}

pub(super) fn subject(row: &PgRow) -> Result<Option<Subject>> {
    let name = row.try_get("name")?;
    Ok(variant(row, "kind")?.map(|kind| Subject { kind, name }))
}
