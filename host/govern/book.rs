//! What one governor has yet to be shown of one queue, when it is due, and its memos.

use std::collections::{BTreeSet, HashMap};

use crate::model::Timestamp;
use crate::model::accounts::{Account, Tally, UsageEntry};
use crate::model::rulings::{Kind, Subject};
use crate::policy::MAX_ITEMS;

pub(crate) struct Book {
    /// What its rulings are stored under.
    pub governor: i64,
    /// Whether keys whose rulings said nothing were left without one.
    pub omits_rulings: bool,
    accounts: HashMap<Subject, Account>,
    schedule: BTreeSet<(Kind, Timestamp, String)>,
}

impl Book {
    pub fn new(governor: i64, omits_rulings: bool, accounts: Vec<(Subject, Account)>) -> Self {
        let mut book = Self {
            governor,
            omits_rulings,
            accounts: HashMap::new(),
            schedule: BTreeSet::new(),
        };
        accounts
            .into_iter()
            .for_each(|(subject, account)| book.put(subject, account));
        book
    }

    /// The accounts that [`record`](Self::record) needs for `entries`.
    pub fn subjects(entries: &[UsageEntry]) -> Vec<Subject> {
        let named = entries.iter().flat_map(named_in);
        let subjects: BTreeSet<_> = named.chain([Kind::Queue.named("")]).collect();
        subjects.into_iter().collect()
    }

    /// Adds usage, which makes its subjects due.
    pub fn record(&mut self, entries: &[UsageEntry], now: Timestamp) {
        for entry in entries {
            for subject in named_in(entry).chain([Kind::Queue.named("")]) {
                let mut account = self.take(&subject, now);
                account.tally.add(entry);
                account.active_at = now;
                self.put_due(subject, account, now);
            }
        }
    }

    /// Makes due the queue, `keys`, and all that is being reviewed. `show_all.sql` does the same.
    pub fn show_all<'a>(&mut self, keys: impl Iterator<Item = &'a str>, now: Timestamp) {
        let reviewed = self.schedule.iter().map(|(kind, _, name)| kind.named(name));
        let subjects: Vec<_> = reviewed
            .chain(keys.map(|key| Kind::Key.named(key)))
            .collect();
        for subject in subjects.into_iter().chain([Kind::Queue.named("")]) {
            let account = self.take(&subject, now);
            self.put_due(subject, account, now);
        }
    }

    /// The keys or the types that the next tick is about: those that have waited longest.
    pub fn due(&self, kind: Kind, now: Timestamp) -> Vec<String> {
        let due = self.scheduled(kind).take_while(|(at, _)| *at <= now);
        due.take(MAX_ITEMS as usize)
            .map(|(_, name)| name.clone())
            .collect()
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        let first = |kind| self.scheduled(kind).next().map(|(at, _)| at);
        [Kind::Key, Kind::Type, Kind::Queue]
            .into_iter()
            .filter_map(first)
            .min()
    }

    pub fn into_accounts(self) -> Vec<(Subject, Account)> {
        self.accounts.into_iter().collect()
    }

    pub(super) fn account(&self, subject: &Subject, now: Timestamp) -> Account {
        self.accounts
            .get(subject)
            .cloned()
            .unwrap_or_else(|| self.blank(now))
    }

    /// Notes that `subject` has been shown.
    pub(super) fn shown(
        &mut self,
        subject: Subject,
        memo: Vec<u8>,
        show_at: Option<Timestamp>,
        now: Timestamp,
    ) {
        let Account { active_at, .. } = self.take(&subject, now);
        self.put(
            subject,
            Account {
                tally: Tally::default(),
                since: now,
                active_at,
                show_at,
                memo,
            },
        );
    }

    /// Stops reviewing `subject` until it does something.
    pub(super) fn shelve(&mut self, subject: Subject, now: Timestamp) {
        let account = self.take(&subject, now);
        self.put(
            subject,
            Account {
                show_at: None,
                ..account
            },
        );
    }

    fn scheduled(&self, kind: Kind) -> impl Iterator<Item = (Timestamp, &String)> {
        let from_kind = self
            .schedule
            .range((kind, Timestamp::MIN_UTC, String::new())..);
        from_kind
            .take_while(move |entry| entry.0 == kind)
            .map(|(_, at, name)| (*at, name))
    }

    /// What a new subject has done, it has done since the last tick.
    fn blank(&self, now: Timestamp) -> Account {
        let since = self
            .accounts
            .get(&Kind::Queue.named(""))
            .map_or(now, |queue| queue.since);
        Account {
            tally: Tally::default(),
            since,
            active_at: now,
            show_at: None,
            memo: Vec::new(),
        }
    }

    fn take(&mut self, subject: &Subject, now: Timestamp) -> Account {
        let account = self
            .accounts
            .remove(subject)
            .unwrap_or_else(|| self.blank(now));
        if let Some(at) = account.show_at {
            self.schedule
                .remove(&(subject.kind, at, subject.name.clone()));
        }
        account
    }

    fn put_due(&mut self, subject: Subject, account: Account, now: Timestamp) {
        let show_at = Some(account.show_at.map_or(now, |at| at.min(now)));
        self.put(subject, Account { show_at, ..account });
    }

    fn put(&mut self, subject: Subject, account: Account) {
        self.schedule.extend(
            account
                .show_at
                .map(|at| (subject.kind, at, subject.name.clone())),
        );
        self.accounts.insert(subject, account);
    }
}

fn named_in(entry: &UsageEntry) -> impl Iterator<Item = Subject> {
    let task_type = (!entry.task_type.is_empty()).then(|| Kind::Type.named(&entry.task_type));
    task_type.into_iter().chain([Kind::Key.named(&entry.key)])
}
