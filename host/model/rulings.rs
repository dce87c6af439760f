//! What governors have ruled on one queue, and how much room that leaves. Operators' limits on the
//! queue and its types are rulings too, so that claims keep both in the same way.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::{Bucket, Controls, Layer, Rate, Timestamp};

/// The "governor" of operators' limits. The stored functions have the same number.
const OPERATOR: i64 = -1;

/// An operator's limit ends when the queue's next review removes it.
const NEVER: Timestamp = Timestamp::from_timestamp_nanos(i64::MAX);

/// What a ruling, an account or a stall is about.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub(crate) struct Subject {
    pub kind: Kind,
    /// Empty unless it is a key or a type.
    pub name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Key,
    Type,
    Queue,
    /// Each key that has no ruling of its own.
    Unruled,
}

/// A row of `rulings`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Ruling {
    pub kind: Kind,
    pub name: String,
    /// The revision of its governor's binding.
    pub governor: i64,
    pub price: f32,
    pub max_running: Option<u32>,
    pub starts_left: Option<u32>,
    /// By priority, the starts in a thousand that each keeps. Only a queue's ruling has them.
    pub reserves: Option<[u16; 10]>,
    pub reason: String,
    pub lapses_at: Timestamp,
    /// Its subject's last start, or else when it was first limited.
    pub idle_since: Timestamp,
    pub meter: Option<Meter>,
    /// Whether a start has changed it since it was read.
    #[serde(skip)]
    pub spent: bool,
}

/// An operator's rate, and what has been used of it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Meter {
    pub rate: Rate,
    bucket: Bucket,
    /// When there is next a token, if there was none left. It is stored for SQL's sake.
    pub opens_at: Option<Timestamp>,
}

/// The rulings on a queue and its types, and on the keys whose rulings were given.
#[derive(Debug, Default)]
pub(crate) struct Rulings {
    queue: Vec<Ruling>,
    unruled: Vec<Ruling>,
    keys: HashMap<String, Vec<Ruling>>,
    types: HashMap<String, Vec<Ruling>>,
    /// A start is added only if its type has a ruling.
    running_by_type: HashMap<String, u32>,
    running: u32,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Type => "type",
            Self::Queue => "queue",
            Self::Unruled => "unruled",
        }
    }

    pub fn named(self, name: &str) -> Subject {
        Subject {
            kind: self,
            name: name.into(),
        }
    }
}

impl Meter {
    fn new(rate: Rate, bucket: Bucket) -> Self {
        let opens_at = (bucket.tokens(rate) == 0).then(|| bucket.next_token_at(rate));
        Self {
            rate,
            bucket,
            opens_at,
        }
    }

    fn bucket_at(&self, now: Timestamp) -> Bucket {
        Bucket::refilled(Some(self.bucket), self.rate, now)
    }

    pub fn tokens(&self, now: Timestamp) -> u32 {
        // The token's time is rounded down, and must hold all the same.
        let is_open = self.opens_at.is_some_and(|at| at <= now);
        self.bucket_at(now).tokens(self.rate).max(is_open.into())
    }
}

impl Ruling {
    /// The rulings for operators' limits. A layer's key is a type, or empty for the whole queue.
    /// What was used of the rates in the `earlier` ones stays used.
    pub fn of_limits(layers: Vec<Layer>, earlier: &[Self], now: Timestamp) -> Vec<Self> {
        let names: BTreeSet<_> = layers.iter().map(|layer| layer.key.clone()).collect();
        let limits = Controls::resolve(layers);
        let buckets: HashMap<_, _> = earlier
            .iter()
            .filter_map(|ruling| Some((&ruling.name, ruling.meter?.bucket_at(now))))
            .collect();
        let ruling = |name: String| {
            let (limit, bucket) = (limits.of(&name), buckets.get(&name).copied());
            Self {
                kind: if name.is_empty() {
                    Kind::Queue
                } else {
                    Kind::Type
                },
                governor: OPERATOR,
                price: 1.0,
                max_running: limit.max_running,
                starts_left: (limit.paused == Some(true)).then_some(0),
                reserves: None,
                reason: String::new(),
                lapses_at: NEVER,
                idle_since: now,
                meter: (limit.rate)
                    .map(|rate| Meter::new(rate, Bucket::refilled(bucket, rate, now))),
                spent: false,
                name,
            }
        };
        let rulings = names.into_iter().map(ruling);
        rulings.filter(Self::has_limits).collect()
    }

