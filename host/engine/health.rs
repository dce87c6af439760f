//! Whether this host can do its work now: the quick question, where `doctor` asks the slow ones.

use super::Engine;
use crate::Result;
use crate::model::{Check, Health};

impl Engine {
    /// Checks, for a readiness probe, that the database takes writes and that the services which
    /// this engine has [started](Self::start) work. It costs one short transaction and writes nothing.
    pub async fn health(&self) -> Result<Vec<Check>> {
        let services = match self.0.services.down().join(", ") {
            down if down.is_empty() => Check::new("services", Health::Ok, "none keeps failing"),
            down => {
                let detail = format!("these services keep failing, and the log says why: {down}");
                Check::new("services", Health::Failed, detail)
            }
        };
        Ok(vec![self.check_writes().await?, services])
    }

    pub(super) async fn check_writes(&self) -> Result<Check> {
        Ok(match self.0.store.takes_writes().await? {
            true => Check::new("writes", Health::Ok, "the database takes them"),
            false => {
                let detail = "the database is read-only: a standby, or a primary that was fenced";
                Check::new("writes", Health::Failed, detail)
            }
        })
    }
}
