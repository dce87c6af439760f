//! Who may call what.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::Method;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::problem::{Cause, Problem};
use crate::model::Invalid;

/// What a route asks of its callers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    Anyone,
    Workers,
    Admins,
    /// Admins, who may give their token as a password. A browser resends a password unasked, so
    /// only a route that changes nothing may accept one.
    AdminsInBrowsers,
}

pub(super) struct Access {
    worker: Option<Token>,
    admin: Option<Token>,
    allowed_hosts: Vec<String>,
}

/// Digests are compared, so that not even a token's length shows in the time taken.
#[derive(PartialEq)]
struct Token([u8; 32]);

impl Token {
    fn new(setting: &str, token: &str) -> Result<Self, Invalid> {
        // One that was read from a file ends in a line break.
        let token = token.trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let problem = "must be one or more ASCII letters, digits and punctuation marks";
            return Err(Invalid::new(setting, problem));
        }
        Ok(Self(Sha256::digest(token).into()))
    }

    fn matches(&self, presented: &[u8]) -> bool {
        self.0.ct_eq(&Sha256::digest(presented)[..]).into()
    }
}

impl Access {
    pub fn new(
        worker: Option<String>,
        admin: Option<String>,
        allowed_hosts: Vec<String>,
    ) -> Result<Self, Invalid> {
        let worker = worker
            .map(|token| Token::new("worker_token", &token))
            .transpose()?;
        let admin = admin
            .map(|token| Token::new("admin_token", &token))
            .transpose()?;
        if worker.is_some() && worker == admin {
            let problem = "must differ from the admin token, or every worker is an admin";
            return Err(Invalid::new("worker_token", problem));
        }
        if let Some(host) = allowed_hosts.iter().find(|host| {
            !host
                .parse::<Authority>()
                .is_ok_and(|parsed| parsed.host() == *host)
        }) {
            return Err(Invalid::expected(
                "allow_host",
                "a host name without a scheme or a port",
                host,
            ));
        }
        Ok(Self {
            worker,
            admin,
            allowed_hosts,
        })
    }

    pub fn check(&self, request: &Request, audience: Audience) -> Result<(), Problem> {
        match (&self.worker, &self.admin) {
            (None, None) => self.check_not_a_foreign_page(request),
            _ if audience == Audience::Anyone => Ok(()),
            _ => self.check_token(request, audience),
        }
    }

    fn check_token(&self, request: &Request, audience: Audience) -> Result<(), Problem> {
        let in_browser = audience == Audience::AdminsInBrowsers;
        let password_allowed =
            in_browser && matches!(*request.method(), Method::GET | Method::HEAD);
        let presented = credential(request, password_allowed).unwrap_or_default();
        let holds = |token: &Option<Token>| {
            token
                .as_ref()
                .is_some_and(|token| token.matches(&presented))
        };
        let (worker, admin) = (holds(&self.worker), holds(&self.admin));
        if admin || (worker && audience == Audience::Workers) {
            Ok(())
        } else if audience != Audience::Workers && self.admin.is_none() && (worker || in_browser) {
            Err(forbidden(
                "this needs the admin token, and the server was started without one",
            ))
        } else if worker && !(in_browser && credential(request, false).is_none()) {
            Err(forbidden(
                "this needs the admin token, not the worker token",
            ))
        } else if in_browser {
            // Also for a worker's password: after a 403, a browser would never ask for another.
            Err(Problem::unauthorized(
                r#"Basic realm="Turnwise", charset="UTF-8""#,
                "give the admin token as the password, with any user name, or as a bearer token",
            ))
        } else {
            Err(Problem::unauthorized(
                r#"Bearer realm="Turnwise""#,
                "send a valid token in the header `Authorization: Bearer TOKEN`",
            ))
        }
    }

    /// A page elsewhere can make the operator's browser send requests here, which carry its Origin;
    /// or point its own name at this address, which shows in Host.
    fn check_not_a_foreign_page(&self, request: &Request) -> Result<(), Problem> {
        let headers = request.headers();
        let authority = match headers.get(HOST) {
            Some(host) => host.to_str().unwrap_or_default(),
            // HTTP/2 names the host in the URI, and a call from within the process names none.
            None => request
                .uri()
                .authority()
                .map_or("localhost", Authority::as_str),
        };
        if !authority
            .parse::<Authority>()
            .is_ok_and(|parsed| self.is_own(parsed.host()))
        {
            return Err(forbidden(
                "without tokens, the Host header must be localhost, a loopback address or an allowed host",
            ));
        }
        let same_origin = |origin: &str| {
            origin
                .split_once("://")
                .is_some_and(|(_, named)| named.eq_ignore_ascii_case(authority))
        };
        match headers.get(ORIGIN) {
            Some(origin) if !origin.to_str().is_ok_and(same_origin) => Err(forbidden(
                "without tokens, a request from another Origin is refused",
            )),
            _ => Ok(()),
        }
    }

    fn is_own(&self, host: &str) -> bool {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host.eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|address| address.to_canonical().is_loopback())
            || self
                .allowed_hosts
                .iter()
                .any(|allowed| allowed.eq_ignore_ascii_case(host))
    }
}

fn credential(request: &Request, password_allowed: bool) -> Option<Vec<u8>> {
    let (scheme, value) = request
        .headers()
        .get(AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.trim().into());
    }
    if !(password_allowed && scheme.eq_ignore_ascii_case("basic")) {
        return None;
    }
    let pair = BASE64_STANDARD.decode(value.trim()).ok()?;
    pair.splitn(2, |byte| *byte == b':').nth(1).map(Vec::from)
}

fn forbidden(detail: &str) -> Problem {
    Problem::new(Cause::Forbidden, detail)
}
