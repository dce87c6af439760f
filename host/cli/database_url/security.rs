//! The parameters that protect a connection. Each is honoured, or refused by name.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::parameters::Parameters;

/// What sqlx cannot do, with the values that ask for nothing more than it does.
const UNSUPPORTED: [(&str, &[&str]); 13] = [
    ("channel_binding", &["disable", "prefer"]),
    ("gssencmode", &["disable", "prefer"]),
    ("requiressl", &["0", "1"]),
    ("sslcertmode", &["allow"]),
    ("sslcompression", &["0", "1"]),
    ("sslnegotiation", &["postgres"]),
    ("sslsni", &["1"]),
    ("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("ssl_max_protocol_version", &["TLSv1.3"]),
    ("require_auth", &[]),
    ("requirepeer", &[]),
    // These name files that may hold any other parameter, or the password.
    ("service", &[]),
    ("passfile", &[]),
];

/// The parameters that sqlx honours.
pub const SUPPORTED: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

/// The files in `~/.postgresql` that libpq uses unless it is given others.
const DEFAULT_FILES: [(&str, &str); 4] = [
    ("sslrootcert", "root.crt"),
    ("sslcrl", "root.crl"),
    ("sslcert", "postgresql.crt"),
    ("sslkey", "postgresql.key"),
];

/// Leaves only [`SUPPORTED`] ones among the parameters, with values that make sqlx do what libpq
/// does. Returns a warning if it comes short of that.
pub fn translate(
    parameters: &mut Parameters,
    variable: &impl Fn(&str) -> Option<String>,
) -> Result<Option<String>> {
    let trusts_system = parameters
        .get("sslrootcert")
        .is_some_and(|roots| roots == "system");
    let mode = match parameters.get("sslmode") {
        Some(mode) => mode.to_ascii_lowercase(),
        None if trusts_system => "verify-full".into(),
        None if parameters.get("requiressl").is_some_and(|on| on == "1") => "require".into(),
        None => "prefer".into(),
    };
    ensure!(
        !trusts_system || mode == "verify-full",
        "has sslrootcert=system, which needs sslmode=verify-full"
    );
    if let Some(home) = variable("HOME").filter(|_| mode == "require" || mode.starts_with("verify"))
    {
        add_default_files(parameters, &Path::new(&home).join(".postgresql"));
    }
    refuse_unsupported(parameters)?;

    let roots = parameters
        .get("sslrootcert")
        .filter(|_| !trusts_system)
        .cloned();
    let mode = match mode.as_str() {
        "require" if roots.is_some() => "verify-ca",
        // sqlx would never try TLS, even with a server that demands it.
        "allow" => "prefer",
        known @ ("disable" | "prefer" | "require" | "verify-ca" | "verify-full") => known,
        _ => bail!(
            "has an sslmode other than disable, allow, prefer, require, verify-ca or verify-full"
        ),
    };
    parameters.insert("sslmode".into(), mode.into());

    // sqlx adds the file to the system's authorities, where libpq trusts the file alone.
    let system_is_narrowed =
        variable("SSL_CERT_FILE") == roots && variable("SSL_CERT_DIR").is_none();
    let trusts_more = mode.starts_with("verify") && roots.is_some() && !system_is_narrowed;
    Ok(trusts_more.then(|| {
        "has sslrootcert, but the system's certificate authorities are trusted too; to trust that \
         file alone, set SSL_CERT_FILE to it and unset SSL_CERT_DIR"
            .into()
    }))
}

fn add_default_files(parameters: &mut Parameters, folder: &Path) {
    for (name, file) in DEFAULT_FILES {
        let path = folder.join(file);
        if path.is_file() {
            let path = path.to_string_lossy().into();
            parameters.entry(name.into()).or_insert(path);
        }
    }
}

fn refuse_unsupported(parameters: &mut Parameters) -> Result<()> {
    for (name, harmless) in UNSUPPORTED {
        match parameters.remove(name) {
            Some(value) if harmless.contains(&value.as_str()) => {}
            Some(_) if harmless.is_empty() => bail!("has {name}, which is not supported"),
            Some(_) => bail!(
                "has {name}, which is supported only as {}",
                harmless.join(" or ")
            ),
            None => {}
        }
    }
    // Such as sslcrl, another driver's sslaccept, or a misspelt sslmode.
    let protects = |name: &str| {
        let name = name.to_ascii_lowercase();
        let words = [
            "ssl", "tls", "cert", "gss", "krb", "auth", "scram", "binding",
        ];
        !name.starts_with("options[") && words.iter().any(|word| name.contains(word))
    };
    let unknown = |name: &&String| protects(name) && !SUPPORTED.contains(&name.as_str());
    match parameters.keys().find(unknown) {
        Some(name) => bail!("has {name}, which is not supported"),
        None => Ok(()),
    }
}
