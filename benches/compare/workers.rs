//! The three ways to work on a queue: the worker runtime, the engine's own calls, and HTTP.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use futures_util::future::try_join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use turnwise::http::Api;
use turnwise::worker::Worker;
use turnwise::{Claim, Engine, Limits, parse_duration};

use crate::fixture::{self, Numbered, TASK_TYPE};
use crate::setup::{self, SCHEMA};

#[derive(Clone, Copy, ValueEnum)]
enum Via {
    /// turnwise::worker
    Worker,
    /// Clients that each claim, then complete
    Engine,
    /// The same clients, through the HTTP API on the loopback interface
    Http,
}

#[derive(Args)]
pub struct Workers {
    /// How tasks are taken
    #[arg(long, value_enum, default_value_t = Via::Worker)]
    via: Via,
    /// The most tasks in one claim
    #[arg(long, default_value_t = 1000)]
    batch: u32,
    /// The worker's handlers at once
    #[arg(long, default_value_t = 100)]
    concurrency: u32,
    /// The tasks that the worker claims ahead
    #[arg(long, default_value_t = 2000)]
    prefetch: u32,
    /// How long the worker's outcomes wait for others
    #[arg(long, default_value = "0s", value_parser = duration)]
    linger: Duration,
    /// Clients, if not via the worker
    #[arg(long, default_value_t = 4)]
    clients: usize,
    /// How long finished tasks are kept
    #[arg(long, default_value = "0s", value_parser = duration)]
    retention: Duration,
}

pub fn duration(text: &str) -> Result<Duration, turnwise::Invalid> {
    parse_duration("duration", text)
}

impl Workers {
    /// Works on [`SCHEMA`] for as long as `measure` runs, then shuts down. The host is a new one,
    /// so it hears of tasks only through Postgres.
    pub async fn beside<T>(
        &self,
        url: &str,
        handler: impl Fn(usize) + Send + Sync + 'static,
        measure: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut limits = Limits::default();
        limits.claim_tasks = self.batch;
        let host = fixture::host(url, SCHEMA).await?.limits(limits);
        let engine = host.retention(self.retention).build().await?;
        let services = setup::start(&engine).await?;

        let stop = CancellationToken::new();
        let working = async {
            match self.via {
                Via::Worker => self.via_worker(&engine, handler, &stop).await,
                Via::Engine => self.via_engine(&engine, handler, &stop).await,
                Via::Http => self.via_http(&engine, handler, &stop).await,
            }
        };
        let measuring = async {
            let _stop_after = stop.clone().drop_guard();
            measure.await
        };
        let ((), figures) = tokio::try_join!(working, measuring)?;
        services.shutdown().await;
        // A stand-in's decisions are not those of the policy under test.
        for binding in engine.policies().await? {
            ensure!(binding.faults == 0, "a policy faulted: {binding:?}");
        }
        Ok(figures)
    }

    async fn via_worker(
        &self,
        engine: &Engine,
        handler: impl Fn(usize) + Send + Sync + 'static,
        stop: &CancellationToken,
    ) -> Result<()> {
        let handler = Arc::new(handler);
        let worker = Worker::new(engine)
            .services(false)
            .concurrency(self.concurrency)
            .prefetch(self.prefetch)
            .linger(self.linger)
            .handle(TASK_TYPE, move |Numbered { n }, _| {
                let handler = handler.clone();
                async move {
                    handler(n);
                    Ok(())
                }
            });
        Ok(tokio::spawn(worker.run(stop.clone().cancelled_owned())).await??)
    }

    async fn via_engine(
        &self,
        engine: &Engine,
        handler: impl Fn(usize),
        stop: &CancellationToken,
    ) -> Result<()> {
        let wait = Duration::from_secs(1);
        let claim = Claim::default().max(self.batch).wait(wait);
        self.repeat(stop, async || {
            let tasks = engine.claim(&claim).await?;
            for task in &tasks {
                handler(task.payload.parse::<Numbered>()?.n);
            }
            fixture::complete(engine, &tasks).await
        })
        .await
    }

    async fn via_http(
        &self,
        engine: &Engine,
        handler: impl Fn(usize),
        stop: &CancellationToken,
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Claimed {
            tasks: Vec<Leased>,
        }
        #[derive(Deserialize)]
        struct Leased {
            id: i64,
            execution_id: String,
            payload: Numbered,
        }

        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let router = Api::new(engine.clone()).router()?;
        let server = tokio::spawn(axum::serve(listener, router).into_future());
        let client = reqwest::Client::builder().no_proxy().build()?;
        let post = async |path: &str, body: Value| {
            let request = client.post(format!("http://{address}/v1/{path}"));
            let reply = request.json(&body).send().await?;
            reply.error_for_status().context("the API refused")
        };
        let worked = self.repeat(stop, async || {
            let claim = json!({ "max": self.batch, "wait": "1s" });
            let Claimed { tasks } = post("queues/default/claims", claim).await?.json().await?;
            let outcomes: Vec<_> = (tasks.iter())
                .inspect(|task| handler(task.payload.n))
                .map(|task| json!({ "id": task.id, "execution_id": task.execution_id, "outcome": "complete" }))
                .collect();
            if !outcomes.is_empty() {
                let reply = post("outcomes", json!({ "outcomes": outcomes })).await?;
                reply.bytes().await?;
            }
            Ok(())
        });
        let worked = worked.await;
        server.abort();
        worked
    }

    /// Has each client repeat `step`. The last step is never cut off.
    async fn repeat(
        &self,
        stop: &CancellationToken,
        step: impl AsyncFn() -> Result<()>,
    ) -> Result<()> {
        let client = async || {
            while !stop.is_cancelled() {
                step().await?;
            }
            Ok(())
        };
        let clients = (0..self.clients).map(|_| client());
        try_join_all(clients).await.map(drop)
    }
}
