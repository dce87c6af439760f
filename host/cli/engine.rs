//! The one place where flags and the environment become an [`Engine`].

use std::time::Duration;

use anyhow::Result;
use clap::{Args, value_parser};
use sqlx::PgPool;
use turnwise::{Engine, EngineBuilder, Limits};

use super::connect;
use super::database_url::DatabaseUrl;
use super::exit::bad_input;
use super::sandbox::SandboxArgs;
use super::values::{self, Maybe};

#[derive(Args)]
pub struct EngineArgs {
    /// The Postgres server, as postgres://user:password@host/database
    #[arg(
        long,
        global = true,
        env = "DATABASE_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    database_url: Option<String>,
    /// The schema that holds Turnwise's tables
    #[arg(
        long,
        global = true,
        env = "TURNWISE_SCHEMA",
        default_value = "turnwise"
    )]
    schema: String,
    #[command(flatten)]
    tuning: Tuning,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Engine")]
struct Tuning {
    /// A way to Postgres past a transaction pooler, used only for wake-ups
    #[arg(long, global = true, hide_short_help = true, value_name = "URL")]
    #[arg(env = "TURNWISE_DIRECT_URL", hide_env_values = true)]
    direct_url: Option<String>,
    /// The size of the connection pool
    #[arg(long, global = true, hide_short_help = true, value_name = "N")]
    #[arg(env = "TURNWISE_MAX_CONNECTIONS", default_value_t = 10)]
    #[arg(value_parser = value_parser!(u32).range(1..=10_000))]
    max_connections: u32,
    /// How long this process keeps done and cancelled tasks [default: as in `settings list`]
    #[arg(long, global = true, hide_short_help = true, value_name = "DURATION")]
    #[arg(env = "TURNWISE_RETENTION", value_parser = values::duration)]
    retention: Option<Duration>,
    /// How long this process keeps events [default: as in `settings list`]
    #[arg(long, global = true, hide_short_help = true, value_name = "DURATION")]
    #[arg(env = "TURNWISE_EVENT_RETENTION", value_parser = values::duration)]
    event_retention: Option<Duration>,
    /// The retries that one pass of the scan visits [default: 32]
    #[arg(long, global = true, hide_short_help = true, value_name = "N")]
    #[arg(env = "TURNWISE_SCAN_BATCH")]
    scan_batch: Option<u32>,
    /// How long the scan rests once it has caught up [default: 500ms]
    #[arg(long, global = true, hide_short_help = true, value_name = "DURATION")]
    #[arg(env = "TURNWISE_SCAN_INTERVAL", value_parser = values::duration)]
    scan_interval: Option<Duration>,
    /// How often a waiting claim asks again without a wake-up [default: 1s]
    #[arg(long, global = true, hide_short_help = true, value_name = "DURATION")]
    #[arg(env = "TURNWISE_POLL_INTERVAL", value_parser = values::duration)]
    poll_interval: Option<Duration>,
    /// How long a frozen host may hold a lock [default: 10s]
    #[arg(long, global = true, hide_short_help = true, value_name = "DURATION")]
    #[arg(env = "TURNWISE_STALL_TIMEOUT", value_parser = values::duration)]
    stall_timeout: Option<Duration>,
    /// This host's name in `policy list` [default: a unique one]
    #[arg(long, global = true, hide_short_help = true, value_name = "NAME")]
    #[arg(env = "TURNWISE_HOST_NAME")]
    host_name: Option<String>,
    /// The largest payload
    #[arg(long, global = true, hide_short_help = true, value_name = "N")]
    #[arg(env = "TURNWISE_MAX_PAYLOAD_BYTES", default_value_t = Limits::default().payload_bytes)]
    max_payload_bytes: usize,
    /// The deepest nesting of a payload
    #[arg(long, global = true, hide_short_help = true, value_name = "N")]
    #[arg(env = "TURNWISE_MAX_PAYLOAD_DEPTH", default_value_t = Limits::default().payload_depth)]
    max_payload_depth: usize,
    /// The most tasks in one claim
    #[arg(long, global = true, hide_short_help = true, value_name = "N")]
    #[arg(env = "TURNWISE_MAX_CLAIM_TASKS", default_value_t = Limits::default().claim_tasks)]
    max_claim_tasks: u32,
    /// Error text is cut to this size
    #[arg(long, global = true, hide_short_help = true, value_name = "N")]
    #[arg(env = "TURNWISE_MAX_ERROR_BYTES", default_value_t = Limits::default().error_bytes)]
    max_error_bytes: usize,
}

impl EngineArgs {
    /// An engine on the user's database, whose schema must be up to date.
    pub async fn open(&self) -> Result<Engine> {
        Ok(self.builder(self.connect().await?)?.build().await?)
    }

    /// The user's database, if they named one.
    pub fn url(&self) -> Option<&str> {
        given(&self.database_url)
    }

    /// A pool on the user's database.
    pub async fn connect(&self) -> Result<PgPool> {
        let Some(url) = self.url() else {
            return Err(bad_input(
                "no database: set DATABASE_URL or pass --database-url; `turnwise demo` runs without one",
            ));
        };
        self.connect_to(url).await
    }

    /// A pool on the database at `url`.
    pub async fn connect_to(&self, url: &str) -> Result<PgPool> {
        connect::pool(
            DatabaseUrl::read("DATABASE_URL", url)?,
            self.tuning.max_connections,
        )
        .await
    }

    /// A builder with every setting applied.
    pub fn builder(&self, pool: PgPool) -> Result<EngineBuilder> {
        let tuning = &self.tuning;
        let direct =
            given(&tuning.direct_url).map(|url| DatabaseUrl::read_one("--direct-url", url));
        Ok(Engine::builder(pool)
            .schema(&self.schema)
            .limits(self.limits())
            .sandbox_limits(self.sandbox.limits())
            .maybe(self.sandbox.cache(), EngineBuilder::compile_cache)
            .maybe(direct.transpose()?, EngineBuilder::direct_connection)
            .maybe(tuning.retention, EngineBuilder::retention)
            .maybe(tuning.event_retention, EngineBuilder::event_retention)
            .maybe(tuning.scan_batch, EngineBuilder::scan_batch)
            .maybe(tuning.scan_interval, EngineBuilder::scan_interval)
            .maybe(tuning.poll_interval, EngineBuilder::poll_interval)
            .maybe(tuning.stall_timeout, EngineBuilder::stall_timeout)
            .maybe(given(&tuning.host_name), EngineBuilder::host_name))
    }

    pub fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        limits.payload_bytes = self.tuning.max_payload_bytes;
        limits.payload_depth = self.tuning.max_payload_depth;
        limits.claim_tasks = self.tuning.max_claim_tasks;
        limits.error_bytes = self.tuning.max_error_bytes;
        limits
    }
}

/// An empty variable counts as not set.
fn given(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().filter(|text| !text.is_empty())
}
