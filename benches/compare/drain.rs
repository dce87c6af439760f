//! Bulk enqueue, then the drain of those tasks: in large claims or small, as the flags say.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use clap::Args;
use serde_json::Value;
use turnwise::policy::Builtin;
use turnwise::{KeyChange, Manifest, NewTask, Payload};

use crate::backlog::{self, Backlog, Timed};
use crate::fixture;
use crate::ledger::Ledger;
use crate::setup::{self, Tenants};
use crate::workers::Workers;

#[derive(Args)]
pub struct Drain {
    #[command(flatten)]
    tenants: Tenants,
    #[command(flatten)]
    backlog: Backlog,
    #[command(flatten)]
    workers: Workers,
    /// Give every other key a quota of nothing, in its attributes
    #[arg(long)]
    quotas: bool,
    /// Bind the governor `metered`, which holds those keys and prices the others
    #[arg(long)]
    governed: bool,
    /// Make all the tasks members of one batch
    #[arg(long)]
    members: bool,
}

impl Drain {
    pub async fn run(self, url: &str) -> Result<Value> {
        let Tenants { policy, keys } = self.tenants;
        let producer = setup::fresh(url, policy).await?;
        let batch = match self.members {
            true => Some(producer.open_batch(None).await?.id),
            false => None,
        };
        let enqueue = async |numbers: Range<usize>| {
            let task = |n| {
                batch
                    .into_iter()
                    .fold(fixture::task(n, n % keys), NewTask::batch)
            };
            let tasks: Vec<_> = numbers.map(task).collect();
            producer.enqueue_all(&tasks).await?;
            Ok(())
        };
        let enqueued = self.backlog.enqueue(enqueue).await?;
        let tasks = enqueued.tasks;

        // The first claim would fold the markers before any handler starts, and so off the clock.
        let began = Instant::now();
        producer.upkeep().await?;
        let fold = began.elapsed();
        if self.quotas {
            let nothing = Payload::from_json(r#"{"quota": 0}"#)?;
            let quota = |key| KeyChange::new(format!("tenant-{key}")).attributes(nothing.clone());
            producer
                .apply(
                    &(0..keys)
                        .step_by(2)
                        .map(quota)
                        .fold(Manifest::new(), Manifest::key),
                )
                .await?;
        }
        if self.governed {
            producer.use_policy(Builtin::Metered).await?;
            producer.govern().await?;
        }
        fixture::settle(&producer).await?;

        let ledger = Ledger::default();
        let timed = (self.backlog).time_drain(tasks, &ledger, setup::unfinished(&producer));
        let drained = self.workers.beside(url, ledger.handler(), timed).await?;
        ledger.check_each_ran_once(tasks - setup::unfinished(&producer).await?)?;

        let share_of_fold = fold.mul_f64(drained.tasks as f64 / tasks as f64);
        let charged = Timed {
            took: drained.took + share_of_fold,
            ..drained
        };
        let mut figures = backlog::figures(&enqueued, &drained);
        figures["drain_per_s"] = charged.per_second().into();
        figures["fold_ms"] = (fold.as_secs_f64() * 1e3).into();
        Ok(figures)
    }
}
