//! A handful of tasks from start to end: most succeed, one is retried and one is parked.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;
use turnwise::policy::Builtin;
use turnwise::{Claim, Engine, Failure, NewTask, PolicySource, Selection, Task, TaskState};

use crate::cli::output::Output;

const QUEUE: &str = "walkthrough";

/// Fails on its first attempt.
const FLAKY: &str = "send-webhook";
/// Fails every time.
const DOOMED: &str = "import-file";

const TASKS: [(&str, &str); 7] = [
    ("acme", "send-email"),
    ("acme", "send-email"),
    ("acme", "send-email"),
    ("acme", FLAKY),
    ("globex", "build-report"),
    ("globex", DOOMED),
    ("initech", "send-email"),
];

/// The default policy, with seconds in place of its hours.
const RETRY_CONFIG: &str = r#"{"initial_delay": "400ms", "window": "2s"}"#;
const SCAN_INTERVAL: Duration = Duration::from_millis(50);

pub async fn run(engine: &Engine, output: Output) -> Result<()> {
    output.text("1. The life of a task")?;
    output.text("")?;
    output
        .text("Three tenants enqueue seven tasks, acme's four first. The component php-compat")?;
    output.text("orders each claim, and retry-window gives a failing task two seconds.")?;
    output.text("")?;
    let retry = PolicySource::from(Builtin::RetryWindow).config(RETRY_CONFIG);
    engine.use_policy(retry.queue(QUEUE)).await?;
    let tasks = TASKS.map(|(tenant, kind)| NewTask::new(kind).queue(QUEUE).fairness_key(tenant));
    let mut unfinished = engine.enqueue_all(&tasks).await?;

    let claim = Claim::new(QUEUE).max(tasks.len() as u32);
    let mut claimed = engine.claim(&claim).await?;
    let log = Log {
        output,
        started: Instant::now(),
    };
    loop {
        for task in &claimed {
            let task = work_on(task, engine).await?;
            let news = match task.state {
                TaskState::Done => "done".to_owned(),
                _ => format!("failed: {}", task.last_error.as_deref().unwrap_or_default()),
            };
            log.tell(&task, &format!("attempt {} {news}", task.attempts))?;
        }
        engine.scan().await?;
        for task in engine
            .tasks(&Selection::all().ids(unfinished.clone()))
            .await?
        {
            if let Some(reason) = &task.reason {
                log.tell(&task, reason)?;
            }
            if matches!(task.state, TaskState::Done | TaskState::Parked) {
                unfinished.retain(|&id| id != task.id);
            }
        }
        if unfinished.is_empty() {
            break;
        }
        tokio::time::sleep(SCAN_INTERVAL).await;
        claimed = engine.claim(&claim).await?;
    }
    output.text("")?;
    output
        .text("A parked task is kept until `turnwise task redrive` or `turnwise task cancel`.")?;
    output.text("")
}

async fn work_on(task: &Task, engine: &Engine) -> turnwise::Result<Task> {
    match (task.task_type.as_str(), task.attempts) {
        (FLAKY, 1) => {
            engine
                .fail(task.lease(), Failure::new("connection reset"))
                .await
        }
        (DOOMED, _) => {
            engine
                .fail(task.lease(), Failure::new("no such file"))
                .await
        }
        _ => engine.complete(task.lease()).await,
    }
}

struct Log {
    output: Output,
    started: Instant,
}

impl Log {
    fn tell(&self, task: &Task, news: &str) -> Result<()> {
        let (seconds, tenant) = (self.started.elapsed().as_secs_f64(), task.class());
        let text = format!(
            "{seconds:>5.1}s  task {}  {tenant:<8} {:<13} {news}",
            task.id, task.task_type
        );
        self.output
            .item(&json!({"part": "walkthrough", "task": task}), text)
    }
}
