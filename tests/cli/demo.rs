//! `demo` shows what it promises, and leaves nothing behind however it ends.

use std::fs::{self, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use sqlx::{Connection, PgConnection};
use turnwise::cluster::Cluster;

use crate::support::cli::{Running, finish, turnwise};

#[tokio::test]
async fn the_demo_retries_parks_compares_and_removes_its_schema() {
    let cluster = Cluster::builder().durable(false).start().unwrap();
    let demo = || {
        let mut command = turnwise();
        command.args([
            "demo",
            "--json",
            "--flood",
            "500",
            "--database-url",
            cluster.url(),
        ]);
        command
    };
    let items = finish(&mut demo(), "").items();
    let tasks = || items.iter().map(|item| &item["task"]);
    assert!(tasks().any(|task| task["state"] == "done" && task["attempts"] == 2));
    assert!(tasks().any(|task| task["reason"] == "parked: retry window expired"));
    let quiet_starts = |policy: &str, field: &str| -> Vec<u64> {
        let waits = items
            .iter()
            .filter(|item| item["policy"] == policy && item["tasks"] == 10);
        waits.map(|wait| wait[field].as_u64().unwrap()).collect()
    };
    assert!(
        quiet_starts("php-compat", "first_start")
            .into_iter()
            .min()
            .unwrap()
            > 400
    );
    assert!(
        quiet_starts("fair-share", "last_start")
            .into_iter()
            .max()
            .unwrap()
            <= 115
    );

    let mut interrupted = Running::start(demo().process_group(0));
    interrupted.next_line();
    killpg(interrupted.pid(), Signal::SIGINT).unwrap();
    assert_eq!(interrupted.child.wait().unwrap().code(), Some(1));

    let mut connection = PgConnection::connect(cluster.url()).await.unwrap();
    let sql = "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'turnwise%'";
    let schemas: i64 = sqlx::query_scalar(sql)
        .fetch_one(&mut connection)
        .await
        .unwrap();
    assert_eq!(schemas, 0);
}

#[test]
fn neither_ctrl_c_nor_a_kill_leaves_a_private_server() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let temporary = tempfile::tempdir_in("/tmp").unwrap();
        fs::set_permissions(&temporary, Permissions::from_mode(0o1777)).unwrap();
        let mut command = turnwise();
        command
            .arg("demo")
            .env("TMPDIR", temporary.path())
            .process_group(0);
        let mut demo = Running::start(&mut command);
        demo.next_line();
        let home = fs::read_dir(&temporary)
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path();
        let mut client = UnixStream::connect(home.join(".s.PGSQL.5432")).unwrap();

        // A terminal signals the whole process group.
        killpg(demo.pid(), signal).unwrap();
        demo.child.wait().unwrap();
        let patience = Instant::now() + Duration::from_secs(30);
        while signal == Signal::SIGKILL && home.exists() && Instant::now() < patience {
            std::thread::sleep(Duration::from_millis(20));
        }
        assert!(!home.exists(), "{signal}");
        // A server that was still up would keep this connection open, and the read would block.
        client.set_nonblocking(true).unwrap();
        let outcome = client
            .read_to_end(&mut Vec::new())
            .map_err(|error| error.kind());
        assert_ne!(outcome, Err(std::io::ErrorKind::WouldBlock), "{signal}");
    }
}
