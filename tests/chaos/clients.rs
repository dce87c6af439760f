//! A producer and workers that use the hosts over HTTP, and write down what they are told.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use reqwest::StatusCode;
use serde_json::{Value, from_value, json};
use tokio::time::sleep;
use turnwise::Task;

use super::fleet::Addresses;
use super::history::{Execution, Journal, count};
use super::run::{CAPPED, LEASE, QUEUES};

pub struct Clients {
    http: reqwest::Client,
    hosts: Addresses,
    journal: Mutex<Journal>,
    /// Executions whose worker went to sleep, by task. Each wakes when its task is claimed again.
    sleepers: Mutex<HashMap<i64, Execution>>,
}

impl Clients {
    pub fn new(hosts: Addresses) -> Self {
        Self {
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            hosts,
            journal: Mutex::default(),
            sleepers: Mutex::default(),
        }
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap()
    }

    pub async fn enqueue(&self, rng: &mut Rng) {
        let queue = any_queue(rng);
        let mut tasks: Vec<_> = (0..15).map(|_| any_task(queue, rng)).collect();
        let then = json!({"then": {"type": "then"}});
        let batch = match self.post("batches", &then, rng).await {
            Some(Ok(batch)) => batch["id"].as_i64(),
            _ => None,
        };
        self.journal().batches.extend(batch);
        tasks[..5]
            .iter_mut()
            .for_each(|task| task["batch"] = json!(batch));
        let (path, body) = (format!("queues/{queue}/tasks"), json!({"tasks": tasks}));
        if let Some(Ok(reply)) = self.post(&path, &body, rng).await {
            let mut journal = self.journal();
            for id in reply["ids"].as_array().unwrap() {
                journal.acknowledged.push(id.as_i64().unwrap());
                count(&mut journal.counts, "tasks acknowledged");
            }
        } else {
            // The enqueue may yet arrive, and a closed batch would refuse it. The run's end closes it.
            return;
        }
        if let Some(batch) = batch {
            self.post(&format!("batches/{batch}/close"), &json!({}), rng)
                .await;
        }
    }

    /// Claims a few tasks, and sees them through side by side.
    pub async fn work(&self, queue: &str, rng: &mut Rng) {
        let lease = format!("{}ms", LEASE.as_millis());
        let max = rng.u8(1..=5);
        let body = json!({"max": max, "capabilities": ["http"], "lease": lease, "wait": "500ms"});
        let path = format!("queues/{queue}/claims");
        let Some(Ok(mut reply)) = self.post(&path, &body, rng).await else {
            return;
        };
        let tasks: Vec<Task> = from_value(reply["tasks"].take()).unwrap();
        join_all(tasks.into_iter().map(|task| self.run(task, rng.fork()))).await;
    }

    /// Asks one host for tasks of a type, and does nothing with them.
    pub async fn claim_from(&self, host: usize, task_type: &str) {
        if let Some(url) = self.hosts.of(host) {
            let lease = format!("{}ms", LEASE.as_millis());
            let body = json!({"max": 10, "types": [task_type], "capabilities": [task_type], "lease": lease});
            let request = self.http.post(format!("{url}/v1/queues/default/claims"));
            let _answered_or_not = request.json(&body).timeout(LEASE).send().await;
        }
        sleep(Duration::from_millis(20)).await;
    }

    async fn run(&self, task: Task, mut rng: Rng) {
        let (execution, rng) = (Execution::of(&task), &mut rng);
        let lease = (execution, task.lease_expires_at.unwrap());
        self.journal().granted.push(lease);

        let sleeper = self.sleepers.lock().unwrap().remove(&task.id);
        if let Some(stale) = sleeper {
            let outcome = rng.choice(["complete", "fail", "release"]).unwrap();
            self.report(stale, "heartbeat", json!({}), rng).await;
            self.report(stale, outcome, json!({}), rng).await;
            count(&mut self.journal().counts, "sleepers woken");
        }
        sleep(Duration::from_millis(rng.u64(..40))).await;
        match rng.u8(..100) {
            // Only where `work` cannot take the task, since one of these clients must wake it.
            0..10 if !task.requires.is_empty() => {
                self.sleepers.lock().unwrap().insert(task.id, execution);
                return;
            }
            // Races the scan that takes the lease back.
            10..12 => sleep(LEASE + Duration::from_millis(rng.u64(..200))).await,
            12..17 => return self.report(execution, "release", json!({}), rng).await,
            17..35 => self.report(execution, "heartbeat", json!({}), rng).await,
            _ => {}
        }
        let (verb, body) = match (task.task_type.as_str(), task.attempts) {
            ("poison", _) => ("fail", json!({"permanent": true})),
            ("doomed", _) | ("flaky", 1) => ("fail", json!({})),
            _ => ("complete", json!({})),
        };
        self.report(execution, verb, body, rng).await;
    }

