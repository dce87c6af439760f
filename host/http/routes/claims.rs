//! Claims, and long polls.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{QueuePath, Reply, Shared};
use crate::http::Server;
use crate::http::fields::Field;
use crate::http::problem::{Cause, Problem};
use crate::http::request::{JsonBody, Path};
use crate::model::{Claim, Invalid, Task};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ClaimRequest {
    /// The most tasks to take. Default: 1.
    #[serde(default)]
    #[schema(value_type = Option<u32>, minimum = 1)]
    max: Field,
    /// Take only these types. Default: any.
    #[serde(default)]
    #[schema(value_type = Option<Vec<String>>)]
    types: Field,
    /// What the worker has. A task that requires anything else is left for others.
    #[serde(default)]
    #[schema(value_type = Option<Vec<String>>)]
    capabilities: Field,
    /// How long the worker has before it must send a heartbeat or an outcome. Default: `30s`.
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "30s")]
    lease: Field,
    /// How long to wait if there is nothing to take. Default: `0s`.
    #[serde(default)]
    #[schema(value_type = Option<String>, example = "1s")]
    wait: Field,
    /// While its leases are live, a claim with the same id returns them and takes nothing new.
    #[serde(default)]
    #[schema(value_type = Option<String>, min_length = 1, max_length = 128)]
    request_id: Field,
}

impl ClaimRequest {
    fn read(self, queue: String, server: &Server) -> Result<Claim, Invalid> {
        let wait = self.wait.duration("wait")?.unwrap_or(Duration::ZERO);
        check_wait(wait, server)?;
        let mut claim = Claim::new(queue)
            .max(
                self.max
                    .whole("max", 1..=server.engine.limits().claim_tasks)?
                    .unwrap_or(1),
            )
            .types(self.types.names("types")?)
            .capabilities(self.capabilities.names("capabilities")?)
            .wait(wait);
        if let Some(lease) = self.lease.duration("lease")? {
            claim = claim.lease(lease);
        }
        if let Some(id) = self.request_id.value::<String>("request_id", "a string")? {
            claim = claim.request_id(id);
        }
        Ok(claim)
    }
}

/// Refuses a long poll that is longer than the server allows.
pub(super) fn check_wait(wait: Duration, server: &Server) -> Result<(), Invalid> {
    if wait > server.limits.wait {
        let [longest, wait] = [server.limits.wait, wait].map(humantime::format_duration);
        let allowed = format_args!("at most {longest} (max_wait)");
        return Err(Invalid::expected("wait", allowed, wait));
    }
    Ok(())
}

#[derive(Serialize, ToSchema)]
pub(super) struct Claimed {
    /// In the order in which to start them; empty if there was nothing to take.
    tasks: Vec<Task>,
}

/// Lease tasks
#[utoipa::path(
    post, path = "/v1/queues/{queue}/claims", tag = "work", params(QueuePath),
    request_body = ClaimRequest,
    responses((status = OK, description = "The leased tasks", body = Claimed)),
)]
pub(super) async fn claim(
    State(server): Shared,
    Path(QueuePath { queue }): Path<QueuePath>,
    body: JsonBody,
) -> Reply<Claimed> {
    let claim = body.parse::<ClaimRequest>()?.read(queue, &server)?;
    if server.shutdown.clone().now_or_never().is_some() {
        return Err(Problem::new(
            Cause::Stopping,
            "the server is stopping; try again",
        ));
    }
    // Here, or when the client disconnects, the claim may be dropped: it gives back what it leased.
    let tasks = tokio::select! {
        biased;
        tasks = server.database.run_waiting(claim.wait, server.engine.claim(&claim)) => tasks?,
        () = server.shutdown.clone(), if !claim.wait.is_zero() => Vec::new(),
    };
    server.metrics.claimed.inc_by(tasks.len() as u64);
    Ok(Json(Claimed { tasks }))
}
