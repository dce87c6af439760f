//! What the background services have to do, and how they fare.

use std::time::Duration;

use sqlx::Row;

use super::rows::column;
use super::{Result, Tx, sql};
use crate::model::Timestamp;
use crate::model::duration::interval;

/// The work that waits for the services.
pub(crate) struct Due {
    /// The deployment's revision.
    pub revision: i64,
    /// A lease has run out, or a ready task's deadline has passed.
    pub expiries: bool,
    /// A retry is due or has expired.
    pub retries: bool,
    /// An event waits to be published.
    pub events: bool,
    /// A batch has notes to fold, or is marked for review.
    pub batches: bool,
    /// A schedule's tick has come.
    pub schedules: bool,
}

/// One service on one host.
pub(crate) struct ServiceReport {
    pub service: &'static str,
    pub since_success: Option<Duration>,
    pub failure: Option<String>,
}

/// One service on all hosts.
pub(crate) struct ServiceHealth {
    pub service: String,
    pub succeeded_at: Option<Timestamp>,
    /// How many hosts run it now.
    pub hosts: i64,
    /// One of those on which it is failing, and why.
    pub failure: Option<String>,
}

impl Tx<'_> {
    pub async fn due(&mut self) -> Result<Due> {
        let row = self.one(sql!("services/due")).await?;
        Ok(Due {
            revision: row.try_get("revision")?,
            expiries: row.try_get("expiries")?,
            retries: row.try_get("retries")?,
            events: row.try_get("events")?,
            batches: row.try_get("batches")?,
            schedules: row.try_get("schedules")?,
        })
    }

    pub async fn report_services(
        &mut self,
        host: &str,
        running: bool,
        reports: &[ServiceReport],
    ) -> Result<()> {
        let since_success = column(reports, |report| report.since_success.map(interval));
        let query = sql!("services/report")
            .bind("host", host)
            .bind("running", running)
            .bind("services", column(reports, |report| report.service))
            .bind("since_success", since_success)
            .bind(
                "failures",
                column(reports, |report| report.failure.as_deref()),
            );
        self.run(query).await.map(drop)
    }

    /// A host that has not reported for `silence` counts as gone.
    pub async fn service_health(&mut self, silence: Duration) -> Result<Vec<ServiceHealth>> {
        let query = sql!("services/health").bind("silence", interval(silence));
        self.all(query, |row| {
            Ok(ServiceHealth {
                service: row.try_get("service")?,
                succeeded_at: row.try_get("succeeded_at")?,
                hosts: row.try_get("hosts")?,
                failure: row.try_get("failure")?,
            })
        })
        .await
    }
}
