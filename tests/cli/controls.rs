//! Key settings, pauses and `status`.

use serde_json::json;

use crate::support::cli::{Cli, ids};

#[test]
fn key_set_changes_only_the_fields_named() {
    let cli = Cli::migrated();
    cli.ok(r#"key set ACME --weight 3 --rate 10/s --attributes {"plan":"pro"}"#);
    cli.ok("key set acme --max-running 2");
    let before = cli.ok("key list");
    let expected = json!({
        "key": "acme", "weight": 3, "rate": "10/s", "max_running": 2, "attributes": {"plan": "pro"}
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&before[0][field], value, "{field}");
    }

    for (flags, range) in [
        ("--weight 1001", "1 to 1000"),
        ("--weight -1", "1 to 1000"),
        ("--weight 9 --rate fast", "10/s"),
        ("--weight 9 --max-running 1000001", "1 to 1000000"),
        ("--weight 9 --for ever", "30s"),
        ("--attributes {", "JSON"),
    ] {
        cli.run(&format!("key set acme {flags}"))
            .refused(2, &[range]);
    }
    assert_eq!(cli.ok("key list"), before);

    let lifted = &cli.ok("key set acme --rate none --for 1h")[0];
    assert!(
        lifted["rate"].is_null() && lifted["expires_at"].is_string(),
        "{lifted}"
    );
    assert_eq!(cli.ok("key clear acme")[0]["cleared"], true);
    assert!(cli.ok("key list").is_empty());
}

#[test]
fn pauses_and_caps_hold_tasks_back_and_why_names_them() {
    let cli = Cli::migrated();
    let (a, b) = (cli.enqueue("a", 3), cli.enqueue("b", 1));
    let first_hold = |id: i64| cli.ok(&format!("task why {id}"))[0]["holds"][0]["hold"].clone();

    cli.ok("queue pause default");
    assert!(cli.ok("claim").is_empty());
    assert_eq!(first_hold(a[0]), "queue_paused");
    cli.ok("queue resume default");

    cli.ok("key set * --max-running 2");
    cli.ok("key set b --pause");
    assert_eq!(ids(&cli.ok("claim --max 9")), a[..2]);
    assert_eq!([first_hold(a[2]), first_hold(b[0])], ["cap", "key_paused"]);

    let status = cli.ok("status");
    let class = status
        .iter()
        .find(|class| class["fairness_key"] == "a")
        .unwrap();
    assert_eq!(
        [&class["ready"], &class["running"], &class["dispatched"]],
        [1, 2, 2]
    );
    assert!(cli.ok("status --queue other").is_empty());

    cli.ok("key set b --resume");
    assert_eq!(ids(&cli.ok("claim --max 9")), b);
}
