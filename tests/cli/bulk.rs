//! `task cancel` and `task redrive` on more tasks than fit in a page.

use std::process::Stdio;

use turnwise::{Failure, Outcome, Selection, TaskState};

use crate::support::cli::{Cli, Running, finish, ids};
use crate::support::harness::{Harness, eventually, job, keys};

async fn count(harness: &Harness, state: TaskState) -> usize {
    let selection = Selection::all().state(state);
    harness.tasks(&selection).await.unwrap().len()
}

fn cli_of(harness: &Harness) -> Cli {
    Cli {
        schema: harness.schema().into(),
    }
}

#[test]
fn many_pages_print_one_table_and_their_progress() {
    let cli = Cli::migrated();
    let flood = cli.enqueue("flood", 1200);
    let quiet = cli.enqueue("quiet", 3);
    let text = |words| finish(&mut cli.command(words), "");

    let planned = text("task cancel --key flood --dry-run").text();
    assert!(planned.ends_with("\n1200 would be cancelled; nothing changed.\n"));
    assert_eq!(ids(&cli.ok("task cancel --key flood --dry-run")), flood);

    let done = text("task cancel --key flood");
    assert!(done.stderr.contains("500 cancelled so far"), "{done:?}");
    let table = done.text();
    assert!(table.starts_with("ID ") && table.ends_with("\n1200 cancelled.\n"));
    assert_eq!(table.lines().count(), 1202);
    assert_eq!(ids(&cli.ok("task list --state ready")), quiet);
}

#[tokio::test]
async fn a_cancel_that_is_held_up_stops_no_claim_and_can_be_repeated() {
    let harness = Harness::fair().await;
    let cli = cli_of(&harness);
    let flood = harness.fill(job("flood"), 1200).await;
    harness.fill(job("quiet"), 2).await;

    let held = harness.hold(&flood[500..=500]).await;
    let mut command = Running::start(&mut cli.command("task cancel --key flood --json"));
    for _ in 0..500 {
        command.next_line();
    }
    let claimed = harness.take(10).await;
    assert_eq!(
        keys(&claimed).iter().filter(|key| **key == "quiet").count(),
        2
    );
    drop(command);
    held.rollback().await.unwrap();

    assert_eq!(count(&harness, TaskState::Cancelled).await, 500);
    assert_eq!(ids(&cli.ok("task cancel --key flood")), flood[500..]);
}

#[tokio::test]
async fn a_redrive_goes_on_after_its_reader_has_left() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 1000).await;
    let park = Outcome::Fail(Failure::new("no").permanent());
    let claimed = harness.take(1000).await;
    let outcomes = claimed.iter().map(|task| (task.lease(), park.clone()));
    harness.record(&Vec::from_iter(outcomes)).await.unwrap();

    let mut command = cli_of(&harness).command("task redrive --key a --json");
    let command = command.stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    drop(child.stdout.take());
    eventually("it ends", async || child.try_wait().unwrap().is_some()).await;
    assert!(child.wait().unwrap().success());
    assert_eq!(count(&harness, TaskState::Ready).await, 1000);
}
