//! A connection URL as libpq splits it: into named parameters, with variables for those it lacks.
//!
//! A general URL parser differs. It takes no list of hosts, ends a password at `#` or `?`, and reads
//! `+` as a space.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use percent_encoding::percent_decode_str;

const FORM: &str = "must look like postgres://user:password@host:5432/database, with special \
                    characters in the password percent-encoded";

/// The variables of libpq that choose the server or protect the connection. sqlx reads the others.
const VARIABLES: [(&str, &str); 21] = [
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("hostaddr", "PGHOSTADDR"),
    ("service", "PGSERVICE"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("sslmode", "PGSSLMODE"),
    ("requiressl", "PGREQUIRESSL"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("gssencmode", "PGGSSENCMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
];

/// Values by libpq's names. None is empty, since libpq takes an empty one for none.
pub type Parameters = BTreeMap<String, String>;

pub fn read(url: &str, variable: &impl Fn(&str) -> Option<String>) -> Result<Parameters> {
    let mut parameters = split(url.trim())?;
    for (name, variable_name) in VARIABLES {
        if let Some(value) = variable(variable_name) {
            parameters.entry(name.into()).or_insert(value);
        }
    }
    parameters.retain(|_, value| !value.is_empty());
    Ok(parameters)
}

fn split(url: &str) -> Result<Parameters> {
    let rest = (url.strip_prefix("postgres://"))
        .or_else(|| url.strip_prefix("postgresql://"))
        .ok_or(anyhow!(FORM))?;
    let (login, rest) = split_login(rest);
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    // A bare `/` ends the login early, and the password would be shown as a host and a database.
    if login.is_empty() && servers.contains(':') && database.contains('@') {
        bail!(FORM);
    }
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(split_server).unzip();

    let mut parameters = Parameters::new();
    for (name, value) in [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports.join(",")),
        ("dbname", database),
    ] {
        if !value.is_empty() {
            parameters.insert(name.into(), decode(value)?);
        }
    }
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        add(&mut parameters, &decode(name)?, value)?;
    }
    Ok(parameters)
}

/// The login ends at the last `@` before the path, unless that is in a parameter's value.
fn split_login(rest: &str) -> (&str, &str) {
    let path = rest.find('/').unwrap_or(rest.len());
    let query = rest.find('?').filter(|start| {
        let name = rest[start + 1..].split_once('=').map(|(name, _)| name);
        name.is_some_and(|name| !name.contains('@'))
    });
    match rest[..query.map_or(path, |query| query.min(path))].rfind('@') {
        Some(end) => (&rest[..end], &rest[end + 1..]),
        None => ("", rest),
    }
}

fn split_server(server: &str) -> (&str, &str) {
    match server
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
    {
        Some((address, port)) => (address, port.strip_prefix(':').unwrap_or(port)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

/// Adds a parameter of the query, under libpq's name if it has another driver's.
fn add(parameters: &mut Parameters, name: &str, encoded: &str) -> Result<()> {
    let mut value = decode(encoded)?;
    let name = match (name, value.as_str()) {
        ("ssl", "true" | "1") | ("requiressl", "1") => {
            // Where libpq would let this weaken an earlier `verify-full`, the stricter stands.
            if parameters
                .get("sslmode")
                .is_some_and(|mode| mode.starts_with("verify"))
            {
                return Ok(());
            }
            value = "require".into();
            "sslmode"
        }
        ("ssl", "false" | "0") => return Ok(()),
        ("ssl-mode", _) => "sslmode",
        ("ssl-root-cert" | "ssl-ca", _) => "sslrootcert",
        ("ssl-cert", _) => "sslcert",
        ("ssl-key", _) => "sslkey",
        ("options", _) => {
            // `-c+name%3Dvalue`, as a form encoder writes it, has no other meaning.
            if !value.contains(' ') {
                value = decode(&encoded.replace('+', " "))?;
            }
            if let Some(earlier) = parameters.get(name) {
                value = format!("{earlier} {value}");
            }
            name
        }
        _ => name,
    };
    parameters.insert(name.into(), value);
    Ok(())
}

fn decode(text: &str) -> Result<String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into()),
        _ => bail!("holds a percent-encoded byte that is not text in UTF-8"),
    }
}
