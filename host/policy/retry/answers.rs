//! The rule that a retry policy's answer must keep.

use super::Verdict;

pub(super) fn verdicts(verdicts: Vec<Verdict>, failures: usize) -> Result<Vec<Verdict>, String> {
    if verdicts.len() != failures {
        return Err(format!(
            "{} verdicts for {failures} failures",
            verdicts.len()
        ));
    }
    Ok(verdicts)
}
