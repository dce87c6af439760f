//! Sends one tenant's events to four endpoints, until nothing more can be delivered.

use std::time::Duration;

use turnwise::{Engine, Selection, TaskState};

use super::endpoints::{Endpoint, Log, Temper};
use super::service;

pub const EVENTS: u32 = 20;

/// Returns what each endpoint saw, and the last task of the dead one.
pub async fn run(engine: &Engine) -> anyhow::Result<(Vec<(Temper, Log)>, i64)> {
    service::set_up(engine).await?;
    let (mut endpoints, mut last_tasks) = (Vec::new(), Vec::new());
    for temper in [
        Temper::Dead,
        Temper::Slow,
        Temper::Throttling,
        Temper::Healthy,
    ] {
        let endpoint = endpoints.push_mut(Endpoint::start(temper).await?);
        for event in 1..=EVENTS {
            let task = service::publish(engine, "acme", &endpoint.url, event).await?;
            last_tasks.extend((event == EVENTS).then_some(task));
        }
    }

    let is_over = async || -> turnwise::Result<bool> {
        let parked = Selection::all().state(TaskState::Parked);
        let done = Selection::all()
            .ids(last_tasks.clone())
            .state(TaskState::Done);
        Ok(
            engine.tasks(&parked).await?.len() + engine.tasks(&done).await?.len()
                == endpoints.len(),
        )
    };
    let until_over = async {
        while let Ok(false) = is_over().await {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let client = reqwest::Client::builder().no_proxy().build()?;
    service::worker(engine, client).run(until_over).await?;

    let mut logs = Vec::new();
    for endpoint in &endpoints {
        logs.push((endpoint.temper, endpoint.log.lock().await.clone()));
    }
    Ok((logs, last_tasks[0]))
}
