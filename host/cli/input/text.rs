//! A file as the parsers read it: UTF-8 with `\n` line ends, and a count of the lines.

use std::io::{self, BufRead, Read};
use std::path::Path;

use anyhow::Result;

use super::encoding::{Utf8Reader, first_four_bytes};
use super::error_at;
use crate::cli::exit::bad_input;

/// More white space than this at the start of a line is dropped, so that it cannot fill the memory.
const MAX_INDENT_BYTES: usize = 16 * 1024;

/// Files that people mistake for text, by how they begin.
const NOT_TEXT: [(&[u8], &str); 5] = [
    (
        b"PK\x03\x04",
        "this is a workbook or a ZIP archive; save it as CSV",
    ),
    (
        b"\xd0\xcf\x11\xe0",
        "this is an Excel workbook; save it as CSV",
    ),
    (
        b"\x1f\x8b",
        "this file is compressed; pipe it through `gunzip -c`",
    ),
    (b"\xff\xfe\0\0", "this is UTF-32; save it as UTF-8"),
    (b"\0\0\xfe\xff", "this is UTF-32; save it as UTF-8"),
];

/// Reads a whole document, such as a TOML file, of at most `limit` bytes.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    let mut text = Text::new(super::open(Some(path))?)?;
    let mut bytes = Vec::new();
    let outcome = text.by_ref().take(limit as u64 + 1).read_to_end(&mut bytes);
    if outcome.map_err(|error| error_at(text.line(), error))? > limit {
        return Err(bad_input(format!(
            "the file is larger than the limit of {limit} bytes"
        )));
    }
    Ok(String::from_utf8(bytes)?)
}

pub(super) struct Text {
    source: Utf8Reader,
    /// Remembered, because a terminal reports its end once and then waits for more.
    ended: bool,
    after_carriage_return: bool,
    decoded: Vec<u8>,
    position: usize,
    line: u64,
}

impl Text {
    pub fn new(mut source: impl Read + Send + 'static) -> Result<Self> {
        let start = first_four_bytes(&mut source).map_err(|error| error_at(1, error))?;
        if let Some((_, advice)) = NOT_TEXT.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(bad_input(advice));
        }
        Ok(Self {
            source: Utf8Reader::new(&start, source),
            ended: false,
            after_carriage_return: false,
            decoded: Vec::new(),
            position: 0,
            line: 1,
        })
    }

    /// The line that the next byte is on.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Skips blank lines and returns the first byte that is not white space. What precedes it on
    /// its line stays unread, since a leading tab is an empty column.
    pub fn first_visible_byte(&mut self) -> Result<Option<u8>> {
        loop {
            let unread = &self.decoded[self.position..];
            let blank = unread
                .iter()
                .take_while(|byte| byte.is_ascii_whitespace())
                .count();
            let visible = unread.get(blank).copied();
            match unread[..blank].iter().rposition(|&byte| byte == b'\n') {
                Some(line_end) => self.consume(line_end + 1),
                None if blank > MAX_INDENT_BYTES => self.consume(blank),
                None => {}
            }
            if visible.is_some() || !self.read_more().map_err(|e| error_at(self.line, e))? {
                return Ok(visible);
            }
        }
    }

    /// Skips white space, and the byte order marks inside files that were joined together.
    pub fn skip_white_space(&mut self) -> io::Result<Option<u8>> {
        loop {
            match *self.fill_buf()? {
                [0xef, 0xbb, 0xbf, ..] => self.consume(3),
                [byte, ..] if byte.is_ascii_whitespace() => self.consume(1),
                [byte, ..] => return Ok(Some(byte)),
                [] => return Ok(None),
            }
        }
    }

    /// Adds to the unread text, or returns false at the end of the file.
    fn read_more(&mut self) -> io::Result<bool> {
        if self.ended {
            return Ok(false);
        }
        let piece = self.source.next_piece(self.line)?;
        self.ended = piece.is_empty();
        self.decoded.drain(..self.position);
        self.position = 0;
        for byte in piece {
            match byte {
                b'\n' if self.after_carriage_return => {}
                b'\r' => self.decoded.push(b'\n'),
                _ => self.decoded.push(byte),
            }
            self.after_carriage_return = byte == b'\r';
        }
        Ok(true)
    }
}

impl BufRead for Text {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.position == self.decoded.len() && self.read_more()? {}
        Ok(&self.decoded[self.position..])
    }

    fn consume(&mut self, length: usize) {
        for &byte in &self.decoded[self.position..self.position + length] {
            self.line += u64::from(byte == b'\n');
        }
        self.position += length;
    }
}

impl Read for Text {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
