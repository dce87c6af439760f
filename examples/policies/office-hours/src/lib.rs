//! A tenant's tasks start only from 9 to 17, Monday to Friday, in its own time zone.
//!
//! The zone is in the key's attributes, as in `{"time_zone": "Europe/Lisbon"}`. A key without one that
//! is known runs at any hour. Bind it with `--max-stall 3d`, or the host will start a task each night.

use exports::turnwise::governor::governing::{
    self, Decision, Key, Limits, Ruling, Tick, TypeRuling,
};
use exports::turnwise::policy::setup;
use jiff::{Timestamp, Zoned};
use serde_json::Value;

wit_bindgen::generate!({
    path: ["../../../wit", "../../../wit/governor"],
    world: "turnwise:governor/governor",
    generate_all,
});
#[cfg(target_family = "wasm")]
export!(OfficeHours);

/// Every time zone is a whole number of these from UTC, so no office opens or closes within one.
const QUARTER_HOUR_MS: u64 = 15 * 60 * 1000;

pub struct OfficeHours;

impl setup::Guest for OfficeHours {
    fn configure(json: String) -> Result<(), String> {
        match serde_json::from_str(&json) {
            Ok(Value::Object(fields)) if fields.is_empty() => Ok(()),
            _ => Err("this governor takes no config".into()),
        }
    }
}

impl governing::Guest for OfficeHours {
    fn govern(tick: Tick) -> Decision {
        let free = || TypeRuling {
            limits: hold(None),
            review_at: u64::MAX,
            memo: Vec::new(),
        };
        Decision {
            keys: tick.keys.iter().map(|key| rule(key, tick.now)).collect(),
            task_types: tick.task_types.iter().map(|_| free()).collect(),
            // Otherwise a tenant that returns at night would start a task before the next tick.
            unruled: hold(Some("its office hours have yet to be checked".into())),
            queue: hold(None),
            reserves: Vec::new(),
            review_at: u64::MAX,
            memo: Vec::new(),
        }
    }
}

fn rule(key: &Key, now: u64) -> Ruling {
    let closed = local_time(&key.attributes, now).filter(|time| !is_open(time));
    Ruling {
        price: 1.0,
        limits: hold(closed.map(|time| time.strftime("its office is closed in %Q").to_string())),
        review_at: (now / QUARTER_HOUR_MS + 1) * QUARTER_HOUR_MS,
        memo: Vec::new(),
    }
}

fn local_time(attributes: &str, now: u64) -> Option<Zoned> {
    let attributes: Value = serde_json::from_str(attributes).ok()?;
    let now = Timestamp::from_millisecond(now.try_into().ok()?).ok()?;
    now.in_tz(attributes["time_zone"].as_str()?).ok()
}

fn is_open(time: &Zoned) -> bool {
    time.weekday().to_monday_one_offset() <= 5 && (9..17).contains(&time.hour())
}

/// Holds everything if there is a reason, and nothing otherwise.
fn hold(reason: Option<String>) -> Limits {
    Limits {
        max_running: None,
        max_starts: reason.as_ref().map(|_| 0),
        reason: reason.unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hours_follow_the_zone_and_its_daylight_saving() {
        let is_open_at = |time: &str| {
            let now = time.parse::<Timestamp>().unwrap().as_millisecond() as u64;
            is_open(&local_time(r#"{"time_zone": "America/New_York"}"#, now).unwrap())
        };
        assert!(!is_open_at("2030-01-07T13:30:00Z"));
        assert!(is_open_at("2030-07-01T13:30:00Z"));
        assert!(!is_open_at("2030-07-06T15:00:00Z"));
    }
}
