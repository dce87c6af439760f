//! What each built-in policy decides.

use serde::Deserialize;
use turnwise::policy::{
    Builtin, Failure, Grant, Policy, PolicyError, Round, Schedule, Verdict, Window,
};

use super::{NOW, UNIT, batch, component, failure, policy, round};

const HOUR: u64 = 3_600_000;

#[tokio::test]
async fn php_compat_gives_every_recorded_order() {
    #[derive(Deserialize)]
    struct Vector {
        candidates: Vec<Task>,
        order: Vec<u32>,
    }
    #[derive(Deserialize)]
    struct Task {
        priority: u8,
        fairness_key: Option<String>,
        fairness_weight: u16,
    }

    let policy = policy("php-compat", "{}").await;
    let lines: Vec<_> = include_str!("../fixtures/php-order.jsonl")
        .lines()
        .collect();
    assert_eq!(lines.len(), 400);
    for line in lines {
        let Vector {
            candidates: tasks,
            order,
        } = serde_json::from_str(line).unwrap();
        let keys: Vec<_> = tasks
            .iter()
            .map(|task| task.fairness_key.as_deref().unwrap_or("__default__"))
            .collect();
        let class = |key| keys.iter().position(|other| other == key).unwrap() as u32;
        let mut batch = batch(&keys.iter().map(class).collect::<Vec<_>>());
        for (candidate, task) in batch.candidates.iter_mut().zip(&tasks) {
            (candidate.priority, candidate.weight) = (task.priority, task.fairness_weight);
        }
        assert_eq!(policy.order(&batch).await.unwrap(), order, "{line}");
    }
}

