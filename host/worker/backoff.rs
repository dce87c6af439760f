use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(50);
const LONGEST: Duration = Duration::from_secs(2);

/// Pauses that double while the database keeps failing.
#[derive(Default)]
pub(super) struct Backoff(Duration);

impl Backoff {
    pub async fn pause(&mut self) {
        self.0 = (self.0 * 2).clamp(SHORTEST, LONGEST);
        tokio::time::sleep(self.0).await;
    }
}
