//! Reads a key's controls from text, as flags, forms and the apply file give them.

use crate::model::{CAPS, Invalid, Rate, names};

/// The word that lifts a cap or a rate.
const NONE: &str = "none";

/// A key's weight.
pub fn weight(text: &str) -> Result<u16, Invalid> {
    let weight = text.parse().ok();
    weight
        .filter(|weight| names::WEIGHTS.contains(weight))
        .ok_or_else(|| Invalid::outside("weight", &names::WEIGHTS, text))
}

/// A cap on running tasks, or `none`.
pub fn cap(text: &str) -> Result<Option<u32>, Invalid> {
    match text.parse() {
        Ok(cap) if CAPS.contains(&cap) => Ok(Some(cap)),
        _ if text == NONE => Ok(None),
        _ => {
            let (least, most) = CAPS.into_inner();
            let allowed = format_args!("a whole number from {least} to {most}, or `{NONE}`");
            Err(Invalid::expected("max_running", allowed, text))
        }
    }
}

/// A rate such as `10/s`, or `none`.
pub fn rate(text: &str) -> Result<Option<Rate>, Invalid> {
    (text != NONE).then(|| text.parse()).transpose()
}
