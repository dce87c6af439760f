//! How a backlog is enqueued and its drain is timed, for Turnwise and the floor alike.
//!
//! A drain is timed for a fixed span, so that it lasts as long for a fast system as for a slow one.
//! The backlog has to outlast that span. If it does not, the figure `timed_s` falls short.

use std::iter;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::fixture::BULK;
use crate::ledger::Ledger;
use crate::setup::{positive, seconds};

#[derive(Args)]
pub struct Backlog {
    /// The fewest tasks to enqueue
    #[arg(long, default_value_t = 50_000, value_parser = positive())]
    tasks: usize,
    /// Go on enqueuing until this long has passed
    #[arg(long, default_value = "0", value_parser = seconds)]
    enqueue_seconds: Duration,
    /// Tasks in one enqueue call
    #[arg(long, default_value_t = BULK.0, value_parser = positive())]
    enqueue_batch: usize,
    /// Enqueue calls in flight
    #[arg(long, default_value_t = BULK.1, value_parser = positive())]
    producers: usize,
    /// How long the drain is timed
    #[arg(long, default_value = "5", value_parser = seconds)]
    seconds: Duration,
}

/// So many tasks in so long.
pub struct Timed {
    pub tasks: usize,
    pub took: Duration,
}

impl Timed {
    pub fn per_second(&self) -> f64 {
        self.tasks as f64 / self.took.as_secs_f64()
    }
}

impl Backlog {
    /// Gives `call` one batch of task numbers after another, counting from 0.
    pub async fn enqueue(&self, call: impl AsyncFn(Range<usize>) -> Result<()>) -> Result<Timed> {
        let (began, mut tasks) = (Instant::now(), 0);
        let batches = iter::from_fn(|| {
            let first = tasks;
            let more = first < self.tasks || began.elapsed() < self.enqueue_seconds;
            more.then(|| {
                tasks += self.enqueue_batch;
                first..tasks
            })
        });
        let calls = stream::iter(batches).map(|numbers| call(numbers));
        let () = calls.buffer_unordered(self.producers).try_collect().await?;
        let took = began.elapsed();
        Ok(Timed { tasks, took })
    }

    /// Counts the completions that are committed within the span that the first start opens.
    pub async fn time_drain(
        &self,
        tasks: usize,
        ledger: &Ledger,
        count_unfinished: impl Future<Output = Result<usize>>,
    ) -> Result<Timed> {
        ledger.wait_for(1).await?;
        let began = ledger.first_start()?;
        while began.elapsed() < self.seconds && ledger.total() < tasks {
            sleep(Duration::from_millis(10)).await;
        }
        // However long the count takes, it sees the table as it is now.
        let took = began.elapsed();
        let tasks = tasks - count_unfinished.await?;
        if took < self.seconds {
            eprintln!("warning: the backlog ran out after {took:.1?}; raise --tasks");
        }
        Ok(Timed { tasks, took })
    }
}

pub fn figures(enqueued: &Timed, drained: &Timed) -> Value {
    json!({
        "tasks": enqueued.tasks,
        "enqueue_per_s": enqueued.per_second(),
        "drain_per_s": drained.per_second(),
        "timed_s": drained.took.as_secs_f64(),
    })
}
