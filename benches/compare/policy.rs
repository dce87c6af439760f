//! What a policy costs: against the claim that calls it, and against the same code run natively.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use php_compat::PhpCompat;
use php_compat::bindings::exports::turnwise::policy::ordering as twin;
use serde_json::{Value, json};
use turnwise::DEFAULT_QUEUE;
use turnwise::policy::{
    Batch, BatchClass, Builtin, Candidate, Interface, Policy, Round, RoundClass, Sandbox,
    SandboxLimits,
};

use crate::fixture::{self, TASK_TYPE};
use crate::setup::{self, Tenants, medians_ms, positive};

#[derive(Args)]
pub struct InsidePolicy {
    #[command(flatten)]
    tenants: Tenants,
    /// The backlog
    #[arg(long, default_value_t = 10_000, value_parser = positive())]
    tasks: usize,
    /// Tasks in one claim
    #[arg(long, default_value_t = 100)]
    batch: u32,
    /// Claims that are timed
    #[arg(long, default_value_t = 100, value_parser = positive())]
    samples: usize,
}

impl InsidePolicy {
    pub async fn run(self, url: &str) -> Result<Value> {
        let engine = setup::fresh(url, self.tenants.policy).await?;
        fixture::fill(&engine, self.tasks, self.tenants.keys).await?;
        let policy = load(self.tenants.policy).await?;
        // Taking turns with claims also leaves the caches as cold as a claim finds them.
        let (claim_ms, policy_ms) = medians_ms(
            self.samples,
            async || fixture::time_claim(&engine, self.batch).await,
            async || self.time_calls(&policy).await,
        )
        .await?;
        Ok(json!({ "claim_ms": claim_ms, "policy_ms": policy_ms }))
    }

    /// The calls that one claim makes when every key has a backlog.
    async fn time_calls(&self, policy: &Policy) -> Result<Duration> {
        let (slots, keys) = (self.batch, self.tenants.keys as u32);
        let began = Instant::now();
        if policy.interface() == Interface::Sharing {
            let breadth = policy.breadth(slots).await?;
            let sizing = began.elapsed();
            let round = round(slots, breadth.min(keys));
            let began = Instant::now();
            policy.share(&round).await?;
            return Ok(sizing + began.elapsed());
        }
        let size = policy.window_for(slots).await?.size;
        let sizing = began.elapsed();
        let batch = batch(size, keys);
        let began = Instant::now();
        for _ in 0..slots.div_ceil(size) {
            policy.order(&batch).await?;
        }
        Ok(sizing + began.elapsed())
    }
}

#[derive(Args)]
pub struct Native {
    /// Candidates in the batch
    #[arg(long, default_value_t = 100)]
    candidates: u32,
    /// How many fairness keys share them
    #[arg(long, default_value_t = 10, value_parser = positive())]
    keys: usize,
    /// Timings of each
    #[arg(long, default_value_t = 2000, value_parser = positive())]
    samples: usize,
}

impl Native {
    pub async fn run(self) -> Result<Value> {
        /// Calls in one timing, so that reading the clock adds little.
        const CALLS: u32 = 16;
        let order = <PhpCompat as twin::Guest>::order;
        let policy = load(Builtin::PhpCompat).await?;
        let batch = batch(self.candidates, self.keys as u32);
        let agree = policy.order(&batch).await? == order(for_twin(&batch));
        ensure!(agree, "the component and its source give different orders");

        let wasm = async || {
            let began = Instant::now();
            for _ in 0..CALLS {
                black_box(policy.order(&batch).await?);
            }
            Ok(began.elapsed())
        };
        let native = async || {
            let batches: Vec<_> = (0..CALLS).map(|_| for_twin(&batch)).collect();
            let began = Instant::now();
            for batch in batches {
                black_box(order(black_box(batch)));
            }
            Ok(began.elapsed())
        };
        let (wasm_ms, native_ms) = medians_ms(self.samples, wasm, native).await?;
        let us = |ms: f64| ms * 1e3 / f64::from(CALLS);
        Ok(json!({ "wasm_us": us(wasm_ms), "native_us": us(native_ms) }))
    }
}

async fn load(builtin: Builtin) -> Result<Policy> {
    let component = Sandbox::new(SandboxLimits::default())?.compile(builtin.wasm())?;
    Ok(component.configure("{}").await?)
}

fn batch(candidates: u32, keys: u32) -> Batch {
    let class = |tenant| BatchClass {
        key: format!("tenant-{tenant}"),
        attributes: String::new(),
    };
    let candidate = |place| Candidate {
        class: place % keys,
        priority: 5,
        weight: 1,
        ..Candidate::default()
    };
    Batch {
        queue: DEFAULT_QUEUE.into(),
        classes: (0..keys.min(candidates)).map(class).collect(),
        task_types: vec![TASK_TYPE.into()],
        candidates: (0..candidates).map(candidate).collect(),
        ..Batch::default()
    }
}

fn round(slots: u32, classes: u32) -> Round {
    let class = |tenant| RoundClass {
        key: format!("tenant-{tenant}"),
        weight: 1,
        room: u32::MAX,
        ..RoundClass::default()
    };
    Round {
        queue: DEFAULT_QUEUE.into(),
        priority: 5,
        slots,
        classes: (0..classes).map(class).collect(),
        ..Round::default()
    }
}

fn for_twin(batch: &Batch) -> twin::Batch {
    let class = |class: &BatchClass| twin::Class {
        key: class.key.clone(),
        attributes: class.attributes.clone(),
    };
    let candidate = |task: &Candidate| twin::Candidate {
        class: task.class,
        task_type: task.task_type,
        priority: task.priority,
        weight: task.weight,
        attempts: task.attempts,
        ready_at: task.ready_at,
        deadline: task.deadline,
    };
    twin::Batch {
        now: batch.now,
        seed: batch.seed,
        queue: batch.queue.clone(),
        classes: batch.classes.iter().map(class).collect(),
        task_types: batch.task_types.clone(),
        candidates: batch.candidates.iter().map(candidate).collect(),
    }
}
