//! The two measures, for a peer in Rust. The only argument is the run's settings, as JSON.

use std::env;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::sleep;

/// A queue library, as its producer. A task is a number.
pub trait Peer: Send + Sync + 'static {
    fn enqueue(&self, n: usize) -> impl Future<Output = Result<()>>;
    fn enqueue_all(&self, numbers: Range<usize>) -> impl Future<Output = Result<()>> + Send;
    /// Runs a worker on connections of its own for as long as `measure` runs, then shuts it down.
    fn work<T>(
        &self,
        ledger: Arc<Ledger>,
        measure: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>>;
    /// How many of the `enqueued` tasks have a committed completion.
    fn finished(&self, enqueued: usize) -> impl Future<Output = Result<usize>>;
    fn execute(&self, sql: &'static str) -> impl Future<Output = Result<()>>;
}

pub fn settings<T: DeserializeOwned>() -> Result<T> {
    let settings = env::args().nth(1).context("no settings")?;
    Ok(serde_json::from_str(&settings)?)
}

pub async fn measure(peer: impl Peer) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(tag = "measure", rename_all = "lowercase")]
    enum Measure {
        Drain(Drain),
        Latency(Latency),
    }
    let figures = match settings()? {
        Measure::Drain(drain) => drain.run(Arc::new(peer)).await?,
        Measure::Latency(latency) => latency.run(&peer).await?,
    };
    println!("{figures}");
    Ok(())
}

#[derive(Clone, Copy, Deserialize)]
struct Drain {
    tasks: usize,
    enqueue_seconds: f64,
    enqueue_batch: usize,
    producers: usize,
    seconds: f64,
}

impl Drain {
    async fn run(self, peer: Arc<impl Peer>) -> Result<Value> {
        let began = Instant::now();
        let tasks = self.enqueue(&peer, began).await?;
        let enqueue_per_s = tasks as f64 / seconds_since(began);
        peer.execute("VACUUM ANALYZE").await?;

        let ledger = Ledger::new(tasks, None);
        let timed = async {
            let timed_s = || ledger.first.get().copied().map_or(0.0, seconds_since);
            while timed_s() < self.seconds && ledger.total.load(Relaxed) < tasks {
                sleep(Duration::from_millis(10)).await;
            }
            Ok((timed_s(), peer.finished(tasks).await?))
        };
        let (timed_s, finished) = peer.work(ledger.clone(), timed).await?;
        ledger.check_each_ran_once(peer.finished(tasks).await?)?;
        Ok(json!({
            "tasks": tasks,
            "enqueue_per_s": enqueue_per_s,
            "drain_per_s": finished as f64 / timed_s,
            "timed_s": timed_s,
        }))
    }

    async fn enqueue(self, peer: &Arc<impl Peer>, began: Instant) -> Result<usize> {
        let (mut tasks, mut calls) = (0, JoinSet::new());
        while tasks < self.tasks || seconds_since(began) < self.enqueue_seconds {
            let (peer, numbers) = (peer.clone(), tasks..tasks + self.enqueue_batch);
            tasks = numbers.end;
            calls.spawn(async move { peer.enqueue_all(numbers).await });
            if calls.len() == self.producers {
                calls
                    .join_next()
                    .await
                    .context("no call is in flight")???;
            }
        }
        calls.join_all().await.into_iter().collect::<Result<()>>()?;
        Ok(tasks)
    }
}

#[derive(Deserialize)]
struct Latency {
    seconds: f64,
    warm_up: usize,
    pause_ms: u64,
}

impl Latency {
    async fn run(self, peer: &impl Peer) -> Result<Value> {
        // No task takes less than 0.1 ms.
        let most_tasks = self.warm_up + (self.seconds * 1e4) as usize + 1;
        let (started, mut starts) = unbounded_channel();
        let ledger = Ledger::new(most_tasks, Some(started));
        let mut sample = async |n| {
            let began = Instant::now();
            peer.enqueue(n).await?;
            let wait = starts.recv().await.context("the worker is gone")? - began;
            sleep(Duration::from_millis(self.pause_ms)).await;
            anyhow::Ok(wait)
        };
        let sampled = async {
            sleep(Duration::from_millis(200)).await; // Until the worker listens.
            for n in 0..self.warm_up {
                sample(n).await?;
            }
            let (began, mut waits) = (Instant::now(), Vec::new());
            while waits.is_empty() || seconds_since(began) < self.seconds {
                waits.push(sample(self.warm_up + waits.len()).await?);
            }
            Ok((waits, seconds_since(began)))
        };
        let (mut waits, timed_s) = peer.work(ledger.clone(), sampled).await?;
        ledger.check_each_ran_once(peer.finished(self.warm_up + waits.len()).await?)?;
        waits.sort();
        let ms = |rank: usize| waits[(waits.len() * rank).div_ceil(100) - 1].as_secs_f64() * 1e3;
        Ok(json!({
            "samples": waits.len(),
            "p50_ms": ms(50),
            "p99_ms": ms(99),
            "timed_s": timed_s,
        }))
    }
}

/// Counts how often each task starts.
#[derive(Debug)]
pub struct Ledger {
    runs: Vec<AtomicUsize>,
    total: AtomicUsize,
    first: OnceLock<Instant>,
    each_start: Option<UnboundedSender<Instant>>,
}

impl Ledger {
    fn new(tasks: usize, each_start: Option<UnboundedSender<Instant>>) -> Arc<Self> {
        Arc::new(Self {
            runs: (0..tasks).map(|_| AtomicUsize::new(0)).collect(),
            total: AtomicUsize::new(0),
            first: OnceLock::new(),
            each_start,
        })
    }

    pub fn record(&self, n: usize) {
        if let Some(listener) = &self.each_start {
            listener.send(Instant::now()).ok();
        }
        self.first.get_or_init(Instant::now);
        self.runs[n].fetch_add(1, Relaxed);
        self.total.fetch_add(1, Relaxed);
    }

    fn check_each_ran_once(&self, finished: usize) -> Result<()> {
        for (n, runs) in self.runs.iter().enumerate() {
            let runs = runs.load(Relaxed);
            ensure!(runs <= 1, "task {n} ran {runs} times");
        }
        let ran = self.total.load(Relaxed);
        ensure!(ran == finished, "{ran} tasks ran, but {finished} finished");
        Ok(())
    }
}

fn seconds_since(began: Instant) -> f64 {
    began.elapsed().as_secs_f64()
}
