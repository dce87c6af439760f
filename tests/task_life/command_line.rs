//! The flags, columns and commands for a task's life.

use serde_json::json;

use crate::support::cli::{Cli, finish, ids};

#[test]
fn flags_give_the_defaults_and_a_file_has_the_last_word() {
    let cli = Cli::migrated();
    let file = "flow,Ordered,Max Attempts,metadata,unique_key,on_duplicate\n\
                ,,,,u,\n\
                Doc,FALSE,2,\"{\"\"a\"\": 1}\",v,keep\n\
                ,t,,{},u,\n";
    let flags = "--type t --flow F --ordered --max-attempts 9 --timeout 5m --metadata {\"b\":2} \
                 --on-duplicate replace --unique-for 1h";
    let enqueued = cli.feed(&format!("enqueue {flags}"), file).items();
    assert_eq!(enqueued[2], json!({"id": 1, "duplicate": true}));

    let twins = "type,unique_key,on_duplicate\nt,w,\nt,w,replace\nt,w,keep";
    assert_eq!(
        finish(&mut cli.command("enqueue"), twins).text(),
        "Enqueued task 4. 1 duplicate replaced the contents of task 4. \
         Skipped 1 duplicate, whose unique key task 4 holds.\n"
    );

    let fields = ["flow", "ordered", "max_attempts", "timeout", "metadata"];
    let listed = |flow| {
        json!(fields.map(|field| cli.ok(&format!("task list --flow {flow}"))[0][field].clone()))
    };
    assert_eq!(listed("F"), json!(["F", true, 9, "5m", {}]));
    assert_eq!(listed("Doc"), json!(["Doc", false, 2, "5m", {"a": 1}]));
    assert_eq!(ids(&cli.ok("task cancel --type t --flow Doc")), [2]);

    for (file, words) in [
        (
            "type,ordered\nt,maybe",
            "line 2: ordered: must be true or false",
        ),
        (
            "type,batch\nt,\nt,9",
            "line 3: batch: must be the id of an open batch",
        ),
        ("type,unique_for\nt,1h", "unique_for: needs a unique_key"),
    ] {
        cli.feed("enqueue", file).refused(2, &[words]);
    }
}

#[test]
fn a_task_is_followed_from_its_first_failure_to_its_result() {
    let cli = Cli::migrated();
    cli.enqueue("a", 1);
    let claimed = cli.run("claim").text();
    assert_eq!(
        cli.feed("heartbeat --progress [1]", &claimed).items()[0]["progress"],
        json!([1])
    );
    cli.run("task result 1")
        .refused(1, &["task 1 has no result: it is leased"]);
    cli.feed("fail --error no --error-kind busy --permanent", &claimed)
        .text();
    cli.run("task result 1 --wait 1h")
        .refused(1, &["parked after `no`"]);
    cli.feed("heartbeat --progress [2]", &claimed)
        .refused(3, &["lost lease"]);

    cli.ok("task redrive 1");
    let claimed = cli.run("claim").text();
    let snoozed = finish(&mut cli.command("release --delay 1ms"), claimed).text();
    assert!(
        snoozed.starts_with("Task 1 is snoozed until 2"),
        "{snoozed}"
    );
    cli.feed("complete --result -1.50", cli.run("claim --wait 1m").text())
        .text();
    assert_eq!(cli.run("task result 1").text(), "-1.50\n");
    let attempts = cli.ok("task attempts 1");
    let outcomes: Vec<_> = attempts.iter().map(|line| &line["outcome"]).collect();
    assert_eq!(outcomes, ["failed", "snoozed", "completed"]);
    assert_eq!(attempts[0]["error_kind"], "busy");
    cli.run("task attempts 2")
        .refused(2, &["there is no task 2"]);
}
