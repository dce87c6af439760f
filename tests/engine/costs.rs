//! A claim's cost follows what it returns. Cost is counted in the buffers that Postgres touches,
//! which a busy machine does not change.
//!
//! `TURNWISE_TEST_SCALE=10` multiplies each crowd by ten, and `--nocapture` shows the figures.

use std::time::Duration;

use sqlx::Row;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use turnwise::policy::Builtin;
use turnwise::{Claim, Engine, KeyChange, LimitChange, Manifest, NewTask};

use crate::support::database::database_url;
use crate::support::harness::{Harness, eventually, job};

const POLICIES: [Builtin; 2] = [Builtin::PhpCompat, Builtin::FairShare];
const CLAIMS: usize = 20;

/// A schema that one short-lived host after another works on. Postgres publishes a session's counts
/// at the latest when it ends.
struct Meter {
    /// It only moves the clock, and reads the counts.
    harness: Harness,
    policy: Builtin,
}

impl Meter {
    async fn new(policy: Builtin) -> Self {
        let harness = Harness::new().await;
        let tables = "SELECT format('ALTER TABLE %I.%I SET (autovacuum_enabled = false)', schemaname, tablename) FROM pg_tables WHERE schemaname = $1";
        let commands: Vec<String> = sqlx::query_scalar(tables)
            .bind(harness.schema())
            .fetch_all(harness.pool())
            .await
            .unwrap();
        harness.sql(&commands.join(";")).await;
        let meter = Self { harness, policy };
        meter
            .run(async |host| drop(host.use_policy(policy).await.unwrap()))
            .await;
        meter
    }

    /// Runs `work` on a host of its own, and returns the buffers that it touched.
    async fn run(&self, work: impl AsyncFnOnce(&Engine)) -> i64 {
        let (schema, before) = (self.harness.schema(), self.buffers().await);
        let options = database_url()
            .parse::<PgConnectOptions>()
            .unwrap()
            .application_name(schema);
        let pool = PgPoolOptions::new()
            .max_connections(1)
            .connect_with(options)
            .await
            .unwrap();
        let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled-policies");
        let host = Engine::builder(pool.clone())
            .schema(schema)
            .compile_cache(cache);
        work(&host.build().await.unwrap()).await;
        pool.close().await;
        let sessions = format!("SELECT FROM pg_stat_activity WHERE application_name = '{schema}'");
        eventually("the host has gone", async || {
            self.harness.sql(&sessions).await.is_empty()
        })
        .await;
        self.buffers().await - before
    }

