//! Counts how often each numbered task starts.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio::time::sleep;

use crate::workers::Handler;

/// A wait for more starts gives up after this long without one.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Starts>>);

#[derive(Default)]
struct Starts {
    by_task: Vec<u8>,
    total: usize,
    first: Option<Instant>,
}

impl Ledger {
    pub fn record(&self, n: usize) {
        let starts = &mut *self.lock();
        starts.first.get_or_insert_with(Instant::now);
        starts.total += 1;
        if starts.by_task.len() <= n {
            starts.by_task.resize(n + 1, 0);
        }
        starts.by_task[n] = starts.by_task[n].saturating_add(1);
    }

    pub fn handler(&self) -> Handler {
        let ledger = self.clone();
        Arc::new(move |n| ledger.record(n))
    }

    pub fn total(&self) -> usize {
        self.lock().total
    }

    pub fn first_start(&self) -> Result<Instant> {
        self.lock().first.context("no task has started")
    }

    pub async fn wait_for(&self, total: usize) -> Result<()> {
        let mut progress = (self.total(), Instant::now());
        while progress.0 < total {
            sleep(Duration::from_millis(2)).await;
            match self.total() {
                now if now > progress.0 => progress = (now, Instant::now()),
                now => ensure!(progress.1.elapsed() < PATIENCE, "stuck at {now} of {total}"),
            }
        }
        Ok(())
    }

    /// Call it once the workers have stopped, with the number of tasks that have left the queue.
    pub fn check_each_ran_once(&self, finished: usize) -> Result<()> {
        let starts = self.lock();
        if let Some(n) = starts.by_task.iter().position(|&runs| runs > 1) {
            bail!("task {n} ran {} times", starts.by_task[n]);
        }
        let ran = starts.total;
        ensure!(ran == finished, "{ran} tasks ran, but {finished} finished");
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, Starts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
