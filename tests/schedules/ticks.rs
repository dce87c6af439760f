//! Each tick is enqueued once, and what becomes of those that are missed.

use futures_util::future::join_all;
use sqlx::Row;
use turnwise::{Manifest, Missed, NewSchedule, NewTask, Payload};

use super::{clock_times, harness_at, schedule, set_clock, ticks};
use crate::support::harness::eventually;

const NOON: &str = "2030-01-01T12:00:00Z";

#[tokio::test]
async fn a_started_host_enqueues_a_tick_when_its_time_has_come() {
    let harness = harness_at("2030-01-01T11:59:00.5Z").await;
    let set = harness
        .set_schedule(&schedule("noon's \"job\"", "0 12 * * *"))
        .await
        .unwrap();
    assert_eq!(set.next_at, NOON.parse().ok());
    harness.advance(59).await;
    assert_eq!(harness.enqueue_ticks().await.unwrap(), 0);

    let _services = harness.start();
    harness.advance(1).await;
    eventually("it ticks", async || {
        ticks(&harness, &set.name).await == [NOON]
    })
    .await;
    let after = harness.schedule(&set.name).await.unwrap();
    assert_eq!((after.last_at, after.last_task_id), (set.next_at, Some(1)));
    assert_eq!(after.next_at, "2030-01-02T12:00:00Z".parse().ok());
}

#[tokio::test]
async fn missed_ticks_are_skipped_merged_or_all_enqueued() {
    let harness = harness_at(NOON).await;
    for missed in [Missed::Skip, Missed::Once, Missed::All] {
        let hourly = schedule(missed.as_str(), "@hourly").missed(missed);
        harness.set_schedule(&hourly).await.unwrap();
    }
    for now in ["15:01:01", "17:01:00", "18:00:00"] {
        set_clock(&harness, &format!("2030-01-01T{now}Z")).await;
        harness.enqueue_ticks().await.unwrap();
    }
    let hours = |hours: &[u8]| Vec::from_iter(hours.iter().map(|hour| format!("{hour}:00:00")));
    assert_eq!(clock_times(&harness, "skip").await, hours(&[17, 18]));
    assert_eq!(clock_times(&harness, "once").await, hours(&[15, 17, 18]));
    assert_eq!(
        clock_times(&harness, "all").await,
        hours(&[13, 14, 15, 16, 17, 18])
    );
}

#[tokio::test]
async fn a_few_seconds_of_delay_miss_nothing() {
    let harness = harness_at(NOON).await;
    let each_second = schedule("s", "* * * * * *").missed(Missed::Skip);
    harness.set_schedule(&each_second).await.unwrap();
    harness.advance(6).await;
    assert_eq!(harness.enqueue_ticks().await.unwrap(), 6);
    harness.advance(7).await;
    assert_eq!(harness.enqueue_ticks().await.unwrap(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn hosts_that_race_enqueue_each_tick_of_many_schedules_once() {
    let harness = harness_at(NOON).await;
    let many = (0..300).map(|n| schedule(&format!("s{n}"), "* * * * *").missed(Missed::All));
    let manifest = many.fold(Manifest::new(), Manifest::schedule);
    harness.apply(&manifest).await.unwrap();
    let hosts = [
        harness.second_host().await,
        harness.second_host().await,
        harness.clone(),
    ];
    harness.advance(180).await;

    let ticking = join_all(hosts.iter().map(|host| host.enqueue_ticks()));
    let (enqueued, applied) = tokio::join!(ticking, harness.apply(&manifest));
    assert_eq!(enqueued.into_iter().map(Result::unwrap).sum::<u64>(), 900);
    assert_eq!(applied.unwrap(), []);
    let counts = "SELECT count(*), count(DISTINCT metadata) FROM turnwise.tasks";
    let row = harness.sql(counts).await.remove(0);
    assert_eq!([0, 1].map(|column| row.get::<i64, _>(column)), [900, 900]);
}

#[tokio::test]
async fn a_long_missed_schedule_takes_turns_with_the_others() {
    let harness = harness_at(NOON).await;
    let behind = schedule("behind", "* * * * * *").missed(Missed::All);
    harness.set_schedule(&behind).await.unwrap();
    // More than one transaction takes.
    for n in 0..60 {
        harness
            .set_schedule(&schedule(&format!("s{n}"), "5 12 * * *"))
            .await
            .unwrap();
    }
    harness.advance(301).await;
    assert_eq!(harness.enqueue_ticks().await.unwrap(), 361);

    let last_other = "SELECT max(id) FROM turnwise.tasks WHERE queue <> 'behind'";
    assert!(harness.sql(last_other).await[0].get::<i64, _>(0) <= 100);
    let behind = ticks(&harness, "behind").await;
    assert!(behind.is_sorted_by(|earlier, later| earlier < later));
}

#[tokio::test]
async fn a_schedule_that_cannot_tick_says_why_loses_nothing_and_stalls_no_other() {
    let harness = harness_at(NOON).await;
    let task = |name: &str| NewTask::new("tick").queue(name);
    let unique = task("unique").unique_key("u");
    let large = task("large").payload(Payload::new(&"x".repeat(100)).unwrap());
    let names = ["unique", "large", "zone", "sound"];
    for (name, task) in names
        .into_iter()
        .zip([unique.clone(), large, task("zone"), task("sound")])
    {
        harness
            .set_schedule(&NewSchedule::new(name, "@hourly", task))
            .await
            .unwrap();
    }
    let damage = "UPDATE turnwise.deployment SET max_payload_bytes = 50;
                  UPDATE turnwise.schedules SET time_zone = 'Mars/Olympus' WHERE name = 'zone'";
    harness.sql(damage).await;
    let mut holder = harness.begin().await.unwrap();
    harness.enqueue_in(&mut holder, &unique).await.unwrap();

    harness.advance(3600).await;
    assert_eq!(harness.enqueue_ticks().await.unwrap(), 1);
    for (name, cause) in [("unique", "lock"), ("large", "50 bytes"), ("zone", "Mars")] {
        let error = harness.schedule(name).await.unwrap().error.unwrap();
        assert!(error.contains(cause), "{error}");
    }

    holder.rollback().await.unwrap();
    let repair = "UPDATE turnwise.deployment SET max_payload_bytes = 500;
                  UPDATE turnwise.schedules SET time_zone = 'UTC'";
    harness.sql(repair).await;
    harness.advance(5).await;
    harness.enqueue_ticks().await.unwrap();
    for name in names {
        assert_eq!(clock_times(&harness, name).await, ["13:00:00"]);
        assert_eq!(harness.schedule(name).await.unwrap().error, None);
    }
}

#[tokio::test]
async fn with_a_unique_key_a_tick_adds_nothing_while_the_last_is_live() {
    let harness = harness_at(NOON).await;
    let task = NewTask::new("tick").unique_key("u");
    harness
        .set_schedule(&NewSchedule::new("default", "* * * * *", task))
        .await
        .unwrap();
    for _ in 0..2 {
        harness.advance(60).await;
        harness.enqueue_ticks().await.unwrap();
    }
    harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap();
    harness.advance(60).await;
    harness.enqueue_ticks().await.unwrap();
    assert_eq!(
        clock_times(&harness, "default").await,
        ["12:01:00", "12:03:00"]
    );
}
