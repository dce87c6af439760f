//! Delivers webhooks: fairly among tenants, in order to each endpoint, and within one rate for all.

use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Client, StatusCode};
use serde::{Deserialize, Serialize};
use turnwise::policy::Builtin;
use turnwise::worker::{Context, Worker};
use turnwise::{Engine, Failure, LimitChange, NewTask, Payload, PolicySource};

const DELIVER: &str = "deliver";

#[derive(Serialize, Deserialize)]
struct Delivery {
    url: String,
    event: u32,
}

pub async fn set_up(engine: &Engine) -> anyhow::Result<()> {
    engine.use_policy(Builtin::FairShare).await?;
    let retries = PolicySource::from(Builtin::RetryWindow).config(r#"{"initial_delay": "100ms"}"#);
    engine.use_policy(retries).await?;
    let egress = LimitChange::task_type(DELIVER).rate(Some("200/s".parse()?));
    engine.set_limit(&egress).await?;
    Ok(())
}

/// Each endpoint is a flow of its tenant, so one that is dead or slow holds up only its own events.
pub async fn publish(engine: &Engine, tenant: &str, url: &str, event: u32) -> anyhow::Result<i64> {
    let delivery = Payload::new(&Delivery {
        url: url.into(),
        event,
    })?;
    let task = NewTask::new(DELIVER)
        .payload(delivery)
        .fairness_key(tenant)
        .flow(url)
        .ordered(true)
        .max_attempts(3)
        .timeout(Duration::from_secs(30));
    Ok(engine.enqueue(&task).await?)
}

pub fn worker(engine: &Engine, client: Client) -> Worker {
    Worker::new(engine).handle(DELIVER, move |delivery, context| {
        deliver(client.clone(), delivery, context)
    })
}

async fn deliver(client: Client, delivery: Delivery, context: Context) -> Result<(), Failure> {
    let reply = client
        .post(&delivery.url)
        .json(&delivery.event)
        .send()
        .await?;
    if reply.status() == StatusCode::TOO_MANY_REQUESTS {
        // Being asked to wait is no failure, so it spends no attempt.
        let seconds = reply.headers().get(RETRY_AFTER);
        let seconds = seconds.and_then(|value| value.to_str().ok()?.parse().ok());
        context.snooze(Duration::from_secs(seconds.unwrap_or(60).min(3600)));
        return Ok(());
    }
    Ok(context.set_result(&reply.error_for_status()?.status().as_u16())?)
}
