//! Reads numbers as spreadsheets write them: `+5`, `5.00`, `0,5`, `1 000`, `1,500.25` or `1.5E+03`.
//!
//! Whether `2,125` and `1.500` have decimals or thousands depends on the spreadsheet's language.
//! A number that leaves no doubt, such as `2,5`, settles that for its file. Until one does, a point
//! is a decimal mark, as it is to programs, and a comma in that place is refused.

use turnwise::text::excerpt;

/// What a file's numbers have shown so far.
#[derive(Default)]
pub(super) struct Numbers {
    has_decimal_commas: bool,
    has_decimal_points: bool,
    /// The first number whose point was taken for a decimal mark with nothing to show it.
    assumed: Option<String>,
}

impl Numbers {
    /// The number as JSON; `None` if it is no number. In a column of whole ones, a mark before three
    /// digits is always in doubt.
    pub fn read(&mut self, cell: &str, is_whole: bool) -> Result<Option<String>, String> {
        let ungrouped = without_thousands(cell);
        let cell = ungrouped.as_deref().unwrap_or(cell);
        let Some(json) = to_json(cell) else {
            return Ok(None);
        };
        let Some((before, after)) = cell.split_once([',', '.']) else {
            return Ok(Some(json));
        };
        let is_comma = cell.contains(',');
        let could_be_thousands = matches!(before.parse(), Ok(1..=999_u16)) && is_group(after);
        if !could_be_thousands {
            self.note_mark(cell, is_comma)?;
        } else if is_whole {
            return Err(format!(
                "{cell} is ambiguous; write {before}{after} or {before}"
            ));
        } else if is_comma != self.prefers_commas() {
            return Err(format!(
                "{cell} is ambiguous; write {before}{after} or {before}.{after}0"
            ));
        } else if !is_comma && !self.has_decimal_points {
            self.assumed.get_or_insert_with(|| cell.into());
        }
        Ok(Some(json))
    }

    fn prefers_commas(&self) -> bool {
        self.has_decimal_commas && !self.has_decimal_points
    }

    fn note_mark(&mut self, cell: &str, is_comma: bool) -> Result<(), String> {
        self.has_decimal_commas |= is_comma;
        self.has_decimal_points |= !is_comma;
        match &self.assumed {
            Some(assumed) if self.prefers_commas() => Err(format!(
                "{} has a decimal comma, so {assumed} above is ambiguous; \
                 write numbers with no mark between thousands, and one kind of decimal mark",
                excerpt(cell)
            )),
            _ => Ok(()),
        }
    }
}

/// `1500.25` for `1,500.25`: in a number with both marks, the last is the decimal one.
fn without_thousands(cell: &str) -> Option<String> {
    let (whole, fraction) = cell.split_at(cell.rfind([',', '.'])?);
    let separator = if fraction.starts_with(',') { '.' } else { ',' };
    let (_, groups) = whole.split_once(separator)?;
    let is_grouped = groups.split(separator).all(is_group);
    is_grouped.then(|| whole.replace(separator, "") + fraction)
}

fn to_json(cell: &str) -> Option<String> {
    let mut cell = cell.replacen(',', ".", 1);
    let whole = cell.split('.').next().unwrap_or_default();
    if whole.split(char::is_whitespace).skip(1).all(is_group) {
        cell.retain(|c| !c.is_whitespace());
    }
    // Whole numbers first, since a float would round a large id.
    if let Ok(whole) = cell.parse::<i128>() {
        return Some(whole.to_string());
    }
    let number = cell.parse::<f64>().ok().filter(|number| number.is_finite());
    number.map(|number| number.to_string())
}

/// Whether `digits` could follow a thousands separator.
fn is_group(digits: &str) -> bool {
    digits.len() == 3 && digits.bytes().all(|byte| byte.is_ascii_digit())
}
