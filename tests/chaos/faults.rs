//! What goes wrong, and when.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fastrand::Rng;
use tokio::task::block_in_place;
use turnwise::policy::Builtin;
use turnwise::{PolicySource, Selection, TaskState};

use super::fleet::{EACH, Role};
use super::run::{LEASE, Run, patiently, quick_retries};
use crate::support::harness::guest;

#[derive(Debug, Clone, Copy)]
enum Fault {
    Kill(Role),
    Freeze(Role),
    TerminateWorker,
    CrashPostgres,
    CutConnections,
    UseSharing,
    UseOrdering,
    UseBrokenFairness,
    SwapRetry,
    Cancel,
    Redrive,
}

const DECK: [Fault; 13] = [
    Fault::Kill(Role::Host),
    Fault::Kill(Role::Worker),
    Fault::Freeze(Role::Host),
    Fault::Freeze(Role::Worker),
    Fault::TerminateWorker,
    Fault::CrashPostgres,
    Fault::CutConnections,
    Fault::UseSharing,
    Fault::UseOrdering,
    Fault::UseBrokenFairness,
    Fault::SwapRetry,
    Fault::Cancel,
    Fault::Redrive,
];

/// Deals whole shuffled decks until `length` has passed, so even a short run meets every fault.
pub async fn inflict(run: &mut Run, seed: u64, length: Duration) -> BTreeMap<String, usize> {
    let (mut rng, end) = (Rng::with_seed(seed), Instant::now() + length);
    let mut inflicted = BTreeMap::new();
    while Instant::now() < end {
        let mut deck = DECK;
        rng.shuffle(&mut deck);
        for fault in deck {
            fault.inflict(run, &mut rng).await;
            *inflicted.entry(format!("{fault:?}")).or_default() += 1;
            let next = Instant::now() + Duration::from_millis(rng.u64(300..1300));
            run.tend_until(async |_| Instant::now() >= next).await;
        }
    }
    inflicted
}

impl Fault {
    async fn inflict(self, run: &mut Run, rng: &mut Rng) {
        let (which, either) = (rng.usize(..EACH), rng.bool());
        let flaw = rng.choice(["trap", "loop", "wrong", "recurse"]).unwrap();
        let broken = |name| guest(name).config(format!(r#"{{"fault": "{flaw}"}}"#));
        match self {
            Self::Kill(role) => run.fleet.kill(role, which),
            Self::Freeze(role) => run.fleet.freeze(role, which, LEASE * 3 / 2),
            Self::TerminateWorker => run.fleet.terminate_worker(which),
            Self::CrashPostgres => block_in_place(|| run.cluster.restart()).unwrap(),
            Self::CutConnections => {
                let cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'turnwise'";
                run.sql(cut).await;
            }
            Self::UseSharing => {
                let by = if either { "tasks" } else { "time" };
                let policy = PolicySource::from(Builtin::FairShare);
                run.use_policy(policy.config(format!(r#"{{"by": "{by}"}}"#)))
                    .await;
            }
            Self::UseOrdering if either => run.use_policy(Builtin::PhpCompat.into()).await,
            Self::UseOrdering => run.use_policy(Builtin::EarliestDeadline.into()).await,
            Self::UseBrokenFairness if either => run.use_policy(broken("broken-ordering")).await,
            Self::UseBrokenFairness => run.use_policy(broken("broken-sharing")).await,
            Self::SwapRetry if either => run.use_policy(broken("broken-retry")).await,
            Self::SwapRetry => run.use_policy(quick_retries()).await,
            Self::Cancel => {
                let running = Selection::all().queue("default").state(TaskState::Leased);
                patiently(async || run.engine.cancel(&running).await).await;
            }
            Self::Redrive => {
                let key = Selection::all().key("b");
                patiently(async || run.engine.redrive(&key).await).await;
            }
        }
    }
}
