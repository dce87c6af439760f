//! One transaction that serves many claims on one queue.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::Allowance;
use super::close::{Answer, Decided, Dispatched};
use super::review::{passes_are_high, review_settings};
use super::view::{Served, View};
use crate::Result;
use crate::deploy::{Deployment, QueuePlan};
use crate::model::backlog::Among;
use crate::model::{Claim, Controls, Filter, Lease, Timestamp};
use crate::policy::{Fairness, Guarded, MAX_ITEMS};
use crate::store::{
    Appetite, Closing, FirstRead, NewLease, Opened, Opening, RequestLeases, Search, Store, Tx,
    execution_ids,
};

/// How much of a burst a dispatch folds when the one before it found too little.
const BURST_PAGE: usize = 2000;

/// After this many dispatches that read lane by lane, one tries the quicker way again.
const RETRY_LINE_AFTER: u32 = 16;

/// After a look for overdue tasks that none of its workers could take, a host does not look for this long.
const OVERDUE_PAUSE: Duration = Duration::from_secs(1);

/// What one dispatch on a queue tells the next, to save round trips.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Hints {
    /// The last one leased at most one task, so there may be no choice to make.
    pub quiet: bool,
    /// It met a task that was locked or had changed.
    pub careful: bool,
    /// How many in a row have had to read an ordering policy's tasks lane by lane.
    obstructed: u32,
    /// It ran dry while a burst was still being folded.
    starved: bool,
    /// How many tasks to read for, since claims have lately joined while a dispatch waited for the lock.
    usual_slots: usize,
    /// When it is next worth looking for overdue tasks.
    overdue_at: Option<Timestamp>,
}

/// What is left of a dispatch once it has decided. The next one need not wait for it.
pub(super) type Rest = BoxFuture<'static, Result<Dispatched>>;

pub(super) struct Dispatch<'a> {
    pub store: &'a Store,
    pub deployment: &'a Arc<Deployment>,
    pub queue: &'a str,
    pub hints: &'a mut Hints,
    /// How long the database may take over each of its steps.
    pub limit: Duration,
}

