//! What a connection URL means to libpq, in sqlx's terms.
//!
//! sqlx reads such URLs too, but takes one host only and passes over what it does not know.
//! No message here quotes a value, since it may be a piece of a password.

mod parameters;
mod security;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::exit::bad_input;
use parameters::Parameters;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// What sqlx reads as libpq does, or what only sqlx knows.
const PASSED_ON: [&str; 6] = [
    "user",
    "password",
    "dbname",
    "application_name",
    "options",
    "statement-cache-capacity",
];

#[derive(Debug)]
pub struct DatabaseUrl {
    /// In the order in which to try them; never empty.
    pub servers: Vec<PgConnectOptions>,
    pub wanted: Session,
    pub connect_timeout: Duration,
    warnings: Vec<String>,
}

/// The kind of server to settle for: libpq's `target_session_attrs`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Session {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

impl DatabaseUrl {
    /// Errors and warnings name `setting`, the flag or variable that gave the URL.
    pub fn read(setting: &str, url: &str) -> Result<Self> {
        let subject = format!("{setting}, with any PG* variables,");
        let url = Self::parse(url, &|name| std::env::var(name).ok())
            .map_err(|problem| bad_input(format!("{subject} {problem:#}")))?;
        for warning in &url.warnings {
            tracing::warn!("{subject} {warning}");
        }
        Ok(url)
    }

    /// Reads a URL that may name one server only.
    pub fn read_one(setting: &str, url: &str) -> Result<PgConnectOptions> {
        let Self { servers, .. } = Self::read(setting, url)?;
        let [server] = <[_; 1]>::try_from(servers)
            .map_err(|_| bad_input(format!("{setting} does not support several hosts")))?;
        Ok(server)
    }

    fn parse(url: &str, variable: &impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut parameters = parameters::read(url, variable)?;
        let mut warnings = Vec::from_iter(security::translate(&mut parameters, variable)?);
        let wanted = session(parameters.remove("target_session_attrs").as_deref())?;
        let connect_timeout = connect_timeout(parameters.remove("connect_timeout").as_deref())?;
        let addresses = addresses(&mut parameters)?;
        let fallback_name = parameters.remove("fallback_application_name");
        parameters.retain(|name, _| {
            let is_known = PASSED_ON.contains(&name.as_str())
                || security::SUPPORTED.contains(&name.as_str())
                || name.starts_with("options[");
            warnings.extend((!is_known).then(|| format!("has {name}, which is ignored")));
            is_known
        });
        let name = fallback_name.as_deref().unwrap_or("turnwise");
        let servers = (addresses.iter()).map(|address| options(address, &parameters, name));
        Ok(Self {
            servers: servers.collect::<Result<_>>()?,
            wanted,
            connect_timeout,
            warnings,
        })
    }
}

fn session(value: Option<&str>) -> Result<Session> {
    Ok(match value {
        None | Some("any") => Session::Any,
        Some("read-write") => Session::ReadWrite,
        Some("read-only") => Session::ReadOnly,
        Some("primary") => Session::Primary,
        Some("standby") => Session::Standby,
        Some(_) => bail!(
            "has target_session_attrs, which is supported only as any, read-write, read-only, \
             primary or standby"
        ),
    })
}

/// Where libpq would wait for ever, the default holds.
fn connect_timeout(value: Option<&str>) -> Result<Duration> {
    let seconds = value.map_or(Ok(0), |value| value.trim().parse::<i32>());
    match seconds.context("has a connect_timeout that is not a whole number of seconds")? {
        ..=0 => Ok(CONNECT_TIMEOUT),
        seconds => Ok(Duration::from_secs(seconds.unsigned_abs().into())),
    }
}

/// Takes out the lists `host`, `hostaddr` and `port`, and gives each server its own part of them.
fn addresses(parameters: &mut Parameters) -> Result<Vec<Parameters>> {
    let lists = ["host", "hostaddr", "port"].map(|name| {
        let list = parameters.remove(name).unwrap_or_default();
        (name, list.split(',').map(String::from).collect::<Vec<_>>())
    });
    let count = lists[0].1.len().max(lists[1].1.len());
    let mut addresses = vec![Parameters::new(); count];
    for (name, list) in lists {
        let serves_all = list == [""] || name == "port" && list.len() == 1;
        ensure!(
            serves_all || list.len() == count,
            "has {} values of {name} for {count} hosts",
            list.len()
        );
        for (address, value) in addresses.iter_mut().zip(list.iter().cycle()) {
            address.extend((!value.is_empty()).then(|| (name.into(), value.clone())));
        }
    }
    Ok(addresses)
}

/// Goes through sqlx's own reader, the only way to have it look in `~/.pgpass` for this server.
fn options(address: &Parameters, shared: &Parameters, name: &str) -> Result<PgConnectOptions> {
    if let Some(port) = address.get("port") {
        ensure!(
            port.parse::<u16>().is_ok_and(|port| port > 0),
            "has a port that is not a number from 1 to 65535"
        );
    }
    let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    let pairs = (address.iter().chain(shared))
        .map(|(name, value)| format!("{}={}", encode(name), encode(value)));
    // The password file knows a socket as `localhost`.
    let is_socket = address
        .get("host")
        .is_some_and(|host| host.starts_with('/'));
    let host = if is_socket { "localhost" } else { "" };
    let mut options: PgConnectOptions =
        format!("postgres://{host}/?{}", Vec::from_iter(pairs).join("&"))
            .parse()
            .map_err(|error| anyhow!("cannot be read: {error}"))?;

    if shared
        .get("sslrootcert")
        .is_some_and(|roots| roots == "system")
    {
        options = options.ssl_root_cert_from_pem(Vec::new());
    }
    // Postgres offers no TLS on a Unix socket, and libpq asks for none.
    if (is_socket || options.get_host().starts_with('/')) && !address.contains_key("hostaddr") {
        options = options.ssl_mode(PgSslMode::Disable);
    }
    if options.get_application_name().is_none() {
        options = options.application_name(name);
    }
    // PgBouncer refuses `extra_float_digits` as a start-up parameter.
    Ok(options.extra_float_digits(None))
}
