//! Tells the database which policies this host runs, and how its services fare.

use std::time::Duration;

use tokio::time::Instant;

use super::runner::{Next, Service};
use crate::deploy::HOST_SILENCE;
use crate::health::Statuses;
use crate::model::HostPolicy;
use crate::{Engine, Result};

/// A host can miss two reports before it counts as gone.
const INTERVAL: Duration = Duration::from_secs(HOST_SILENCE.as_secs() / 3);

pub(super) struct Report {
    statuses: Statuses,
    /// When the last report was made, and the policies in it.
    last: Option<(Instant, Vec<HostPolicy>)>,
}

impl Report {
    pub fn new(statuses: Statuses) -> Self {
        let last = None;
        Self { statuses, last }
    }
}

impl Service for Report {
    const NAME: &'static str = "report";
    const FIRST: Next = Next {
        rest: Duration::ZERO,
        sleep: INTERVAL,
    };

    async fn step(&mut self, engine: &Engine) -> Result<Next> {
        let policies = engine
            .deployment()
            .running(&engine.host_settings().host_name);
        let is_fresh =
            |(at, reported): &(Instant, _)| at.elapsed() < INTERVAL && *reported == policies;
        if !self.last.as_ref().is_some_and(is_fresh) {
            write(engine, &self.statuses, Some(&policies)).await?;
            self.last = Some((Instant::now(), policies));
        }
        Ok(Self::FIRST)
    }
}

/// The last report of a host that shuts down.
pub(super) async fn sign_off(engine: &Engine, statuses: &Statuses) -> Result<()> {
    write(engine, statuses, None).await
}

/// `policies` is `None` for a host that has stopped.
async fn write(
    engine: &Engine,
    statuses: &Statuses,
    policies: Option<&[HostPolicy]>,
) -> Result<()> {
    let host = &engine.host_settings().host_name;
    let mut tx = engine.store().begin().await?;
    tx.report_host(host, policies.unwrap_or_default()).await?;
    tx.report_services(host, policies.is_some(), &statuses.reports())
        .await?;
    Ok(tx.commit().await?)
}
