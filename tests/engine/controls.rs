//! Caps, rates and pauses, which the host enforces under every policy.

use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::{Claim, Failure, KeyChange, Rate, Selection, TaskState};

use crate::support::harness::{Harness, ids, job, keys, share};

async fn under_each_policy() -> [Harness; 2] {
    [Harness::new().await, Harness::fair().await]
}

fn rate(text: &str) -> Rate {
    text.parse().unwrap()
}

#[tokio::test]
async fn tenants_at_their_cap_hide_no_other() {
    for harness in under_each_policy().await {
        harness
            .set_key(&KeyChange::new("*").max_running(1))
            .await
            .unwrap();
        harness.fill(job("deep"), 3000).await;
        harness
            .enqueue_all(
                &(0..450)
                    .map(|number| job(&format!("k{}", number % 150)))
                    .collect::<Vec<_>>(),
            )
            .await
            .unwrap();
        assert_eq!(harness.take(1000).await.len(), 151);
        harness.enqueue(&job("b")).await.unwrap();
        assert_eq!(keys(&harness.take(1).await), ["b"]);

        harness
            .set_key(&KeyChange::new("deep").max_running(5))
            .await
            .unwrap();
        assert_eq!(keys(&harness.take(100).await), ["deep"; 4]);
        harness
            .set_key(&KeyChange::new("deep").max_running(None))
            .await
            .unwrap();
        assert_eq!(keys(&harness.take(100).await), ["deep"; 100]);
    }
}

#[tokio::test]
async fn a_slow_rate_holds_up_no_other_tenant() {
    for harness in under_each_policy().await {
        harness
            .set_key(&KeyChange::new("a").rate(rate("1/m")))
            .await
            .unwrap();
        harness.fill(job("a"), 5000).await;
        harness.enqueue(&job("b")).await.unwrap();
        assert_eq!(keys(&harness.take(10).await), ["a", "b"]);
        // The held key's tasks are not so much as looked at.
        let watchful =
            Claim::default().eligible(|task| async move { panic!("looked at {}", task.id) });
        assert_eq!(harness.claim(&watchful).await.unwrap(), []);
        harness.advance(59).await;
        assert_eq!(harness.take(10).await, []);
        harness.advance(1).await;
        assert_eq!(keys(&harness.take(10).await), ["a"]);
    }
}

#[tokio::test]
async fn tasks_that_commit_late_respect_the_cap_and_still_run() {
    for harness in under_each_policy().await {
        harness
            .set_key(&KeyChange::new("a").max_running(2))
            .await
            .unwrap();
        let other = harness.second_host().await;
        let mut slow = harness.pool().begin().await.unwrap();
        let late = harness
            .enqueue_all_in(&mut slow, &[job("a"), job("a")])
            .await
            .unwrap();
        harness.fill(job("a"), 6).await;
        let claim = Claim::default().max(2);
        let both = async || {
            let (here, there) = tokio::join!(harness.claim(&claim), other.claim(&claim));
            [here.unwrap(), there.unwrap()].concat()
        };
        let running = both().await;
        slow.commit().await.unwrap();
        assert_eq!((running.len(), both().await.len()), (2, 0));
        harness
            .complete_all(&[running[0].lease(), running[1].lease()])
            .await
            .unwrap();
        assert_eq!(ids(&both().await), late);
    }
}

#[tokio::test]
async fn every_way_that_a_lease_ends_frees_its_slot() {
    for harness in under_each_policy().await {
        harness
            .set_key(&KeyChange::new("a").max_running(1))
            .await
            .unwrap();
        harness.fill(job("a"), 10).await;
        for ending in [
            "dies",
            "cancelled",
            "parks",
            "fails",
            "released",
            "done",
            "last",
        ] {
            let running = harness.take(5).await;
            assert_eq!(
                (running.len(), harness.take(5).await.len()),
                (1, 0),
                "before it {ending}"
            );
            let lease = running[0].lease();
            match ending {
                "dies" => {
                    harness.advance(31).await;
                    harness.scan().await.map(drop)
                }
                "cancelled" => {
                    let leased = Selection::all().state(TaskState::Leased);
                    let cancelled = harness.cancel(&leased).await.map(drop);
                    harness.heartbeat(lease, None).await.unwrap_err();
                    cancelled
                }
                "parks" => harness
                    .fail(lease, Failure::new("no").permanent())
                    .await
                    .map(drop),
                "fails" => harness.fail(lease, Failure::new("no")).await.map(drop),
                "released" => harness.release(lease).await.map(drop),
                _ => harness.complete(lease).await.map(drop),
            }
            .unwrap();
        }
    }
}

