//! Clients that hold connections to `turnwise serve`.

use std::process::Command;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Served, TASKS, serve_command};
use crate::support::cli::wrapped;
use crate::support::database::{database_url, unique_schema};

fn serve(flags: &[&str]) -> Command {
    let mut command = serve_command();
    command.args(["--database-url", database_url()]);
    command.args(["--schema", &unique_schema()]).args(flags);
    command
}

async fn connect(server: &Served) -> TcpStream {
    let address = server.client.url.trim_start_matches("http://");
    TcpStream::connect(address).await.unwrap()
}

/// What the server sends until it closes the connection. The limit only ends a failing test.
async fn rest_of(mut stream: TcpStream) -> String {
    let mut text = String::new();
    let limit = Duration::from_secs(120);
    let read = timeout(limit, stream.read_to_string(&mut text));
    read.await.expect("the connection stayed open").unwrap();
    text
}

#[tokio::test]
async fn a_slow_head_is_cut_off_but_a_long_poll_is_not() {
    let server = Served::start(&mut serve(&["--head-timeout", "1s"]));
    let poll = server.client.start_long_poll().await;
    let (silent, mut slow) = (connect(&server).await, connect(&server).await);
    slow.write_all(b"GET /healthz HTTP/1.1\r\n").await.unwrap();

    assert_eq!([rest_of(silent).await, rest_of(slow).await], ["", ""]);

    let task = json!({"tasks": [{"type": "awaited"}]});
    server.client.post(TASKS, task).await.ok();
    assert!(rest_of(poll).await.contains("awaited"));
}

#[tokio::test]
async fn a_client_past_the_limit_waits_for_a_connection_to_end() {
    let server = Served::start(&mut serve(&["--max-clients", "1", "--head-timeout", "1s"]));
    let idle = connect(&server).await.into_std().unwrap();

    server.client.get("/healthz").await.ok();

    assert_eq!(idle.peek(&mut [0]).unwrap(), 0, "it is closed by now");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn more_idle_clients_than_open_files_leave_room_for_the_database() {
    let limit = ["sh", "-c", r#"ulimit -n 128 && exec "$@""#, "sh"];
    let mut command = wrapped(&limit, &serve(&["--head-timeout", "1s"]));
    let server = Served::start(&mut command);
    let mut idle = Vec::new();
    for _ in 0..140 {
        idle.push(connect(&server).await);
    }
    let files = format!("/proc/{}/fd", server.process.pid());

    let mut health = Box::pin(server.client.get("/healthz"));
    let reply = loop {
        assert!(std::fs::read_dir(&files).unwrap().count() < 100);
        if let Ok(reply) = timeout(Duration::from_millis(50), &mut health).await {
            break reply;
        }
    };
    reply.ok();
}
