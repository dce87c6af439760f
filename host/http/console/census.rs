//! Keeps pages from waiting for the census of a large deployment.
//!
//! A small one is counted for each page. A large one is counted in the background, while someone
//! looks, and pages show the last count with its time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::admin::console::Census;
use crate::http::Server;
use crate::http::problem::{Cause, Problem};
use crate::locking::lock;

/// The tables of about 30,000 tasks.
const SMALL_BYTES: u64 = 16 << 20;

/// A count is followed by a rest of this many times its length.
const REST_FACTOR: u32 = 20;

/// A count that was due this long ago is not shown, since it would pass for the present.
const OBSOLETE_AFTER: Duration = Duration::from_mins(5);

#[derive(Default)]
pub(super) struct SharedCensus(Arc<Mutex<State>>);

type CensusOrCause = Result<Arc<Census>, Box<str>>;

#[derive(Default)]
struct State {
    /// The latest count, and when the next is due.
    last: Option<(CensusOrCause, Instant)>,
    counting: Option<JoinHandle<()>>,
}

impl SharedCensus {
    /// None until a large deployment's first count has ended.
    pub async fn get(&self, server: &Arc<Server>) -> Result<Option<Arc<Census>>, Problem> {
        if Self::is_small(server).await? {
            let census = server.database.run(Census::take(&server.engine)).await?;
            return Ok(Some(Arc::new(census)));
        }
        let mut state = lock(&self.0);
        state
            .last
            .take_if(|(_, due)| due.elapsed() > OBSOLETE_AFTER);
        let is_due = (state.last.as_ref()).is_none_or(|(_, due)| *due <= Instant::now());
        if is_due && (state.counting.as_ref()).is_none_or(|task| task.is_finished()) {
            state.counting = Some(tokio::spawn(recount(server.clone(), self.0.clone())));
        }
        match &state.last {
            Some((Ok(census), _)) => Ok(Some(census.clone())),
            Some((Err(cause), _)) => Err(Problem::new(
                Cause::Unhealthy,
                format!("the tasks could not be counted: {cause}"),
            )),
            None => Ok(None),
        }
    }

    /// Whether a page can afford to read every live task.
    pub async fn is_small(server: &Server) -> Result<bool, Problem> {
        let bytes = server.database.run(Census::cost(&server.engine)).await?;
        Ok(bytes <= SMALL_BYTES)
    }
}

async fn recount(server: Arc<Server>, state: Arc<Mutex<State>>) {
    let began = Instant::now();
    let counted = server.database.run(Census::take(&server.engine)).await;
    // After an outage, the pages should not stay broken for twenty times its length.
    let rest = began.elapsed() * if counted.is_ok() { REST_FACTOR } else { 1 };
    let counted = counted.map(Arc::new).map_err(|problem| problem.detail);
    lock(&state).last = Some((counted, Instant::now() + rest));
}
