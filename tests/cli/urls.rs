//! URLs that ask for TLS, against servers with and without it.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use turnwise::cluster::Cluster;

use crate::support::cli::{Finished, finish, turnwise};
use crate::support::harness::eventually;
use crate::support::pooler::pgbouncer;
use crate::support::proxy::Proxy;

fn migrate(url: &str) -> Finished {
    let home = tempfile::tempdir().unwrap();
    let mut command = turnwise();
    finish(
        command
            .env("HOME", home.path())
            .args(["migrate", "--database-url", url]),
        "",
    )
}

/// Writes `NAME.crt` and `NAME.key`: a certificate for `db.test` that vouches for itself.
fn make_certificate(folder: &Path, name: &str) {
    let words = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
         -addext subjectAltName=DNS:db.test -addext basicConstraints=critical,CA:FALSE \
         -keyout {name}.key -out {name}.crt"
    );
    let (mut openssl, owner) = (Command::new("openssl"), folder.metadata().unwrap());
    openssl.uid(owner.uid()).gid(owner.gid());
    finish(
        openssl.current_dir(folder).args(words.split_whitespace()),
        "",
    )
    .text();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_without_tls_is_refused_by_each_way_to_ask_for_it() {
    let cluster = Cluster::builder().durable(false).start().unwrap();
    let proxy = Proxy::to(cluster.url()).await;
    let with = |query: &str| migrate(&format!("{}?{query}", proxy.url()));

    for query in ["ssl=true", "requiressl=1", "sslmode=require"] {
        with(query).refused(1, &["does not support TLS"]);
    }
    with("channel_binding=require").refused(2, &["channel_binding"]);
    with("target_session_attrs=standby").refused(1, &["not a standby"]);
    with("schema=public").refused(0, &["schema, which is ignored"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_certificate_is_checked_as_libpq_checks_it() {
    let cluster = Cluster::builder().durable(false).start().unwrap();
    let folder = cluster.socket_dir();
    make_certificate(folder, "right");
    make_certificate(folder, "wrong");
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    // A private cluster has only a Unix socket, on which Postgres offers no TLS.
    let settings = format!(
        "listen_addr = 127.0.0.1\nlisten_port = {port}\nclient_tls_sslmode = require\n\
         client_tls_cert_file = right.crt\nclient_tls_key_file = right.key\n"
    );
    let _pgbouncer = pgbouncer(&cluster, &settings);
    eventually("PgBouncer listens", async || {
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    })
    .await;
    let with = |host: &str, mode: &str, roots: &str| {
        let roots = folder.join(roots).with_extension("crt");
        migrate(&format!(
            "postgres://postgres@{host}:{port}/postgres?hostaddr=127.0.0.1&sslmode={mode}&sslrootcert={}",
            roots.display()
        ))
    };

    with("db.test", "require", "wrong").refused(1, &["invalid peer certificate"]);
    with("other.test", "verify-full", "right").refused(1, &["invalid peer certificate"]);
    with("other.test", "require", "right").refused(0, &["SSL_CERT_FILE"]);
    with("db.test", "verify-full", "right").text();
}
