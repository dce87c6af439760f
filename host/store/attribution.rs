//! Marks events with the role of whoever caused them.
//!
//! The role goes with the async task into each transaction that it begins, as a local setting, and
//! the column's default reads it there. So a stored function's events are marked like any other.

use crate::model::Role;

tokio::task_local! {
    static ROLE: Role;
}

/// Runs `work` on behalf of `role`. What it spawns, or leaves to a service, is nobody's.
#[cfg(feature = "http")]
pub(crate) async fn attributed_to<T>(role: Role, work: impl Future<Output = T>) -> T {
    ROLE.scope(role, work).await
}

/// What to add to the statements that begin a transaction.
pub(super) fn statement() -> String {
    ROLE.try_with(|role| format!("; SET LOCAL turnwise_request.role = '{role}'"))
        .unwrap_or_default()
}
