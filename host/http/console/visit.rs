//! One request to the console: who asks, and with which fields.

use std::str::FromStr;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::http::request::Parts;
use tokio::time::timeout;

use super::Memory;
use super::census::SharedCensus;
use super::link::Link;
use crate::Engine;
use crate::admin::Request;
use crate::admin::console::Census;
use crate::http::Server;
use crate::http::access::Role;
use crate::http::problem::{Cause, Problem};
use crate::model::{Invalid, Timestamp};

/// Room for a config or a schedule's task.
const LARGEST_FORM: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Visit {
    server: Arc<Server>,
    pub memory: Arc<Memory>,
    pub role: Role,
    /// The fields of the query and the form together.
    pub here: Link,
}

impl Visit {
    pub fn new(
        server: Arc<Server>,
        memory: Arc<Memory>,
        role: Role,
        name: &'static str,
        head: &Parts,
    ) -> Self {
        let mut here = Link::to(name);
        here.read(head.uri.query().unwrap_or_default().as_bytes());
        Self {
            server,
            memory,
            role,
            here,
        }
    }

    /// Refuses a field that is not `known` or is repeated: to pass over it would widen a filter.
    pub async fn read_form(&mut self, body: Body, known: &[&str]) -> Result<(), Problem> {
        let form = timeout(self.server.limits.timeout, to_bytes(body, LARGEST_FORM)).await;
        let form = form.map_err(|_| Problem::new(Cause::BodyTooSlow, "the form did not arrive"))?;
        let form = form.map_err(|error| Problem::malformed(format!("the form: {error}")))?;
        self.here.read(&form);
        // Links gain fields in mail and chat, and a page that takes none cannot mistake them.
        if known.is_empty() {
            return Ok(());
        }
        for (place, name) in self.here.field_names().enumerate() {
            if !known.contains(&name) {
                let problem = format!("there is no such field here, only {}", known.join(", "));
                return Err(Invalid::new(name, problem).into());
            }
            if self.here.field_names().take(place).any(|it| it == name) {
                return Err(Invalid::new(name, "is given twice").into());
            }
        }
        Ok(())
    }

    pub fn may_act(&self) -> bool {
        self.role == Role::Admin
    }

    pub fn text(&self, field: &str) -> Option<String> {
        self.here.get(field).map(Into::into)
    }

    pub fn required(&self, field: &str) -> Result<String, Invalid> {
        self.text(field).ok_or_else(|| missing(field))
    }

    pub fn parse_with<T>(
        &self,
        field: &str,
        parse: impl FnOnce(&str) -> Result<T, Invalid>,
    ) -> Result<Option<T>, Invalid> {
        let parsed = self.here.get(field).map(|text| parse(text.trim()));
        parsed
            .transpose()
            .map_err(|invalid| Invalid::new(field, invalid.problem))
    }

    pub fn parse<T: FromStr<Err = Invalid>>(&self, field: &str) -> Result<Option<T>, Invalid> {
        self.parse_with(field, str::parse)
    }

    pub fn number<T: FromStr>(&self, field: &str) -> Result<Option<T>, Invalid> {
        self.parse_as(field, "a whole number")
    }

    pub fn flag(&self, field: &str) -> Result<Option<bool>, Invalid> {
        self.parse_as(field, "true or false")
    }

    pub fn id(&self) -> Result<i64, Invalid> {
        self.number("id")?.ok_or_else(|| missing("id"))
    }

    fn parse_as<T: FromStr>(&self, field: &str, allowed: &str) -> Result<Option<T>, Invalid> {
        self.parse_with(field, |text| {
            text.parse()
                .map_err(|_| Invalid::expected(field, allowed, text))
        })
    }

    pub fn engine(&self) -> &Engine {
        &self.server.engine
    }

    /// Runs `work`, unless the database is down or takes too long.
    pub async fn read<T>(
        &self,
        work: impl Future<Output = crate::Result<T>>,
    ) -> Result<T, Problem> {
        self.server.database.run(work).await
    }

    pub async fn send<R: Request>(&self, request: &R) -> Result<R::Reply, Problem> {
        self.server.send_as(self.role, request).await
    }

    pub async fn now(&self) -> Result<Timestamp, Problem> {
        self.read(self.engine().now()).await
    }

    pub async fn census(&self) -> Result<Option<Arc<Census>>, Problem> {
        self.memory.census.get(&self.server).await
    }

    pub async fn deployment_is_small(&self) -> Result<bool, Problem> {
        SharedCensus::is_small(&self.server).await
    }
}

pub(super) fn missing(field: &str) -> Invalid {
    Invalid::new(field, "is required")
}
