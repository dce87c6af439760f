//! The one reader of users' record files: JSON Lines, a JSON array or CSV.
//!
//! The content tells the format and the encoding; the file's name does not matter. Records come
//! one at a time as JSON objects, so memory is bounded by the largest that the caller allows.

mod alias;
mod cell;
mod csv;
mod encoding;
mod header;
mod json;
mod number;
mod record;
#[cfg(test)]
mod tests;
mod text;

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use anyhow::Result;

use self::csv::CsvRecords;
use super::exit::bad_input;
pub use alias::Alias;
pub use cell::Kind;
use json::JsonRecords;
pub use record::{Record, fairness_key, time};
use text::Text;
pub use text::read_text;

/// What the caller expects of a file.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    /// The fields by which a CSV header is recognised, and how to read their cells. Any other
    /// column is passed on as text.
    pub columns: &'a [(&'a str, Kind)],
    pub max_record_bytes: usize,
    /// What to do about a file in which none of the columns is found.
    pub advice: Option<&'a str>,
}

/// The records of a file, in order. The first error is the last item.
pub struct Records(Option<Format>);

enum Format {
    Json(JsonRecords),
    Csv(Box<CsvRecords>),
}

impl Records {
    /// Reads the file at `path`, or standard input if there is none or it is `-`.
    pub fn open(path: Option<&Path>, layout: Layout) -> Result<Self> {
        Self::new(open(path)?, layout)
    }

    pub fn new(source: impl Read + Send + 'static, layout: Layout) -> Result<Self> {
        let mut text = Text::new(source)?;
        Ok(Self(match text.first_visible_byte()? {
            None => None,
            Some(b'{' | b'[') => Some(Format::Json(JsonRecords::new(text, layout))),
            Some(_) => Some(Format::Csv(Box::new(CsvRecords::new(text, layout)?))),
        }))
    }
}

impl Iterator for Records {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = match self.0.as_mut()? {
            Format::Json(records) => records.next(),
            Format::Csv(records) => records.next(),
        };
        if !matches!(next, Ok(Some(_))) {
            self.0 = None;
        }
        next.transpose()
    }
}

fn open(path: Option<&Path>) -> Result<Box<dyn Read + Send>> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else {
        if io::stdin().is_terminal() {
            tracing::info!("reading standard input; end it with Ctrl-D");
        }
        return Ok(Box::new(io::stdin()));
    };
    match File::open(path) {
        Ok(_) if path.is_dir() => Err(bad_input(format!("{} is a folder", path.display()))),
        Ok(file) => Ok(Box::new(file)),
        Err(error) => Err(bad_input(format!(
            "cannot read {}: {error}",
            path.display()
        ))),
    }
}

/// Bad input on a line of a file.
pub fn error_at(line: u64, problem: impl std::fmt::Display) -> anyhow::Error {
    bad_input(format!("line {line}: {problem}"))
}

fn too_large(limit: usize) -> String {
    format!("the record is larger than the limit of {limit} bytes")
}
