//! Reads keys and their controls from text, as flags, forms and the apply file give them.

use crate::model::{CAPS, DEFAULT_CLASS, GivenKey, Invalid, KeyCase, Rate, names};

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

/// The class of a task that has this fairness key, which may be blank. The key is folded.
pub fn class(key: &str) -> Result<String, Invalid> {
    match GivenKey::unless_blank(key).map(|key| key.under(KeyCase::Fold)) {
        Some(key) => names::check_key("fairness_key", &key).map(|()| key),
        None => Ok(DEFAULT_CLASS.into()),
    }
}

/// The key that a control is for, which may be `*`. It is folded.
pub fn key(text: &str) -> Result<String, Invalid> {
    let key = GivenKey::new(text).under(KeyCase::Fold);
    names::check_settings_key(&key).map(|()| key)
}
