//! Turns a CSV cell, which has no type, into the JSON value that its column calls for.

use serde_json::value::{RawValue, to_raw_value};

use super::record::without_position;

/// How to read the cells of a column.
#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    /// A whole or decimal number. Anything else is passed on as text, for the caller to refuse.
    Number,
    /// A JSON array, or words between commas, semicolons or bars.
    List,
    /// Any JSON. Text that does not look like JSON is a string.
    Json,
}

impl Kind {
    /// Reads a trimmed cell that is not empty.
    pub(super) fn read(self, cell: &str) -> Result<Box<RawValue>, String> {
        let as_json = || RawValue::from_string(cell.to_owned());
        match self {
            Self::Number => match number(cell)? {
                Some(digits) => RawValue::from_string(digits),
                None => to_raw_value(cell),
            },
            Self::List if cell.starts_with('[') => as_json(),
            Self::List => {
                let words = cell.split([',', ';', '|']).map(str::trim);
                to_raw_value(&words.filter(|word| !word.is_empty()).collect::<Vec<_>>())
            }
            Self::Json if cell.starts_with(['{', '[']) => as_json(),
            Self::Json => as_json().or_else(|_| to_raw_value(cell)),
            Self::Text => to_raw_value(cell),
        }
        .map_err(|error| format!("invalid JSON: {}", without_position(&error)))
    }
}

/// The JSON form of a number as spreadsheets write it: `+5`, `05`, `5.00`, `0,5` or `1.5E+03`.
fn number(cell: &str) -> Result<Option<String>, String> {
    if let Some((whole, fraction)) = cell.split_once(',') {
        let could_be_thousands = matches!(whole.parse(), Ok(1..=999_u16))
            && fraction.len() == 3
            && fraction.bytes().all(|byte| byte.is_ascii_digit());
        if could_be_thousands {
            return Err(format!(
                "{cell} is ambiguous; write {whole}{fraction} or {whole}.{fraction}"
            ));
        }
    }
    let cell = cell.replacen(',', ".", 1);
    // Whole numbers first, since a float would round a large id.
    if let Ok(whole) = cell.parse::<i128>() {
        return Ok(Some(whole.to_string()));
    }
    let number = cell.parse::<f64>().ok().filter(|number| number.is_finite());
    Ok(number.map(|number| number.to_string()))
}
