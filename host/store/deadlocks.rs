//! Repeats work that Postgres has undone to end a deadlock.
//!
//! An application's transaction takes locks in an order of its own, and a unique key can change hands
//! in the middle of a statement, so no order of ours rules every deadlock out.

use crate::Result;

const DEADLOCK_DETECTED: &str = "40P01";

const REPEATS: u32 = 3;

/// `attempt` must be a whole transaction. The other side goes on, so there is no need to pause.
pub(crate) async fn repeat_after_deadlock<T, F: Future<Output = Result<T>>>(
    mut attempt: impl FnMut() -> F,
) -> Result<T> {
    for _ in 0..REPEATS {
        match attempt().await {
            Err(error) if error.has_sqlstate(&[DEADLOCK_DETECTED]) => {}
            outcome => return outcome,
        }
    }
    attempt().await
}
