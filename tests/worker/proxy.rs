//! A loopback proxy in front of the test server, whose connections a test can break.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use sqlx::postgres::PgConnectOptions;
use tokio::io::{AsyncRead, AsyncWrite, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::support::database::database_url;
use crate::support::harness::eventually;

pub struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    connections: JoinSet<()>,
    silence: CancellationToken,
    refusing: bool,
    refused: Vec<Instant>,
}

impl Proxy {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let mut state = shared.lock().unwrap();
                if state.refusing {
                    state.refused.push(Instant::now());
                } else {
                    let silence = state.silence.clone();
                    state.connections.spawn(connect(client, silence));
                }
            }
        });
        Self {
            port,
            state,
            _accepting: AbortOnDropHandle::new(accepting),
        }
    }

    pub fn options(&self) -> PgConnectOptions {
        let server = server();
        let url = format!("postgres://127.0.0.1:{}", self.port);
        let through: PgConnectOptions = url.parse().unwrap();
        let user = sqlx::ConnectOptions::to_url_lossy(&server);
        through
            .username(server.get_username())
            .password(user.password().unwrap_or_default())
            .database(server.get_database().unwrap_or(server.get_username()))
    }

    /// Closes every connection, and each new one as it comes.
    pub fn refuse(&self) {
        let mut state = self.state.lock().unwrap();
        state.refusing = true;
        state.connections.abort_all();
    }

    pub fn accept(&self) {
        self.state.lock().unwrap().refusing = false;
    }

    /// Today's connections stay open, but carry nothing more.
    pub fn silence(&self) {
        std::mem::take(&mut self.state.lock().unwrap().silence).cancel();
    }

    /// Waits until `count` connections were refused, and returns when each was.
    pub async fn refusals(&self, count: usize) -> Vec<Instant> {
        let refused = || self.state.lock().unwrap().refused.clone();
        eventually("connections are refused", async || refused().len() >= count).await;
        refused()
    }
}

fn server() -> PgConnectOptions {
    database_url().parse().unwrap()
}

async fn connect(client: TcpStream, silence: CancellationToken) {
    let server = server();
    let (host, port) = (server.get_host(), server.get_port());
    client.set_nodelay(true).unwrap();
    let folder = server.get_socket().cloned();
    match folder.or(host.starts_with('/').then(|| host.into())) {
        Some(folder) => {
            let socket = UnixStream::connect(folder.join(format!(".s.PGSQL.{port}")));
            relay(client, socket.await.unwrap(), silence).await;
        }
        None => {
            relay(
                client,
                TcpStream::connect((host, port)).await.unwrap(),
                silence,
            )
            .await
        }
    }
}

async fn relay(
    mut client: TcpStream,
    mut server: impl AsyncRead + AsyncWrite + Unpin,
    silence: CancellationToken,
) {
    let relaying = copy_bidirectional(&mut client, &mut server);
    if silence.run_until_cancelled(relaying).await.is_none() {
        std::future::pending().await
    }
}
