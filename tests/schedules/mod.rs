//! Schedules: when they tick, and how they are set.

mod clock_changes;
mod setting;
mod ticks;

use serde_json::Value;
use turnwise::{Engine, NewSchedule, NewTask, Selection};

use crate::support::harness::Harness;

async fn harness_at(time: &str) -> Harness {
    let harness = Harness::new().await;
    set_clock(&harness, time).await;
    harness
}

async fn set_clock(harness: &Harness, time: &str) {
    harness.clock.set(time.parse().unwrap()).await.unwrap();
}

/// Its tasks go to the queue of its name.
fn schedule(name: &str, cron: &str) -> NewSchedule {
    NewSchedule::new(name, cron, NewTask::new("tick").queue(name))
}

/// The ticks that a schedule's tasks were told of, in the order of their enqueueing.
async fn ticks(engine: &Engine, name: &str) -> Vec<String> {
    let tasks = engine.tasks(&Selection::all().queue(name)).await.unwrap();
    let tick = |task: turnwise::Task| {
        let metadata: Value = task.metadata.unwrap().parse().unwrap();
        assert_eq!(metadata["schedule"]["name"], name);
        metadata["schedule"]["tick"].as_str().unwrap().to_owned()
    };
    tasks.into_iter().map(tick).collect()
}

/// Like [`ticks`], with only the time of day.
async fn clock_times(engine: &Engine, name: &str) -> Vec<String> {
    let ticks = ticks(engine, name).await;
    ticks.iter().map(|tick| tick[11..19].to_owned()).collect()
}