#[tokio::test]
async fn a_backlog_drains_at_its_rate_across_restarts_and_swaps() {
    let harness = Harness::new().await;
    harness
        .set_key(&KeyChange::new("a").rate(rate("10/s")))
        .await
        .unwrap();
    harness.fill(job("a"), 200).await;
    assert_eq!(harness.take(100).await.len(), 10);
    for policy in [Builtin::FairShare, Builtin::PhpCompat, Builtin::FairShare] {
        let restarted = harness.second_host().await;
        restarted.use_policy(policy).await.unwrap();
        restarted.upkeep().await.unwrap();
        let claim = Claim::default().max(100);
        assert_eq!(restarted.claim(&claim).await.unwrap(), []);
        harness
            .clock
            .advance(Duration::from_millis(300))
            .await
            .unwrap();
        assert_eq!(restarted.claim(&claim).await.unwrap().len(), 3);
    }
    harness
        .set_key(&KeyChange::new("a").rate(rate("25/s")))
        .await
        .unwrap();
    assert_eq!(harness.take(100).await.len(), 15);
}

#[tokio::test]
async fn a_resumed_key_gets_no_burst() {
    let harness = Harness::fair().await;
    harness.fill(job("a"), 2000).await;
    harness.fill(job("b"), 2000).await;
    harness.take(10).await;
    harness
        .set_key(&KeyChange::new("a").paused(true))
        .await
        .unwrap();
    assert_eq!(share(&harness.take(1000).await, "b"), 1000);
    harness
        .set_key(&KeyChange::new("a").paused(false))
        .await
        .unwrap();
    assert!((49..=51).contains(&share(&harness.take(100).await, "a")));
}

#[tokio::test]
async fn pauses_hold_keys_and_queues() {
    for harness in under_each_policy().await {
        harness
            .enqueue_all(&[job("a"), job("b"), job(""), job("a").queue("other")])
            .await
            .unwrap();
        harness
            .set_key(&KeyChange::new("*").queue("default").paused(true))
            .await
            .unwrap();
        harness
            .set_key(&KeyChange::new("b").paused(false))
            .await
            .unwrap();
        assert_eq!(keys(&harness.take(9).await), ["b"]);
        assert_eq!(harness.claim(&Claim::new("other")).await.unwrap().len(), 1);

        assert!(harness.clear_key("*", Some("default")).await.unwrap());
        harness.pause_queue("default").await.unwrap();
        assert_eq!(harness.take(9).await, []);
        harness.resume_queue("default").await.unwrap();
        assert_eq!(keys(&harness.take(9).await), ["a", "__default__"]);
    }
}

#[tokio::test]
async fn temporary_settings_give_way_to_the_earlier_ones() {
    let harness = Harness::new().await;
    let minutes = |minutes| Duration::from_mins(minutes);
    harness
        .set_key(&KeyChange::new("A").weight(2).max_running(1))
        .await
        .unwrap();
    harness
        .set_key(&KeyChange::new("a").max_running(5).lasting(minutes(60)))
        .await
        .unwrap();
    harness
        .set_key(&KeyChange::new("a").max_running(9).lasting(minutes(1)))
        .await
        .unwrap();
    for (wait, cap) in [(0, 9), (60, 5), (3600, 1)] {
        harness.advance(wait).await;
        let listed = harness.keys(None).await.unwrap();
        assert_eq!(
            (listed.len(), listed[0].weight, listed[0].max_running),
            (1, Some(2), Some(cap))
        );
        assert_eq!(listed[0].expires_at.is_some(), cap > 1);
        harness.fill(job("a"), 20).await;
        let running = harness.take(20).await;
        assert_eq!(running.len(), cap as usize);
        let leases: Vec<_> = running.iter().map(|task| task.lease()).collect();
        harness.complete_all(&leases).await.unwrap();
        harness.cancel(&Selection::all()).await.unwrap();
    }
}

#[tokio::test]
async fn a_bad_setting_is_refused_with_its_range() {
    let harness = Harness::new().await;
    let bad = [
        (
            KeyChange::new("a").paused(true).weight(1001),
            "from 1 to 1000",
        ),
        (KeyChange::new("a").max_running(0), "from 1 to 1000000"),
        (
            KeyChange::new("a").weight(1).lasting(Duration::ZERO),
            "from 1ms",
        ),
        (KeyChange::new("a\nb").weight(1), "1 to 255 bytes"),
    ];
    for (change, range) in bad {
        let error = harness.set_key(&change).await.unwrap_err().to_string();
        assert!(error.contains(range), "{error}");
    }
    for text in ["0/s", "10", "ten/s", "1/0s", "-1/m", "1/"] {
        assert!(
            text.parse::<Rate>()
                .unwrap_err()
                .problem
                .contains("1 to 1000000")
        );
    }
    assert_eq!(
        ["10/s", " 5 / 15m"].map(|text| rate(text).to_string()),
        ["10/s", "5/15m"]
    );
    assert_eq!(harness.keys(None).await.unwrap(), []);
}
