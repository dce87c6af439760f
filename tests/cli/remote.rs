//! Operators' commands through a server, with `--url`.

use std::process::Command;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::block_in_place;
use turnwise::http::Api;
use turnwise::{Failure, Payload};

use crate::http::Client;
use crate::support::cli::{Cli, Finished, Running, finish, turnwise};
use crate::support::harness::{Harness, job};

/// Each operator's command, with good input and bad. Spaces part the words, and `~` is a space in one.
const SESSION: &str = r#"
    status
    status --queue default --limit 1
    task list
    task list --newest --key A --limit 2
    task list --state parked --reason permanent~f
    task show 2
    task show 9999
    task why 4
    task result 2
    task result 4 --wait 10ms
    task attempts 1
    task redrive 4
    task redrive --state parked --dry-run
    task redrive 1
    task cancel
    task cancel --key flood
    key set a/b%~?#é --weight 3 --attributes {"n":1.50,"s":"\u00e9"} --for 90m
    key set * --queue q&r=1 --max-running 2 --rate 10/s
    key set * --queue q&r=1 --max-running none
    key list --queue q&r=1
    key clear A/B%~?#é
    key clear nobody
    queue pause q
    queue set q --rate 5/m --for 1h
    queue list
    queue resume q
    queue clear q
    queue clear *
    type set email --max-running 2 --pause
    type list
    type clear email
    batch open --then {"type":"t","payload":12345678901234567890123}
    batch open --then {"typo":1}
    batch close 1
    batch cancel 1
    batch show 1
    batch show 99
    batch list --state open
    schedule set night/ly --cron 30~2~*~*~* --task {"type":"t"} --missed all
    schedule set bad --cron never --task {"type":"t"}
    schedule pause night/ly
    schedule list
    schedule resume night/ly
    schedule show night/ly
    schedule delete night/ly
    schedule show night/ly
    settings set retention 30d
    settings set retention soon
    settings list
    policy use tests/guests/reverse.wasm --queue q
    policy use fair-share --config {"by":7}
    policy use fair-share --max-stall 2m
    policy use breaker
    policy list
    policy unbind governor breaker
    policy rollback fairness --queue q
    policy rollback retry
    policy history
    apply APPLY_FILE --dry-run
    apply APPLY_FILE --prune
    events --kind key_changed
    events --newest --limit 3
    events --after 999999
"#;

