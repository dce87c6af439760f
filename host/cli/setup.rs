//! `turnwise migrate` and `turnwise doctor`

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;
use turnwise::{Check, Error, Health};

use super::Globals;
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

/// A [`Check`], or the failure that kept the engine from making any.
#[derive(Serialize)]
struct Finding {
    check: &'static str,
    status: Health,
    detail: String,
}

pub async fn doctor(globals: &Globals) -> Result<()> {
    let findings = match globals.engine.open().await {
        Ok(engine) => {
            let finding = |Check {
                               check,
                               status,
                               detail,
                               ..
                           }| Finding {
                check,
                status,
                detail,
            };
            engine.doctor().await?.into_iter().map(finding).collect()
        }
        Err(error) => match error.downcast_ref() {
            Some(Error::Schema(_)) => {
                vec![Finding {
                    check: "schema",
                    status: Health::Failed,
                    detail: describe(&error),
                }]
            }
            _ => return Err(error),
        },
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
                finding.check.to_owned(),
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
