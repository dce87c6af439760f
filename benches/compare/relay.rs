//! A loopback port that leads to a Unix socket, and adds a network's delay.
//!
//! Requests pass at once, and replies wait for the whole delay. Since every client is on the same
//! side, none can tell that from half the delay each way, and it takes half the wake-ups.
//!
//! One thread reads every socket, and notes when each piece of a reply is due. Another sleeps until
//! then, and writes it: tokio's own timer has steps of a whole millisecond. Reading never waits for
//! writing, so pieces that are sent together arrive together.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, BufReader, copy_buf};
use tokio::net::tcp::OwnedWriteHalf;
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::runtime::{self, Handle, Runtime};

const BUFFER_BYTES: usize = 64 << 10;

/// Relays until it is dropped.
pub struct Relay {
    pub address: SocketAddr,
    pub runtime: Runtime,
}

/// What one read took from the server.
struct Piece {
    due: Instant,
    bytes: Vec<u8>,
    /// The client's connection closes when its last piece is dropped.
    client: Arc<OwnedWriteHalf>,
}

impl Relay {
    pub fn start(socket: &Path, delay: Duration) -> io::Result<Self> {
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("relay-read")
            .enable_all()
            .build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let address = listener.local_addr()?;

        let (replies, pieces) = channel();
        let handle = runtime.handle().clone();
        let writer = thread::Builder::new().name("relay-write".into());
        writer.spawn(move || deliver(pieces, &handle))?;
        runtime.spawn(accept(listener, socket.to_owned(), delay, replies));
        Ok(Self { address, runtime })
    }
}

async fn accept(listener: TcpListener, socket: PathBuf, delay: Duration, replies: Sender<Piece>) {
    while let Ok((client, _)) = listener.accept().await {
        // An error closes the connection, which its client reports.
        tokio::spawn(relay(client, socket.clone(), delay, replies.clone()));
    }
}

async fn relay(
    client: TcpStream,
    socket: PathBuf,
    delay: Duration,
    replies: Sender<Piece>,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    let (from_client, to_client) = client.into_split();
    let (mut from_server, mut to_server) = UnixStream::connect(socket).await?.into_split();
    tokio::spawn(async move {
        let mut requests = BufReader::with_capacity(BUFFER_BYTES, from_client);
        copy_buf(&mut requests, &mut to_server).await
    });

    let client = Arc::new(to_client);
    let mut buffer = vec![0; BUFFER_BYTES];
    while let length @ 1.. = from_server.read(&mut buffer).await? {
        let piece = Piece {
            due: Instant::now() + delay,
            bytes: buffer[..length].to_vec(),
            client: client.clone(),
        };
        replies.send(piece).map_err(io::Error::other)?;
    }
    Ok(())
}

/// All pieces have the same delay, so they fall due in the order in which they come. A client that
/// left megabytes unread would hold up the others; none of the measures has one.
fn deliver(pieces: Receiver<Piece>, runtime: &Handle) {
    for piece in pieces {
        thread::sleep(piece.due.saturating_duration_since(Instant::now()));
        let _gone_or_not = runtime.block_on(write_all(&piece.client, &piece.bytes));
    }
}

async fn write_all(client: &OwnedWriteHalf, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        client.writable().await?;
        match client.try_write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