/// A deployment with some history, whose clock stands at a fixed time.
async fn deployment() -> Harness {
    let engine = Harness::new().await;
    let then = "2030-01-31T09:00:00Z".parse().unwrap();
    engine.clock.set(then).await.unwrap();
    let no = Failure::new("no\u{1b}[2J").permanent();
    engine.failed(job("a"), no).await;
    let payload = Payload::from_json(r#"{"n": 1.50}"#).unwrap();
    engine.fill(job("a").payload(payload), 3).await;
    let task = engine.take_one().await;
    engine.complete(task.lease()).await.unwrap();
    engine.fill(job("flood"), 1100).await;
    engine.advance(5).await;
    engine
}

fn serve(engine: &Harness) -> String {
    let api = Api::new(engine.engine.clone()).worker_token("work");
    Client::serving(api.viewer_token("view").admin_token("admin")).url
}

/// The binary, with no way to the database.
fn remote(url: &str, token: &str, words: &str) -> Command {
    let mut command = turnwise();
    command.env("TURNWISE_URL", url);
    command.env("TURNWISE_ADMIN_TOKEN", token);
    command.args(words.split_whitespace());
    command
}

fn run(command: &mut Command) -> Finished {
    block_in_place(|| finish(command, ""))
}

/// All that a command showed, less what must differ: execution ids, the role, and the times in the log.
fn shown(finished: &Finished) -> (Option<i32>, String, String) {
    let stdout = finished.stdout.replace("  by admin", "");
    let stdout = stdout.replace(r#""role":"admin""#, r#""role":null"#);
    let words = stdout.split_inclusive(['"', ' ', '\n']);
    let is_uuid = |word: &&str| word.len() == 37 && word.matches('-').count() == 4;
    let stdout = words.filter(|word| !is_uuid(word)).collect();
    let (_, error) = finished.stderr.split_once("error: ").unwrap_or_default();
    (finished.status, stdout, error.into())
}

async fn both_ways_show_the_same(flags: &str) {
    let (near, far) = (deployment().await, deployment().await);
    let schema = near.schema().into();
    let (local, url) = (Cli { schema }, serve(&far));
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("turnwise.toml");
    std::fs::copy("tests/guests/reverse.wasm", folder.path().join("own.wasm")).unwrap();
    std::fs::write(
        &file,
        "[fairness]\npolicy = 'own.wasm'\n[keys.a]\nweight = 2",
    )
    .unwrap();

    let mut statuses = Vec::new();
    for line in SESSION.trim().lines() {
        let line = line.replace("APPLY_FILE", file.to_str().unwrap());
        let words = Vec::from_iter(line.split_whitespace().map(|word| word.replace('~', " ")));
        let expected = run(local.command(flags).args(&words));
        let got = run(remote(&url, "admin", flags).args(&words));
        assert_eq!(shown(&got), shown(&expected), "{line}");
        statuses.push(got.status.unwrap());
    }
    statuses.retain(|status| *status != 0);
    assert_eq!(statuses, [2, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_command_prints_the_same_text() {
    both_ways_show_the_same("").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn every_command_prints_the_same_json() {
    both_ways_show_the_same("--json").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refusal_names_its_cause_and_changes_nothing() {
    let engine = Harness::new().await;
    let url = serve(&engine);
    let pause = "queue pause q";
    run(&mut remote(&url, "wrong", pause)).refused(1, &["TURNWISE_ADMIN_TOKEN"]);
    run(&mut remote(&url, "work", pause)).refused(1, &["not the worker token"]);
    run(&mut remote(&url, "view", pause)).refused(1, &["only reads"]);
    run(&mut remote(&format!("{url}/x"), "admin", pause)).refused(1, &["is --url right"]);
    run(&mut remote(&url, "admin", "key set a --queue .. --pause")).refused(2, &["queue: `..`"]);
    for words in ["migrate", "enqueue", "claim", "scan --once"] {
        run(&mut remote(&url, "admin", words)).refused(2, &["does not work through a server"]);
    }
    let with_password = url.replace("://", "://me:secret@");
    for bad in ["jobs.test", "ftp://jobs.test", &with_password] {
        let refused = run(&mut remote(bad, "admin", pause));
        refused.refused(2, &["must be like"]);
        assert!(!refused.stderr.contains("secret"));
    }
    assert_eq!(engine.events(0, 10).await.unwrap(), []);

    let mut as_viewer = remote(&url, "", "doctor --json");
    let checks = run(as_viewer.env("TURNWISE_VIEWER_TOKEN", "view older")).items();
    assert_eq!(checks[0]["status"], "ok");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flag_wins_and_a_workers_variable_alone_does_not_take_a_command_from_the_database() {
    let (near, far) = (Harness::new().await, Harness::new().await);
    let schema = near.schema().into();
    let (local, url) = (Cli { schema }, serve(&far));
    let database = format!(
        "--database-url {}",
        crate::support::database::database_url()
    );
    let with = |token: &str, words: &str| {
        let mut command = local.command(words);
        run(command
            .env("TURNWISE_URL", &url)
            .env("TURNWISE_ADMIN_TOKEN", token))
    };
    with("", "queue pause near-1").text();
    with("admin", &format!("queue pause near-2 {database}")).text();
    with("admin", "queue pause far-1").text();
    with("admin", &format!("--url {url}/ queue pause far-2")).text();
    with("admin", "migrate").text();
    with("admin", &format!("migrate --url {url}")).refused(2, &["`migrate` does not work"]);
    with("admin", &format!("status --url {url} {database}")).refused(2, &["not both"]);
    for (engine, expected) in [(near, ["near-1", "near-2"]), (far, ["far-1", "far-2"])] {
        let queues = engine.queues().await.unwrap().into_iter();
        assert_eq!(Vec::from_iter(queues.map(|status| status.queue)), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_follower_outlives_a_server_that_hangs_up() {
    let engine = Harness::new().await;
    engine.pause_queue("q").await.unwrap();
    let (listener, server) = (bind().await, serve(&engine));
    let url = format!("http://{}/sites/main", listener.local_addr().unwrap());
    tokio::spawn(async move {
        drop(listener.accept().await);
        loop {
            relay(listener.accept().await.unwrap().0, &server).await;
        }
    });
    let mut follower = Running::start(&mut remote(&url, "admin", "events --follow"));
    assert!(block_in_place(|| follower.next_line()).contains("queue q: paused=true"));
}

#[tokio::test(flavor = "multi_thread")]
async fn https_works_with_a_certificate_that_is_trusted() {
    let engine = Harness::new().await;
    let folder = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let mut openssl = Command::new("openssl");
    run(openssl
        .args(request.split_whitespace())
        .current_dir(&folder))
    .text();
    let certificate = folder.path().join("cert.pem");
    #[allow(deprecated, reason = "the binary has no other provider")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![CertificateDer::from_pem_file(&certificate).unwrap()],
            PrivateKeyDer::from_pem_file(folder.path().join("key.pem")).unwrap(),
        );
    let tls = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    let (listener, server) = (bind().await, serve(&engine));
    let url = format!("https://{}/sites/main", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            if let Ok(client) = tls.accept(listener.accept().await.unwrap().0).await {
                relay(client, &server).await;
            }
        }
    });

    let mut pause = remote(&url, "admin", "queue pause q");
    run(&mut pause).refused(1, &["certificate"]);
    let trusting = run(pause.env("SSL_CERT_FILE", certificate));
    assert_eq!(trusting.text(), "Paused the queue q.\n");
}

async fn bind() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").await.unwrap()
}

async fn relay(mut client: impl tokio::io::AsyncRead + tokio::io::AsyncWrite + Unpin, url: &str) {
    let url = reqwest::Url::parse(url).unwrap();
    let mut server = TcpStream::connect(url.authority()).await.unwrap();
    let _closed_or_reset = tokio::io::copy_bidirectional(&mut client, &mut server).await;
}
