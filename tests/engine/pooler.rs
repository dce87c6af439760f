//! A real PgBouncer in transaction mode.

use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::{Claim, Engine, Failure, Health, KeyChange, TaskState};

use crate::support::cli::{finish, turnwise};
use crate::support::harness::{ids, job};
use crate::support::pooler::{PORT, Pooled};

async fn health(engine: &Engine, name: &str) -> Health {
    engine
        .doctor()
        .await
        .unwrap()
        .iter()
        .find(|check| check.check == name)
        .unwrap()
        .status
}

#[tokio::test]
async fn everything_works_by_polling() {
    let pooled = Pooled::start().await;
    let (host, producer) = tokio::join!(pooled.builder().build(), pooled.builder().build());
    let (host, producer) = (host.unwrap(), producer.unwrap());
    let _services = host.start();
    assert_eq!(health(&host, "notifications").await, Health::Warning);
    producer
        .set_key(&KeyChange::new("*").max_running(5))
        .await
        .unwrap();

    let waiting = Claim::default().wait(Duration::from_secs(120));
    for policy in [Builtin::FairShare, Builtin::PhpCompat] {
        producer.use_policy(policy).await.unwrap();
        let mut transaction = producer.pool().begin().await.unwrap();
        let id = producer
            .enqueue_in(&mut transaction, &job("a").unique_key("u"))
            .await
            .unwrap();
        let (first, _) = tokio::join!(host.claim(&waiting), transaction.commit());
        let failure = Failure::new("no").retry_after(Duration::ZERO);
        host.fail(first.unwrap()[0].lease(), failure).await.unwrap();
        let again = host.claim(&waiting).await.unwrap();
        assert_eq!(ids(&again), [id]);
        host.heartbeat(again[0].lease(), None).await.unwrap();
        assert_eq!(
            host.complete(again[0].lease()).await.unwrap().state,
            TaskState::Done
        );
    }

    let url = pooled.cluster.url().replace("5432/", &format!("{PORT}/"));
    for words in ["migrate", "enqueue", "claim"] {
        let mut command = turnwise();
        command.args([
            words,
            "--json",
            "--schema",
            "commands",
            "--database-url",
            &url,
        ]);
        assert!(!finish(&mut command, r#"{"type": "t"}"#).items().is_empty());
    }
}

#[tokio::test]
async fn a_direct_connection_brings_wake_ups_back() {
    let pooled = Pooled::start().await;
    let never = Duration::from_hours(1);
    let host = pooled
        .builder()
        .direct_connection(pooled.direct())
        .poll_interval(never)
        .build()
        .await
        .unwrap();
    let producer = pooled.builder().build().await.unwrap();
    let _services = host.start();
    assert_eq!(health(&host, "notifications").await, Health::Ok);
    for _ in 0..3 {
        let (claim, task) = (Claim::default().wait(Duration::from_secs(120)), job("a"));
        let enqueue_later = async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            producer.enqueue(&task).await.unwrap()
        };
        let (claimed, id) = tokio::join!(host.claim(&claim), enqueue_later);
        assert_eq!(ids(&claimed.unwrap()), [id]);
    }
}
