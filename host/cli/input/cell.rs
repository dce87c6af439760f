//! Turns a CSV cell, which has no type, into the JSON value that its column calls for.

use serde_json::value::{RawValue, to_raw_value};
use turnwise::text::excerpt;

use super::number::Numbers;
use super::record::without_position;

/// How to read the cells of a column.
#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Text,
    /// A number that may have a fraction. Anything else is passed on as text, for the caller to refuse.
    Number,
    /// Like `Number`, for a column without fractions: there, `1.000` may well mean a thousand.
    Whole,
    /// An array as JSON, Postgres or Python writes it, or words between commas, semicolons or bars.
    List,
    /// Any JSON. Text that does not look like JSON is a string.
    Json,
    /// True or false, as a spreadsheet, Postgres or Python writes it.
    Flag,
}

impl Kind {
    /// Reads a trimmed cell that is not empty.
    pub(super) fn read(self, cell: &str, numbers: &mut Numbers) -> Result<Box<RawValue>, String> {
        let as_json = || RawValue::from_string(cell.to_owned());
        match self {
            Self::Number | Self::Whole => match numbers.read(cell, matches!(self, Self::Whole))? {
                Some(digits) => RawValue::from_string(digits),
                None => to_raw_value(cell),
            },
            Self::List if cell.starts_with('{') || cell.starts_with("['") => {
                to_raw_value(&array_items(cell)?)
            }
            Self::List if cell.starts_with('[') => as_json(),
            Self::List => {
                let words = cell.split([',', ';', '|']).map(str::trim);
                to_raw_value(&words.filter(|word| !word.is_empty()).collect::<Vec<_>>())
            }
            Self::Json if cell.starts_with(['{', '[']) => as_json(),
            Self::Json => as_json().or_else(|_| to_raw_value(cell)),
            Self::Flag => match cell.to_ascii_lowercase().as_str() {
                "true" | "t" | "yes" | "1" => to_raw_value(&true),
                "false" | "f" | "no" | "0" => to_raw_value(&false),
                _ => to_raw_value(cell),
            },
            Self::Text => to_raw_value(cell),
        }
        .map_err(|error| format!("invalid JSON: {}", without_position(&error)))
    }
}

/// The items of Postgres's `{gpu,"eu west"}` or Python's `['gpu', 'eu west']`. Within the brackets,
/// each is a row of CSV.
fn array_items(cell: &str) -> Result<Vec<String>, String> {
    let refusal = || {
        format!(
            "expected a list of names such as {{gpu,eu}}, got `{}`",
            excerpt(cell)
        )
    };
    let within = |open, close| cell.strip_prefix(open)?.strip_suffix(close);
    let row = within('{', '}').or(within('[', ']')).ok_or_else(refusal)?;
    let (quote, row) = match row.starts_with('\'') {
        true => (b'\'', row.replace("', '", "','")),
        false => (b'"', row.to_owned()),
    };
    // Postgres quotes a name that holds a brace or spells NULL, so these are no names. Nor are the
    // members of a JSON object.
    if row.starts_with('{') || row.contains("\":") || row.split(',').any(|item| item == "NULL") {
        return Err(refusal());
    }
    let items = csv::ReaderBuilder::new()
        .has_headers(false)
        .quote(quote)
        .escape(Some(b'\\'))
        .trim(csv::Trim::All)
        .from_reader(row.as_bytes())
        .into_deserialize()
        .next();
    items.unwrap_or(Ok(Vec::new())).map_err(|_| refusal())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_reads_as_postgres_and_python_print_it() {
        for (cell, json) in [
            ("{}", "[]"),
            ("{gpu}", r#"["gpu"]"#),
            (
                r#"{gpu,"eu west","a\"b\\c","NULL",x|y}"#,
                r#"["gpu","eu west","a\"b\\c","NULL","x|y"]"#,
            ),
            ("['gpu', 'eu west']", r#"["gpu","eu west"]"#),
            ("{'gpu'}", r#"["gpu"]"#),
        ] {
            assert_eq!(
                Kind::List
                    .read(cell, &mut Numbers::default())
                    .unwrap()
                    .get(),
                json
            );
        }
        for cell in ["{gpu", "{gpu,NULL}", "{{a},{b}}", r#"{"gpu": true}"#] {
            let error = Kind::List.read(cell, &mut Numbers::default()).unwrap_err();
            assert!(error.starts_with("expected a list"), "{cell}: {error}");
        }
    }
}
