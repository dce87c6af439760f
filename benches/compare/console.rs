//! How long the console's pages take on a large deployment, and what watching them costs claims.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::time::sleep;
use turnwise::http::Api;
use turnwise::policy::Builtin;
use turnwise::{Engine, Failure, Outcome, Task};

use crate::fixture::{self, time_claim};
use crate::setup::{self, SCHEMA, percentile_ms, positive};

/// Of the tasks that run before the measure, so that every page has something to show.
const HISTORY: usize = 20_000;
const CLAIM_SIZE: u32 = 10;
const BETWEEN_CLAIMS: Duration = Duration::from_millis(10);
/// As five open tabs ask.
const BETWEEN_PAGES: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Console {
    /// Live tasks
    #[arg(long, default_value_t = 1_000_000, value_parser = positive())]
    tasks: usize,
    /// How many fairness keys share them
    #[arg(long, default_value_t = 100_000, value_parser = positive())]
    keys: usize,
    /// Times that each page is fetched
    #[arg(long, default_value_t = 10, value_parser = positive())]
    samples: usize,
    /// The length of each of four windows of claims: unwatched and watched, twice
    #[arg(long, default_value = "30s", value_parser = setup::duration)]
    window: Duration,
}

impl Console {
    pub async fn run(self, url: &str) -> Result<Value> {
        let engine = self.furnish(url).await?;
        let ready = self.tasks + HISTORY;
        let pages = pages(ready);

        let site = Site::serve(&engine).await?;
        let began = Instant::now();
        let (first_page, mut page) = site.get("overview").await?;
        while page.contains("Counting…") {
            sleep(Duration::from_millis(50)).await;
            page = site.get("overview").await?.1;
        }
        let first_count = began.elapsed();

        let mut times = BTreeMap::<_, Vec<_>>::new();
        for page in pages.iter().cycle().take(pages.len() * self.samples) {
            times.entry(page).or_default().push(site.get(page).await?.0);
        }
        let (why, _) = site.get(&format!("task?id={ready}&why=true")).await?;

        let (mut unwatched, mut watched) = (Vec::new(), Vec::new());
        for _ in 0..2 {
            unwatched.extend(self.claims(&engine).await?);
            // A new server has no count yet, so each window includes the taking of one.
            let site = Site::serve(&engine).await?;
            watched.extend(
                tokio::try_join!(self.claims(&engine), site.browse(&pages, self.window))?.0,
            );
        }

        let slowest = percentile_ms(
            &mut times.values().flatten().copied().collect::<Vec<_>>(),
            100,
        );
        let summary = |(page, mut times): (&String, Vec<_>)| {
            let figures = json!({ "p50_ms": percentile_ms(&mut times, 50), "max_ms": percentile_ms(&mut times, 100) });
            (page.clone(), figures)
        };
        Ok(json!({
            "slowest_page_ms": slowest,
            "first_page_ms": first_page.as_secs_f64() * 1e3,
            "first_count_s": first_count.as_secs_f64(),
            "why_ms": why.as_secs_f64() * 1e3,
            "unwatched_claim_p50_ms": percentile_ms(&mut unwatched, 50),
            "unwatched_claim_p99_ms": percentile_ms(&mut unwatched, 99),
            "unwatched_claim_max_ms": percentile_ms(&mut unwatched, 100),
            "watched_claim_p50_ms": percentile_ms(&mut watched, 50),
            "watched_claim_p99_ms": percentile_ms(&mut watched, 99),
            "watched_claim_max_ms": percentile_ms(&mut watched, 100),
            "pages": Value::from_iter(times.into_iter().map(summary)),
        }))
    }

    /// The backlog, and beside it tasks that are done, parked and waiting for a retry.
    async fn furnish(&self, url: &str) -> Result<Engine> {
        setup::fresh(url, Builtin::FairShare).await?;
        let engine = fixture::default_host(url, SCHEMA).await?.build().await?;
        engine.open_batch(None).await?;
        fixture::fill(&engine, self.tasks + HISTORY, self.keys).await?;
        let outcome = |(n, task): (usize, &Task)| {
            let outcome = match n % 20 {
                0 => Outcome::Fail(Failure::new("on purpose").permanent()),
                1 => Outcome::Fail(Failure::new("on purpose")),
                _ => Outcome::Complete,
            };
            (task.lease(), outcome)
        };
        for _ in 0..HISTORY / 1000 {
            let tasks = fixture::claim(&engine, 1000).await?;
            engine
                .record(&Vec::from_iter(tasks.iter().enumerate().map(outcome)))
                .await?;
        }
        fixture::settle(&engine).await?;
        Ok(engine)
    }

    async fn claims(&self, engine: &Engine) -> Result<Vec<Duration>> {
        let (began, mut times) = (Instant::now(), Vec::new());
        while began.elapsed() < self.window {
            times.push(time_claim(engine, CLAIM_SIZE).await?);
            sleep(BETWEEN_CLAIMS).await;
        }
        Ok(times)
    }
}

/// Every page, with the filters that make it read the most.
fn pages(ready_task: usize) -> Vec<String> {
    let pages = format!(
        "overview tenants tenants?sort=wait tenants?sort=shortfall&page=1000 tenants?search=nt-777 \
         tenant?queue=default&key=tenant-7 tasks tasks?key=tenant-7 tasks?state=parked tasks?state=leased \
         tasks?type=none task?id={ready_task} confirm-cancel?key=tenant-7 confirm-cancel?queue=default \
         confirm-redrive?state=parked queues queue?queue=default batches batch?id=1 schedules policies \
         events events?kind=changes"
    );
    pages.split(' ').map(Into::into).collect()
}

/// A console in the process that claims, as under `turnwise serve`.
struct Site {
    url: String,
    client: reqwest::Client,
}

impl Site {
    async fn serve(engine: &Engine) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}/console", listener.local_addr()?);
        let router: axum::Router = Api::new(engine.clone()).router()?;
        tokio::spawn(axum::serve(listener, router).into_future());
        let client = reqwest::Client::builder().no_proxy().build()?;
        Ok(Self { url, client })
    }

    async fn get(&self, page: &str) -> Result<(Duration, String)> {
        let began = Instant::now();
        let reply = self
            .client
            .get(format!("{}/{page}", self.url))
            .send()
            .await?;
        let (status, text) = (reply.status(), reply.text().await?);
        ensure!(status.is_success(), "{page}: {text}");
        Ok((began.elapsed(), text))
    }

    async fn browse(&self, pages: &[String], window: Duration) -> Result<()> {
        let began = Instant::now();
        for page in pages
            .iter()
            .cycle()
            .take_while(|_| began.elapsed() < window)
        {
            self.get(page).await?;
            sleep(BETWEEN_PAGES).await;
        }
        Ok(())
    }
}
