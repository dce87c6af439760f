//! Standard output: JSON Lines for programs, or text for people.
//!
//! Commands print through this module, never with `println!`, so that users' text cannot drive a
//! terminal and a closed pipe is no panic.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use clap::Args;
use comfy_table::{Table, presets};
use serde::Serialize;
use turnwise::text::is_unprintable;
pub use turnwise::text::printable;

/// Whoever was reading standard output has stopped.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct Closed;

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// Print JSON Lines, one object per item, instead of text
    #[arg(long, global = true)]
    pub json: bool,
}

impl Output {
    /// Prints one item: as JSON, or as the line `text`.
    pub fn item(self, item: &impl Serialize, text: impl Display) -> Result<()> {
        if self.json {
            json_line(item)
        } else {
            self.text(text)
        }
    }

    /// Prints a line for people. JSON output leaves it out.
    pub fn text(self, line: impl Display) -> Result<()> {
        if self.json {
            return Ok(());
        }
        write((printable(&line.to_string()) + "\n").as_bytes())
    }

    /// Prints items: each as JSON, or as the rows of a table. No items print nothing.
    pub fn table<T: Serialize, const N: usize>(
        self,
        items: &[T],
        headings: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> Result<()> {
        if self.json {
            return items.iter().try_for_each(json_line);
        }
        self.grid(headings, items.iter().map(row))
    }

    /// Goes on with a [`table`](Self::table), leaving room for its headings but not repeating them.
    pub fn more_rows<T: Serialize, const N: usize>(
        self,
        items: &[T],
        headings: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> Result<()> {
        if self.json {
            return items.iter().try_for_each(json_line);
        }
        let table = lay_out(headings, items.iter().map(row));
        let (_headings, rows) = table.split_once('\n').unwrap_or_default();
        write(rows.as_bytes())
    }

    /// Prints a table for people, of any width. JSON output leaves it out.
    pub fn grid<Row: IntoIterator<Item: Display>>(
        self,
        headings: impl IntoIterator<Item: Display>,
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<()> {
        if self.json {
            return Ok(());
        }
        write(lay_out(headings, rows).as_bytes())
    }
}

/// The lines of a table; none if it has no rows.
fn lay_out<Row: IntoIterator<Item: Display>>(
    headings: impl IntoIterator<Item: Display>,
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_header(cells(headings));
    table.add_rows(rows.into_iter().map(cells));
    if table.is_empty() {
        return String::new();
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt() + "\n"
}

/// How much of a list to print: what the user asked for, or else a screenful for people and
/// everything for programs.
pub struct Listing {
    pub limit: u32,
    is_screenful: bool,
    output: Output,
}

impl Listing {
    pub fn new(limit: Option<u32>, output: Output) -> Self {
        let default = if output.json { u32::MAX } else { 100 };
        Self {
            limit: limit.unwrap_or(default),
            is_screenful: limit.is_none() && !output.json,
            output,
        }
    }

    /// Says so if the list may have been cut without the user's asking.
    pub fn finish(self, shown: usize) -> Result<()> {
        if self.is_screenful && shown == self.limit as usize {
            self.output
                .text(format!("Stopped at {shown}; --limit shows more."))?;
        }
        Ok(())
    }
}

fn cells(row: impl IntoIterator<Item: Display>) -> Vec<String> {
    row.into_iter()
        .map(|cell| printable(&cell.to_string()))
        .collect()
}

/// Prints `item` as one line of JSON, whatever the output mode.
pub fn json_line(item: &impl Serialize) -> Result<()> {
    // A payload is kept as it was given, so it may have line breaks between its tokens.
    let mut line = serde_json::to_string(item)?.replace(['\n', '\r', '\t'], " ");
    if io::stdout().is_terminal() {
        line = printable_json(&line);
    }
    write((line + "\n").as_bytes())
}

/// Prints bytes that hold none of the users' text.
pub fn write(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(Closed.into()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Like [`printable`], but keeps the line breaks.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// The same JSON, with whatever could drive a terminal as an escape.
pub fn printable_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if is_unprintable(c) {
            safe += &format!("\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out_and_other_text_is_kept() {
        assert_eq!(
            printable("é\x1b[2J\n\u{9b}\u{202e}\"日\""),
            r#"é\u{1b}[2J\n\u{9b}\u{202e}"日""#
        );
    }
}
