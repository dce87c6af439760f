//! The example of a webhook service.

#[path = "../../examples/webhooks/endpoints.rs"]
mod endpoints;
#[path = "../../examples/webhooks/service.rs"]
mod service;
#[path = "../../examples/webhooks/trial.rs"]
mod trial;

use std::time::Duration;

use turnwise::Hold;

use self::endpoints::Temper;
use self::trial::EVENTS;
use crate::support::database::unique_schema;
use crate::support::harness::builder;

#[tokio::test]
async fn each_endpoint_gets_its_events_in_order_and_the_dead_one_holds_up_no_other() {
    let engine = builder(&unique_schema()).await.migrate(true);
    let engine = engine.build().await.unwrap();
    let trial = tokio::time::timeout(Duration::from_secs(120), trial::run(&engine));
    let (logs, held) = trial.await.expect("the trial never ended").unwrap();

    assert_eq!(logs.len(), 4);
    for (temper, log) in logs {
        let (requests, accepted) = match temper {
            Temper::Dead => (3, 0),
            Temper::Throttling => (EVENTS + 1, EVENTS),
            Temper::Slow | Temper::Healthy => (EVENTS, EVENTS),
        };
        let expected = (requests, Vec::from_iter(1..=accepted));
        assert_eq!((log.requests, log.accepted), expected, "{temper:?}");
    }
    let (_, holds) = engine.why(held).await.unwrap();
    assert!(
        matches!(holds[..], [Hold::Order { task: 1, .. }]),
        "{holds:?}"
    );
}
