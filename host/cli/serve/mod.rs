//! `turnwise serve`

mod config;
mod connections;
mod dev;
mod listen;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use turnwise::Engine;
use turnwise::cluster::Cluster;
use turnwise::http::Api;

pub use config::with_file;

use super::exit::bad_input;
use super::values::{self, Maybe};
use super::{Globals, signals};

/// How long connections get to finish their last statement.
const POOL_CLOSE: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct ServeArgs {
    /// The address to listen on; any but loopback needs a token
    #[arg(
        long,
        env = "TURNWISE_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:7420"
    )]
    listen: String,
    /// Run on a private Postgres cluster, whose data survives restarts
    #[arg(long)]
    dev: bool,
    /// Where --dev keeps its data [default: ~/.local/share/turnwise; for root, /var/lib/turnwise]
    #[arg(long, env = "TURNWISE_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A TOML file of any of these settings, such as max_wait = "1m"; flags and variables override it
    #[arg(long, env = "TURNWISE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Refuse a schema that is missing or out of date, instead of migrating it
    #[arg(long, env = "TURNWISE_NO_MIGRATE", value_parser = clap::builder::BoolishValueParser::new())]
    no_migrate: bool,
    /// The bearer token that may enqueue, claim, report outcomes and read
    #[arg(
        long,
        env = "TURNWISE_WORKER_TOKEN",
        hide_env_values = true,
        value_name = "TOKEN"
    )]
    worker_token: Option<String>,
    /// The bearer token that may read whatever an admin may, and change nothing
    #[arg(
        long,
        env = "TURNWISE_VIEWER_TOKEN",
        hide_env_values = true,
        value_name = "TOKEN"
    )]
    viewer_token: Option<String>,
    /// The bearer token that may do anything. Each role may have several, separated by spaces
    #[arg(
        long,
        env = "TURNWISE_ADMIN_TOKEN",
        hide_env_values = true,
        value_name = "TOKEN"
    )]
    admin_token: Option<String>,
    /// Without tokens, a host name to answer to besides loopback
    #[arg(
        long,
        env = "TURNWISE_ALLOW_HOST",
        value_name = "HOST",
        value_delimiter = ','
    )]
    allow_host: Vec<String>,
    /// The largest request body [default: 16777216]
    #[arg(long, env = "TURNWISE_MAX_REQUEST_BYTES", value_name = "N")]
    max_request_bytes: Option<usize>,
    /// The most tasks or outcomes in one request [default: 10000]
    #[arg(long, env = "TURNWISE_MAX_REQUEST_TASKS", value_name = "N")]
    max_request_tasks: Option<usize>,
    /// The longest wait that a claim may ask for [default: 5m]
    #[arg(long, env = "TURNWISE_MAX_WAIT", value_name = "DURATION", value_parser = values::duration)]
    max_wait: Option<Duration>,
    /// How long a body may take to arrive, and the database to answer [default: 30s]
    #[arg(long, env = "TURNWISE_REQUEST_TIMEOUT", value_name = "DURATION", value_parser = values::duration)]
    request_timeout: Option<Duration>,
    /// The most HTTP connections at once, or fewer if the limit on open files is lower
    #[arg(
        long,
        env = "TURNWISE_MAX_CLIENTS",
        value_name = "N",
        default_value_t = 10_000
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_clients: u32,
    /// How long a new or idle connection may take to send a request's head
    #[arg(long, env = "TURNWISE_HEAD_TIMEOUT", value_name = "DURATION", value_parser = values::duration)]
    #[arg(default_value = "10s")]
    head_timeout: Duration,
    /// How long requests in flight get after SIGTERM or Ctrl-C
    #[arg(long, env = "TURNWISE_SHUTDOWN_TIMEOUT", value_name = "DURATION", value_parser = values::duration)]
    #[arg(default_value = "10s")]
    shutdown_timeout: Duration,
}

pub async fn run(args: ServeArgs, globals: &Globals) -> Result<()> {
    let tokens = [&args.worker_token, &args.viewer_token, &args.admin_token];
    let has_token = tokens.iter().any(|token| token.is_some());
    let address = listen::resolve(&args.listen, has_token).await?;
    if !args.dev && globals.engine.url().is_none() {
        return Err(bad_input(
            "no database: set DATABASE_URL (or --database-url) to use your Postgres, \
             or pass --dev to run on a private one",
        ));
    }
    if args.head_timeout.is_zero() {
        return Err(bad_input("--head-timeout must be more than zero"));
    }
    let listener = listen::bind(address)?;
    let cluster = match args.dev {
        true => Some(dev::start(args.data_dir.clone(), globals.engine.url().is_some()).await?),
        false => None,
    };
    let database_url = cluster.as_ref().map(Cluster::url);
    let pool = match database_url {
        Some(url) => globals.engine.connect_to(url).await?,
        None => globals.engine.connect().await?,
    };
    let engine = globals
        .engine
        .builder(pool)?
        .migrate(!args.no_migrate)
        .build()
        .await?;

    let (stop_requested, stopping) = (signals::stop_requested()?, CancellationToken::new());
    let router = args
        .api(&engine)
        .shutdown(stopping.clone().cancelled_owned())
        .router()?;
    let services = engine.start();
    announce(&listener, database_url, globals)?;

    let pool_size = engine.pool().options().get_max_connections();
    let limits = connections::Limits {
        connections: connections::affordable(args.max_clients, pool_size),
        head_timeout: args.head_timeout,
    };
    let served = connections::serve(listener, router, limits, stopping.clone());
    let out_of_time = async {
        stop_requested.await;
        tracing::info!("stopping: finishing the requests in flight");
        stopping.cancel();
        sleep(args.shutdown_timeout).await;
    };
    tokio::select! {
        () = served => {}
        () = out_of_time => tracing::warn!("some requests did not finish within --shutdown-timeout"),
    }
    services.shutdown().await;
    let _closed_or_not = timeout(POOL_CLOSE, engine.pool().close()).await;
    Ok(())
}

impl ServeArgs {
    fn api(&self, engine: &Engine) -> Api {
        let api = self
            .allow_host
            .iter()
            .fold(Api::new(engine.clone()), Api::allow_host);
        api.maybe(self.worker_token.as_ref(), Api::worker_token)
            .maybe(self.viewer_token.as_ref(), Api::viewer_token)
            .maybe(self.admin_token.as_ref(), Api::admin_token)
            .maybe(self.max_request_bytes, Api::max_request_bytes)
            .maybe(self.max_request_tasks, Api::max_request_tasks)
            .maybe(self.max_wait, Api::max_wait)
            .maybe(self.request_timeout, Api::request_timeout)
    }
}

/// Only a private cluster's URL is printed: the user's own may hold a password.
fn announce(listener: &TcpListener, private_url: Option<&str>, globals: &Globals) -> Result<()> {
    let url = format!("http://{}", listener.local_addr()?);
    let item = json!({"url": url, "database_url": private_url});
    globals
        .output
        .item(&item, format_args!("Listening on {url}"))?;
    private_url.map_or(Ok(()), |url| {
        globals.output.text(format_args!(
            "For other commands: export DATABASE_URL='{url}'"
        ))
    })
}
