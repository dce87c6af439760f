use sqlx::ConnectOptions;

use super::*;

fn parse(url: &str, variables: &[(&str, &str)]) -> Result<DatabaseUrl> {
    let variable = |name: &str| variables.iter().find(|(known, _)| *known == name);
    DatabaseUrl::parse(url, &|name| {
        variable(name).map(|(_, value)| value.to_string())
    })
}

fn server(url: &str) -> PgConnectOptions {
    parse(url, &[]).unwrap().servers.remove(0)
}

#[test]
fn each_host_gets_its_port() {
    for (url, expected) in [
        ("postgresql://u@h1:1,h2:2/db", "h1:1 h2:2"),
        ("postgresql://u@[::1]:1,h2:2/db", "::1:1 h2:2"),
        ("postgresql:///db?host=h1,h2&port=7", "h1:7 h2:7"),
        ("postgresql://other:1?host=h1", "h1:1"),
    ] {
        let servers = parse(url, &[]).unwrap().servers;
        let addresses = servers.iter().map(|server| {
            let host = server.get_host().trim_matches(['[', ']']);
            format!("{host}:{}", server.get_port())
        });
        assert_eq!(Vec::from_iter(addresses).join(" "), expected);
    }
}

#[test]
fn a_password_keeps_every_character() {
    for (url, expected) in [
        ("postgres://u:a#b?c@h/db?application_name=x", "a#b?c"),
        ("postgres://u:a@b:c@h", "a@b:c"),
        ("postgres://u:a%2Fb%25@h", "a/b%"),
        ("postgres://h?user=u&password=a+b@c", "a+b@c"),
    ] {
        let server = server(url);
        let written = server.to_url_lossy();
        let password = percent_encoding::percent_decode_str(written.password().unwrap());
        assert_eq!(password.decode_utf8().unwrap(), expected);
        assert_eq!((server.get_username(), server.get_host()), ("u", "h"));
    }
}

#[test]
fn options_may_have_either_kind_of_space() {
    for (written, expected) in [("-c+a%3D1", "-c a=1"), ("-c%20a%3DUTC+3", "-c a=UTC+3")] {
        let server = server(&format!("postgres://h?options={written}"));
        assert!(server.get_options().unwrap().ends_with(expected));
    }
}

#[test]
fn each_way_to_ask_for_tls_gets_it() {
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir(home.path().join(".postgresql")).unwrap();
    std::fs::write(home.path().join(".postgresql/root.crt"), "").unwrap();
    let home = ("HOME", home.path().to_str().unwrap());
    let none = ("", "");
    for (query, variable, expected) in [
        ("ssl=true", none, "Require"),
        ("requiressl=1", none, "Require"),
        ("", ("PGREQUIRESSL", "1"), "Require"),
        ("ssl=true", ("PGSSLMODE", "disable"), "Require"),
        ("sslmode=verify-full&ssl=true", none, "VerifyFull"),
        ("sslmode=require&sslrootcert=ca.pem", none, "VerifyCa"),
        ("sslmode=require", ("PGSSLROOTCERT", "ca.pem"), "VerifyCa"),
        ("sslmode=require", home, "VerifyCa"),
        ("sslrootcert=system", none, "VerifyFull"),
        ("sslmode=allow", none, "Prefer"),
        ("sslmode=require&host=/run", none, "Disable"),
    ] {
        let url = parse(&format!("postgres://h?{query}"), &[variable]).unwrap();
        let mode = url.servers[0].get_ssl_mode();
        assert_eq!(format!("{mode:?}"), expected, "{query}");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name_and_never_quoted() {
    for (query, variable, name) in [
        ("channel_binding=require", "", "channel_binding"),
        ("gssencmode=require", "", "gssencmode"),
        ("require_auth=secret", "", "require_auth"),
        ("sslcrl=secret", "", "sslcrl"),
        ("sslpassword=secret", "", "sslpassword"),
        ("sslmod=secret", "", "sslmod"),
        ("ssl=secret", "", "ssl"),
        ("sslmode=secret", "", "sslmode"),
        ("sslmode=require&sslrootcert=system", "", "verify-full"),
        ("ssl_min_protocol_version=TLSv1.3", "", "ssl_min"),
        ("target_session_attrs=prefer-standby", "", "target_session"),
        ("port=1,2", "", "port"),
        ("port=secret", "", "port"),
        ("connect_timeout=secret", "", "connect_timeout"),
        ("", "PGSSLMODE", "sslmode"),
        ("", "PGCHANNELBINDING", "channel_binding"),
        ("", "PGSERVICE", "service"),
    ] {
        let refusal = parse(&format!("postgres://h?{query}"), &[(variable, "secret")]);
        let refusal = format!("{:#}", refusal.unwrap_err());
        assert!(
            refusal.contains(name) && !refusal.contains("secret"),
            "{refusal}"
        );
    }
}

#[test]
fn what_is_ignored_or_weaker_gets_a_warning() {
    let warnings = |query: &str, variables: &[(&str, &str)]| {
        let url = parse(&format!("postgres://h?{query}"), variables);
        url.unwrap().warnings.concat()
    };
    assert_eq!(
        warnings("schema=public", &[]),
        "has schema, which is ignored"
    );
    assert_eq!(
        warnings("channel_binding=prefer&connect_timeout=3", &[]),
        ""
    );
    let pinned = "sslmode=verify-ca&sslrootcert=ca.pem";
    assert!(warnings(pinned, &[]).contains("SSL_CERT_FILE"));
    assert_eq!(warnings(pinned, &[("SSL_CERT_FILE", "ca.pem")]), "");
}
