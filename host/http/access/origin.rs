//! Keeps out pages on other sites.
//!
//! Such a page can make an operator's browser send requests here, with the password that the
//! browser remembers. It can also point its own name at this address, which shows in `Host`.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;

use super::forbidden;
use crate::http::problem::Problem;
use crate::model::Invalid;

/// The names, beside loopback's, that a server without tokens answers to.
pub(super) struct AllowedHosts(Vec<String>);

impl AllowedHosts {
    pub fn new(hosts: Vec<String>) -> Result<Self, Invalid> {
        let is_bare = |host: &String| {
            let parsed = host.parse::<Authority>();
            parsed.is_ok_and(|parsed| parsed.host() == host)
        };
        match hosts.iter().find(|host| !is_bare(host)) {
            Some(host) => Err(Invalid::expected(
                "allow_host",
                "a host name without a scheme or a port",
                host,
            )),
            None => Ok(Self(hosts)),
        }
    }

    /// What stands in for a token on a server that has none.
    pub fn check(&self, request: &Request) -> Result<(), Problem> {
        let named = authority(request).parse::<Authority>();
        if !named.is_ok_and(|named| self.contains(named.host())) {
            return Err(forbidden(
                "without tokens, the Host header must be localhost, a loopback address or an allowed host",
            ));
        }
        match origin_is_own(request) {
            Some(false) => Err(forbidden(
                "without tokens, a request from another Origin is refused",
            )),
            Some(true) | None => Ok(()),
        }
    }

    fn contains(&self, host: &str) -> bool {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host.eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|address| address.to_canonical().is_loopback())
            || self.0.iter().any(|own| own.eq_ignore_ascii_case(host))
    }
}

/// Refuses a request unless its browser vouches that one of this server's own pages sent it.
pub(super) fn check_same_origin(request: &Request) -> Result<(), Problem> {
    // The first holds behind a proxy that rewrites `Host`, but is not sent over plain HTTP to a
    // host other than loopback.
    let is_own = match request.headers().get("sec-fetch-site") {
        Some(site) => site == "same-origin",
        None => origin_is_own(request) == Some(true),
    };
    is_own.then_some(()).ok_or_else(|| {
        forbidden(
            "an action must come from the console's own pages, as Sec-Fetch-Site or Origin shows; \
             programs use the routes under /v1",
        )
    })
}

/// Whether `Origin`, if there is one, names the host that the request is addressed to.
fn origin_is_own(request: &Request) -> Option<bool> {
    let origin = request.headers().get(ORIGIN)?.to_str().unwrap_or_default();
    let named = origin.split_once("://").map(|(_, named)| named);
    Some(named.is_some_and(|named| named.eq_ignore_ascii_case(authority(request))))
}

fn authority(request: &Request) -> &str {
    match request.headers().get(HOST) {
        Some(host) => host.to_str().unwrap_or_default(),
        // HTTP/2 names the host in the URI, and a call from within the process names none.
        None => request
            .uri()
            .authority()
            .map_or("localhost", Authority::as_str),
    }
}
