//! Random histories on two hosts, seeded: order and limits hold, and each `then` and tick comes once.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;
use sqlx::{Postgres, Transaction};
use turnwise::{
    Claim, Engine, Failure, KeyChange, LimitChange, Missed, NewSchedule, NewTask, Selection, Task,
    TaskState,
};

use super::POLICIES;
use crate::support::harness::Harness;

const FLOW_CAP: usize = 2;
const CALL_CAP: usize = 3;
const QUEUE_CAP: usize = 8;
/// Calls may start at this many a second, in bursts of ten seconds' worth.
const CALL_RATE: u64 = 1;
const TICK_SECONDS: u64 = 20;

struct History {
    harness: Harness,
    hosts: [Engine; 2],
    random: Rng,
    seconds: u64,
    open: Option<(Transaction<'static, Postgres>, Vec<i64>)>,
    /// Committed, and neither done nor cancelled.
    live: BTreeMap<i64, Task>,
    /// The tasks that have had a start.
    begun: BTreeSet<i64>,
    committed_late: BTreeSet<i64>,
    running: BTreeMap<i64, Task>,
    call_starts: Vec<u64>,
    batches: Vec<i64>,
    members: HashMap<i64, u64>,
}

fn same_flow(a: &Task, b: &Task) -> bool {
    (a.class(), &a.flow) == (b.class(), &b.flow)
}

impl History {
    async fn new(seed: u64) -> Self {
        let harness = Harness::using(POLICIES[seed as usize % 2]).await;
        let flows = KeyChange::new("*").flow_max_running(Some(FLOW_CAP as u32));
        harness.set_key(&flows).await.unwrap();
        let rate = format!("{}/10s", 10 * CALL_RATE).parse().ok();
        let calls = LimitChange::task_type("call").max_running(CALL_CAP as u32);
        let queue = LimitChange::queue("default").max_running(QUEUE_CAP as u32);
        for limit in [calls.rate(rate), queue] {
            harness.set_limit(&limit).await.unwrap();
        }
        let (cron, tick) = (
            format!("*/{TICK_SECONDS} * * * * *"),
            NewTask::new("tick").queue("ticks"),
        );
        let schedule = NewSchedule::new("often", cron, tick).missed(Missed::All);
        harness.set_schedule(&schedule).await.unwrap();
        let mut history = Self {
            hosts: [harness.engine.clone(), harness.second_host().await],
            harness,
            random: Rng::with_seed(seed),
            seconds: 0,
            open: None,
            live: BTreeMap::new(),
            begun: BTreeSet::new(),
            committed_late: BTreeSet::new(),
            running: BTreeMap::new(),
            call_starts: Vec::new(),
            batches: Vec::new(),
            members: HashMap::new(),
        };
        history.open_batch().await;
        history
    }

    async fn open_batch(&mut self) {
        let then = NewTask::new("then").queue("thens");
        let batch = self.harness.open_batch(Some(&then)).await.unwrap();
        self.batches.push(batch.id);
    }

    fn tasks(&mut self) -> Vec<NewTask> {
        let (random, batch) = (&mut self.random, *self.batches.last().unwrap());
        let task = |_| {
            let task = NewTask::new(["call", "job"][random.usize(..2)])
                .fairness_key(["a", "b"][random.usize(..2)])
                .flow(["", "x", "y", "z"][random.usize(..4)])
                .ordered(random.bool())
                .priority(random.u8(4..6))
                .delay(Duration::from_secs([0, 0, 0, 9][random.usize(..4)]));
            if random.bool() {
                task.batch(batch)
            } else {
                task
            }
        };
        (0..4).map(task).collect()
    }

    async fn committed(&mut self, ids: Vec<i64>) {
        for task in self
            .harness
            .tasks(&Selection::all().ids(ids))
            .await
            .unwrap()
        {
            *self.members.entry(task.batch.unwrap_or(0)).or_default() += 1;
            self.live.insert(task.id, task);
        }
    }

    async fn commit(&mut self) {
        if let Some((transaction, ids)) = self.open.take() {
            transaction.commit().await.unwrap();
            self.committed_late.extend(&ids);
            self.committed(ids).await;
        }
    }

    async fn claim(&mut self, host: &Engine, claim: Claim) -> usize {
        let tasks = host
            .claim(&claim.lease(Duration::from_hours(999)))
            .await
            .unwrap();
        tasks.iter().for_each(|task| self.check_start(task));
        tasks.len()
    }

    fn check_start(&mut self, task: &Task) {
        let rivals = |other: &&Task| {
            task.ordered && other.ordered && other.id != task.id && same_flow(task, other)
        };
        for other in self
            .live
            .values()
            .chain(self.running.values())
            .filter(rivals)
        {
            let overlaps = self.begun.contains(&other.id);
            // A task that commits late may find a later one in line already.
            let swaps = other.id < task.id && !self.committed_late.contains(&other.id);
            assert!(
                !overlaps && !swaps,
                "{} started before {} ended",
                task.id,
                other.id
            );
        }
        self.begun.insert(task.id);
        assert!(self.running.insert(task.id, task.clone()).is_none());

        let running = |alike: &dyn Fn(&Task) -> bool| {
            self.running.values().filter(|other| alike(other)).count()
        };
        assert!(running(&|other| task.flow.is_some() && same_flow(task, other)) <= FLOW_CAP);
        assert!(running(&|other| other.task_type == "call") <= CALL_CAP);
        assert!(self.running.len() <= QUEUE_CAP);
        if task.task_type == "call" {
            self.call_starts.push(self.seconds);
            for (starts, since) in (1..).zip(self.call_starts.iter().rev()) {
                assert!(starts <= (self.seconds - since + 10) * CALL_RATE);
            }
        }
    }

