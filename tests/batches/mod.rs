//! Batches: their counts, who may join them, and the task that follows them.

mod cancelling;
mod ending;
mod example;
mod races;
mod surfaces;

use serde_json::Value;
use turnwise::{Batch, Engine, Error, NewTask, Selection, Task};

use crate::support::harness::job;

/// Opens a batch whose `then` task goes to a queue of its own.
async fn open(engine: &Engine) -> i64 {
    engine.open_batch(Some(&then())).await.unwrap().id
}

fn then() -> NewTask {
    NewTask::new("then").queue("then")
}

fn member(batch: i64) -> NewTask {
    job("acme").batch(batch)
}

async fn then_tasks(engine: &Engine) -> Vec<Task> {
    engine.tasks(&Selection::all().queue("then")).await.unwrap()
}

/// The counts that each `then` task received.
async fn received(engine: &Engine) -> Vec<Value> {
    let tasks = then_tasks(engine).await.into_iter();
    tasks
        .map(|task| task.metadata.unwrap().parse::<Value>().unwrap()["batch"].take())
        .collect()
}

/// Total, done, parked and cancelled.
fn counts(batch: &Batch) -> [u64; 4] {
    [batch.total, batch.done, batch.parked, batch.cancelled]
}

#[track_caller]
fn assert_batch_refused(enqueued: turnwise::Result<i64>) {
    let is_refused = matches!(&enqueued, Err(Error::Invalid(invalid)) if invalid.field == "batch");
    assert!(is_refused, "{enqueued:?}");
}
