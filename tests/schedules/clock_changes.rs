//! Both changes of daylight saving time. In 2025, Berlin's clocks changed at 01:00 UTC.

use turnwise::Missed;

use super::{clock_times, harness_at, schedule};

/// Each cron expression's ticks, in UTC, in the three hours from `start`, with a look every 15 minutes.
async fn assert_ticks(start: &str, expected: &[(&str, &[&str])]) {
    let harness = harness_at(start).await;
    for (cron, _) in expected {
        // `once` searches backwards when it is late, and `all` forwards.
        for missed in [Missed::Once, Missed::All] {
            let berlin = schedule(&format!("{cron} {missed}"), cron).time_zone("Europe/Berlin");
            harness.set_schedule(&berlin.missed(missed)).await.unwrap();
        }
    }
    for _ in 0..12 {
        harness.advance(15 * 60).await;
        harness.enqueue_ticks().await.unwrap();
    }
    for (cron, times) in expected {
        let times = Vec::from_iter(times.iter().map(|time| format!("{time}:00")));
        for missed in ["once", "all"] {
            let name = format!("{cron} {missed}");
            assert_eq!(clock_times(&harness, &name).await, times, "{name}");
        }
    }
}

#[tokio::test]
async fn a_fixed_time_that_the_clocks_skip_runs_once_as_they_jump() {
    let expected: [(_, &[_]); 4] = [
        ("30 2 * * *", &["01:00"]),
        ("30 2,14 * * *", &["01:00"]),
        ("30 3 * * *", &["01:30"]),
        ("30 * * * *", &["00:30", "01:30", "02:30"]),
    ];
    assert_ticks("2025-03-29T23:40:00Z", &expected).await;
}

#[tokio::test]
async fn a_fixed_time_that_the_clocks_repeat_runs_only_the_first_time() {
    let expected: [(_, &[_]); 4] = [
        ("30 2 * * *", &["00:30"]),
        ("30 2,14 * * *", &["00:30"]),
        ("30 3 * * *", &["02:30"]),
        ("30 * * * *", &["00:30", "01:30", "02:30"]),
    ];
    assert_ticks("2025-10-25T23:40:00Z", &expected).await;
}

#[tokio::test]
async fn a_schedule_set_in_the_repeated_hour_waits_for_the_next_day() {
    let harness = harness_at("2025-10-26T01:10:00Z").await;
    let nightly = schedule("nightly", "30 2 * * *").time_zone("Europe/Berlin");
    let next_at = harness.set_schedule(&nightly).await.unwrap().next_at;
    assert_eq!(next_at, "2025-10-27T01:30:00Z".parse().ok());
}
