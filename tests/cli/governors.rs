//! A governor's life on the command line.

use std::fs;

use serde_json::{Value, json};

use crate::support::cli::{Cli, finish};

fn fair() -> Cli {
    let cli = Cli::migrated();
    cli.ok("policy use fair-share");
    cli
}

/// Each bound governor's name and config, by name.
fn governors(cli: &Cli) -> Value {
    let mut bindings = cli.ok("policy list");
    bindings.retain(|binding| binding["slot"] == "governor");
    bindings.sort_by_key(|binding| binding["name"].to_string());
    let describe = |binding: &Value| json!([binding["name"], binding["config"]]);
    bindings.iter().map(describe).collect()
}

#[test]
fn each_governor_is_bound_rolled_back_and_unbound_under_its_own_name() {
    let cli = fair();
    cli.ok(r#"policy use breaker --config {"failures":2}"#);
    cli.ok(r#"policy use breaker --config {"failures":3}"#);
    cli.ok("policy use metered");
    cli.run("policy rollback governor")
        .refused(2, &["breaker", "metered"]);

    cli.ok("policy rollback governor breaker");
    assert_eq!(
        governors(&cli),
        json!([["breaker", {"failures": 2}], ["metered", {}]])
    );
    cli.ok("policy unbind governor breaker");
    cli.ok("policy unbind governor");
    assert_eq!(governors(&cli), json!([]));
}

#[test]
fn a_governor_is_refused_where_it_could_do_nothing() {
    let cli = Cli::migrated();
    cli.run("policy use breaker").refused(2, &["fair-share"]);
    cli.ok("policy use fair-share");
    cli.run(r#"policy use breaker --config {"by":"mood"}"#)
        .refused(2, &["by", "type"]);
    assert_eq!(governors(&cli), json!([]));
}

#[test]
fn a_cost_uses_up_a_quota_and_why_and_status_give_the_reason() {
    let cli = fair();
    cli.ok(r#"policy use metered --config {"quota":100,"period":"3650d"}"#);
    let waiting = cli.enqueue("acme", 2)[1];
    let claimed = cli.run("claim").text();
    cli.feed("complete --cost 100", claimed).items();
    cli.ok("scan --once");

    assert!(cli.ok("claim").is_empty());
    for words in [format!("task why {waiting}"), "status".into()] {
        let text = finish(&mut cli.command(&words), "").text();
        assert!(text.contains("metered") && text.contains("quota"), "{text}");
    }
    cli.ok("policy unbind governor metered");
    assert_eq!(cli.ok("claim")[0]["id"], waiting);
}

#[test]
fn apply_binds_governors_once_and_prune_unbinds_them() {
    let cli = Cli::migrated();
    let apply = |flags: &str, text: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, format!("[fairness]\npolicy = 'fair-share'\n{text}")).unwrap();
        let mut command = cli.command(&format!("apply --json {flags}"));
        finish(command.arg(file.path()), "").items()
    };
    let breaker = "[[governors]]\npolicy = 'breaker'\n";
    let both = format!("{breaker}[[queues.q.governors]]\npolicy = 'metered'\nmax_stall = '1d'\n");
    assert_eq!(apply("", &both).len(), 3);
    assert!(apply("", &both).is_empty());
    assert_eq!(apply("", &both.replace("1d", "2d")).len(), 1);

    apply("--prune", breaker);
    assert_eq!(governors(&cli), json!([["breaker", {}]]));
}
