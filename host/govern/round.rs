//! The ticks of every queue that is due one, on Postgres.
//!
//! A tick is one transaction, under a lock that claims never take. Only its last round trip, which
//! stores the rulings, takes the queue's lock. So a slow governor delays no claim, and a host that dies
//! in a tick loses nothing: the usage is still in the log.

use std::collections::BTreeSet;

use super::{Book, SPACING, Scene, Verdict};
use crate::Result;
use crate::deploy::{Deployment, Governor};
use crate::model::Controls;
use crate::model::accounts::UsageEntry;
use crate::model::rulings::Kind;
use crate::policy::{Fault, MAX_ITEMS};
use crate::store::{Lock, QueueState, Store, Tx};

/// About the most entries of the usage log that one tick takes.
const USAGE_ENTRIES: u32 = 20_000;

/// The queues that are still to have a tick.
#[derive(Default)]
pub(crate) struct Round {
    queues: Vec<String>,
    /// Whether any queue had governors, or should have.
    pub is_needed: bool,
}

/// What one governor's tick came to.
struct Ticked {
    verdict: Result<Verdict, Fault>,
    has_more: bool,
}

impl Round {
    /// Makes one queue's tick, or begins a round. Calls `wake` with a queue whose tasks may have become
    /// claimable, and returns whether to call again at once.
    pub async fn step(
        &mut self,
        store: &Store,
        deployment: &Deployment,
        wake: impl Fn(&str),
    ) -> Result<bool> {
        // Taken off first, so that a queue whose lock is stuck holds up no other.
        match self.queues.pop() {
            None => self.begin(store, deployment).await?,
            Some(queue) => {
                if tick(store, deployment, &queue, wake).await? {
                    self.queues.insert(0, queue);
                }
            }
        }
        Ok(!self.queues.is_empty())
    }

    async fn begin(&mut self, store: &Store, deployment: &Deployment) -> Result<()> {
        let mut tx = store.begin().await?;
        let stored = tx.governed_queues(SPACING).await?;
        tx.commit().await?;

        let scopes = deployment.governed_scopes();
        self.is_needed =
            !scopes.is_empty() || stored.iter().any(|(_, governors, _)| !governors.is_empty());
        // A queue that is named gets its rulings before its first task.
        let mut unused: BTreeSet<String> = scopes.into_iter().flatten().collect();
        for (queue, appointed, is_due) in stored {
            unused.remove(&queue);
            if is_due || appointed != revisions(&deployment.governors(&queue).0) {
                self.queues.push(queue);
            }
        }
        self.queues.extend(
            unused
                .into_iter()
                .filter(|queue| !deployment.governors(queue).0.is_empty()),
        );
        Ok(())
    }
}

fn revisions(governors: &[Governor]) -> Vec<i64> {
    governors.iter().map(|governor| governor.revision).collect()
}

/// Returns whether another tick should follow at once.
async fn tick(
    store: &Store,
    deployment: &Deployment,
    queue: &str,
    wake: impl Fn(&str),
) -> Result<bool> {
    let (governors, revision) = deployment.governors(queue);
    let appointed = revisions(&governors);
    if store.appoint_and_fold(queue, &appointed, revision).await? {
        wake(queue);
    }
    if governors.is_empty() {
        return Ok(false);
    }
    let Some(mut tx) = store.try_begin_with(Lock::Governing(queue)).await? else {
        return Ok(false);
    };
    // This host may be behind the deployment.
    let Some(state) = tx
        .queue_state(queue)
        .await?
        .filter(|state| state.governors == appointed)
    else {
        return Ok(tx.commit().await.map(|()| false)?);
    };

    let (usage, mut has_more) = tx.take_usage(queue, USAGE_ENTRIES).await?;
    let (mut verdicts, mut faults) = (Vec::new(), Vec::new());
    for governor in &governors {
        let ticked = ask(&mut tx, governor, queue, &state, &usage).await?;
        has_more |= ticked.has_more;
        match ticked.verdict {
            Ok(verdict) => verdicts.push((governor.revision, verdict)),
            Err(fault) => faults.extend(governor.active.as_ref().map(|active| (active, fault))),
        }
    }
    let changes = verdicts
        .iter()
        .map(|(governor, verdict)| (*governor, &verdict.ruled[..], &verdict.lifted[..]));
    if tx.commit_rulings(queue, changes.collect()).await? {
        wake(queue);
    }
    for (active, fault) in faults {
        deployment.note_fault(active, fault).await;
    }
    Ok(has_more)
}

/// Adds `usage` to the governor's book, and shows it what is due, if this host has it loaded.
async fn ask(
    tx: &mut Tx<'_>,
    governor: &Governor,
    queue: &str,
    state: &QueueState,
    usage: &[UsageEntry],
) -> Result<Ticked> {
    let now = state.now;
    let stored = tx
        .open_book(queue, &governor.name, &governor.digest, governor.revision)
        .await?;
    if stored.is_new {
        tx.show_all(queue, stored.id, now).await?;
    }
    let accounts = tx
        .accounts(stored.id, &Book::subjects(usage), now, MAX_ITEMS)
        .await?;
    let mut book = Book::new(governor.revision, stored.omits_rulings, accounts);
    book.record(usage, now);

    let policy = governor
        .active
        .as_ref()
        .and_then(|active| active.policy.as_ref());
    let policy = policy.filter(|_| book.next_due().is_some_and(|due| due <= now));
    let mut verdict = Ok(Verdict::default());
    if let Some(policy) = policy {
        let keys = book.due(Kind::Key, now);
        let scene = Scene {
            queue,
            now,
            controls: &Controls::resolve(tx.layers_of(queue, &keys).await?),
            keys: &tx.key_facts(queue, &keys, now).await?,
            rulings: &state.rulings,
            heads: state.heads,
        };
        verdict = book.tick(policy, &scene).await;
    }

    let omits_rulings = book.omits_rulings;
    tx.save_accounts(stored.id, &book.into_accounts()).await?;
    if verdict.as_ref().is_ok_and(|verdict| verdict.must_show_all) {
        tx.show_all(queue, stored.id, now).await?;
    }
    let next_due = tx.close_book(queue, &governor.name, omits_rulings).await?;
    let has_more = policy.is_some() && verdict.is_ok() && next_due.is_some_and(|due| due <= now);
    Ok(Ticked { verdict, has_more })
}
