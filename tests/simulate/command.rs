//! `turnwise simulate` and `turnwise record`.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use sqlx::PgPool;
use turnwise::testing::ManualClock;
use turnwise::{Claim, Engine, Failure, NewTask};

use crate::support::cli::{Cli, Finished, finish, turnwise};
use crate::support::database::database_url;

/// A hundred tasks for one tenant, and then one for another.
fn flood() -> String {
    let rows = "0,1,flood\n".repeat(100);
    format!("at_s,run_s,fairness_key\n{rows}0,1,quiet\n")
}

fn simulate(words: &str, workload: &str) -> Finished {
    let mut command = turnwise();
    command.args(["simulate", "-", "--workers", "1"]);
    finish(command.args(words.split(' ')), workload)
}

fn pick(items: &[Value], fields: &[&str]) -> Value {
    let row = |item: &Value| Value::from_iter(fields.iter().map(|field| item[field].clone()));
    items.iter().map(row).collect()
}

#[test]
fn it_compares_policies_with_no_database() {
    let policies = "--policy php-compat --policy fair-share";
    let items = simulate(&format!("{policies} --json"), &flood()).items();
    let fields = [
        "policy",
        "fairness_key",
        "tasks",
        "wait_p50_s",
        "wait_p99_s",
    ];
    let expected = json!([
        ["php-compat", "flood", 100, 49.0, 98.0],
        ["php-compat", "quiet", 1, 100.0, 100.0],
        ["fair-share", "flood", 100, 50.0, 99.0],
        ["fair-share", "quiet", 1, 1.0, 1.0],
    ]);
    assert_eq!(pick(&items, &fields), expected);

    let table = simulate(&format!("{policies} --top 1"), &flood()).text();
    assert!(table.contains("flood  php-compat  100    49s"), "{table}");
    assert!(!table.contains("\nquiet ") && table.contains("1 more"));
}

