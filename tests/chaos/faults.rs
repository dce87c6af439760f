//! What goes wrong, and when.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fastrand::Rng;
use tokio_util::task::AbortOnDropHandle;
use turnwise::policy::Builtin;
use turnwise::{NewTask, Payload, PolicySource, Selection, TaskState};

use super::fleet::{EACH, Role};
use super::run::{LEASE, PATIENCE, Run, patiently, quick_retries};
use crate::support::harness::guest;

/// What docs/operations.md promises. It is a sum of timeouts, and needs no fast machine.
const RECOVERY: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, Copy)]
enum Fault {
    Kill(Role),
    Freeze(Role),
    FreezeHostInMidReply,
    TerminateWorker,
    CrashPostgres,
    SwitchOver,
    CutConnections,
    SilenceConnections,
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

/// These take seconds each, so they join only the first deck and every fourth after it.
const SLOW: &[Fault] = &[
    Fault::FreezeHostInMidReply,
    Fault::SwitchOver,
    Fault::SilenceConnections,
];

/// How much of a run there is.
#[derive(Debug, Clone, Copy)]
pub enum Length {
    Faults(u32),
    Time(Duration),
}

/// What one kind of fault came to.
#[derive(Debug, Default)]
pub struct Tally {
    pub times: u32,
    pub spent: Duration,
    /// The longest that it then took until every queue had started a task.
    pub longest_wait: Duration,
}

/// Deals whole shuffled decks until `length` is reached, so even a short run meets every fault.
pub async fn inflict(run: &mut Run, seed: u64, length: Length) -> BTreeMap<String, Tally> {
    let (mut rng, began) = (Rng::with_seed(seed), Instant::now());
    let mut tallies = BTreeMap::<_, Tally>::new();
    for round in 0.. {
        let is_over = match length {
            Length::Faults(count) => count <= tallies.values().map(|tally| tally.times).sum(),
            Length::Time(time) => time <= began.elapsed(),
        };
        if is_over {
            break;
        }
        let mut deck = [&DECK[..], if round % 4 == 0 { SLOW } else { &[] }].concat();
        rng.shuffle(&mut deck);
        for fault in deck {
            let dealt = Instant::now();
            let wait = fault.inflict(run, &mut rng).await;
            let tally = tallies.entry(format!("{fault:?}")).or_default();
            tally.times += 1;
            tally.spent += dealt.elapsed();
            tally.longest_wait = tally.longest_wait.max(wait);
            let next = Instant::now() + Duration::from_millis(rng.u64(..100));
            run.tend_until(async |_| Instant::now() >= next).await;
        }
    }
    tallies
}

impl Fault {
    /// Returns how long it then took until every queue had started a task.
    async fn inflict(self, run: &mut Run, rng: &mut Rng) -> Duration {
        let (which, either) = (rng.usize(..EACH), rng.bool());
        let flaw = rng.choice(["trap", "loop", "wrong", "recurse"]).unwrap();
        let broken = |name| guest(name).config(format!(r#"{{"fault": "{flaw}"}}"#));
        match self {
            Self::Kill(role) => run.fleet.kill(role, which),
            Self::Freeze(role) => run.fleet.freeze(role, which, LEASE * 3 / 2),
            Self::FreezeHostInMidReply => return freeze_in_mid_reply(run, which).await,
            Self::TerminateWorker => run.fleet.terminate_worker(which),
            Self::CrashPostgres => run.database.crash(),
            Self::SwitchOver => run.database.switch_over().await,
            Self::SilenceConnections => run.database.proxy.silence(),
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
        run.await_progress(&format!("{self:?}"), RECOVERY).await
    }
}

/// Freezes a host while Postgres sends it more of a claim than a socket holds, so that its session
/// is blocked and not idle. The host stays frozen until the queues have gone on without it.
async fn freeze_in_mid_reply(run: &mut Run, host: usize) -> Duration {
    const BULKY: &str = "bulky";
    let payload = Payload::new(&"~".repeat(256 << 10)).unwrap();
    let task = NewTask::new(BULKY).fairness_key(BULKY).requires([BULKY]);
    let tasks = vec![task.priority(0).payload(payload); 4];
    patiently(async || run.engine.enqueue_all(&tasks).await).await;

    let (stall, clients) = (
        run.database.proxy.stall_at(&[b'~'; 64]),
        run.clients.clone(),
    );
    let claiming = AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            clients.claim_from(host, BULKY).await;
        }
    }));
    let has_begun = run.tend_until(async |_| stall.begun.is_cancelled()).await;
    assert!(
        has_begun,
        "host {host} made no claim:\n{}",
        run.fleet.end_of_log()
    );
    run.fleet.freeze(Role::Host, host, PATIENCE);
    drop(claiming);

    let wait = run.await_progress("a freeze in mid-reply", RECOVERY).await;
    stall.ended.cancel();
    run.fleet.thaw(Role::Host, host);
    patiently(async || run.engine.cancel(&Selection::all().key(BULKY)).await).await;
    wait
}
