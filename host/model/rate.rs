use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Invalid, Timestamp, duration};

const ALLOWED: &str = "TASKS/PERIOD such as 10/s, 1/m or 500/15m, with 1 to 1000000 tasks and a period from 1ms to 365d";

/// How many tasks may start per period, written like `10/s` or `500/15m`.
///
/// It is a token bucket that holds one period's tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Rate {
    tasks: u32,
    period: Duration,
}

impl Rate {
    /// 1 to 1,000,000 `tasks` per `period` of 1 millisecond to 365 days.
    pub fn new(tasks: u32, period: Duration) -> Result<Self, Invalid> {
        let periods = Duration::from_millis(1)..=Duration::from_hours(365 * 24);
        let rate = Self { tasks, period };
        if (1..=1_000_000).contains(&tasks) && periods.contains(&period) {
            return Ok(rate);
        }
        Err(Invalid::expected("rate", ALLOWED, rate))
    }

    fn per_second(self) -> f64 {
        f64::from(self.tasks) / self.period.as_secs_f64()
    }
}

impl FromStr for Rate {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parse = || {
            let (tasks, period) = text.split_once('/')?;
            let period = period.trim();
            let count = if period.starts_with(char::is_alphabetic) {
                "1"
            } else {
                ""
            };
            let period = humantime::parse_duration(&format!("{count}{period}")).ok()?;
            Self::new(tasks.trim().parse().ok()?, period).ok()
        };
        parse().ok_or_else(|| Invalid::expected("rate", ALLOWED, text))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let period = humantime::format_duration(self.period).to_string();
        let unit = period
            .strip_prefix('1')
            .filter(|unit| unit.chars().all(char::is_alphabetic));
        write!(formatter, "{}/{}", self.tasks, unit.unwrap_or(&period))
    }
}

impl From<Rate> for String {
    fn from(rate: Rate) -> Self {
        rate.to_string()
    }
}

impl TryFrom<String> for Rate {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

/// The tokens that a key had spent at one moment. No rate is stored, so a new one applies at once.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bucket {
    pub spent: f64,
    pub at: Timestamp,
}

impl Bucket {
    /// The bucket as it stands at `now`. A key without one has spent nothing.
    pub fn refilled(bucket: Option<Self>, rate: Rate, now: Timestamp) -> Self {
        let spent = bucket.map_or(0.0, |bucket| {
            let elapsed = (now - bucket.at).as_seconds_f64().max(0.0);
            bucket.spent.min(rate.tasks.into()) - elapsed * rate.per_second()
        });
        Self {
            spent: spent.max(0.0),
            at: now,
        }
    }

    pub fn tokens(self, rate: Rate) -> u32 {
        // Rounding must not withhold a token at the very moment that it is due.
        (f64::from(rate.tasks) - self.spent + 1e-6) as u32
    }

    pub fn next_token_at(self, rate: Rate) -> Timestamp {
        self.after_regaining(self.spent - f64::from(rate.tasks - 1), rate)
    }

    pub fn full_at(self, rate: Rate) -> Timestamp {
        self.after_regaining(self.spent, rate)
    }

    fn after_regaining(self, tokens: f64, rate: Rate) -> Timestamp {
        self.at + duration::interval(Duration::from_secs_f64(tokens.max(0.0) / rate.per_second()))
    }
}
