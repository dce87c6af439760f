//! The rules that an ordering policy's answers must keep. Each gives the answer as the host may use it.

use super::Window;
use crate::policy::MAX_ITEMS;
use crate::policy::calls::each_at_most_once;

pub(super) fn window(window: Window) -> Result<Window, String> {
    match window {
        Window { size: 0, .. } => Err("a window of 0 candidates".into()),
        Window {
            max_batches: Some(0),
            ..
        } => Err("a window of 0 batches".into()),
        _ => Ok(Window {
            size: window.size.min(MAX_ITEMS),
            ..window
        }),
    }
}

pub(super) fn order(order: Vec<u32>, candidates: usize) -> Result<Vec<u32>, String> {
    if order.len() != candidates {
        return Err(format!(
            "{} indexes for {candidates} candidates",
            order.len()
        ));
    }
    each_at_most_once("candidate", order.iter().copied(), candidates)?;
    Ok(order)
}
