//! The resident memory of a host, in a process that holds nothing of the benchmark's.

use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Value, json};
use tokio::io::{self, AsyncReadExt};
use tokio::process::Command;
use tokio::time::sleep;
use turnwise::DEFAULT_QUEUE;

use crate::fixture::{self, BULK};
use crate::setup::{self, Tenants, duration, positive};
use crate::workers::Workers;

#[derive(Args)]
pub struct Memory {
    #[command(flatten)]
    tenants: Tenants,
    /// The deep backlog
    #[arg(long, default_value_t = 1_000_000, value_parser = positive())]
    tasks: usize,
    /// The shallow backlog, which is drained five times over
    #[arg(long, default_value_t = 10_000, value_parser = positive())]
    small: usize,
    /// How long the host works on the deep backlog
    #[arg(long, default_value = "5s", value_parser = duration)]
    window: Duration,
    /// Flags for the host's worker, as `drain` takes them
    #[arg(last = true, default_values = ["--concurrency=100", "--prefetch=2000", "--retention=0s"])]
    worker_flags: Vec<String>,
}

impl Memory {
    pub async fn run(self, url: &str) -> Result<Value> {
        let producer = setup::fresh(url, self.tenants.policy).await?;
        let mut host = Command::new(env::current_exe()?)
            .arg("host")
            .args(&self.worker_flags)
            .env("DATABASE_URL", url)
            .stdin(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let pid = host.id().context("the host has ended")?;
        let queue_up = async |tasks| {
            producer.pause_queue(DEFAULT_QUEUE).await?;
            let task = |n| fixture::task(n, n % self.tenants.keys);
            fixture::enqueue(&producer, 0..tasks, BULK, task).await?;
            anyhow::Ok(producer.resume_queue(DEFAULT_QUEUE).await?)
        };

        let (mut small_mb, mut large_mb) = (0.0_f64, 0.0_f64);
        for _ in 0..5 {
            queue_up(self.small).await?;
            while setup::unfinished(&producer).await? > 0 {
                small_mb = small_mb.max(sample(pid).await?);
            }
        }

        queue_up(self.tasks).await?;
        let began = Instant::now();
        while began.elapsed() < self.window {
            large_mb = large_mb.max(sample(pid).await?);
        }
        let peak_mb = status_mb(pid, "VmHWM:")?;

        // Waiting closes the host's standard input.
        ensure!(host.wait().await?.success(), "the host failed");
        let left = setup::unfinished(&producer).await?;
        ensure!(
            left < self.tasks,
            "the host did no work on the deep backlog"
        );
        Ok(json!({ "small_mb": small_mb, "large_mb": large_mb, "peak_mb": peak_mb }))
    }
}

async fn sample(pid: u32) -> Result<f64> {
    sleep(Duration::from_millis(20)).await;
    status_mb(pid, "VmRSS:")
}

fn status_mb(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"));
    let status = status.context("cannot read the host's memory from Linux's /proc")?;
    let size = status.lines().find_map(|line| line.strip_prefix(field));
    let kib = size.context("the host has ended")?.trim_end_matches("kB");
    Ok(kib.trim().parse::<f64>()? * 1024.0 / 1e6)
}

#[derive(Args)]
pub struct Host {
    #[command(flatten)]
    workers: Workers,
}

impl Host {
    /// Works until standard input ends.
    #[tokio::main]
    pub async fn run(self, url: &str) -> Result<()> {
        let closed = async { Ok(io::stdin().read_to_end(&mut Vec::new()).await?) };
        let handler = Arc::new(|_| {});
        self.workers.beside(url, handler, closed).await.map(drop)
    }
}
