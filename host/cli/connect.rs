//! Opens the connection pool.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, PgPool};

use super::exit::bad_input;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Reads a connection URL. An error names `setting` and never quotes the URL, for its password.
pub fn options(setting: &str, url: &str) -> Result<PgConnectOptions> {
    let refusal = |problem: &str| {
        bad_input(format!(
            "{setting} must look like postgres://user:password@host:5432/database, with special \
             characters in the password percent-encoded{problem}"
        ))
    };
    let url = url.trim();
    let Some(rest) = url
        .strip_prefix("postgres://")
        .or_else(|| url.strip_prefix("postgresql://"))
    else {
        return Err(refusal(""));
    };
    // A bare `/`, `?` or `#` ends the host early, and the password would be shown as the host.
    if rest
        .split_once(['/', '?', '#'])
        .is_some_and(|(host, tail)| {
            !host.contains('@')
                && host.contains(':')
                && tail
                    .split('=')
                    .next()
                    .is_some_and(|path| path.contains('@'))
        })
    {
        return Err(refusal(""));
    }
    let options: PgConnectOptions = url
        .parse()
        .map_err(|error| refusal(&format!(" ({error})")))?;
    let name = options
        .get_application_name()
        .unwrap_or("turnwise")
        .to_owned();
    // PgBouncer refuses `extra_float_digits` as a start-up parameter.
    Ok(options.application_name(&name).extra_float_digits(None))
}

/// A pool of at most `size` connections, to a server that has just answered.
pub async fn pool(options: PgConnectOptions, size: u32) -> Result<PgPool> {
    // A pool retries a refused connection until its timeout, and then reports only the timeout.
    let probe = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
    let probe = match probe {
        Ok(outcome) => outcome.map_err(anyhow::Error::from),
        Err(_) => Err(anyhow!(
            "no answer in {} seconds",
            CONNECT_TIMEOUT.as_secs()
        )),
    };
    let probe =
        probe.with_context(|| format!("cannot connect to Postgres at {}", address(&options)))?;
    sqlx::Connection::close(probe).await?;
    Ok(PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(CONNECT_TIMEOUT)
        // The test would cost every claim a round trip.
        .test_before_acquire(false)
        .connect_lazy_with(options))
}

fn address(options: &PgConnectOptions) -> String {
    match options.get_socket() {
        Some(folder) => folder.display().to_string(),
        None => format!("{}:{}", options.get_host(), options.get_port()),
    }
}