#[tokio::test]
async fn php_compat_reads_ten_candidates_a_slot_up_to_a_hundred() {
    let paging = policy("php-compat", "{}").await;
    for (slots, size) in [(0, 10), (1, 10), (7, 70), (11, 100), (u32::MAX, 100)] {
        assert_eq!(
            paging.window_for(slots).await,
            Ok(Window {
                size,
                max_batches: None
            })
        );
    }
    let one_batch = policy("php-compat", r#"{"max_batches": 1}"#).await;
    assert_eq!(one_batch.window_for(1).await.unwrap().max_batches, Some(1));
}

#[tokio::test]
async fn earliest_deadline_sorts_by_deadline_within_a_priority() {
    let tasks = [
        (5, None),
        (5, Some(30)),
        (5, Some(10)),
        (1, None),
        (5, Some(10)),
        (9, Some(1)),
    ];
    let mut batch = batch(&[0; 6]);
    for (candidate, task) in batch.candidates.iter_mut().zip(tasks) {
        (candidate.priority, candidate.deadline) = task;
    }
    let policy = policy("earliest-deadline", "{}").await;
    assert_eq!(policy.order(&batch).await.unwrap(), [3, 2, 4, 1, 0, 5]);
}

async fn grants<T>(policy: &Policy, round: &Round, field: fn(&Grant) -> T) -> Vec<T> {
    policy
        .share(round)
        .await
        .unwrap()
        .iter()
        .map(field)
        .collect()
}

#[tokio::test]
async fn fair_share_divides_slots_by_weight_pass_and_room() {
    let policy = policy("fair-share", "{}").await;
    let tasks =
        async |round: &Round| grants(&policy, round, |grant| (grant.class, grant.tasks)).await;
    assert_eq!(tasks(&round(1000, &[1])).await, [(0, 1000)]);
    assert_eq!(
        tasks(&round(70, &[1, 2, 4])).await,
        [(0, 10), (1, 20), (2, 40)]
    );
    assert_eq!(tasks(&round(2, &[1, 1, 1])).await, [(0, 1), (1, 1)]);

    let mut uneven = round(10, &[1, 1, 1]);
    uneven.classes[0].room = 2;
    uneven.classes[2].pass = 4 * UNIT;
    assert_eq!(tasks(&uneven).await, [(0, 2), (1, 6), (2, 2)]);

    for (slots, breadth) in [(1, 1), (7, 7), (1000, 32)] {
        assert_eq!(policy.breadth(slots).await, Ok(breadth));
    }
}

#[tokio::test]
async fn fair_share_rounds_strides_without_bias() {
    let policy = policy("fair-share", "{}").await;
    let mut total = 0;
    for seed in 0..999 {
        total += policy
            .share(&Round {
                seed,
                ..round(1, &[999])
            })
            .await
            .unwrap()[0]
            .stride;
    }
    assert_eq!(total, UNIT);
}

#[tokio::test]
async fn fair_share_by_time_charges_the_mean_run_or_a_guess() {
    let policy = policy("fair-share", r#"{"by": "time"}"#).await;
    let strides = async |round: &Round| grants(&policy, round, |grant| grant.stride).await;
    let mut round = round(3, &[1, 2, 1]);
    assert_eq!(strides(&round).await, [UNIT / 10, UNIT / 20, UNIT / 10]);
    round.classes[0].mean_run_us = Some(1_000_000);
    round.classes[1].mean_run_us = Some(3_000_000);
    assert_eq!(strides(&round).await, [UNIT, 3 * UNIT / 2, 2 * UNIT]);
}

async fn verdict(config: &str, now: u64, failure: Failure) -> Verdict {
    policy("retry-window", config)
        .await
        .decide(now, &[failure])
        .await
        .unwrap()
        .remove(0)
}

fn retry(after: u64, expires_after: Option<u64>) -> Verdict {
    Verdict::Retry(Schedule {
        retry_at: NOW + after,
        expires_at: expires_after.map(|after| NOW + after),
    })
}

#[tokio::test]
async fn retry_window_doubles_up_to_its_limit_at_any_attempt_count() {
    for (attempts, delay) in [
        (0, 1000),
        (1, 1000),
        (4, 8000),
        (31, HOUR),
        (64, HOUR),
        (1200, HOUR),
        (u32::MAX, HOUR),
    ] {
        let verdict = verdict(
            r#"{"jitter": 0}"#,
            NOW,
            Failure {
                attempts,
                ..failure("a")
            },
        )
        .await;
        assert_eq!(verdict, retry(delay, Some(24 * HOUR)), "attempt {attempts}");
    }
}

#[tokio::test]
async fn retry_window_spreads_retries_even_at_the_longest_delay() {
    let failures: Vec<_> = (0..200)
        .map(|seed| Failure {
            seed,
            attempts: 50,
            ..failure("a")
        })
        .collect();
    let mut tenths = [0; 10];
    for verdict in policy("retry-window", "{}")
        .await
        .decide(NOW, &failures)
        .await
        .unwrap()
    {
        let Verdict::Retry(schedule) = verdict else {
            panic!("{verdict:?}")
        };
        tenths[((NOW + HOUR - schedule.retry_at) * 10 / (HOUR / 5)) as usize] += 1;
    }
    assert!(
        tenths.iter().all(|count| (15..=25).contains(count)),
        "{tenths:?}"
    );
}

#[tokio::test]
async fn retry_window_parks_at_expiry_and_not_before() {
    let expired = Verdict::Park("parked: retry window expired".into());
    let patient = Failure {
        retry_after_ms: Some(48 * HOUR),
        ..failure("a")
    };
    let day = NOW + 24 * HOUR;
    assert_eq!(
        verdict("{}", day - 1, patient.clone()).await,
        retry(48 * HOUR, Some(24 * HOUR))
    );
    assert_eq!(verdict("{}", day, patient.clone()).await, expired);
    assert_eq!(
        verdict(r#"{"window": null}"#, day, patient.clone()).await,
        retry(48 * HOUR, None)
    );

    let urgent = Failure {
        deadline: Some(NOW + 5),
        ..patient
    };
    assert_eq!(
        verdict("{}", NOW, urgent.clone()).await,
        retry(48 * HOUR, Some(5))
    );
    assert_eq!(
        verdict(r#"{"window": null}"#, NOW + 5, urgent).await,
        expired
    );
}

#[tokio::test]
async fn retry_window_parks_after_its_last_attempt() {
    let config = r#"{"max_attempts": 2, "jitter": 0, "initial_delay": "2h"}"#;
    assert_eq!(
        verdict(config, NOW, failure("a")).await,
        retry(2 * HOUR, Some(24 * HOUR))
    );
    let last = verdict(
        config,
        NOW,
        Failure {
            attempts: 2,
            ..failure("a")
        },
    )
    .await;
    assert_eq!(last, Verdict::Park("parked: attempts exhausted".into()));
}

#[tokio::test]
async fn a_bad_config_is_refused_with_its_field_and_range() {
    for (name, config, reason) in [
        ("php-compat", "[]", "must be a JSON object"),
        ("php-compat", "{", "must be a JSON object"),
        (
            "php-compat",
            r#"{"max_batch": 1}"#,
            "unknown field `max_batch`; the fields are: max_batches",
        ),
        (
            "php-compat",
            r#"{"max_batches": 0}"#,
            "`max_batches` must be a whole number from 1 to",
        ),
        (
            "earliest-deadline",
            r#"{"window": 1001}"#,
            "`window` must be a whole number from 1 to 1000",
        ),
        (
            "fair-share",
            r#"{"by": "cost"}"#,
            r#"`by` must be "tasks" or "time""#,
        ),
        (
            "fair-share",
            r#"{"breadth": "8"}"#,
            "`breadth` must be a whole number from 1 to 1000",
        ),
        (
            "retry-window",
            r#"{"jitter": 1.5}"#,
            "`jitter` must be a number from 0 to 1",
        ),
        (
            "retry-window",
            r#"{"window": 60}"#,
            "`window` must be a duration from",
        ),
        (
            "retry-window",
            r#"{"max_delay": "11y"}"#,
            "`max_delay` must be a duration from",
        ),
        (
            "retry-window",
            r#"{"initial_delay": "2s", "max_delay": "1s"}"#,
            "must be at most `max_delay`",
        ),
    ] {
        let error = component(name).configure(config).await.unwrap_err();
        assert!(
            matches!(&error, PolicyError::ConfigRefused(text) if text.contains(reason)),
            "{config}: {error}"
        );
    }
}

#[test]
fn each_built_in_exports_the_interface_that_it_names() {
    for builtin in Builtin::ALL {
        assert_eq!(component(builtin.name()).interface(), builtin.interface());
    }
}
