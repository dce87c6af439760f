//! Turns a CSV cell, which has no type, into the JSON value that its column calls for.

use serde_json::value::{RawValue, to_raw_value};

use super::record::without_position;

/// How to read the cells of a column.
#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    /// A number that may have a fraction. Anything else is passed on as text, for the caller to refuse.
    Number,
    /// Like `Number`, for a column without fractions: there, `1.000` may well mean a thousand.
    Whole,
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
            Self::Number | Self::Whole => match self.number(cell)? {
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

    /// The JSON form of a number as spreadsheets write it: `+5`, `5.00`, `0,5`, `1 000` or `1.5E+03`.
    fn number(self, cell: &str) -> Result<Option<String>, String> {
        let doubtful_marks: &[char] = if matches!(self, Self::Whole) {
            &[',', '.']
        } else {
            &[',']
        };
        if let Some((whole, rest)) = cell.split_once(doubtful_marks)
            && matches!(whole.parse(), Ok(1..=999_u16))
            && is_group(rest)
        {
            let smaller = match self {
                Self::Whole => whole.to_owned(),
                _ => format!("{whole}.{rest}"),
            };
            return Err(format!(
                "{cell} is ambiguous; write {whole}{rest} or {smaller}"
            ));
        }
        let mut cell = cell.replacen(',', ".", 1);
        let whole = cell.split('.').next().unwrap_or_default();
        if whole.split(char::is_whitespace).skip(1).all(is_group) {
            cell.retain(|c| !c.is_whitespace());
        }
        // Whole numbers first, since a float would round a large id.
        if let Ok(whole) = cell.parse::<i128>() {
            return Ok(Some(whole.to_string()));
        }
        let number = cell.parse::<f64>().ok().filter(|number| number.is_finite());
        Ok(number.map(|number| number.to_string()))
    }
}

/// Whether `digits` could follow a thousands separator.
fn is_group(digits: &str) -> bool {
    digits.len() == 3 && digits.bytes().all(|byte| byte.is_ascii_digit())
}