    async fn end_one(&mut self, host: &Engine, outcome: u8) {
        let Some(id) = self.random.choice(self.running.keys().copied()) else {
            return;
        };
        let lease = self.running.remove(&id).unwrap().lease();
        if !self.live.contains_key(&id) {
            return assert!(host.complete(lease).await.is_err());
        }
        let ended = match outcome {
            0 => host.fail(lease, Failure::new("no")).await,
            1 => host.fail(lease, Failure::new("never").permanent()).await,
            2 => host.release(lease).await,
            3 => host.snooze(lease, Duration::from_secs(5)).await,
            _ => {
                self.live.remove(&id);
                host.complete(lease).await
            }
        };
        ended.unwrap();
    }

    /// Both hosts do what their services would, at once.
    async fn pass_time(&mut self, seconds: u64) {
        self.seconds += seconds;
        self.harness.advance(seconds).await;
        let services = async |host: &Engine| {
            host.scan().await.unwrap();
            host.end_batches().await.unwrap();
            host.enqueue_ticks().await.unwrap();
        };
        tokio::join!(services(&self.hosts[0]), services(&self.hosts[1]));
    }

    async fn step(&mut self) {
        let host = self.hosts[self.random.usize(..2)].clone();
        match self.random.u8(..28) {
            0 | 1 => {
                let ids = host.enqueue_all(&self.tasks()).await.unwrap();
                self.committed(ids).await;
            }
            2 if self.open.is_none() => {
                let mut transaction = host.pool().begin().await.unwrap();
                let ids = host.enqueue_all_in(&mut transaction, &self.tasks()).await;
                self.open = Some((transaction, ids.unwrap()));
            }
            2 | 3 => self.commit().await,
            4 => {
                let id = self.random.choice(self.live.keys().copied()).unwrap_or(0);
                if self.live.remove(&id).is_some() {
                    host.cancel(&Selection::all().ids([id])).await.unwrap();
                }
            }
            5 => self.redrive().await,
            6 => drop(
                host.use_policy(POLICIES[self.random.usize(..2)])
                    .await
                    .unwrap(),
            ),
            7 => {
                host.close_batch(*self.batches.last().unwrap())
                    .await
                    .unwrap();
                self.open_batch().await;
            }
            8 => host.upkeep().await.unwrap(),
            9..=11 => {
                let seconds = self.random.u64(1..9);
                self.pass_time(seconds).await;
            }
            12..=21 => {
                let outcome = self.random.u8(..10);
                self.end_one(&host, outcome).await;
            }
            _ => {
                let claim = Claim::default().max(self.random.u32(1..7));
                let claim = claim.types((self.random.u8(..3) == 0).then_some("call"));
                self.claim(&host, claim).await;
            }
        }
    }

    async fn redrive(&self) {
        let parked = Selection::all().state(TaskState::Parked);
        self.harness.redrive(&parked).await.unwrap();
    }

    async fn drain(&mut self) {
        let host = self.hosts[0].clone();
        self.commit().await;
        host.close_batch(*self.batches.last().unwrap())
            .await
            .unwrap();
        let mut idle_rounds = 0;
        while !(self.live.is_empty() && self.running.is_empty()) {
            self.redrive().await;
            match self.claim(&host, Claim::default().max(9)).await {
                0 => idle_rounds += 1,
                _ => idle_rounds = 0,
            }
            assert!(idle_rounds < 9, "stranded: {:?}", self.live.keys());
            while !self.running.is_empty() {
                self.end_one(&host, u8::MAX).await;
            }
            self.pass_time(if idle_rounds > 0 { 100 } else { 3 }).await;
        }
    }

    /// The field of `metadata` that each task of a queue was given.
    async fn stamps(&self, queue: &str, pointer: &str) -> Vec<Value> {
        let tasks = self
            .harness
            .tasks(&Selection::all().queue(queue).limit(10_000))
            .await;
        let stamp = |task: Task| {
            let metadata: Value = serde_json::from_str(task.metadata.unwrap().as_json()).unwrap();
            metadata.pointer(pointer).unwrap().clone()
        };
        tasks.unwrap().into_iter().map(stamp).collect()
    }
}

#[tokio::test]
async fn order_and_limits_hold_and_each_then_and_tick_comes_once() {
    for seed in 0..4 {
        let mut history = History::new(seed).await;
        let began = history.harness.now().await.unwrap().timestamp() as u64;
        for _ in 0..300 {
            history.step().await;
        }
        history.drain().await;
        assert!(history.begun.len() > 60, "seed {seed} exercised too little");

        let thens = history.stamps("thens", "/batch").await;
        let counts = |then: &Value| {
            (
                then["id"].as_i64().unwrap(),
                then["total"].as_u64().unwrap(),
            )
        };
        let mut thens: Vec<_> = thens.iter().map(counts).collect();
        thens.sort_unstable();
        let members = |id: &i64| (*id, history.members.get(id).copied().unwrap_or(0));
        assert_eq!(
            thens,
            Vec::from_iter(history.batches.iter().map(members)),
            "seed {seed}"
        );

        let ticks = history.stamps("ticks", "/schedule/tick").await;
        let due = ((began + history.seconds) / TICK_SECONDS - began / TICK_SECONDS) as usize;
        let distinct = BTreeSet::from_iter(ticks.iter().map(Value::as_str));
        assert_eq!((ticks.len(), distinct.len()), (due, due), "seed {seed}");
    }
}