    pub fn is_operators(&self) -> bool {
        self.governor == OPERATOR
    }

    pub fn has_limits(&self) -> bool {
        self.max_running.is_some() || self.starts_left.is_some() || self.meter.is_some()
    }

    fn room(&self, running: u32, now: Timestamp) -> u32 {
        let under_cap = self
            .max_running
            .map_or(u32::MAX, |cap| cap.saturating_sub(running));
        let under_rate = self.meter.map_or(u32::MAX, |meter| meter.tokens(now));
        under_cap
            .min(under_rate)
            .min(self.starts_left.unwrap_or(u32::MAX))
    }

    fn spend(&mut self, now: Timestamp) {
        // When a key last started is kept with its class, so a key's cap alone has nothing to write.
        self.spent |= self.starts_left.is_some() || self.kind != Kind::Key && self.has_limits();
        self.starts_left = self.starts_left.map(|left| left.saturating_sub(1));
        self.idle_since = now;
        self.meter = self.meter.map(|meter| {
            let Bucket { spent, at } = meter.bucket_at(now);
            Meter::new(
                meter.rate,
                Bucket {
                    spent: spent + 1.0,
                    at,
                },
            )
        });
    }
}

impl Rulings {
    /// Adds rulings, each in place of its governor's earlier one on the same subject.
    pub fn add(&mut self, rulings: impl IntoIterator<Item = Ruling>) {
        for mut ruling in rulings {
            let list = self.list(ruling.kind, &ruling.name);
            if let Some(place) = list.iter().position(|old| old.governor == ruling.governor) {
                ruling.idle_since = list.remove(place).idle_since;
            }
            list.push(ruling);
        }
    }

    /// Ends one governor's ruling on `subject`.
    pub fn lift(&mut self, governor: i64, subject: &Subject) {
        let list = self.list(subject.kind, &subject.name);
        list.retain(|ruling| ruling.governor != governor);
        if subject.kind == Kind::Type && list.is_empty() {
            self.types.remove(&subject.name);
        }
    }

    /// Ends all of one governor's rulings.
    pub fn dismiss(&mut self, governor: i64) {
        let named = self.keys.values_mut().chain(self.types.values_mut());
        for list in named.chain([&mut self.queue, &mut self.unruled]) {
            list.retain(|ruling| ruling.governor != governor);
        }
    }

    pub fn set_running(&mut self, by_type: HashMap<String, u32>) {
        self.running = by_type.values().sum();
        self.running_by_type = by_type;
    }

    /// The queue's leased tasks.
    pub fn running(&self) -> u32 {
        self.running
    }

    pub fn running_of_type(&self, task_type: &str) -> u32 {
        self.running_by_type.get(task_type).copied().unwrap_or(0)
    }

    /// Each ruling that bears on a key that has so many tasks `running`, with the room that it leaves.
    pub fn on_key(
        &self,
        key: &str,
        running: u32,
        now: Timestamp,
    ) -> impl Iterator<Item = (&Ruling, u32)> {
        let own = live(self.keys.get(key).map_or(&[], Vec::as_slice), now);
        let ruled = own.clone();
        let unruled = live(&self.unruled, now)
            .filter(move |default| !ruled.clone().any(|own| own.governor == default.governor));
        own.chain(unruled)
            .map(move |ruling| (ruling, ruling.room(running, now)))
    }

    pub fn on_type(&self, task_type: &str, now: Timestamp) -> impl Iterator<Item = (&Ruling, u32)> {
        let running = self.running_of_type(task_type);
        let rulings = live(self.types.get(task_type).map_or(&[], Vec::as_slice), now);
        rulings.map(move |ruling| (ruling, ruling.room(running, now)))
    }

    pub fn on_queue(&self, now: Timestamp) -> impl Iterator<Item = (&Ruling, u32)> {
        live(&self.queue, now).map(move |ruling| (ruling, ruling.room(self.running, now)))
    }

