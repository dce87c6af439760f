//! One tenant floods a queue and ten others follow, under two policies in turn.

use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::time::Instant;

use anyhow::Result;
use serde::Serialize;
use turnwise::policy::Builtin;
use turnwise::{Claim, Engine, NewTask, PolicySource, Task};

use crate::cli::output::{Output, json_line};

const QUIET_TENANTS: usize = 10;
const QUIET_TASKS: usize = 10;
const CLAIM_SIZE: u32 = 100;

/// How one tenant fared under one policy. Starts are numbered from 1 across the whole queue.
#[derive(Serialize)]
struct Wait {
    part: &'static str,
    policy: &'static str,
    fairness_key: String,
    tasks: u32,
    first_start: u32,
    last_start: u32,
    /// From the first claim to the start of the tenant's last task.
    longest_wait_s: f64,
}

pub async fn run(engine: &Engine, flood: u32, output: Output) -> Result<()> {
    output.text("2. A flood, under two policies")?;
    output.text("")?;
    output.text(format!(
        "One tenant enqueues {flood} tasks, then {QUIET_TENANTS} others enqueue {QUIET_TASKS} each. The policy is"
    ))?;
    output.text(format!(
        "bound after that, and a worker drains the queue {CLAIM_SIZE} tasks at a time."
    ))?;
    output.text("")?;
    let before = drain_under(Builtin::PhpCompat, flood, engine).await?;
    let after = drain_under(Builtin::FairShare, flood, engine).await?;
    if output.json {
        return before.iter().chain(&after).try_for_each(json_line);
    }

    let headings = [
        "TENANT",
        "TASKS",
        "php-compat: PLACES",
        "WAIT",
        "fair-share: PLACES",
        "WAIT",
    ];
    let places = |wait: &Wait| format!("{} to {}", wait.first_start, wait.last_start);
    let seconds = |wait: &Wait| format!("{:.2}s", wait.longest_wait_s);
    let rows = before.iter().zip(&after).map(|(before, after)| {
        let (tenant, tasks) = (before.fairness_key.clone(), before.tasks.to_string());
        [
            tenant,
            tasks,
            places(before),
            seconds(before),
            places(after),
            seconds(after),
        ]
    });
    output.grid(headings, rows)?;
    output.text("")?;
    output.text("PLACES: where the tenant's first and last task came in the order of starts.")?;
    output.text("WAIT: how long its last task waited.")?;
    output.text("To swap the policy on a live backlog: turnwise policy use fair-share")
}

/// Queues the flood, binds `policy` and runs every task. Returns the tenants in order of name.
async fn drain_under(policy: Builtin, flood: u32, engine: &Engine) -> Result<Vec<Wait>> {
    let queue = policy.name();
    let task = |tenant: &str| NewTask::new("send-email").queue(queue).fairness_key(tenant);
    let quiet =
        (1..=QUIET_TENANTS).flat_map(|n| repeat_n(task(&format!("quiet-{n:02}")), QUIET_TASKS));
    let tasks: Vec<_> = repeat_n(task("flood"), flood as usize)
        .chain(quiet)
        .collect();
    engine.enqueue_all(&tasks).await?;
    engine
        .use_policy(PolicySource::from(policy).queue(queue))
        .await?;

    let claim = Claim::new(queue).max(CLAIM_SIZE.min(engine.limits().claim_tasks));
    let (mut waits, mut starts, began) = (BTreeMap::new(), 0, Instant::now());
    loop {
        let claimed = engine.claim(&claim).await?;
        if claimed.is_empty() {
            return Ok(waits.into_values().collect());
        }
        for task in &claimed {
            starts += 1;
            let wait = waits
                .entry(task.class().to_owned())
                .or_insert_with_key(|tenant| Wait {
                    part: "flood",
                    policy: policy.name(),
                    fairness_key: tenant.clone(),
                    tasks: 0,
                    first_start: starts,
                    last_start: starts,
                    longest_wait_s: 0.0,
                });
            wait.tasks += 1;
            wait.last_start = starts;
            wait.longest_wait_s = began.elapsed().as_secs_f64();
        }
        let leases: Vec<_> = claimed.iter().map(Task::lease).collect();
        for result in engine.complete_all(&leases).await? {
            result?;
        }
    }
}
