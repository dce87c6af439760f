//! What the flows of one queue have used of their caps.

use std::collections::HashMap;

/// Running tasks by key and flow, of the flows that have a cap and have been looked at.
#[derive(Debug, Default)]
pub(crate) struct FlowCounts(HashMap<String, HashMap<String, u32>>);

impl FlowCounts {
    pub fn running(&self, key: &str, flow: &str) -> u32 {
        let count = self.0.get(key).and_then(|flows| flows.get(flow));
        count.copied().unwrap_or(0)
    }

    /// The flow's count, which is `stored` if this is the first look at it.
    pub fn entry(&mut self, key: &str, flow: &str, stored: u32) -> &mut u32 {
        let flows = self.0.entry(key.into()).or_default();
        flows.entry(flow.into()).or_insert(stored)
    }

    pub fn count_down(&mut self, key: &str, flow: &str) {
        if let Some(count) = self.0.get_mut(key).and_then(|flows| flows.get_mut(flow)) {
            *count = count.saturating_sub(1);
        }
    }
}
