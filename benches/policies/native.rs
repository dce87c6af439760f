//! Calls the built-in policies' crates directly. Making their arguments is not timed.

use breaker::Breaker;
use breaker::bindings::exports::turnwise::governor::governing as breaking;
use criterion::{BatchSize, Bencher};
use earliest_deadline::EarliestDeadline;
use earliest_deadline::bindings::exports::turnwise::policy::ordering as deadline_ordering;
use fair_share::FairShare;
use fair_share::bindings::exports::turnwise::policy::sharing;
use metered::Metered;
use metered::bindings::exports::turnwise::governor::governing as metering;
use php_compat::PhpCompat;
use php_compat::bindings::exports::turnwise::policy::ordering as php_ordering;
use retry_window::RetryWindow;
use retry_window::bindings::exports::turnwise::policy::retry;
use tier_reserves::TierReserves;
use tier_reserves::bindings::exports::turnwise::governor::governing as reserving;
use turnwise::policy::check::Input;
use turnwise::policy::{Builtin, Cause, Failure, Round};

/// Builds a guest's record from the host's record of the same shape.
macro_rules! copy {
    ($from:expr => $module:ident::$record:ident { $($same:ident),* $(; $($field:ident: $value:expr),*)? }) => {
        $module::$record { $($same: $from.$same.to_owned(),)* $($($field: $value),*)? }
    };
}

/// Each crate generates ordering types of its own.
macro_rules! batch {
    ($batch:expr => $module:ident) => {
        copy!($batch => $module::Batch {
            now, seed, queue, task_types;
            classes: $batch.classes.iter().map(|class| copy!(class => $module::Class { key, attributes })).collect(),
            candidates: $batch.candidates.iter().map(|task| copy!(task => $module::Candidate {
                class, task_type, priority, weight, attempts, ready_at, deadline
            })).collect()
        })
    };
}

macro_rules! usage {
    ($usage:expr => $module:ident) => {
        copy!($usage => $module::Usage {
            since, started, done, run_us, cost, running;
            failed: $usage.failed.iter().map(|failures| copy!(failures => $module::Failures { kind, count })).collect()
        })
    };
}

macro_rules! tick {
    ($tick:expr => $module:ident) => {
        copy!($tick => $module::Tick {
            now, seed, queue, memo;
            usage: usage!($tick.usage => $module),
            tiers: $tick.tiers.iter().map(|tier| copy!(tier => $module::Tier { priority, oldest_ready_at })).collect(),
            keys: $tick.keys.iter().map(|key| copy!(key => $module::Key {
                name, attributes, oldest_ready_at, memo; usage: usage!(key.usage => $module)
            })).collect(),
            task_types: $tick.task_types.iter().map(|shown| copy!(shown => $module::TaskType {
                name, memo; usage: usage!(shown.usage => $module)
            })).collect()
        })
    };
}

pub fn time(bencher: &mut Bencher, builtin: Builtin, input: &Input) {
    // Small batches keep the arguments in cache, as they are for the component.
    let size = BatchSize::NumIterations(16);
    match (builtin, input) {
        (Builtin::PhpCompat, Input::Batch(batch)) => {
            let order = <PhpCompat as php_ordering::Guest>::order;
            bencher.iter_batched(|| batch!(batch => php_ordering), order, size);
        }
        (Builtin::EarliestDeadline, Input::Batch(batch)) => {
            let order = <EarliestDeadline as deadline_ordering::Guest>::order;
            bencher.iter_batched(|| batch!(batch => deadline_ordering), order, size);
        }
        (Builtin::FairShare, Input::Round(shown)) => {
            bencher.iter_batched(|| round(shown), <FairShare as sharing::Guest>::share, size);
        }
        (Builtin::RetryWindow, Input::Failures { now, failures }) => {
            let decide = |failures| <RetryWindow as retry::Guest>::decide(*now, failures);
            bencher.iter_batched(|| failures.iter().map(failure).collect(), decide, size);
        }
        (Builtin::Breaker, Input::Tick(tick)) => {
            let govern = <Breaker as breaking::Guest>::govern;
            bencher.iter_batched(|| tick!(tick => breaking), govern, size);
        }
        (Builtin::Metered, Input::Tick(tick)) => {
            let govern = <Metered as metering::Guest>::govern;
            bencher.iter_batched(|| tick!(tick => metering), govern, size);
        }
        (Builtin::TierReserves, Input::Tick(tick)) => {
            let govern = <TierReserves as reserving::Guest>::govern;
            bencher.iter_batched(|| tick!(tick => reserving), govern, size);
        }
        _ => unreachable!("{} has no native twin", builtin.name()),
    }
}

fn round(round: &Round) -> sharing::Round {
    let classes = round.classes.iter().map(|class| {
        copy!(class => sharing::Class {
            key, attributes, weight, pass, room, running, oldest_ready_at, mean_run_us, failure_rate
        })
    });
    copy!(round => sharing::Round { now, seed, queue, priority, slots; classes: classes.collect() })
}

fn failure(failure: &Failure) -> retry::Failure {
    let cause = match failure.cause {
        Cause::Failed => retry::Cause::Failed,
        Cause::TimedOut => retry::Cause::TimedOut,
        Cause::LeaseExpired => retry::Cause::LeaseExpired,
    };
    copy!(failure => retry::Failure {
        queue, task_type, key, attributes, priority, attempts, error_kind, retry_after_ms,
        enqueued_at, first_failed_at, last_failed_at, deadline, seed;
        cause: cause
    })
}
