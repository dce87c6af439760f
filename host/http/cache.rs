//! Shares an answer among requests, where working it out reads every live task.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::Result;

/// An answer this quick is not kept, so a small deployment's figures are always current.
const CHEAP: Duration = Duration::from_millis(100);

/// A slower one is kept for this many times the excess, so a large deployment spends a small part
/// of one connection on being watched.
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_mins(1);

/// A value and when it goes stale. One caller renews it while the others wait.
pub(super) struct Cached<T>(Mutex<Option<(Arc<T>, Instant)>>);

impl<T> Cached<T> {
    pub async fn get_or(&self, renew: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let mut kept = self.0.lock().await;
        let started = Instant::now();
        if let Some((value, stale_at)) = &*kept
            && started < *stale_at
        {
            return Ok(value.clone());
        }
        let value = Arc::new(renew.await?);
        let rest = (started.elapsed().saturating_sub(CHEAP) * REST_FACTOR).min(LONGEST_REST);
        *kept = Some((value.clone(), Instant::now() + rest));
        Ok(value)
    }
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_slow_answer_is_shared_and_a_failure_is_not() {
        let cached = Cached::default();
        assert!(
            cached
                .get_or(async { Err(crate::Error::NotFound(1)) })
                .await
                .is_err()
        );
        let slowly = |value| async move {
            tokio::time::sleep(Duration::from_millis(200)).await;
            Ok(value)
        };
        let (first, second) =
            tokio::join!(biased; cached.get_or(slowly(1)), cached.get_or(slowly(2)));
        assert_eq!((*first.unwrap(), *second.unwrap()), (1, 1));
    }
}
