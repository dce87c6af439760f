//! `turnwise migrate` and `turnwise doctor`

use anyhow::{Result, ensure};
use serde_json::json;
use turnwise::admin::{Doctor, Finding};
use turnwise::{Error, Health};

use super::Globals;
use super::admin::Admin;
use super::exit::describe;

pub async fn migrate(globals: &Globals) -> Result<()> {
    let pool = globals.engine.connect().await?;
    let engine = globals.engine.builder(pool)?.migrate(true).build().await?;
    let schema = engine.schema();
    globals.output.item(
        &json!({"schema": schema}),
        format!("The schema {schema} is up to date."),
    )
}

pub async fn doctor(globals: &Globals) -> Result<()> {
    let findings = match Admin::open(globals).await {
        Ok(admin) => admin.send(&Doctor {}).await?.checks,
        // No engine opens on such a schema, so none can report it.
        Err(error) if matches!(error.downcast_ref(), Some(Error::Schema(_))) => vec![Finding {
            check: "schema".into(),
            status: Health::Failed,
            detail: describe(&error),
        }],
        Err(error) => return Err(error),
    };
    globals
        .output
        .table(&findings, ["CHECK", "STATUS", "DETAIL"], |finding| {
            let status = match finding.status {
                Health::Ok => "ok",
                Health::Failed => "FAILED",
                _ => "warning",
            };
            [
                finding.check.clone(),
                status.to_owned(),
                finding.detail.clone(),
            ]
        })?;
    let failed = findings
        .iter()
        .filter(|finding| finding.status == Health::Failed)
        .count();
    ensure!(failed == 0, "{failed} of the checks failed");
    Ok(())
}
