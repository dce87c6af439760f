//! Shares by cost. A key's price is the mean cost of its tasks over that of the queue's, so keys of
//! equal weight get equal cost, not equal tasks. A quota bounds what a key may cost in each period.
//!
//! Its weakness: a task's cost is known only when it ends. So a key is priced by its past, and tasks
//! that cost more than their key's mean can overrun a quota.

use std::cell::Cell;

use bindings::exports::turnwise::governor::governing::{
    self, Decision, Key, Limits, Ruling, Tick, TypeRuling, Usage,
};
use bindings::exports::turnwise::policy::setup;
use policy_config::{Config, memo};

/// The types and traits of `wit/governor/governor.wit`.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: ["../../wit", "../../wit/governor"],
        world: "turnwise:governor/governor",
        generate_all,
        // Lets the benchmark link this natively beside other governors.
        type_section_suffix: "metered",
    });

    #[cfg(target_family = "wasm")]
    use super::Metered;
    #[cfg(target_family = "wasm")]
    export!(Metered);
}

#[derive(Clone, Copy)]
struct Settings {
    half_life_ms: u64,
    quota: Option<u64>,
    period_ms: u64,
}

const DEFAULTS: Settings = Settings {
    half_life_ms: 3_600_000,
    quota: None,
    period_ms: 86_400_000,
};

thread_local! {
    static SETTINGS: Cell<Settings> = const { Cell::new(DEFAULTS) };
}

/// The governor.
pub struct Metered;

impl setup::Guest for Metered {
    fn configure(json: String) -> Result<(), String> {
        let config = Config::parse(&json, &["half_life", "quota", "period"])?;
        SETTINGS.set(Settings {
            half_life_ms: config
                .millis("half_life")?
                .unwrap_or(DEFAULTS.half_life_ms)
                .max(1),
            quota: config.count("quota", 0..=1 << 53)?,
            period_ms: config.millis("period")?.unwrap_or(DEFAULTS.period_ms),
        });
        Ok(())
    }
}

impl governing::Guest for Metered {
    fn govern(tick: Tick) -> Decision {
        let [cost, executions, at, had_quotas] = memo::read(&tick.memo);
        let recent = Recent {
            cost,
            executions,
            at,
        }
        .with(&tick.usage, tick.now);
        let keys: Vec<_> = tick
            .keys
            .iter()
            .map(|key| rule(key, recent.mean(), tick.now))
            .collect();
        let has_quotas = had_quotas != 0.0
            || SETTINGS.get().quota.is_some()
            || keys.iter().any(|ruling| ruling.limits.max_starts.is_some());
        let free = || TypeRuling {
            limits: limits(None, ""),
            review_at: u64::MAX,
            memo: Vec::new(),
        };
        Decision {
            keys,
            task_types: tick.task_types.iter().map(|_| free()).collect(),
            unruled: limits(has_quotas.then_some(0), "its quota has yet to be checked"),
            queue: limits(None, ""),
            reserves: Vec::new(),
            review_at: u64::MAX,
            memo: memo::write([recent.cost, recent.executions, recent.at, has_quotas.into()]),
        }
    }
}

fn rule(key: &Key, queue_mean: Option<f64>, now: u64) -> Ruling {
    let [cost, executions, at, counted_until, spent] = memo::read(&key.memo);
    let recent = Recent {
        cost,
        executions,
        at,
    }
    .with(&key.usage, now);

    let (settings, own) = (SETTINGS.get(), Config::attributes(&key.attributes));
    let quota = own
        .count::<u64>("quota", 0..=1 << 53)
        .ok()
        .flatten()
        .or(settings.quota);
    let period = own
        .millis("period")
        .ok()
        .flatten()
        .unwrap_or(settings.period_ms)
        .max(1000);
    let period_end = (now / period + 1) * period;
    let spent = if counted_until == period_end as f64 {
        spent
    } else {
        0.0
    } + key.usage.cost as f64;
    let limits = quota.map_or(limits(None, ""), |quota| {
        let left = (quota as f64 - spent).max(0.0);
        // With nothing to go by, the first task may cost it all.
        let tasks = (left / recent.mean().unwrap_or(left.max(1.0))).ceil() as u32;
        let reason = format!(
            "it has spent {} of its quota of {quota} for this period",
            spent as u64
        );
        limits(Some(tasks.saturating_sub(key.usage.running)), &reason)
    });
    Ruling {
        price: recent
            .mean()
            .zip(queue_mean)
            .map_or(1.0, |(own, all)| (own / all) as f32),
        review_at: if quota.is_some() {
            period_end
        } else {
            u64::MAX
        },
        limits,
        memo: memo::write([
            recent.cost,
            recent.executions,
            recent.at,
            period_end as f64,
            spent,
        ]),
    }
}

/// Sums in which each execution counts for half as much after every half-life.
struct Recent {
    cost: f64,
    executions: f64,
    at: f64,
}

impl Recent {
    fn with(self, usage: &Usage, now: u64) -> Self {
        let failed: f64 = usage
            .failed
            .iter()
            .map(|failures| f64::from(failures.count))
            .sum();
        let ended = f64::from(usage.done) + failed;
        if ended == 0.0 {
            return self;
        }
        let half_lives = (now as f64 - self.at).max(0.0) / SETTINGS.get().half_life_ms as f64;
        let kept = (-half_lives).exp2();
        Self {
            cost: self.cost * kept + usage.cost as f64,
            executions: self.executions * kept + ended,
            at: now as f64,
        }
    }

    /// At least 1, so that a key whose tasks cost nothing cannot take every start.
    fn mean(&self) -> Option<f64> {
        (self.executions > 0.0).then(|| (self.cost / self.executions).max(1.0))
    }
}

fn limits(max_starts: Option<u32>, reason: &str) -> Limits {
    Limits {
        max_running: None,
        max_starts,
        reason: reason.into(),
    }
}
