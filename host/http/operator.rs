//! How a route hands an operator's request to [`admin`](crate::admin).

use std::sync::Arc;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use super::Server;
use super::problem::{Cause, Problem};
use crate::admin::Request;
use crate::model::Role;
use crate::store;

/// A caller that has been admitted. The events that its requests cause carry its role.
pub(super) struct Operator {
    server: Arc<Server>,
    pub role: Role,
}

impl FromRequestParts<Arc<Server>> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Problem> {
        let role = parts.extensions.get().copied();
        let role = role.ok_or_else(|| Problem::new(Cause::Internal, "the caller has no role"))?;
        let server = server.clone();
        Ok(Self { server, role })
    }
}

impl Operator {
    pub async fn send<R: Request>(&self, request: &R) -> Result<Json<R::Reply>, Problem> {
        self.server.send_as(self.role, request).await.map(Json)
    }

    /// Allows the time to compile a component, on top of the request's timeout.
    pub async fn send_compiling<R: Request>(&self, request: &R) -> Result<Json<R::Reply>, Problem> {
        let Server {
            engine, database, ..
        } = &*self.server;
        let compile_time = engine.deployment().sandbox_limits().compile_time;
        let work = database.run_waiting(compile_time, request.run(engine));
        store::attributed_to(self.role, work).await.map(Json)
    }
}
