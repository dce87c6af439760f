//! `turnwise work`, with real child processes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use turnwise::{NewTask, Payload, Selection, TaskState};

use super::reaches;
use crate::support::cli::{Cli, Running, finish, wrapped};
use crate::support::harness::{Harness, eventually, job};

/// Prints its id and that of a process which it starts, and waits for that one.
const WITH_A_CHILD: &str = "sleep 600 & echo $$; echo $!; wait";

fn work(harness: &Harness, flags: &str) -> Command {
    let schema = harness.schema().into();
    Cli { schema }.command(&format!("work {flags} --"))
}

fn work_with_script(harness: &Harness, flags: &str, script: &str) -> Running {
    Running::start(work(harness, flags).args(["sh", "-c", script]))
}

fn next_pid(worker: &mut Running) -> Pid {
    Pid::from_raw(worker.next_line().parse().unwrap())
}

/// A process whose parent has gone may stay a zombie, which has closed its files.
async fn ends(process: Pid) {
    let has_files = || {
        fs::read_dir(format!("/proc/{process}/fd")).is_ok_and(|mut files| files.next().is_some())
    };
    let ended = async || match cfg!(target_os = "linux") {
        true => !has_files(),
        false => kill(process, None).is_err(),
    };
    eventually("a process has ended", ended).await;
}

fn stop(mut worker: Running) {
    kill(worker.pid(), Signal::SIGTERM).unwrap();
    assert!(worker.child.wait().unwrap().success());
}

#[tokio::test]
async fn a_command_gets_the_payload_and_the_fields_untouched() {
    let harness = Harness::new().await;
    let (name, payload) = (
        "$(exit 1); `é` \"*\"",
        r#"{"n": 1.000, "s": "\u00e9 $HOME"}"#,
    );
    let task = NewTask::new(name).queue("q").requires(["gpu", "ssd"]);
    let task = task.payload(Payload::from_json(payload).unwrap());
    let id = harness.enqueue(&task).await.unwrap();
    let script = r#"cat; printf '%s\n' "$1"; env | grep ^TURNWISE_TASK_; echo"#;
    let mut command = work(&harness, "--queue q --capabilities gpu,ssd");
    let mut worker = Running::start(command.args(["sh", "-c", script, "sh", "$HOME; *"]));

    assert_eq!(
        [worker.next_line(), worker.next_line()],
        [payload, "$HOME; *"]
    );
    let lines = std::iter::repeat_with(|| worker.next_line());
    let variables: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let (id_line, type_line) = (format!("ID={id}"), format!("TYPE={name}"));
    for line in [
        &id_line,
        &type_line,
        "ATTEMPTS=1",
        "REQUIRES=gpu,ssd",
        "FAIRNESS_KEY=",
    ] {
        assert!(
            variables.contains(&format!("TURNWISE_TASK_{line}")),
            "{line} in {variables:?}"
        );
    }
    reaches(&harness, id, TaskState::Done).await;
    stop(worker);
}

#[tokio::test]
async fn the_exit_status_decides_whatever_a_command_does_with_its_pipes() {
    let harness = Harness::new().await;
    let script = r#"case $TURNWISE_TASK_TYPE in
        deaf) ;;
        daemon) sleep 600 & ;;
        invalid) echo 'no such account' >&2; exit 65 ;;
        flood) yes | head -c 5000000 >&2; printf '\377\0 the end' >&2; exit 3 ;;
        crash) kill -9 $$ ;;
    esac"#;
    let worker = work_with_script(&harness, "--types deaf,daemon,invalid,flood,crash", script);
    let other = harness.enqueue(&job("a")).await.unwrap();

    for (name, state, start, end) in [
        ("deaf", TaskState::Done, "", ""),
        ("daemon", TaskState::Done, "", ""),
        (
            "invalid",
            TaskState::Parked,
            "exit status 65: ",
            "no such account",
        ),
        (
            "flood",
            TaskState::RetryWait,
            "exit status 3: y\n",
            "\u{fffd}\u{fffd} the end",
        ),
        ("crash", TaskState::RetryWait, "killed by signal 9", ""),
    ] {
        let task = NewTask::new(name).payload(Payload::new(&"x".repeat(1_000_000)).unwrap());
        let id = harness.enqueue(&task).await.unwrap();
        let error = reaches(&harness, id, state)
            .await
            .last_error
            .unwrap_or_default();
        assert!(
            error.starts_with(start) && error.ends_with(end),
            "{name}: {error}"
        );
        assert!(name != "flood" || (4096..4200).contains(&error.len()));
    }
    stop(worker);
    assert_eq!(harness.task(other).await.unwrap().attempts, 0);
}

#[tokio::test]
async fn a_lost_lease_stops_the_command_and_what_it_started() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let script = format!("trap 'echo asked; exit' TERM; {WITH_A_CHILD}");
    let mut worker = work_with_script(&harness, "--lease 4s --cancel-grace 1h", &script);
    let processes = [next_pid(&mut worker), next_pid(&mut worker)];

    harness.cancel(&Selection::all().ids([id])).await.unwrap();

    assert_eq!(worker.next_line(), "asked");
    for process in processes {
        ends(process).await;
    }
    stop(worker);
}

