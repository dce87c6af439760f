//! Whole numbers in JSON.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::Invalid;

/// No float is involved, since one would round a large id.
pub(crate) fn parse_whole<T: FromStr + PartialOrd + Display>(
    field: &str,
    range: RangeInclusive<T>,
    json: &str,
) -> Result<T, Invalid> {
    let digits = without_zero_fraction(json);
    let number = digits.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| Invalid::outside(field, &range, json))
}

/// `3` for `3.0`, as data frames write a column that has gaps.
pub(super) fn without_zero_fraction(json: &str) -> &str {
    json.trim_end_matches('0').strip_suffix('.').unwrap_or(json)
}
