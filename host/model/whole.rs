//! Whole numbers in JSON.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::Invalid;

/// Takes `3.0` too, as data frames write a column that has gaps. No float is involved, since one
/// would round a large id.
pub(crate) fn parse_whole<T: FromStr + PartialOrd + Display>(
    field: &str,
    range: RangeInclusive<T>,
    json: &str,
) -> Result<T, Invalid> {
    let digits = json.trim_end_matches('0').strip_suffix('.').unwrap_or(json);
    let number = digits.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| Invalid::outside(field, &range, json))
}