#[tokio::test]
async fn a_command_that_ignores_sigterm_is_killed_at_shutdown() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let script = format!("trap '' TERM; {WITH_A_CHILD}");
    let mut worker = work_with_script(&harness, "--shutdown-grace 0s --cancel-grace 50ms", &script);
    let processes = [next_pid(&mut worker), next_pid(&mut worker)];

    stop(worker);

    for process in processes {
        ends(process).await;
    }
    assert_eq!(
        harness.task(id).await.unwrap().last_error.unwrap(),
        "the worker shut down"
    );
}

#[tokio::test]
async fn a_command_that_runs_too_long_fails_its_task() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let worker = Running::start(work(&harness, "--timeout 50ms").args(["sleep", "600"]));

    let task = reaches(&harness, id, TaskState::RetryWait).await;

    assert_eq!(task.last_error.unwrap(), "timed out after 50ms");
    stop(worker);
}

#[tokio::test]
async fn sigterm_returns_the_unstarted_task_and_a_kill_costs_one_lease() {
    let harness = Harness::new().await;
    let ids = harness.fill(job("a"), 2).await;
    let flags = "--prefetch 1 --lease 1h --shutdown-grace 1h";
    let mut worker = work_with_script(&harness, flags, "echo $$; exec sleep 600");
    let orphan = next_pid(&mut worker);

    kill(worker.pid(), Signal::SIGTERM).unwrap();
    let unstarted = reaches(&harness, ids[1], TaskState::Ready).await;
    assert!(unstarted.execution_id.is_some());
    assert_eq!(unstarted.attempts, 0);

    drop(worker);
    ends(orphan).await;
    for (seconds, state) in [(3599, TaskState::Leased), (1, TaskState::RetryWait)] {
        harness.advance(seconds).await;
        harness.scan().await.unwrap();
        assert_eq!(harness.task(ids[0]).await.unwrap().state, state);
    }
}

#[tokio::test]
async fn a_command_that_cannot_start_spends_no_attempt() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 3).await;
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("saved-on-windows");
    fs::write(&script, "#!/bin/sh\r\ntrue\r\n").unwrap();
    let run =
        |program: &std::path::Path| finish(work(&harness, "--concurrency 2").arg(program), "");

    run("echo hello".as_ref()).refused(2, &["cannot run `echo hello`", "not in PATH"]);
    run(&folder.path().join("gone")).refused(2, &["no such file"]);
    run(&script).refused(2, &["not an executable file"]);
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    run(&script).refused(1, &["saved-on-windows", "#! line"]);

    assert_eq!(
        harness
            .rows_in("tasks WHERE state = 'ready' AND attempts = 0")
            .await,
        3
    );
}

#[tokio::test]
async fn a_killed_worker_takes_its_commands_and_what_they_started_with_it() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 2).await;
    let script = format!("[ $TURNWISE_TASK_TYPE = quick ] && exit; {WITH_A_CHILD}");
    let mut worker = work_with_script(&harness, "--concurrency 3", &script);
    let processes = [(); 4].map(|()| next_pid(&mut worker));
    let quick = harness.enqueue(&NewTask::new("quick")).await.unwrap();
    reaches(&harness, quick, TaskState::Done).await;

    drop(worker);

    for process in processes {
        ends(process).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_hangup_stops_the_worker_in_order_unless_it_is_ignored() {
    let harness = Harness::new().await;
    let mut command = work(&harness, "");
    command.args(["sh", "-c", "kill -HUP $PPID"]);

    let id = harness.enqueue(&job("a")).await.unwrap();
    let default = ["env", "--default-signal=HUP"];
    finish(&mut wrapped(&default, &command), "").text();
    assert_eq!(harness.task(id).await.unwrap().state, TaskState::Done);

    let worker = Running::start(&mut wrapped(&["nohup"], &command));
    for id in harness.fill(job("a"), 3).await {
        reaches(&harness, id, TaskState::Done).await;
    }
    stop(worker);
}

/// A subreaper adopts orphans as a container's first process does, and needs no privilege.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_worker_that_adopts_orphans_reaps_them_and_keeps_exit_statuses() {
    const AS_SUBREAPER: &str = "import ctypes, os, sys
PR_SET_CHILD_SUBREAPER = 36
assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])";
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let adopting = |command: &Command| wrapped(&["python3", "-c", AS_SUBREAPER], command);
    let script = ["sh", "-c", "sleep 600 & echo $!; exit 65"];
    let mut worker = Running::start(&mut adopting(work(&harness, "").args(script)));
    let orphan = next_pid(&mut worker);

    reaches(&harness, id, TaskState::Parked).await;
    eventually("the orphan is reaped", async || kill(orphan, None).is_err()).await;
    stop(worker);

    let missing = finish(&mut adopting(work(&harness, "").arg("./gone")), "");
    missing.refused(2, &["no such file"]);
}