    /// Those on a type and on the queue that operators have set.
    pub fn shared_limits(
        &self,
        task_type: &str,
        now: Timestamp,
    ) -> impl Iterator<Item = (&Ruling, u32)> {
        let all = self.on_type(task_type, now).chain(self.on_queue(now));
        all.filter(|(ruling, _)| ruling.is_operators())
    }

    /// When the first rate that is used up gets a token.
    pub fn next_token_at(&self, now: Timestamp) -> Option<Timestamp> {
        let all = self.types.values().flatten().chain(&self.queue);
        all.filter_map(|ruling| ruling.meter?.opens_at)
            .filter(|at| *at > now)
            .min()
    }

    /// The types that have a ruling.
    pub fn types(&self) -> impl Iterator<Item = &str> {
        self.types.keys().map(String::as_str)
    }

    /// `task_type`, if its starts must be counted.
    pub fn limited(&self, task_type: &str) -> Option<String> {
        self.types.contains_key(task_type).then(|| task_type.into())
    }

    pub fn is_closed(&self, task_type: &str, now: Timestamp) -> bool {
        !self.types.is_empty() && room(self.on_type(task_type, now)) == 0
    }

    /// What multiplies the key's strides.
    pub fn price(&self, key: &str, now: Timestamp) -> f64 {
        let prices = self
            .on_key(key, 0, now)
            .map(|(ruling, _)| f64::from(ruling.price));
        prices.product::<f64>().clamp(1.0 / 65_536.0, 65_536.0)
    }

    /// By priority, the largest reserve that any governor has set.
    pub fn reserves(&self, now: Timestamp) -> [u16; 10] {
        let of = |priority: usize| {
            live(&self.queue, now).filter_map(move |ruling| Some(ruling.reserves?[priority]))
        };
        std::array::from_fn(|priority| of(priority).max().unwrap_or(0))
    }

    /// Counts one start. `limited_type` is as [`limited`](Self::limited) gave it.
    pub fn spend(&mut self, key: &str, limited_type: Option<&str>, now: Timestamp) {
        // An unruled key counts its starts in a copy of its own.
        let defaults = self.on_key(key, 0, now).map(|(ruling, _)| ruling);
        let counted =
            defaults.filter(|ruling| ruling.kind == Kind::Unruled && ruling.starts_left.is_some());
        let copy = |ruling: &Ruling| Ruling {
            kind: Kind::Key,
            name: key.into(),
            ..ruling.clone()
        };
        let copies: Vec<_> = counted.map(copy).collect();
        self.add(copies);

        self.running += 1;
        if let Some(task_type) = limited_type {
            *self.running_by_type.entry(task_type.into()).or_default() += 1;
        }
        let of_type = limited_type.and_then(|task_type| self.types.get_mut(task_type));
        let lists = [Some(&mut self.queue), self.keys.get_mut(key), of_type];
        lists
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|ruling| ruling.spend(now));
    }

    /// Those that starts have changed.
    pub fn spent(&self) -> Vec<Ruling> {
        let named = self.keys.values().chain(self.types.values()).flatten();
        named
            .chain(&self.queue)
            .filter(|ruling| ruling.spent)
            .cloned()
            .collect()
    }

    fn list(&mut self, kind: Kind, name: &str) -> &mut Vec<Ruling> {
        match kind {
            Kind::Key => self.keys.entry(name.into()).or_default(),
            Kind::Type => self.types.entry(name.into()).or_default(),
            Kind::Queue => &mut self.queue,
            Kind::Unruled => &mut self.unruled,
        }
    }
}

/// The tightest limit holds.
pub(crate) fn room<'a>(rulings: impl Iterator<Item = (&'a Ruling, u32)>) -> u32 {
    rulings.map(|(_, room)| room).min().unwrap_or(u32::MAX)
}

/// Those that leave no room.
pub(crate) fn holding<'a>(
    rulings: impl Iterator<Item = (&'a Ruling, u32)>,
) -> impl Iterator<Item = &'a Ruling> {
    rulings.filter_map(|(ruling, room)| (room == 0).then_some(ruling))
}

fn live(rulings: &[Ruling], now: Timestamp) -> impl Iterator<Item = &Ruling> + Clone {
    rulings.iter().filter(move |ruling| ruling.lapses_at > now)
}
