//! A governor that rules as its config says, unless `{"fault": ...}` breaks it.
//!
//! `on` is `key`, `type`, `queue` or `unruled`, and `name` picks the keys or types that begin with it.
//! Those get `max_running` and `max_starts`, with the sums of all the usage that was shown as the reason.
//! A key whose attributes are `"trap"` makes it trap.
#![cfg(target_family = "wasm")]

use std::cell::RefCell;

use bindings::exports::turnwise::governor::governing::{
    self, Decision, Limits, Reserve, Ruling, Tick, TypeRuling, Usage,
};
use bindings::exports::turnwise::policy::setup;
use policy_config::{Config, memo};

#[allow(unsafe_code)]
mod bindings {
    wit_bindgen::generate!({
        path: ["../../../wit", "../../../wit/governor"],
        world: "turnwise:governor/governor",
        generate_all,
    });

    use super::Broken;
    export!(Broken);
}

#[derive(Default)]
struct Settings {
    on: String,
    name: String,
    max_running: Option<u32>,
    max_starts: Option<u32>,
}

thread_local! {
    static SETTINGS: RefCell<Settings> = RefCell::default();
}

struct Broken;

impl setup::Guest for Broken {
    fn configure(json: String) -> Result<(), String> {
        let config = Config::parse(&json, &["fault", "on", "name", "max_running", "max_starts"])?;
        SETTINGS.set(Settings {
            on: test_guests::text(&config, "on")?.unwrap_or_default(),
            name: test_guests::text(&config, "name")?.unwrap_or_default(),
            max_running: config.count("max_running", 0..=1_000_000)?,
            max_starts: config.count("max_starts", 0..=1_000_000)?,
        });
        let own = ["huge-memo", "no-price", "no-reason", "over-reserved"];
        test_guests::choose(&config, &own)
    }
}

fn rule(on: &str, name: &str, usage: &Usage, stored: &[u8]) -> TypeRuling {
    let [started, done, failed, cost] = memo::read(stored);
    let failures: u32 = usage.failed.iter().map(|failures| failures.count).sum();
    let sums = [
        started + f64::from(usage.started),
        done + f64::from(usage.done),
        failed + f64::from(failures),
        cost + usage.cost as f64,
    ];
    let limits = SETTINGS.with_borrow(|settings| {
        let applies = settings.on == on && name.starts_with(&settings.name);
        Limits {
            max_running: settings.max_running.filter(|_| applies),
            max_starts: settings.max_starts.filter(|_| applies),
            reason: format!(
                "{:?}, running {}",
                sums.map(|sum| sum as u64),
                usage.running
            ),
        }
    });
    TypeRuling {
        limits,
        review_at: u64::MAX,
        memo: memo::write(sums),
    }
}

impl governing::Guest for Broken {
    fn govern(tick: Tick) -> Decision {
        let fault = test_guests::commit();
        let keys = tick.keys.iter().map(|key| {
            assert_ne!(key.attributes, r#""trap""#);
            let TypeRuling {
                limits,
                review_at,
                memo,
            } = rule("key", &key.name, &key.usage, &key.memo);
            Ruling {
                price: 1.0,
                limits,
                review_at,
                memo,
            }
        });
        let types = tick
            .task_types
            .iter()
            .map(|shown| rule("type", &shown.name, &shown.usage, &shown.memo));
        let queue = rule("queue", "", &tick.usage, &tick.memo);
        let mut decision = Decision {
            keys: keys.collect(),
            task_types: types.collect(),
            unruled: rule("unruled", "", &tick.usage, &tick.memo).limits,
            queue: queue.limits,
            reserves: Vec::new(),
            review_at: u64::MAX,
            memo: queue.memo,
        };
        let reserve = |priority| Reserve {
            priority,
            per_thousand: 600,
        };
        match fault.as_str() {
            "wrong" => drop(decision.keys.pop()),
            "huge-memo" => decision
                .keys
                .iter_mut()
                .for_each(|key| key.memo = vec![1; 257]),
            "no-price" => decision
                .keys
                .iter_mut()
                .for_each(|key| key.price = f32::NAN),
            "no-reason" => {
                (decision.queue.max_starts, decision.queue.reason) = (Some(0), String::new())
            }
            "over-reserved" => decision.reserves = vec![reserve(5), reserve(9)],
            _ => {}
        }
        decision
    }
}