#[test]
fn each_config_belongs_to_the_policy_before_it() {
    let rows = "0,10,slow\n0,1,quick\n".repeat(20);
    let workload = format!("at_s,run_s,fairness_key\n{rows}");
    let words = r#"--policy fair-share --policy fair-share --config {"by":"time"} --json"#;
    let items = simulate(words, &workload).items();
    let (by_tasks, by_time) = (&items[0], &items[2]);
    assert_eq!(by_tasks["policy"], "fair-share");
    assert_eq!(by_time["policy"], r#"fair-share {"by":"time"}"#);
    assert!(by_time["wait_p99_s"].as_f64() < by_tasks["wait_p50_s"].as_f64());
}

#[test]
fn it_takes_key_settings_and_a_retry_policy() {
    let folder = tempfile::tempdir().unwrap();
    let keys = folder.path().join("turnwise.toml");
    fs::write(&keys, "[keys.held]\npaused = true\n").unwrap();
    let workload = "at_s,run_s,fairness_key,failures\n0,1,held,\n0,1,,1\n0,1,,2\n";
    let words = r#"--policy fair-share --json --retry-config {"max_attempts":2} --keys"#;
    let finished = simulate(&format!("{words} {}", keys.display()), workload);
    assert!(finished.stderr.contains("a pause held 1"), "{finished:?}");
    let fields = ["fairness_key", "done", "parked", "wait_max_s"];
    assert_eq!(
        pick(&finished.items(), &fields),
        json!([[null, 1, 1, 1.0], ["held", 0, 0, null]])
    );
}

#[test]
fn an_unknown_column_is_ignored_with_a_warning() {
    let workload = r#"{"at_s": 0, "run_s": 1, "priority": 2.0, "tenant": "a"}"#;
    simulate("--policy fair-share", workload).refused(0, &["unknown columns: tenant"]);
}

#[test]
fn bad_input_is_named() {
    for (words, workload, phrase) in [
        ("fair-share", "at_s,run_s\n0,1\n0,x\n", "line 3: run_s"),
        ("fair-share", "at_s,run_s\n", "no tasks"),
        ("fair-share --config {} --config {}", "", "each --config"),
        (r#"fair-share --config {"by":3}"#, "", "fair-share: "),
        ("retry-window", "", "--retry"),
        ("fair-share --retry php-compat", &flood(), "a retry policy"),
    ] {
        simulate(&format!("--policy {words}"), workload).refused(2, &[phrase]);
    }
}

#[test]
fn the_report_stands_alone_names_faults_and_keeps_text_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let (workload, policy) = (path("<img src=x>.csv"), path("\"><script>.wasm"));
    fs::write(&workload, flood()).unwrap();
    fs::write(&policy, include_bytes!("../guests/broken-ordering.wasm")).unwrap();
    let mut command = turnwise();
    command.arg("simulate").arg(workload);
    command.args(["--workers", "2", "--policy", "fair-share", "--policy"]);
    command
        .arg(policy)
        .args(["--config", r#"{"fault":"trap"}"#]);
    let finished = finish(command.arg("--html").arg(path("report.html")), "");
    finished.refused(0, &["the policy trapped"]);

    let page = fs::read_to_string(path("report.html")).unwrap();
    assert_eq!(page.matches("<svg").count(), 3);
    assert!(page.contains("the policy trapped") && page.contains("&#34;&#62;&#60;script&#62;"));
    for unwanted in ["<script", "<img", "<link", "url(", "NaN"] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
}

#[tokio::test]
async fn what_record_writes_simulate_reads() {
    let cli = Cli::migrated();
    cli.run("record").refused(1, &["no done tasks"]);
    let pool = PgPool::connect(database_url()).await.unwrap();
    let engine = Engine::builder(pool).schema(&cli.schema);
    let engine = engine.build().await.unwrap();
    let clock = ManualClock::install(&engine).await.unwrap();
    let pass = async |millis| clock.advance(Duration::from_millis(millis)).await.unwrap();
    let claim = async || engine.claim(&Claim::new("default")).await.unwrap()[0].lease();

    let urgent = NewTask::new("=a,\"b\"").priority(1).fairness_key("acme");
    let urgent = urgent.fairness_weight(3).expires_in(Duration::from_mins(1));
    engine.enqueue(&urgent).await.unwrap();
    engine.fail(claim().await, Failure::new("")).await.unwrap();
    pass(5000).await;
    engine.scan().await.unwrap();
    engine.enqueue(&NewTask::new("plain")).await.unwrap();
    for millis in [1500, 250] {
        let lease = claim().await;
        pass(millis).await;
        engine.complete(lease).await.unwrap();
    }

    let expected = [
        json!({"at_s": 0.0, "run_s": 1.5, "fairness_key": "acme", "type": "=a,\"b\"",
               "priority": 1, "fairness_weight": 3, "deadline_s": 60.0, "failures": 1}),
        json!({"at_s": 5.0, "run_s": 0.25, "fairness_key": null, "type": "plain",
               "priority": 5, "fairness_weight": 1, "deadline_s": null, "failures": 0}),
    ];
    assert_eq!(cli.ok("record"), expected);
    assert_eq!(cli.ok("record --since 3s").len(), 1);
    let replayed = simulate("--policy fair-share --json", &cli.run("record").text());
    assert_eq!(
        pick(&replayed.items(), &["fairness_key", "run_s"]),
        json!([[null, 0.25], ["acme", 3.0]])
    );
}

#[test]
fn a_log_runs_as_it_comes_once_its_columns_are_named() {
    let csv = "job,User,type,Submit Time,elapsed\n\
        1,ann,9,2019-01-01 23:59:50,100.0\n2,bob,9,2019-01-02 00:00:20,5\n";
    let json = r#"{"User": "ann", "submitTime": "2019-01-01T23:59:50Z", "elapsed": 100}
        {"User": "bob", "submitTime": "2019-01-02T00:00:20Z", "elapsed": 5, "run_s": 1}"#;
    let columns = "--policy fair-share --json --column at_s=submit_time --column run_s=elapsed";
    for log in [csv, json] {
        let words = format!("{columns} --column fairness_key=user --column type=user");
        let items = simulate(&words, log).items();
        assert_eq!(
            pick(&items, &["fairness_key", "wait_max_s", "run_s"]),
            json!([["ann", 0.0, 100.0], ["bob", 70.0, 5.0]])
        );
    }
    for (column, phrase) in [
        ("fairness_key=usr", "no value in the column `usr`"),
        ("tenant=user", "the fields are at_s"),
        ("user", "FIELD=NAME"),
        ("run_s=job", "names run_s twice"),
    ] {
        simulate(&format!("{columns} --column {column}"), csv).refused(2, &[phrase]);
    }
    simulate("--policy fair-share", csv).refused(2, &["line 2", "--column at_s=NAME"]);
    simulate("--policy fair-share", "a,b\n1,2\n").refused(2, &["line 1", "--column at_s=NAME"]);

    let warns = |at| {
        simulate(columns, &format!("submit_time,elapsed\n{at},1\n"))
            .stderr
            .contains("spreadsheet's dates")
    };
    assert_eq!(["43466.37", "1546332955"].map(warns), [true, false]);
}

#[test]
fn keys_and_their_settings_follow_key_case() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        "[settings]\nkey_case = \"exact\"\n[keys.A]\npaused = true",
    )
    .unwrap();
    let done = |flags: &str| {
        let words = format!(
            "--policy fair-share --json --keys {}{flags}",
            file.path().display()
        );
        let items = simulate(&words, "at_s,run_s,fairness_key\n0,1,A\n0,1,a\n").items();
        pick(&items, &["fairness_key", "done"])
    };
    assert_eq!(done(""), json!([["A", 0], ["a", 1]]));
    assert_eq!(done(" --key-case fold"), json!([["a", 0]]));
}

#[test]
fn a_governor_belongs_to_the_policy_before_it_and_an_outage_to_both() {
    let rows: String = (0..200).map(|at| format!("{at},0.1,acme,7\n")).collect();
    let workload = format!("at_s,run_s,fairness_key,cost\n{rows}");
    let setups = "--policy fair-share --policy fair-share --governor breaker";
    let words = format!("{setups} --outage key=acme@0s..100s --json");
    let items = simulate(&words, &workload).items();
    assert_eq!(pick(&items, &["done"]), json!([[200], [200]]));
    assert!(items[1]["policy"].as_str().unwrap().contains("breaker"));
    let executions = |setup: usize| items[setup]["executions"].as_f64().unwrap();
    assert!(executions(0) > 400.0 && executions(1) < 220.0, "{items:?}");
    assert_eq!(items[1]["cost"].as_f64(), Some(executions(1) * 7.0));

    simulate(&format!("{setups} --outage acme"), &workload).refused(2, &["key=NAME@FROM..TO"]);
}
