//! The log as JSON.

use serde_json::Value;

use crate::support::cli::{Cli, finish};

#[test]
fn each_line_of_a_json_log_is_an_object_and_so_is_the_last_error() {
    let cli = Cli::migrated();
    let mut command = cli.command("--log-format json schedule show");
    let lines = |log: &str| -> Vec<Value> {
        assert!(!log.contains('\u{202e}'), "{log}");
        let parse = |line| serde_json::from_str(line).expect(line);
        log.lines().map(parse).collect()
    };

    let failed = finish(command.arg("a\"\u{202e}b"), "");
    failed.refused(2, &[]);
    let last = lines(&failed.stderr).pop().unwrap();
    assert_eq!(last["level"], "ERROR");
    assert_eq!(last["message"], "there is no schedule `a\"\u{202e}b`");
    assert!(last["timestamp"].is_string());

    cli.enqueue("a", 600);
    let mut cancel = cli.command("task cancel --key a");
    let log = finish(cancel.env("TURNWISE_LOG_FORMAT", "json"), "").stderr;
    let progress = &lines(&log)[0];
    assert_eq!(progress["level"], "INFO");
    assert!(progress["message"].as_str().unwrap().starts_with("500 "));
}
