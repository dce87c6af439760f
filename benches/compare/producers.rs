//! Applications that each enqueue one task to a transaction, in SQL, beside a host.
//!
//! A transaction that has sent a NOTIFY holds a lock of the whole server until its commit is
//! flushed, so such transactions commit one at a time. The baseline sends one with every task.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio_util::sync::CancellationToken;

use crate::backlog::Timed;
use crate::fixture::{self, Numbered, TASK_TYPE};
use crate::ledger::Ledger;
use crate::setup::{self, SCHEMA, Tenants, positive, seconds};
use crate::workers::default_worker;

#[derive(Args)]
pub struct Producers {
    #[command(flatten)]
    tenants: Tenants,
    /// Producers, each on a connection of its own
    #[arg(long, default_value_t = 32, value_parser = positive())]
    producers: usize,
    /// The queues that they are shared out among
    #[arg(long, default_value_t = 1, value_parser = positive())]
    queues: usize,
    /// How long they enqueue with a NOTIFY, and then without
    #[arg(long, default_value = "5", value_parser = seconds)]
    seconds: Duration,
    /// Have the host run the tasks too, with a worker for each queue
    #[arg(long)]
    work: bool,
}

impl Producers {
    pub async fn run(self, url: &str) -> Result<Value> {
        let observer = setup::fresh(url, self.tenants.policy).await?;
        let host = fixture::default_host(url, SCHEMA).await?.build().await?;
        let services = host.start();
        setup::wait_for_hosts(&host, 1).await?;

        let (ledger, stop) = (Ledger::default(), CancellationToken::new());
        let served = if self.work { self.queues } else { 0 };
        let working = (0..served).map(async |place| {
            let worker = default_worker(&host, &ledger.handler()).queue(queue(place));
            anyhow::Ok(tokio::spawn(worker.run(stop.clone().cancelled_owned())).await??)
        });
        let enqueued = Cell::new(0);
        let timed = async {
            let _stop_after = stop.clone().drop_guard();
            self.compare(url, &enqueued).await
        };
        let (_, figures) = tokio::try_join!(try_join_all(working), timed)?;
        services.shutdown().await;

        let (enqueued, left) = (enqueued.get(), setup::unfinished(&observer).await?);
        ensure!(left <= enqueued, "{enqueued} calls left {left} tasks");
        ledger.check_each_ran_once(enqueued - left)?;
        Ok(figures)
    }

    async fn compare(&self, url: &str, enqueued: &Cell<usize>) -> Result<Value> {
        let connections = (0..self.producers).map(|_| PgConnection::connect(url));
        let mut connections = try_join_all(connections).await?;
        let plain = format!("SELECT {SCHEMA}.enqueue($1::json)");
        let notifying = format!("{plain}, pg_notify('baseline', '')");

        let mut time = async |statement: &str, span: Duration| {
            let (began, earlier) = (Instant::now(), enqueued.get());
            let produce = async |(place, connection): (usize, &mut PgConnection)| {
                while began.elapsed() < span {
                    let task = self.task(enqueued.replace(enqueued.get() + 1), place);
                    let query = sqlx::query(AssertSqlSafe(statement)).bind(task);
                    query.execute(&mut *connection).await?;
                }
                anyhow::Ok(())
            };
            try_join_all(connections.iter_mut().enumerate().map(produce)).await?;
            let (tasks, took) = (enqueued.get() - earlier, began.elapsed());
            anyhow::Ok(Timed { tasks, took })
        };
        // Each connection compiles the functions in its first calls.
        time(&plain, self.seconds / 10).await?;
        let notifying = time(&notifying, self.seconds).await?;
        let plain = time(&plain, self.seconds).await?;
        Ok(json!({
            "enqueue_per_s": plain.per_second(),
            "notifying_per_s": notifying.per_second(),
            "timed_s": plain.took.min(notifying.took).as_secs_f64(),
        }))
    }

    fn task(&self, n: usize, producer: usize) -> String {
        let task = json!({
            "type": TASK_TYPE,
            "queue": queue(producer % self.queues),
            "fairness_key": format!("tenant-{}", n % self.tenants.keys),
            "payload": Numbered { n },
        });
        task.to_string()
    }
}

fn queue(place: usize) -> String {
    format!("queue-{place}")
}
