//! Which governors rule each queue, and how long the watchdog waits there.

use std::sync::Arc;
use std::time::Duration;

use super::snapshot::{Scope, Snapshot, Wanted};
use super::{Active, Deployment};
use crate::Result;
use crate::model::{Binding, Invalid, Patience, PolicySlot};
use crate::store::Tx;

/// The most governors of one queue.
pub(crate) const MOST_GOVERNORS: usize = 4;

/// A governor whose rulings count on a queue.
pub(crate) struct Governor {
    pub name: String,
    pub digest: String,
    /// What its rulings are stored under.
    pub revision: i64,
    /// `None` while this host is compiling it.
    pub active: Option<Arc<Active>>,
}

impl Deployment {
    /// The queue's governors, and the deployment's revision that they are of.
    pub fn governors(&self, queue: &str) -> (Vec<Governor>, i64) {
        let snapshot = self.snapshot();
        let governor = |(scope, wanted): (Scope, &Wanted)| Governor {
            active: self
                .serving
                .active(&scope)
                .filter(|active| active.revision == wanted.revision),
            name: scope.governor.unwrap_or_default(),
            digest: wanted.binding.digest.clone().unwrap_or_default(),
            revision: wanted.revision,
        };
        (
            snapshot.ruling_governors(queue).map(governor).collect(),
            snapshot.revision,
        )
    }

    /// Where governors are bound: to a queue, or with `None` to the deployment.
    pub fn governed_scopes(&self) -> Vec<Option<String>> {
        let snapshot = self.snapshot();
        let governed = snapshot
            .queues()
            .into_iter()
            .filter(|queue| snapshot.bound_governors(*queue).next().is_some());
        governed.map(|queue| queue.map(String::from)).collect()
    }

    /// Loads every governor, however long that takes.
    pub async fn load_governors(&self) -> Result<()> {
        let snapshot = self.snapshot();
        for (scope, wanted) in snapshot
            .wanted
            .iter()
            .filter(|(scope, _)| scope.governor.is_some())
        {
            self.serving.load(scope, wanted).await?;
        }
        Ok(())
    }

    /// Says of each governor that is bound beside an ordering policy that it does nothing there.
    pub fn idle_governors(&self) -> Vec<String> {
        let snapshot = self.snapshot();
        let mut notes = Vec::new();
        for queue in snapshot.queues() {
            for (scope, _) in snapshot.bound_governors(queue) {
                notes.extend(lacks_sharing(
                    &snapshot,
                    queue,
                    &scope.governor.unwrap_or_default(),
                ));
            }
        }
        notes
    }

    pub fn patience(&self, queue: &str) -> Patience {
        let snapshot = self.snapshot();
        let of = |wanted: &Wanted| max_stall(&snapshot, &wanted.binding);
        Patience {
            policy: of(&snapshot.wanted[&snapshot.scope(queue, PolicySlot::Fairness)]),
            governors: snapshot
                .ruling_governors(queue)
                .map(|(_, wanted)| (wanted.revision, of(wanted)))
                .collect(),
        }
    }

    /// The shortest `max_stall` of any binding.
    pub fn least_patience(&self) -> Duration {
        let snapshot = self.snapshot();
        let all = snapshot
            .wanted
            .values()
            .map(|wanted| max_stall(&snapshot, &wanted.binding));
        all.min().unwrap_or_default()
    }
}

/// Refuses a change that has bound these governors, if they cannot work or are too many.
pub(super) async fn check_bound<'a>(
    tx: &mut Tx<'_>,
    scopes: impl Iterator<Item = &'a Scope>,
) -> Result<()> {
    let governors: Vec<_> = scopes
        .filter_map(|scope| Some((scope.queue.as_deref(), scope.governor.as_ref()?)))
        .collect();
    if governors.is_empty() {
        return Ok(());
    }
    let snapshot = Snapshot::read(tx).await?;
    if let Some(problem) = governors
        .iter()
        .find_map(|(queue, name)| lacks_sharing(&snapshot, *queue, name))
    {
        return Err(Invalid::new("policy", problem).into());
    }
    let is_crowded =
        |queue: &Option<&str>| snapshot.bound_governors(*queue).count() > MOST_GOVERNORS;
    match snapshot.queues().into_iter().find(is_crowded) {
        Some(queue) => {
            let problem = format!(
                "{} would have more than {MOST_GOVERNORS} governors",
                describe(queue)
            );
            Err(Invalid::new("policy", problem).into())
        }
        None => Ok(()),
    }
}

fn lacks_sharing(snapshot: &Snapshot, queue: Option<&str>, governor: &str) -> Option<String> {
    let policy = snapshot.ordering_policy(queue)?;
    Some(format!(
        "the governor {governor} needs a sharing policy such as fair-share, and {} has {policy}",
        describe(queue)
    ))
}

fn describe(queue: Option<&str>) -> String {
    queue.map_or("the deployment".into(), |queue| {
        format!("the queue {queue}")
    })
}

fn max_stall(snapshot: &Snapshot, binding: &Binding) -> Duration {
    binding
        .max_stall_s
        .map_or(snapshot.settings.max_stall, Duration::from_secs)
}
