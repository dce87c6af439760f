//! A loopback proxy in front of Postgres, whose connections a test can break, stall or lead elsewhere.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, sink, split};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::database::database_url;
use super::harness::eventually;

/// How long the server takes to learn that the client of a silent connection has left.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    server: PgConnectOptions,
    connections: JoinSet<()>,
    silence: CancellationToken,
    stall: Option<Stall>,
    refusing: bool,
    refused: Vec<Instant>,
}

/// A reply that is to stop halfway.
#[derive(Clone)]
pub struct Stall {
    mark: &'static [u8],
    pub begun: CancellationToken,
    pub ended: CancellationToken,
}

impl Proxy {
    /// In front of the server that the tests share.
    pub async fn start() -> Self {
        Self::to(database_url()).await
    }

    pub async fn to(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let mut state = shared.lock().unwrap();
                while state.connections.try_join_next().is_some() {}
                if state.refusing {
                    state.refused.push(Instant::now());
                    continue;
                }
                let link = Link {
                    client,
                    silence: state.silence.clone(),
                    state: shared.clone(),
                };
                let connecting = link.connect(state.server.clone());
                // Either side may hang up, or be down; the other then finds its socket closed.
                state.connections.spawn(async { drop(connecting.await) });
            }
        });
        let proxy = Self {
            port,
            state,
            _accepting: AbortOnDropHandle::new(accepting),
        };
        proxy.lead_to(url);
        proxy
    }

    pub fn url(&self) -> String {
        let server = self.state.lock().unwrap().server.clone();
        let (login, user) = (server.to_url_lossy(), server.get_username());
        let password = login.password().unwrap_or_default();
        let database = server.get_database().unwrap_or(user);
        format!(
            "postgres://{user}:{password}@127.0.0.1:{}/{database}",
            self.port
        )
    }

    pub fn options(&self) -> PgConnectOptions {
        self.url().parse().unwrap()
    }

    /// New connections go to `url`, and open ones stay where they are, as after a change in DNS.
    pub fn lead_to(&self, url: &str) {
        self.state.lock().unwrap().server = url.parse().unwrap();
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

    /// Holds up the next reply that has `mark` in it, and reads no more of it, until the stall is ended.
    pub fn stall_at(&self, mark: &'static [u8]) -> Stall {
        let stall = Stall {
            mark,
            begun: CancellationToken::new(),
            ended: CancellationToken::new(),
        };
        self.state.lock().unwrap().stall.insert(stall).clone()
    }

    /// Waits until `count` connections were refused, and returns when each was.
    pub async fn refusals(&self, count: usize) -> Vec<Instant> {
        let refused = || self.state.lock().unwrap().refused.clone();
        eventually("connections are refused", async || refused().len() >= count).await;
        refused()
    }
}

impl Drop for Proxy {
    /// The connections' tasks hold the state that holds them.
    fn drop(&mut self) {
        self.refuse();
    }
}

struct Link {
    client: TcpStream,
    silence: CancellationToken,
    state: Arc<Mutex<State>>,
}

impl Link {
    async fn connect(self, server: PgConnectOptions) -> io::Result<()> {
        let (host, port) = (server.get_host(), server.get_port());
        self.client.set_nodelay(true)?;
        let folder = server.get_socket().cloned();
        match folder.or(host.starts_with('/').then(|| host.into())) {
            Some(folder) => {
                let socket = folder.join(format!(".s.PGSQL.{port}"));
                self.relay(UnixStream::connect(socket).await?).await
            }
            None => self.relay(TcpStream::connect((host, port)).await?).await,
        }
    }

    async fn relay(mut self, server: impl AsyncRead + AsyncWrite) -> io::Result<()> {
        let (mut from_client, mut to_client) = self.client.split();
        let (mut from_server, mut to_server) = split(server);
        tokio::select! {
            biased;
            () = self.silence.cancelled() => {}
            sent = copy(&mut from_client, &mut to_server) => return sent.map(drop),
            replied = pass_replies(&mut from_server, &mut to_client, &self.state) => return replied,
        }
        let _left_or_reset = copy(&mut from_client, &mut sink()).await;
        tokio::time::sleep(KEEPALIVE).await;
        Ok(())
    }
}

async fn pass_replies(
    server: &mut (impl AsyncRead + Unpin),
    client: &mut (impl AsyncWrite + Unpin),
    state: &Mutex<State>,
) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(16 << 10);
    while server.read_buf(&mut bytes).await? > 0 {
        let is_marked = |stall: &mut Stall| {
            bytes
                .windows(stall.mark.len())
                .any(|part| part == stall.mark)
        };
        let stall = state.lock().unwrap().stall.take_if(is_marked);
        if let Some(stall) = stall {
            stall.begun.cancel();
            stall.ended.cancelled().await;
        }
        client.write_all(&bytes).await?;
        bytes.clear();
    }
    Ok(())
}