impl Dispatch<'_> {
    /// Serves `claims`, which have the same filter and have found nothing before, in one round trip.
    /// `None` if that takes a full dispatch.
    pub async fn without_choice(&mut self, claims: &[Arc<Claim>]) -> Result<Option<Dispatched>> {
        let plan = self.deployment.plan(self.queue).await?;
        if plan.paused || !plan.governors.is_empty() {
            return Ok(None);
        }
        let sharing = (plan.policy.fairness() == Fairness::Sharing).then_some(plan.policy.revision);
        let leasing = self
            .store
            .lease_sole_task(&claims[0], plan.revision, sharing);
        let Some(found) = self.store.within(self.limit, "a claim", leasing).await? else {
            return Ok(None);
        };
        let mut answers: Vec<_> = claims.iter().map(|_| Answer::Nothing).collect();
        if let Some(task) = found.task {
            answers[0] = Answer::Tasks(vec![task]);
        }
        Ok(Some(Dispatched {
            answers,
            due_in: found.due_in,
            arrivals: found.arrivals,
            collided: false,
        }))
    }

    /// Serves `claims`, and then those that `latecomers` gives for the moment at which the queue was read.
    ///
    /// It begins with the plan that this host has, and begins again if the deployment has changed
    /// since. The second plan is read after the claims began, so it is fresh enough whatever follows.
    pub async fn run(
        &mut self,
        claims: &[Arc<Claim>],
        mut latecomers: impl FnMut(Instant) -> Vec<Arc<Claim>>,
    ) -> Result<Rest> {
        let (store, limit) = (self.store, self.limit);
        let mut refreshed = false;
        loop {
            let plan = self.deployment.plan(self.queue).await?;
            let policy = self.deployment.guard(&plan.policy);
            let opening = self.opening(claims, &plan, &policy).await?;
            let (tx, opened) = store
                .within(limit, "a claim", store.open_dispatch(&opening))
                .await?;
            let is_current = opened.revision == plan.revision;
            if !is_current && !refreshed {
                let catching_up = async {
                    tx.commit().await?;
                    self.deployment.catch_up(opened.revision).await
                };
                store.within(limit, "a claim", catching_up).await?;
                refreshed = true;
                continue;
            }
            let late = if is_current {
                latecomers(opened.read_after)
            } else {
                Vec::new()
            };
            let claims = [claims, &late].concat();
            let with_late = if late.is_empty() { 0 } else { slots(&claims) };
            self.hints.usual_slots = with_late.max(self.hints.usual_slots * 15 / 16);
            let deciding = self.decide(tx, opened, &opening, claims, &plan, &policy);
            let decided = store.within(limit, "a claim", deciding).await?;
            let (store, deployment) = (store.clone(), self.deployment.clone());
            let rest = async move {
                let dispatched = match decided {
                    Some(decided) => store.within(limit, "a claim", decided.close()).await?,
                    None => Dispatched::default(),
                };
                deployment.note_faults(&plan.policy, &policy).await;
                Ok(dispatched)
            };
            return Ok(rest.boxed());
        }
    }

    async fn opening<'c>(
        &self,
        claims: &'c [Arc<Claim>],
        plan: &QueuePlan,
        policy: &Guarded,
    ) -> Result<Opening<'c>> {
        let (queue, by_age) = (
            claims[0].queue.as_str(),
            plan.policy.fairness() == Fairness::Ordering,
        );
        let mut groups: Vec<(&Filter, Vec<usize>)> = Vec::new();
        for claim in claims.iter().filter(|_| !plan.paused) {
            match groups
                .iter_mut()
                .find(|(filter, _)| **filter == claim.filter)
            {
                Some((_, slots)) => slots.push(claim.max as usize),
                None => groups.push((&claim.filter, vec![claim.max as usize])),
            }
        }
        let late_slots = self.hints.usual_slots.saturating_sub(slots(claims));
        let mut reads = Vec::new();
        for (filter, slots) in groups {
            reads.push(FirstRead {
                search: Search {
                    queue,
                    filter,
                    by_age,
                    among: Among::All,
                    now: None,
                },
                appetite: appetite(policy, by_age, &slots, late_slots).await?,
                line: by_age && self.hints.obstructed.is_multiple_of(RETRY_LINE_AFTER),
                classes: !by_age || self.hints.obstructed > 0,
            });
        }
        Ok(Opening {
            queue,
            by_age,
            burst_size: if self.hints.starved {
                BURST_PAGE
            } else {
                slots(claims).min(BURST_PAGE)
            },
            reads,
            request_ids: claims
                .iter()
                .filter_map(|claim| claim.request_id.clone())
                .collect(),
        })
    }

    /// Decides each claim in turn. `None` if the queue has more to fold first.
    async fn decide(
        &mut self,
        mut tx: Tx<'static>,
        opened: Opened,
        opening: &Opening<'_>,
        claims: Vec<Arc<Claim>>,
        plan: &QueuePlan,
        policy: &Guarded,
    ) -> Result<Option<Decided>> {
        let opened = review(&mut tx, opened, opening, plan).await?;
        let Opened {
            now,
            mut tiers,
            arrivals,
            in_burst,
            mut recalled,
            ..
        } = opened;
        if opened.behind {
            tx.commit().await?;
            return Ok(None);
        }
        let controls = Controls::resolve(opened.defaults);
        let mut allowance = Allowance::new(self.queue, now, controls, opened.rulings);
        let stored_tiers = tiers.clone();
        // A check may take long, so the tasks that it allows are locked at once.
        let careful = self.hints.careful || claims[0].eligibility.is_some();
        let mut view = View::new(&mut tx, &allowance, opening.by_age, careful);
        view.has_overdue = opened.has_overdue && self.hints.overdue_at <= Some(now);
        view.slots_left = slots(&claims);
        for (read, pages) in opening.reads.iter().zip(opened.pages) {
            view.add(read.search.filter, pages, &mut allowance);
        }

        let (mut granted, mut leases, mut requests) = (Vec::new(), Vec::new(), Vec::new());
        let mut ran_dry: Vec<&Claim> = Vec::new();
        for claim in &claims {
            if let Some(earlier) = claim.request_id.as_ref().and_then(|id| recalled.get(id)) {
                granted.push(Some(earlier.clone()));
                continue;
            }
            let served = match plan.paused || ran_dry.iter().any(|dry| dry.sees_the_same_as(claim))
            {
                true => Served::Nothing,
                false => {
                    view.serve(claim, policy, &mut allowance, &mut tiers)
                        .await?
                }
            };
            granted.push(match served {
                Served::Tasks(tasks) => {
                    let first = leases.len();
                    for ((id, address), execution_id) in
                        tasks.iter().zip(execution_ids(tasks.len())?)
                    {
                        leases.push(NewLease {
                            lease: Lease::new(*id, execution_id),
                            address: *address,
                            length: claim.lease,
                        });
                    }
                    let own: Vec<Lease> = leases[first..].iter().map(|new| new.lease).collect();
                    if let Some(id) = &claim.request_id {
                        requests.push(RequestLeases::new(id, &own));
                        recalled.insert(id.clone(), own.clone());
                    }
                    Some(own)
                }
                Served::Nothing => {
                    ran_dry.push(claim);
                    (plan.paused || !in_burst).then(Vec::new)
                }
                // Those behind it keep their places too.
                Served::Later => break,
            });
        }

        let mut decisions = view.decisions(&allowance, (tiers != stored_tiers).then_some(tiers));
        decisions.requests = requests;
        self.hints.obstructed = match opening.by_age && view.was_obstructed(&allowance) {
            true => self.hints.obstructed % RETRY_LINE_AFTER + 1,
            false => 0,
        };
        if view.looked_in_vain() {
            self.hints.overdue_at = Some(now + OVERDUE_PAUSE);
        }
        self.hints.starved = in_burst && !ran_dry.is_empty();
        self.hints.quiet = leases.len() <= 1;
        self.hints.careful = view.met_locked_task;
        let closing = Closing {
            queue: self.queue.into(),
            now,
            leases,
            held: careful,
            decisions,
            wanted: granted
                .iter()
                .flatten()
                .flatten()
                .map(|lease| lease.id)
                .collect(),
            wants_next_due: ran_dry.iter().any(|claim| !claim.wait.is_zero()),
        };
        Ok(Some(Decided {
            tx,
            closing,
            claims,
            granted,
            arrivals,
        }))
    }
}

