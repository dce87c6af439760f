//! The rules about what follows what: ordered tasks, a batch's `then`, and a schedule's ticks.

use std::collections::{BTreeSet, HashMap, HashSet};

use turnwise::{Timestamp, parse_time};

use super::checker::{Rule, Verdict};
use super::history::{Change, History, Journal, count};

pub fn check(history: &History, journal: &Journal, verdict: &mut Verdict) {
    check_order(history, journal, verdict);
    check_batches(history, journal, verdict);
    check_ticks(history, verdict);
}

fn has_ended(change: &Change) -> bool {
    ["done", "cancelled", "deleted"].contains(&change.state.as_str())
}

/// The first change of each task of a type, which is its enqueue, with its place in the history.
fn enqueues<'a>(
    history: &'a History,
    task_type: &'a str,
) -> impl Iterator<Item = (usize, &'a Change)> {
    let mut seen = HashSet::new();
    let changes = history.changes.iter().enumerate();
    changes.filter(move |(_, change)| {
        change.task_type == task_type && seen.insert(change.execution.task)
    })
}

/// The producer waits for each reply, so the tasks that were acknowledged committed in the order of their ids.
fn check_order(history: &History, journal: &Journal, verdict: &mut Verdict) {
    let acknowledged: HashSet<_> = journal.acknowledged.iter().collect();
    let (mut live, mut begun) = (HashMap::<_, BTreeSet<i64>>::new(), HashSet::new());
    for change in history.changes.iter().filter(|change| change.ordered) {
        let task = change.execution.task;
        let flow = live
            .entry((&change.queue, &change.key, &change.flow))
            .or_default();
        flow.remove(&task);
        if change.state == "leased" && begun.insert(task) {
            count(&mut verdict.counts, "ordered tasks begun");
            let is_first = |other: &i64| {
                *other < task && acknowledged.contains(other) && acknowledged.contains(&task)
            };
            let rival = flow
                .iter()
                .find(|other| begun.contains(*other) || is_first(other));
            verdict.require(rival.is_none(), Rule::OrderHolds, || {
                format!("{change:?} came before {rival:?} had ended")
            });
        }
        flow.extend((!has_ended(change)).then_some(task));
    }
}

fn check_batches(history: &History, journal: &Journal, verdict: &mut Verdict) {
    let mut thens = HashMap::<_, Vec<_>>::new();
    for (place, then) in enqueues(history, "then") {
        let counts = &then.metadata["batch"];
        thens
            .entry(counts["id"].as_i64())
            .or_default()
            .push((place, counts["total"].as_u64()));
    }
    // For each member, when it first came to rest. A redrive may wake it again.
    let mut members = HashMap::<_, HashMap<_, Option<usize>>>::new();
    for (place, change) in history
        .changes
        .iter()
        .enumerate()
        .filter(|(_, change)| change.batch.is_some())
    {
        let rested = members
            .entry(change.batch)
            .or_default()
            .entry(change.execution.task)
            .or_default();
        *rested = rested.or((has_ended(change) || change.state == "parked").then_some(place));
    }
    for batch in journal.batches.iter().copied().map(Some) {
        count(&mut verdict.counts, "batches");
        let (thens, members) = (
            thens.remove(&batch).unwrap_or_default(),
            members.remove(&batch).unwrap_or_default(),
        );
        let is_right = matches!(thens[..], [(place, total)] if total == Some(members.len() as u64)
            && members.values().all(|rested| rested.is_some_and(|rested| rested < place)));
        verdict.require(is_right, Rule::EachBatchHasOneThen, || {
            format!("batch {batch:?} has {thens:?} after {members:?}")
        });
    }
}

fn check_ticks(history: &History, verdict: &mut Verdict) {
    let time = |(_, task): (_, &Change)| {
        parse_time("tick", task.metadata["schedule"]["tick"].as_str().unwrap()).unwrap()
    };
    let mut ticks: Vec<Timestamp> = enqueues(history, "tick").map(time).collect();
    ticks.sort_unstable();
    for pair in ticks.windows(2) {
        count(&mut verdict.counts, "ticks");
        let follows = (pair[1] - pair[0]).num_seconds() == 1;
        verdict.require(follows, Rule::EachTickComesOnce, || {
            format!("the ticks {pair:?} are neighbours")
        });
    }
}