    async fn buffers(&self) -> i64 {
        let sum = format!(
            "SELECT sum(pg_stat_get_blocks_fetched(oid))::bigint FROM pg_class WHERE relnamespace = '{}'::regnamespace",
            self.harness.schema()
        );
        // Before version 15, counts reach their readers up to half a second late.
        if self
            .harness
            .sql("SELECT current_setting('server_version_num')::integer < 150000")
            .await[0]
            .get(0)
        {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        self.harness.sql(&sum).await[0].get(0)
    }

    async fn enqueue(&self, count: usize, task: impl Fn(usize) -> NewTask) {
        let tasks: Vec<_> = (0..count).map(task).collect();
        self.run(async |host| drop(host.enqueue_all(&tasks).await.unwrap()))
            .await;
    }

    async fn set_keys(&self, count: usize, change: impl Fn(usize) -> KeyChange) {
        let manifest = (0..count).map(change).fold(Manifest::new(), Manifest::key);
        self.run(async |host| drop(host.apply(&manifest).await.unwrap()))
            .await;
    }

    /// Adds the tasks that the measured claims take, behind all that is there.
    async fn add_work(&self) {
        self.enqueue(1000, |n| job(&format!("work-{}", n % 3)))
            .await;
        self.harness.advance(2).await;
    }

    /// Lets upkeep and two claims do what a crowd needs done once.
    async fn warm_up(&self) {
        self.run(async |host| {
            host.upkeep().await.unwrap();
            take(host, 2).await;
        })
        .await;
    }

    async fn claim_cost(&self) -> i64 {
        self.run(async |host| take(host, CLAIMS).await).await / CLAIMS as i64
    }

    /// Holds the cost of a claim here to `times` that of one on a queue with nothing else. An ordering
    /// policy gets a quarter more, since its plain claim needs no class and no lane at all.
    async fn assert_within(&self, times: i64, case: &str, cost: i64) {
        let plain = Self::new(self.policy).await;
        plain.add_work().await;
        plain.warm_up().await;
        let (plain, policy) = (plain.claim_cost().await, self.policy.name());
        println!("{case}, {policy}: {cost} buffers a claim, against {plain}");
        let quarters = if policy == "php-compat" { 5 } else { 4 };
        assert!(
            plain > 0 && cost * 4 <= times * plain * quarters,
            "{case}, {policy}: {cost} against {plain}"
        );
    }

    async fn assert_cheap_behind(&self, case: &str) {
        self.add_work().await;
        self.warm_up().await;
        self.assert_within(2, case, self.claim_cost().await).await;
    }
}

async fn take(host: &Engine, claims: usize) {
    for _ in 0..claims {
        let tasks = host.claim(&Claim::default().types(["job"])).await.unwrap();
        assert_eq!(tasks.len(), 1);
    }
}

fn crowd(size: usize) -> usize {
    size * std::env::var("TURNWISE_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

fn key(number: usize) -> String {
    format!("key-{number}")
}

#[tokio::test]
async fn behind_a_backlog_that_the_worker_cannot_take() {
    let backlogs = [
        ("a paused key", job("paused")),
        ("another type", NewTask::new("other")),
        ("a missing capability", job("a").requires(["gpu"])),
    ];
    for (case, task) in backlogs {
        for policy in POLICIES {
            let meter = Meter::new(policy).await;
            meter
                .set_keys(1, |_| KeyChange::new("paused").paused(true))
                .await;
            meter.enqueue(crowd(50_000), |_| task.clone()).await;
            meter.assert_cheap_behind(case).await;
        }
    }
}

#[tokio::test]
async fn among_paused_keys_and_after_a_change_to_one() {
    for policy in POLICIES {
        let meter = Meter::new(policy).await;
        meter
            .set_keys(crowd(1000), |n| KeyChange::new(key(n)).paused(true))
            .await;
        meter.enqueue(crowd(1000), |n| job(&key(n))).await;
        meter.assert_cheap_behind("paused keys").await;

        meter
            .set_keys(1, |_| KeyChange::new("other").weight(2).max_running(3))
            .await;
        meter
            .assert_within(2, "after a key is set", meter.claim_cost().await)
            .await;
    }
}

#[tokio::test]
async fn under_a_default_cap_and_rate_with_many_keys() {
    for policy in POLICIES {
        let meter = Meter::new(policy).await;
        let limits = KeyChange::new("*")
            .max_running(500)
            .rate("500/h".parse().ok());
        meter.set_keys(1, |_| limits.clone()).await;
        meter
            .set_keys(crowd(2000), |n| KeyChange::new(key(n)).weight(2))
            .await;
        meter.enqueue(crowd(2000), |n| job(&key(n))).await;
        lease_all(&meter).await;
        meter.assert_cheap_behind("a default cap and rate").await;
    }
}

#[tokio::test]
async fn beside_many_leases() {
    for policy in POLICIES {
        let meter = Meter::new(policy).await;
        meter
            .enqueue(crowd(10_000), |n| job(&format!("work-{}", n % 3)))
            .await;
        lease_all(&meter).await;
        meter.assert_cheap_behind("many leases").await;

        meter.harness.advance(10).await;
        let scan = async |host: &Engine| _ = host.scan().await.unwrap();
        meter.run(scan).await;
        meter
            .assert_within(2, "an idle scan", meter.run(scan).await)
            .await;
    }
}

async fn lease_all(meter: &Meter) {
    let claim = Claim::default().max(1000).lease(Duration::from_secs(3600));
    meter
        .run(async |host| while !host.claim(&claim).await.unwrap().is_empty() {})
        .await;
}

#[tokio::test]
async fn in_a_burst_of_new_keys_or_of_keys_that_come_due() {
    for policy in POLICIES {
        let meter = Meter::new(policy).await;
        meter.enqueue(crowd(20_000), |n| job(&key(n))).await;
        meter
            .assert_within(2, "new keys", meter.claim_cost().await)
            .await;

        let meter = Meter::new(policy).await;
        meter
            .enqueue(crowd(11_000), |n| {
                job(&key(n)).delay(Duration::from_secs(5))
            })
            .await;
        meter.add_work().await;
        meter.warm_up().await;
        meter.harness.advance(5).await;
        // The first claim reads a page of them, to learn that it is a burst.
        assert!(meter.run(async |host| take(host, 1).await).await < 11_000);
        meter
            .assert_within(2, "keys that come due", meter.claim_cost().await)
            .await;
    }
}

#[tokio::test]
async fn among_many_types_of_one_key() {
    for policy in POLICIES {
        let meter = Meter::new(policy).await;
        meter
            .enqueue(crowd(1000), |n| NewTask::new(key(n)).fairness_key("work-0"))
            .await;
        meter.add_work().await;
        meter.warm_up().await;
        meter
            .assert_within(10, "many other types", meter.claim_cost().await)
            .await;

        let any_type = meter.run(async |host| {
            for _ in 0..CLAIMS {
                assert_eq!(host.claim(&Claim::default()).await.unwrap().len(), 1);
            }
        });
        meter
            .assert_within(10, "many types", any_type.await / CLAIMS as i64)
            .await;
    }
}

/// Each claim's task is completed, so that the next claim has to let its successor into line.
#[tokio::test]
async fn among_ordered_flows() {
    let claim_cost = async |policy, count, task: &dyn Fn(usize) -> NewTask| {
        let meter = Meter::new(policy).await;
        meter.enqueue(count, task).await;
        meter.harness.advance(2).await;
        meter.run(async |host| host.upkeep().await.unwrap()).await;
        let cycles = meter.run(async |host| {
            for _ in 0..CLAIMS {
                let task = host.claim(&Claim::default().types(["job"])).await.unwrap();
                host.complete(task[0].lease()).await.unwrap();
            }
        });
        let cycles = cycles.await;

        // What the completions cost is found from as many of the same kind on another queue.
        meter
            .enqueue(CLAIMS, |n| task(n).queue("other").fairness_key(key(n)))
            .await;
        let (claim, mut tasks) = (Claim::new("other").max(CLAIMS as u32), Vec::new());
        meter
            .run(async |host| tasks = host.claim(&claim).await.unwrap())
            .await;
        let completions = meter.run(async |host| {
            for task in &tasks {
                host.complete(task.lease()).await.unwrap();
            }
        });
        (cycles - completions.await) / CLAIMS as i64
    };
    for policy in POLICIES {
        let size = crowd(10_000);
        let plain = claim_cost(policy, 2 * size, &|_| job("a")).await;
        let many = claim_cost(policy, 2 * size, &|n| {
            job("a").flow(key(n % size)).ordered(true)
        })
        .await;
        let deep = claim_cost(policy, 10 * size, &|_| job("a").flow("one").ordered(true)).await;
        let name = policy.name();
        println!(
            "ordered flows, {name}: {many} buffers a claim among many, {deep} in a deep one, against {plain}"
        );
        assert!(
            many.max(deep) <= 2 * plain,
            "{name}: {many} and {deep} against {plain}"
        );
    }
}

#[tokio::test]
async fn behind_flows_at_their_caps_or_a_paused_type() {
    for policy in POLICIES {
        let meter = Meter::new(policy).await;
        meter
            .set_keys(1, |_| KeyChange::new("a").flow_max_running(1))
            .await;
        meter
            .enqueue(crowd(10_000), |n| job("a").flow(key(n % 2000)))
            .await;
        lease_all(&meter).await;
        meter.assert_cheap_behind("flows at their caps").await;

        let meter = Meter::new(policy).await;
        let pause = LimitChange::task_type("other").paused(true);
        meter
            .run(async |host| drop(host.set_limit(&pause).await.unwrap()))
            .await;
        meter
            .enqueue(crowd(5000), |n| NewTask::new("other").flow(key(n)))
            .await;
        meter.assert_cheap_behind("flows of a paused type").await;
    }
}

#[tokio::test]
async fn under_an_old_snapshot() {
    for policy in POLICIES {
        let meter = Meter::new(policy).await;
        let mut old = meter
            .harness
            .pool()
            .begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ")
            .await
            .unwrap();
        sqlx::query("SELECT 1").execute(&mut *old).await.unwrap();
        meter
            .run(async |host| {
                let tasks: Vec<_> = (0..60).map(|n| job(&format!("work-{}", n % 3))).collect();
                for _ in 0..crowd(100) {
                    host.enqueue_all(&tasks).await.unwrap();
                    let leased = host.claim(&Claim::default().max(60)).await.unwrap();
                    let leases: Vec<_> = leased.iter().map(|task| task.lease()).collect();
                    host.complete_all(&leases).await.unwrap();
                }
            })
            .await;
        meter.assert_cheap_behind("an old snapshot").await;
    }
}

/// A session keeps the plans that it made while the tables were empty.
#[tokio::test]
async fn on_a_connection_that_began_with_empty_tables() {
    for policy in POLICIES {
        let mut costs = Vec::new();
        for rounds in [0, CLAIMS] {
            let meter = Meter::new(policy).await;
            meter
                .harness
                .sql("ANALYZE turnwise.tasks, turnwise.classes, turnwise.lanes")
                .await;
            let round = async |host: &Engine| {
                let task = host.claim(&Claim::default()).await.unwrap().remove(0);
                let mut transaction = host.pool().begin().await.unwrap();
                host.complete_in(&mut transaction, task.lease())
                    .await
                    .unwrap();
                transaction.commit().await.unwrap();
            };
            let cost = meter.run(async |host| {
                for _ in 0..8 {
                    host.enqueue(&job("a")).await.unwrap();
                    round(host).await;
                }
                let tasks: Vec<_> = (0..crowd(10_000)).map(|n| job(&key(n % 500))).collect();
                host.enqueue_all(&tasks).await.unwrap();
                host.upkeep().await.unwrap();
                for _ in 0..rounds {
                    round(host).await;
                }
            });
            costs.push(cost.await);
        }
        let per_round = (costs[1] - costs[0]) / CLAIMS as i64;
        Meter::new(policy)
            .await
            .assert_within(2, "a claim and a completion after growth", per_round)
            .await;
    }
}