fn slots(claims: &[Arc<Claim>]) -> usize {
    claims.iter().map(|claim| claim.max as usize).sum()
}

/// How much to read for claims of these sizes, and for `late_slots` more in claims that may join.
async fn appetite(
    policy: &Guarded,
    by_age: bool,
    slots: &[usize],
    late_slots: usize,
) -> Result<Appetite> {
    let largest = slots.iter().copied().max().unwrap_or(1);
    let tasks = slots.iter().sum::<usize>() + late_slots;
    let shown = match by_age {
        true => policy.window_for(largest as u32).await?.size,
        false => policy.breadth(largest as u32).await?,
    };
    let shown = shown.min(MAX_ITEMS) as usize;
    if by_age {
        // The last claim reads whole batches.
        let tasks = tasks - largest + largest.next_multiple_of(shown);
        return Ok(Appetite {
            classes: tasks.min(MAX_ITEMS as usize) + 1,
            served: 0,
            tasks,
        });
    }
    let served = slots.iter().map(|slots| shown.min(*slots)).sum::<usize>()
        + late_slots.min(MAX_ITEMS as usize);
    // The last round looks at one class beyond those that it shows.
    Ok(Appetite {
        classes: served + shown.saturating_sub(largest) + 1,
        served,
        tasks,
    })
}

/// Brings the queue into line with the deployment if it is not, and then reads it again.
async fn review(
    tx: &mut Tx<'static>,
    opened: Opened,
    opening: &Opening<'_>,
    plan: &QueuePlan,
) -> Result<Opened> {
    // A host that is still compiling the new policy must not undo another's reset.
    let is_new = opened
        .policy_revision
        .is_some_and(|revision| revision < plan.policy.revision);
    let resets_passes = !opening.by_age && (is_new || passes_are_high(&opened.tiers));
    if resets_passes {
        tx.reset_passes(
            opening.queue,
            &opened.tiers,
            is_new.then_some(plan.policy.revision),
        )
        .await?;
    }
    if opened.needs_review {
        review_settings(tx, opening.queue).await?;
    }
    let appoints = opened
        .governors
        .as_ref()
        .is_some_and(|stored| *stored != plan.governors);
    if appoints {
        tx.appoint_governors(opening.queue, &plan.governors, plan.revision)
            .await?;
    }
    if resets_passes || opened.needs_review || appoints {
        return Ok(tx.reopen_dispatch(opening).await?);
    }
    Ok(opened)
}
