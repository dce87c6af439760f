//! When a schedule ticks, and which of the ticks that have passed are still to be enqueued.

use chrono::TimeDelta;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::ZonedDateTime;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{Invalid, Missed, Timestamp, names};

/// Enough to list every second, minute, hour and day.
const MAX_CRON_CHARS: usize = 1024;

const NICKNAMES: [&str; 7] = [
    "@hourly",
    "@daily",
    "@midnight",
    "@weekly",
    "@monthly",
    "@yearly",
    "@annually",
];

/// A busy host may come this late, and a schedule that ticks each second must not lose ticks to that.
const ON_TIME: TimeDelta = TimeDelta::seconds(5);

/// Under [`Missed::Skip`], a tick is worthless once it is this late.
const STALE: TimeDelta = TimeDelta::minutes(1);

/// A cron expression in a time zone.
pub(crate) struct Timetable {
    /// With single spaces between its fields.
    pub cron: String,
    /// As the IANA spells it.
    pub time_zone: String,
    pattern: Cron,
    zone: TimeZone,
}

/// What to enqueue for a schedule that is due.
#[derive(Debug, Serialize)]
pub(crate) struct Advance {
    /// Oldest first.
    pub ticks: Vec<Timestamp>,
    /// The first tick that this leaves for later. It has passed too if there were too many.
    pub next_at: Timestamp,
}

impl Timetable {
    pub fn new(cron: &str, time_zone: &str) -> Result<Self, Invalid> {
        names::check_text("cron", cron, MAX_CRON_CHARS)?;
        let fields: Vec<_> = cron.split_whitespace().collect();
        let cron = fields.join(" ");
        let has_shape = match fields[..] {
            [word] => NICKNAMES.contains(&word),
            _ => (5..=6).contains(&fields.len()),
        };
        if !has_shape || !cron.is_ascii() {
            let allowed = "five fields such as `30 2 * * MON-FRI`, six with seconds first, \
                           or a name such as `@daily`";
            return Err(Invalid::expected("cron", allowed, cron));
        }
        let parser = CronParser::builder()
            // As in Vixie cron, `30 2,14 * * *` is at fixed times too, and so runs once when clocks change.
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            // Takes `5/10`, as Quartz and Kubernetes do.
            .sloppy_ranges(true);
        let pattern = parser.build().parse(&cron).map_err(|error| {
            Invalid::expected("cron", format_args!("a cron expression ({error})"), &cron)
        })?;

        let zone = TimeZone::get(time_zone).ok();
        let Some((name, zone)) = zone.and_then(|zone| Some((zone.iana_name()?.to_owned(), zone)))
        else {
            let allowed = "the IANA's name of a zone, such as `Europe/Berlin` or `UTC`";
            return Err(Invalid::expected("time_zone", allowed, time_zone));
        };
        Ok(Self {
            cron,
            time_zone: name,
            pattern,
            zone,
        })
    }

    /// The first tick after `time`.
    pub fn after(&self, time: Timestamp) -> Result<Timestamp, Invalid> {
        self.search(time, |start| {
            self.pattern.find_next_occurrence(start, false).ok()
        })
    }

    /// Decides on the ticks from `next_at` up to `now`, and takes at most `most` of them.
    pub fn advance(
        &self,
        mut next_at: Timestamp,
        now: Timestamp,
        missed: Missed,
        most: usize,
    ) -> Result<Advance, Invalid> {
        let mut ticks = Vec::new();
        if missed == Missed::All || now - next_at <= ON_TIME {
            while next_at <= now && ticks.len() < most {
                ticks.push(next_at);
                next_at = self.after(next_at)?;
            }
            return Ok(Advance { ticks, next_at });
        }
        let latest = self.search(now, |start| {
            self.pattern.find_previous_occurrence(start, true).ok()
        })?;
        // `next_at` may have come from a release with other rules for the zone.
        let latest = latest.max(next_at);
        if missed == Missed::Once || now - latest <= STALE {
            ticks.push(latest);
        }
        let next_at = self.after(now)?;
        Ok(Advance { ticks, next_at })
    }

    /// Searches from the whole second that holds `start`.
    fn search(
        &self,
        start: Timestamp,
        find: impl FnOnce(&ZonedDateTime) -> Option<ZonedDateTime>,
    ) -> Result<Timestamp, Invalid> {
        jiff::Timestamp::from_second(start.timestamp())
            .ok()
            .and_then(|start| find(&start.to_zoned_datetime(self.zone.clone())))
            .and_then(|found| Timestamp::from_timestamp(found.timestamp().as_second(), 0))
            .ok_or_else(|| {
                Invalid::expected("cron", "an expression that some day matches", &self.cron)
            })
    }
}
