//! Random histories, seeded: whatever happens, no task is stranded or leased twice.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use fastrand::Rng;
use sqlx::{Postgres, Transaction};
use turnwise::policy::Builtin;
use turnwise::{Claim, Failure, KeyChange, Lease, NewTask, Selection};

use crate::support::harness::{Harness, guest};

struct History {
    harness: Harness,
    random: Rng,
    open: Vec<(Transaction<'static, Postgres>, Vec<i64>)>,
    /// Committed, and neither done nor cancelled.
    live: HashSet<i64>,
    leased: HashMap<i64, Lease>,
}

impl History {
    fn tasks(&mut self) -> Vec<NewTask> {
        let random = &mut self.random;
        let task = |_| {
            NewTask::new(["x", "y"][random.usize(..2)])
                .fairness_key(["", "a", "b", "c"][random.usize(..4)])
                .priority(random.u8(4..6))
                .requires((random.u8(..5) == 0).then_some("gpu"))
                .delay(Duration::from_secs([0, 0, 3, 40][random.usize(..4)]))
        };
        (0..4).map(task).collect()
    }

    fn some_lease(&mut self) -> Option<Lease> {
        let mut ids: Vec<i64> = self.leased.keys().copied().collect();
        ids.sort_unstable();
        self.leased.remove(&self.random.choice(ids)?)
    }

    async fn claim(&mut self, claim: Claim) -> usize {
        let tasks = self
            .harness
            .claim(&claim.lease(Duration::from_hours(10)))
            .await
            .unwrap();
        for task in &tasks {
            assert!(self.live.contains(&task.id), "{} is not live", task.id);
            assert!(
                self.leased.insert(task.id, task.lease()).is_none(),
                "{} is leased twice",
                task.id
            );
        }
        tasks.len()
    }

    async fn step(&mut self) {
        let engine = self.harness.engine.clone();
        match self.random.u8(..17) {
            0 => {
                let tasks = self.tasks();
                self.live.extend(engine.enqueue_all(&tasks).await.unwrap());
            }
            1 | 2 if self.open.len() < 3 => {
                let mut transaction = engine.pool().begin().await.unwrap();
                let ids = engine
                    .enqueue_all_in(&mut transaction, &self.tasks())
                    .await
                    .unwrap();
                self.open.push((transaction, ids));
            }
            1..=4 if !self.open.is_empty() => {
                let (transaction, ids) = self.open.remove(self.random.usize(..self.open.len()));
                if self.random.u8(..4) == 0 {
                    return transaction.rollback().await.unwrap();
                }
                transaction.commit().await.unwrap();
                self.live.extend(ids);
            }
            5..=7 => {
                let Some(lease) = self.some_lease() else {
                    return;
                };
                match self.random.u8(..3) {
                    0 => assert!(self.live.remove(&engine.complete(lease).await.unwrap().id)),
                    1 => drop(engine.fail(lease, Failure::new("no")).await.unwrap()),
                    _ => drop(engine.release(lease).await.unwrap()),
                }
            }
            8 => {
                let Some(&oldest) = self.live.iter().min() else {
                    return;
                };
                assert_eq!(
                    engine
                        .cancel(&Selection::all().ids([oldest]))
                        .await
                        .unwrap()
                        .len(),
                    1
                );
                self.live.remove(&oldest);
                self.leased.remove(&oldest);
            }
            9 => {
                let policies = [
                    Builtin::FairShare.into(),
                    Builtin::FairShare.into(),
                    Builtin::PhpCompat.into(),
                    guest("reverse"),
                ];
                engine
                    .use_policy(self.random.choice(policies).unwrap())
                    .await
                    .unwrap();
            }
            10 => {
                let change = KeyChange::new(["a", "*"][self.random.usize(..2)])
                    .lasting(Duration::from_secs(20));
                let change = change
                    .weight(self.random.u16(1..9))
                    .max_running(self.random.u32(1..9))
                    .paused(self.random.u8(..4) == 0);
                engine.set_key(&change).await.unwrap();
            }
            11 => {
                self.harness.advance(self.random.u64(1..30)).await;
                engine.scan().await.unwrap();
            }
            12 => engine.upkeep().await.unwrap(),
            _ => {
                let claim = Claim::default()
                    .max(self.random.u32(1..6))
                    .types(self.random.bool().then_some("x"));
                let claim = claim.capabilities(self.random.bool().then_some("gpu"));
                self.claim(claim).await;
            }
        }
    }
}

#[tokio::test]
async fn nothing_is_stranded_or_leased_twice() {
    for seed in 0..8 {
        let harness = Harness::fair().await;
        let mut history = History {
            harness,
            random: Rng::with_seed(seed),
            open: Vec::new(),
            live: HashSet::new(),
            leased: HashMap::new(),
        };
        for _ in 0..250 {
            history.step().await;
        }
        history
            .harness
            .use_policy(Builtin::FairShare)
            .await
            .unwrap();
        history.harness.advance(3600).await;
        while history.harness.scan().await.unwrap().visited > 0 {}
        while history
            .claim(Claim::default().max(50).capabilities(["gpu"]))
            .await
            > 0
        {}
        assert!(history.live.len() > 20, "seed {seed} exercised too little");
        assert_eq!(
            history.leased.into_keys().collect::<HashSet<_>>(),
            history.live,
            "seed {seed}"
        );
    }
}
