//! Binding policies, and taking them back.

use std::fs;

use serde_json::Value;

use crate::support::cli::{Cli, finish, ids};

fn default_fairness(cli: &Cli) -> Value {
    let mut bindings = cli.ok("policy list").into_iter();
    bindings
        .find(|binding| binding["slot"] == "fairness" && binding["queue"].is_null())
        .unwrap()
}

#[test]
fn a_component_from_a_file_changes_claims_until_it_is_rolled_back() {
    let cli = Cli::migrated();
    let enqueued = cli.enqueue("a", 5);
    cli.ok("policy use tests/guests/reverse.wasm");
    cli.ok("policy use tests/guests/reverse.wasm");
    assert_eq!(default_fairness(&cli)["name"], "reverse");
    assert_eq!(ids(&cli.ok("claim")), [enqueued[4]]);

    cli.ok("policy rollback fairness");
    assert_eq!(ids(&cli.ok("claim")), [enqueued[0]]);
    assert_eq!(
        cli.ok("policy history").len(),
        2,
        "binding it again changed nothing"
    );
}

#[test]
fn a_queues_own_policy_wins_until_it_is_unbound() {
    let cli = Cli::migrated();
    let enqueued = cli.enqueue("a", 5);
    cli.ok("policy use tests/guests/reverse.wasm --queue default");
    assert_eq!(default_fairness(&cli)["name"], "php-compat");
    assert_eq!(ids(&cli.ok("claim")), [enqueued[4]]);
    cli.ok("policy unbind fairness --queue default");
    assert_eq!(ids(&cli.ok("claim")), [enqueued[0]]);
}

#[test]
fn a_refused_policy_says_why_and_leaves_the_active_one() {
    let cli = Cli::migrated();
    cli.ok("policy use fair-share");
    let before = default_fairness(&cli);

    let future =
        r#"(component (instance $i) (export "turnwise:policy/ordering@9.0.0" (instance $i)))"#;
    let file = tempfile::NamedTempFile::new().unwrap();
    for (bytes, cause) in [
        (b"fn main() {}".to_vec(), "not a WebAssembly file"),
        (wat::parse_str("(module)").unwrap(), "not a component"),
        (wat::parse_str(future).unwrap(), "version 9.0.0"),
    ] {
        fs::write(&file, bytes).unwrap();
        finish(cli.command("policy use").arg(file.path()), "").refused(2, &[cause]);
    }
    cli.run(r#"policy use tests/guests/broken-ordering.wasm --config {"fault":"short"}"#)
        .refused(2, &["policy check"]);
    cli.run("policy use fair_share").refused(2, &["fair-share"]);
    cli.run(r#"policy use fair-share --config {"by":"mood"}"#)
        .refused(2, &["by", "tasks"]);
    cli.run("policy use php-compat --config {")
        .refused(2, &["JSON"]);
    cli.run("policy use php-compat --max-component-bytes 100")
        .refused(2, &["100 bytes"]);
    assert_eq!(default_fairness(&cli), before);
}
