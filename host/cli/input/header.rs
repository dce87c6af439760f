//! Finds a CSV file's header and delimiter among its first lines.

use super::{Kind, Layout};

const DELIMITERS: [u8; 4] = *b",;\t|";

pub(super) struct Header {
    /// Which of the lines it is. Those before it are titles.
    pub index: usize,
    pub delimiter: u8,
    /// Field names by position; empty for a column without a heading.
    pub names: Vec<String>,
}

/// Picks the line and delimiter that show the most known columns; the first wins a tie.
pub(super) fn find(lines: &[String], layout: Layout) -> Option<Header> {
    let declared = lines.first().and_then(|line| declared_delimiter(line));
    let delimiters = declared
        .as_ref()
        .map_or(&DELIMITERS[..], std::slice::from_ref);
    let mut best = (0, None);
    for (index, line) in lines.iter().enumerate() {
        // A row of data may well hold a column's name, but a header holds little else.
        for &delimiter in delimiters {
            let names = names(line, delimiter);
            let is_named = |column: &&(&str, Kind)| names.iter().any(|name| name == column.0);
            let known = layout.columns.iter().filter(is_named).count();
            let named = names.iter().filter(|name| !name.is_empty()).count();
            if known > best.0 && (best.0 == 0 || 2 * known > named) {
                best = (
                    known,
                    Some(Header {
                        index,
                        delimiter,
                        names,
                    }),
                );
            }
        }
    }
    best.1
}

pub(super) fn not_found(layout: Layout) -> String {
    let known: Vec<&str> = layout.columns.iter().map(|(name, _)| *name).collect();
    let mut problem = "expected JSON".to_owned();
    if !known.is_empty() {
        problem += &format!(
            ", or a CSV header with some of the columns {}",
            known.join(", ")
        );
    }
    problem.extend(layout.advice.map(|advice| format!("; {advice}")));
    problem
}

/// Excel's `sep=;` line.
fn declared_delimiter(line: &str) -> Option<u8> {
    match line
        .trim_start_matches('"')
        .as_bytes()
        .split_at_checked(4)?
    {
        (key, [delimiter, ..]) if key.eq_ignore_ascii_case(b"sep=") && delimiter.is_ascii() => {
            Some(*delimiter)
        }
        _ => None,
    }
}

/// No field's name holds a delimiter or a quote, so a plain split is enough.
fn names(line: &str, delimiter: u8) -> Vec<String> {
    line.split(char::from(delimiter)).map(field_name).collect()
}

/// `Fairness Key`, `fairness-key` and `fairnessKey` all name `fairness_key`.
pub(super) fn field_name(heading: &str) -> String {
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '"' | '\u{feff}');
    let mut name = String::new();
    let mut previous = ' ';
    for c in heading.trim_matches(is_padding).chars() {
        let separates = c.is_whitespace() || matches!(c, '-' | '_');
        if (separates || c.is_uppercase() && previous.is_lowercase()) && !name.ends_with('_') {
            name.push('_');
        }
        if !separates {
            name.extend(c.to_lowercase());
        }
        previous = c;
    }
    name
}
