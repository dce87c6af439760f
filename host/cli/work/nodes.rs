//! The databases that `work` serves.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use sqlx::postgres::PgPoolOptions;
use turnwise::worker::Node;

use crate::cli::Globals;
use crate::cli::database_url::DatabaseUrl;
use crate::cli::exit::bad_input;

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct NodeArgs {
    /// A database to serve, in place of --database-url; give it once for each
    #[arg(long = "node", value_name = "URL", value_delimiter = ' ')]
    #[arg(env = "TURNWISE_NODES", hide_env_values = true)]
    node_urls: Vec<String>,
    #[arg(from_global)]
    max_connections: u32,
    #[arg(from_global)]
    direct_url: Option<String>,
}

impl NodeArgs {
    /// The one database must answer now. Of several, any may be down.
    pub async fn nodes(&self, globals: &Globals) -> Result<Vec<Node>> {
        let urls = Vec::from_iter(self.node_urls.iter().filter(|url| !url.is_empty()));
        if urls.is_empty() {
            return Ok(vec![globals.engine.open().await?.into()]);
        }
        if self.direct_url.as_ref().is_some_and(|url| !url.is_empty()) {
            return Err(bad_input(
                "--direct-url leads to one server, so it cannot be used with --node",
            ));
        }
        let node = |url: &String| {
            let pool = PgPoolOptions::new()
                .max_connections(self.max_connections)
                .acquire_timeout(ACQUIRE_TIMEOUT)
                .test_before_acquire(false)
                .connect_lazy_with(DatabaseUrl::read_one("--node", url)?);
            Ok(globals.engine.builder(pool)?.into())
        };
        urls.into_iter().map(node).collect()
    }
}
