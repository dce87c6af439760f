//! Real hosts and workers under load and under faults, and a checker that reads the history.
//!
//! The seed fixes the faults and the clients' choices. It cannot fix how the processes interleave.
//! `scripts/chaos` runs the first test for longer.

mod checker;
mod clients;
mod database;
mod faults;
mod fleet;
mod history;
mod run;
mod sequences;

use std::collections::BTreeMap;
use std::env;
use std::time::Duration;

use checker::Rule;
use faults::Length;
use run::Run;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_guarantees_hold_under_faults() {
    let seed = env::var("CHAOS_SEED").map_or(1, |seed| seed.parse().expect("a whole number"));
    let length =
        env::var("CHAOS_LENGTH").map_or(Length::Faults(1), |length| match length.parse() {
            Ok(count) => Length::Faults(count),
            Err(_) => Length::Time(turnwise::parse_duration("length", &length).unwrap()),
        });
    let mut run = Run::start(seed).await;
    let inflicted = faults::inflict(&mut run, seed, length).await;
    let verdict = run.finish().await;

    for (fault, tally) in &inflicted {
        println!(
            "{fault}: {} times in {:.1?}; every queue went on within {:.1?}",
            tally.times, tally.spent, tally.longest_wait
        );
    }
    let faults: u32 = inflicted.values().map(|tally| tally.times).sum();
    println!("Seed {seed}, {faults} faults: {:#?}", verdict.counts);
    let first: Vec<_> = verdict.violations.iter().take(20).collect();
    assert!(first.is_empty(), "{first:#?}");
    // A run in which none of this happened would prove nothing.
    for what in [
        "leases expired",
        "stale reports refused",
        "parks",
        "starts that filled a cap",
        "ordered tasks begun",
        "batches",
        "ticks",
    ] {
        assert!(verdict.counts.contains_key(what), "no {what}");
    }
}

/// Breaks the running system behind the hosts' backs, once for each rule.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_checker_catches_planted_faults() {
    let mut run = Run::start(2).await;
    run.engine.pause_queue("other").await.unwrap();
    run.await_progress("a pause", Duration::from_secs(1)).await;
    run.engine.resume_queue("other").await.unwrap();
    run.engine.clear_key(run::CAPPED, None).await.unwrap();
    run.sql(include_str!("planted.sql")).await;
    let began = run.engine.now().await.unwrap();
    let bugs_have_bitten = async |run: &mut Run| {
        let enough = "SELECT count(*) FILTER (WHERE ordered) >= 40
                         AND bool_or(requires <> '{}' AND id % 2 = 0 AND attempts > 1)
                      FROM turnwise.finished WHERE state = 'done' AND enqueued_at > $1";
        let enough = sqlx::query_scalar(enough).bind(began);
        matches!(enough.fetch_one(run.engine.pool()).await, Ok(Some(true)))
    };
    run.tend_until(bugs_have_bitten).await;
    let verdict = run.finish().await;

    let example_by_rule = BTreeMap::from_iter(verdict.violations);
    let planted = [
        Rule::EveryTaskEnds,
        Rule::LeasesNeverOverlap,
        Rule::NoLeaseIsForgotten,
        Rule::StaleOutcomesAreRefused,
        Rule::CapsHold,
        Rule::EachParkHasOneEvent,
        Rule::EveryQueueGoesOn,
        Rule::OrderHolds,
        Rule::EachBatchHasOneThen,
        Rule::EachTickComesOnce,
    ];
    assert!(example_by_rule.keys().eq(&planted), "{example_by_rule:#?}");
}