    /// Sends a heartbeat or an outcome, and sends it again if no answer comes.
    async fn report(&self, execution: Execution, verb: &str, mut body: Value, rng: &mut Rng) {
        body["execution_id"] = json!(execution.id);
        match verb {
            "fail" => body["error"] = json!("as its type says"),
            "complete" => drop(self.journal().worked.insert(execution)),
            _ => {}
        }
        let path = format!("tasks/{}/{verb}", execution.task);
        for _ in 0..5 {
            let Some(reply) = self.post(&path, &body, rng).await else {
                continue;
            };
            let mut journal = self.journal();
            return match (reply, verb) {
                (Err(LostLease), _) => count(&mut journal.counts, "stale reports refused"),
                (Ok(mut task), "heartbeat") => {
                    let until = from_value(task["lease_expires_at"].take()).unwrap();
                    journal.extended.push((execution, until));
                }
                (Ok(_), "complete") => journal.accepted.push((execution, "completed")),
                (Ok(_), "fail") => journal.accepted.push((execution, "failed")),
                (Ok(_), _) => journal.accepted.push((execution, "released")),
            };
        }
    }

    /// Asks any host. `None` leaves it unknown whether the request took effect.
    async fn post(
        &self,
        path: &str,
        body: &Value,
        rng: &mut Rng,
    ) -> Option<Result<Value, LostLease>> {
        // Now and then a client hangs up in the middle of its request.
        let patience = if rng.u8(..50) == 0 {
            rng.u64(1..20)
        } else {
            1500
        };
        let exchange = async {
            let url = format!("{}/v1/{path}", self.hosts.any(rng)?);
            let request = self.http.post(url).json(body);
            let request = request.timeout(Duration::from_millis(patience));
            let reply = request.send().await.ok()?;
            Some((reply.status(), reply.json().await.ok()?))
        };
        match exchange.await {
            Some((status, reply)) if status.is_success() => return Some(Ok(reply)),
            Some((StatusCode::CONFLICT, _)) => return Some(Err(LostLease)),
            Some((StatusCode::SERVICE_UNAVAILABLE, _)) | None => {
                count(&mut self.journal().counts, "requests left in doubt");
            }
            Some((_, problem)) => self.journal().surprises.push(format!("{path}: {problem}")),
        }
        sleep(Duration::from_millis(100)).await;
        None
    }
}

struct LostLease;

pub fn any_queue(rng: &mut Rng) -> &'static str {
    QUEUES[usize::from(rng.u8(..4) == 0)]
}

fn any_task(queue: &str, rng: &mut Rng) -> Value {
    let task_type = match rng.u8(..100) {
        0..3 => "poison",
        3..6 => "doomed",
        6..20 => "flaky",
        _ => "plain",
    };
    // A cap counts each queue by itself, and the checker counts one.
    let capped = if queue == QUEUES[0] { CAPPED } else { "c" };
    let key = rng.choice([capped, "a", "a", "a", "b", "b", "c", ""]);
    let mut task = json!({"type": task_type, "fairness_key": key, "priority": rng.u8(4..6)});
    if rng.bool() {
        task["requires"] = json!(["http"]);
    }
    if rng.u8(..4) == 0 {
        task["flow"] = json!(rng.choice(["x", "y", "z"]));
        // A parked one would hold its flow until the run's end.
        if task_type == "plain" || task_type == "flaky" {
            task["ordered"] = json!(rng.bool());
            return task;
        }
    }
    match rng.u8(..10) {
        0 => task["delay"] = json!(format!("{}ms", rng.u32(1..1000))),
        1 => task["expires_in"] = json!(format!("{}ms", rng.u32(1..3000))),
        _ => {}
    }
    task
}
