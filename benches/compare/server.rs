//! The private Postgres, in one of two profiles.
//!
//! A near server is on a Unix socket. A far one behaves like a managed database in the same region:
//! it is a millisecond away, and takes another to flush a commit.

use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};
use turnwise::cluster::Cluster;

use crate::fixture;
use crate::relay::Relay;
use crate::setup::percentile_ms;

const ROUND_TRIP: Duration = Duration::from_millis(1);
const CALIBRATION_PINGS: usize = 100;
/// Long enough that watching the round trip costs a measure nothing.
const BETWEEN_PINGS: Duration = Duration::from_millis(20);

#[derive(Args)]
pub struct Profile {
    /// Put the private server 1 ms away, and make each flush of a commit take 1 ms more
    #[arg(long, global = true)]
    far: bool,
    /// A parameter for the private server, such as shared_preload_libraries=pg_stat_statements
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = setting)]
    server_setting: Vec<(String, String)>,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

impl Profile {
    pub fn is_default(&self) -> bool {
        !self.far && self.server_setting.is_empty()
    }

    pub fn start(&self) -> Result<Server> {
        // Eight hosts may open ten connections each, and one to listen.
        let mut builder = fixture::cluster().setting("max_connections", "150");
        if self.far {
            builder = (builder.setting("commit_delay", "1000")).setting("commit_siblings", "0");
        }
        for (name, value) in &self.server_setting {
            builder = builder.setting(name, value);
        }
        let cluster = builder.start()?;
        let network = self.far.then(|| Network::to(&cluster)).transpose()?;
        Ok(Server { network, cluster })
    }
}

pub struct Server {
    network: Option<Network>,
    cluster: Cluster,
}

impl Server {
    pub fn url(&self) -> String {
        match &self.network {
            Some(network) => url(&network.relay),
            None => self.cluster.url().into(),
        }
    }

    /// The URL and its parts, since not every driver reads that form.
    pub fn address(&self) -> Value {
        let relay = self.network.as_ref().map(|network| network.relay.address);
        let (host, port) = match relay {
            Some(address) => (address.ip().to_string(), address.port()),
            None => (self.cluster.socket_dir().display().to_string(), 5432),
        };
        json!({ "url": self.url(), "host": host, "port": port })
    }

    /// A far server's median round trip since the last call, waits for a core included.
    pub fn round_trip_ms(&self) -> Option<f64> {
        let mut pings: Vec<_> = self.network.as_ref()?.pings.try_iter().collect();
        (!pings.is_empty()).then(|| percentile_ms(&mut pings, 50))
    }
}

/// A relay, and a connection that keeps timing round trips through it.
struct Network {
    relay: Relay,
    pings: Receiver<Duration>,
}

impl Network {
    fn to(cluster: &Cluster) -> Result<Self> {
        let socket = cluster.socket_dir().join(".s.PGSQL.5432");
        // Sockets and wake-ups take time of their own, which comes off the delay.
        let overhead = fastest_ping(&Relay::start(&socket, ROUND_TRIP)?)? - ROUND_TRIP;
        let relay = Relay::start(&socket, ROUND_TRIP.saturating_sub(overhead))?;

        let mut connection = connect(&relay)?;
        let (timed, pings) = channel();
        relay.runtime.spawn(async move {
            while let Ok(took) = ping(&mut connection).await
                && timed.send(took).is_ok()
            {
                tokio::time::sleep(BETWEEN_PINGS).await;
            }
        });
        Ok(Self { relay, pings })
    }
}

fn url(relay: &Relay) -> String {
    format!("postgres://postgres@{}/postgres", relay.address)
}

fn connect(relay: &Relay) -> Result<PgConnection> {
    let connection = relay.runtime.block_on(PgConnection::connect(&url(relay)));
    connection.context("cannot reach Postgres through the relay")
}

fn fastest_ping(relay: &Relay) -> Result<Duration> {
    let mut connection = connect(relay)?;
    let mut fastest = Duration::MAX;
    for _ in 0..CALIBRATION_PINGS {
        fastest = fastest.min(relay.runtime.block_on(ping(&mut connection))?);
    }
    Ok(fastest)
}

async fn ping(connection: &mut PgConnection) -> Result<Duration> {
    let began = Instant::now();
    connection.ping().await?;
    Ok(began.elapsed())
}
