//! Reads the rows of a CSV file as records.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, BufRead, Cursor, Read};

use anyhow::Result;
use csv::{Reader, ReaderBuilder, StringRecord, Trim};
use turnwise::text::excerpt;

use super::number::Numbers;
use super::{Kind, Layout, Record, Text, error_at, header, too_large};

/// How far down the header may be.
const HEADER_SEARCH_LINES: usize = 30;

pub(super) struct CsvRecords {
    reader: Reader<Lines>,
    columns: Vec<(String, Kind)>,
    row: StringRecord,
    numbers: Numbers,
}

impl CsvRecords {
    pub fn new(text: Text, layout: Layout) -> Result<Self> {
        let first_line = text.line();
        let mut lines = Lines::new(text, layout.max_record_bytes);
        lines
            .look_ahead()
            .map_err(|error| error_at(first_line + lines.ahead.len() as u64, error))?;
        let Some(header) = header::find(lines.ahead.make_contiguous(), layout) else {
            return Err(error_at(first_line, header::not_found(layout)));
        };
        let header_line = first_line + header.index as u64;
        if header.index > 0 {
            tracing::info!("the header is on line {header_line}; skipping the lines above it");
        }
        let mut seen = BTreeSet::new();
        if let Some(name) = header
            .names
            .iter()
            .find(|name| !name.is_empty() && !seen.insert(*name))
        {
            return Err(error_at(
                header_line,
                format!("the column `{}` appears twice", excerpt(name)),
            ));
        }
        lines.ahead.drain(..=header.index);
        lines.line = header_line;

        let column = |name: String| {
            let known = layout.columns.iter().find(|(known, _)| *known == name);
            (name, known.map_or(Kind::Text, |(_, kind)| *kind))
        };
        let reader = ReaderBuilder::new()
            .delimiter(header.delimiter)
            .has_headers(false)
            .flexible(true)
            .trim(Trim::All)
            .from_reader(lines);
        Ok(Self {
            reader,
            columns: header.names.into_iter().map(column).collect(),
            row: StringRecord::new(),
            numbers: Numbers::default(),
        })
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        loop {
            self.reader.get_mut().start_row();
            let outcome = self.reader.read_record(&mut self.row);
            let lines = self.reader.get_ref();
            let line = lines.row_start.unwrap_or(lines.line + 1);
            if !outcome.map_err(|error| error_at(line, error))? {
                return Ok(None);
            }
            // Every line has an end, so only an open quote carries a row to the end of the file.
            if lines.ended {
                return Err(error_at(line, "a quote in this row is never closed"));
            }
            if !self.row.iter().all(str::is_empty) && !self.repeats_header() {
                return self.record(line).map(Some);
            }
        }
    }

    /// Files that were joined together have a header each.
    fn repeats_header(&self) -> bool {
        let names = self.columns.iter().map(|(name, _)| name.as_str());
        self.columns.len() > 1 && self.row.iter().map(header::field_name).eq(names)
    }

    fn record(&mut self, line: u64) -> Result<Record> {
        let mut fields = BTreeMap::new();
        for (index, cell) in self
            .row
            .iter()
            .enumerate()
            .filter(|(_, cell)| !cell.is_empty())
        {
            let Some((name, kind)) = self.columns.get(index).filter(|(name, _)| !name.is_empty())
            else {
                let problem = format!(
                    "column {} holds `{}` but has no heading; put quotes around a value \
                     that contains the delimiter",
                    index + 1,
                    excerpt(cell)
                );
                return Err(error_at(line, problem));
            };
            let value = kind
                .read(cell, &mut self.numbers)
                .map_err(|problem| error_at(line, format!("`{name}`: {problem}")))?;
            fields.insert(name.clone(), value);
        }
        // A short row may be a footer, or the end of a file that was cut off.
        if let Some((name, _)) = self
            .columns
            .iter()
            .skip(self.row.len())
            .find(|(name, _)| !name.is_empty())
        {
            return Err(error_at(
                line,
                format!("the row ends before the column `{}`", excerpt(name)),
            ));
        }
        Ok(Record { line, fields })
    }
}

/// Feeds the parser one line at a time, which tells where each row starts and bounds its size.
struct Lines {
    text: Text,
    max_row_bytes: usize,
    /// Lines that were read in search of the header.
    ahead: VecDeque<String>,
    current: Cursor<String>,
    /// The number of the current line.
    line: u64,
    row_start: Option<u64>,
    row_bytes: usize,
    ended: bool,
}

impl Lines {
    fn new(text: Text, max_row_bytes: usize) -> Self {
        Self {
            text,
            max_row_bytes,
            ahead: VecDeque::new(),
            current: Cursor::default(),
            line: 0,
            row_start: None,
            row_bytes: 0,
            ended: false,
        }
    }

    fn look_ahead(&mut self) -> io::Result<()> {
        let mut bytes = 0;
        while self.ahead.len() < HEADER_SEARCH_LINES && bytes < self.max_row_bytes {
            let Some(line) = self.read_line()? else { break };
            bytes += line.len();
            self.ahead.push_back(line);
        }
        Ok(())
    }

    fn start_row(&mut self) {
        (self.row_start, self.row_bytes) = (None, 0);
    }

    fn read_line(&mut self) -> io::Result<Option<String>> {
        let mut line = Vec::new();
        self.text
            .by_ref()
            .take(self.max_row_bytes as u64 + 1)
            .read_until(b'\n', &mut line)?;
        match line.last() {
            None => return Ok(None),
            Some(_) if line.len() > self.max_row_bytes => return Err(self.too_large()),
            Some(b'\n') => {}
            Some(_) => line.push(b'\n'),
        }
        String::from_utf8(line).map(Some).map_err(io::Error::other)
    }

    fn too_large(&self) -> io::Error {
        io::Error::other(too_large(self.max_row_bytes))
    }
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.fill_buf()?.is_empty() {
            let next = match self.ahead.pop_front() {
                Some(line) => Some(line),
                None => self.read_line()?,
            };
            let Some(line) = next else {
                self.ended = true;
                return Ok(0);
            };
            self.line += 1;
            if line != "\n" || self.row_start.is_some() {
                self.row_start.get_or_insert(self.line);
                self.row_bytes += line.len();
            }
            if self.row_bytes > self.max_row_bytes {
                return Err(self.too_large());
            }
            self.current = Cursor::new(line);
        }
        self.current.read(buffer)
    }
}
