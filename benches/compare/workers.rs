//! The three ways to work on a queue: the worker runtime, the engine's own calls, and HTTP.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::serve::ListenerExt;
use clap::{Args, ValueEnum};
use futures_util::future::{join_all, try_join_all};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use turnwise::http::Api;
use turnwise::worker::Worker;
use turnwise::{Claim, Engine, Limits, Services};

use crate::fixture::{self, Numbered, TASK_TYPE};
use crate::http::Client;
use crate::setup::{self, SCHEMA, duration, positive};

/// Hears the number of each task that starts.
pub type Handler = Arc<dyn Fn(usize) + Send + Sync>;

#[derive(Clone, Copy, ValueEnum)]
enum Via {
    /// turnwise::worker, one on each host
    Worker,
    /// Clients that each claim, then complete
    Engine,
    /// The same clients, through the HTTP API on the loopback interface
    Http,
}

/// A setting with no default here keeps the library's.
#[derive(Args)]
pub struct Workers {
    /// How tasks are taken
    #[arg(long, value_enum, default_value_t = Via::Worker)]
    via: Via,
    /// Hosts, each with its own pool and services
    #[arg(long, default_value_t = 1, value_parser = positive())]
    hosts: usize,
    /// The most tasks that a host allows in one claim
    #[arg(long)]
    claim_limit: Option<u32>,
    /// How long finished tasks are kept
    #[arg(long, value_parser = duration)]
    retention: Option<Duration>,
    /// The worker's handlers at once
    #[arg(long)]
    concurrency: Option<u32>,
    /// The tasks that the worker claims ahead
    #[arg(long)]
    prefetch: Option<u32>,
    /// How long the worker's outcomes wait for others
    #[arg(long, value_parser = duration)]
    linger: Option<Duration>,
    /// Clients, shared out among the hosts, if not via the worker
    #[arg(long, default_value_t = 32, value_parser = positive())]
    clients: usize,
    /// The tasks that a client claims at a time
    #[arg(long, default_value_t = 1)]
    batch: u32,
}

impl Workers {
    /// Works on [`SCHEMA`] for as long as `measure` runs, then shuts down. The hosts are new ones,
    /// so they hear of tasks only through Postgres.
    pub async fn beside<T>(
        &self,
        url: &str,
        handler: Handler,
        measure: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let hosts = try_join_all((0..self.hosts).map(|_| self.host(url))).await?;
        let services: Vec<_> = hosts.iter().map(Engine::start).collect();
        setup::wait_for_hosts(&hosts[0], self.hosts).await?;

        let stop = CancellationToken::new();
        let working = try_join_all(hosts.iter().enumerate().map(async |(place, host)| {
            let clients = (place..self.clients).step_by(self.hosts).count();
            match self.via {
                Via::Worker => self.via_worker(host, &handler, &stop).await,
                Via::Engine => self.via_engine(host, clients, &handler, &stop).await,
                Via::Http => self.via_http(host, clients, &handler, &stop).await,
            }
        }));
        let measuring = async {
            let _stop_after = stop.clone().drop_guard();
            measure.await
        };
        let (_, figures) = tokio::try_join!(working, measuring)?;
        join_all(services.into_iter().map(Services::shutdown)).await;
        // A stand-in's decisions are not those of the policy under test.
        for binding in hosts[0].policies().await? {
            ensure!(binding.faults == 0, "a policy faulted: {binding:?}");
        }
        Ok(figures)
    }

    async fn host(&self, url: &str) -> Result<Engine> {
        let mut limits = Limits::default();
        limits.claim_tasks = self.claim_limit.unwrap_or(limits.claim_tasks);
        let mut host = fixture::default_host(url, SCHEMA).await?.limits(limits);
        if let Some(retention) = self.retention {
            host = host.retention(retention);
        }
        Ok(host.build().await?)
    }

    async fn via_worker(
        &self,
        host: &Engine,
        handler: &Handler,
        stop: &CancellationToken,
    ) -> Result<()> {
        let mut worker = default_worker(host, handler);
        if let Some(handlers) = self.concurrency {
            worker = worker.concurrency(handlers);
        }
        if let Some(tasks) = self.prefetch {
            worker = worker.prefetch(tasks);
        }
        if let Some(linger) = self.linger {
            worker = worker.linger(linger);
        }
        Ok(tokio::spawn(worker.run(stop.clone().cancelled_owned())).await??)
    }

    async fn via_engine(
        &self,
        host: &Engine,
        clients: usize,
        handler: &Handler,
        stop: &CancellationToken,
    ) -> Result<()> {
        let wait = Duration::from_secs(1);
        let claim = Claim::default().max(self.batch).wait(wait);
        let client = async |_| {
            while !stop.is_cancelled() {
                let tasks = host.claim(&claim).await?;
                for task in &tasks {
                    handler(task.payload.parse::<Numbered>()?.n);
                }
                fixture::complete(host, &tasks).await?;
            }
            Ok(())
        };
        try_join_all((0..clients).map(client)).await.map(drop)
    }

    async fn via_http(
        &self,
        host: &Engine,
        clients: usize,
        handler: &Handler,
        stop: &CancellationToken,
    ) -> Result<()> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        // As `turnwise serve` does.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let router = Api::new(host.clone()).router()?;
        let server = tokio::spawn(axum::serve(listener, router).into_future());

        let client = async |_| {
            let mut client = Client::connect(address).await?;
            while !stop.is_cancelled() {
                let tasks = client.claim(self.batch).await?;
                tasks.iter().for_each(|task| handler(task.payload.n));
                client.complete(&tasks).await?;
            }
            Ok(())
        };
        let worked = try_join_all((0..clients).map(client)).await;
        server.abort();
        worked.map(drop)
    }
}

/// A worker at its default settings, on a host whose services already run.
pub fn default_worker(host: &Engine, handler: &Handler) -> Worker {
    let handler = handler.clone();
    let worker = Worker::new(host).services(false);
    worker.handle(TASK_TYPE, move |Numbered { n }, _| {
        let handler = handler.clone();
        async move {
            handler(n);
            Ok(())
        }
    })
}
