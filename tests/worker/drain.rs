//! The helper with which applications test their handlers.

use std::future::ready;
use std::time::Duration;

use turnwise::worker::{Context, Worker};
use turnwise::{Failure, KeyChange, NewTask};

use crate::support::harness::{Harness, job};

const DAY: Duration = Duration::from_hours(24);

#[tokio::test]
async fn it_jumps_over_delays_backoffs_and_rates() {
    let harness = Harness::new().await;
    let hourly = KeyChange::new("slow").rate("1/h".parse::<turnwise::Rate>().unwrap());
    harness.set_key(&hourly).await.unwrap();
    harness.fill(job("slow"), 3).await;
    let tasks = [NewTask::new("flaky").delay(DAY), NewTask::new("broken")];
    harness.enqueue_all(&tasks).await.unwrap();
    let worker = Worker::new(&harness)
        .handle("job", |(), _| ready(Ok(())))
        .handle("broken", |(), _| ready(Err(Failure::new("always"))))
        .handle("flaky", |(), context: Context| {
            match context.task().attempts {
                3 => ready(Ok(())),
                _ => ready(Err("not yet".into())),
            }
        });

    let drained = harness.clock.drain(&worker, 7 * DAY).await.unwrap();

    assert_eq!((drained.completed, drained.parked), (4, 1));
    assert!(drained.failed > 24, "{drained:?}");
    assert_eq!(harness.rows_in("tasks WHERE state <> 'parked'").await, 0);
}

#[tokio::test]
async fn it_ends_a_recurring_task_at_the_given_span() {
    let harness = Harness::new().await;
    let start = harness.now().await.unwrap();
    harness.enqueue(&job("a")).await.unwrap();
    let worker = Worker::new(&harness).handle_others(|context| async move {
        context.engine().enqueue(&job("a").delay(DAY)).await?;
        Ok(())
    });

    let drained = harness.clock.drain(&worker, 3 * DAY).await.unwrap();

    assert_eq!(drained.completed, 4);
    assert_eq!(harness.now().await.unwrap(), start + 3 * DAY);
}
