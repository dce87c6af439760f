//! Who may call what. A token gives its holder a [`Role`], and each route has an [`Audience`].

mod origin;
mod tokens;

use axum::extract::Request;
use axum::http::Method;

use super::problem::{Cause, Problem};
use crate::model::Invalid;
pub(super) use crate::model::Role;
use origin::AllowedHosts;
use tokens::{Credential, Tokens};

/// What a route asks of its callers. An admin may call any route, and a viewer any that only reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    Anyone,
    Workers,
    Admins,
    /// Admins, who may give their token as a password. A browser resends a password unasked, so an
    /// action must also prove that it comes from this server's own pages.
    AdminsInBrowsers,
}

pub(super) struct Access {
    tokens: Tokens,
    allowed_hosts: AllowedHosts,
}

impl Access {
    pub fn new(tokens: &[(Role, Option<String>)], hosts: Vec<String>) -> Result<Self, Invalid> {
        Ok(Self {
            tokens: Tokens::new(tokens)?,
            allowed_hosts: AllowedHosts::new(hosts)?,
        })
    }

    /// The caller's role, unless the route asks for none.
    pub fn admit(&self, request: &Request, audience: Audience) -> Result<Option<Role>, Problem> {
        let only_reads = matches!(*request.method(), Method::GET | Method::HEAD);
        // Before the token, so that a foreign page cannot even make the browser ask for it.
        if audience == Audience::AdminsInBrowsers && !only_reads {
            origin::check_same_origin(request)?;
        }
        if self.tokens.is_empty() {
            self.allowed_hosts.check(request)?;
            return Ok(Some(Role::Admin));
        }
        if audience == Audience::Anyone {
            return Ok(None);
        }
        match self.role(request, audience) {
            Some(Role::Admin) => Ok(Some(Role::Admin)),
            Some(Role::Viewer) if only_reads => Ok(Some(Role::Viewer)),
            Some(Role::Worker) if audience == Audience::Workers => Ok(Some(Role::Worker)),
            role => Err(self.refusal(role, audience, only_reads)),
        }
    }

    fn role(&self, request: &Request, audience: Audience) -> Option<Role> {
        let credential = Credential::read(request.headers())?;
        let role = self.tokens.role_of(&credential)?;
        // A worker's password counts as a wrong one: after a 403, a browser never asks for another.
        let may_be_password = audience == Audience::AdminsInBrowsers && role != Role::Worker;
        (may_be_password || !credential.is_password).then_some(role)
    }

    fn refusal(&self, role: Option<Role>, audience: Audience, only_reads: bool) -> Problem {
        let in_browser = audience == Audience::AdminsInBrowsers;
        let some_token_would_do =
            self.tokens.has_any(Role::Admin) || (only_reads && self.tokens.has_any(Role::Viewer));
        match role {
            Some(Role::Viewer) => forbidden("the viewer token only reads, and changes nothing"),
            _ if !some_token_would_do && (role.is_some() || in_browser) => {
                forbidden("this needs the admin token, and the server was started without one")
            }
            Some(_) => forbidden("this needs the admin token, not the worker token"),
            None if in_browser => Problem::unauthorized(
                r#"Basic realm="Turnwise", charset="UTF-8""#,
                "give the admin token or the viewer token as the password, with any user name, \
                 or as a bearer token",
            ),
            None => Problem::unauthorized(
                r#"Bearer realm="Turnwise""#,
                "send a valid token in the header `Authorization: Bearer TOKEN`",
            ),
        }
    }
}

fn forbidden(detail: &str) -> Problem {
    Problem::new(Cause::Forbidden, detail)
}
