//! Decodes a file, however it was saved, to UTF-8 with `\n` line ends.

use std::io::{self, BufRead, ErrorKind, Read};
use std::path::Path;

use anyhow::Result;
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::error_at;
use crate::cli::exit::bad_input;

const CHUNK: usize = 16 * 1024;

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
    source: Box<dyn Read + Send>,
    source_ended: bool,
    undecoded: Vec<u8>,
    /// `None` while the file has been ASCII, which does not tell its encoding.
    decoder: Option<Decoder>,
    /// What follows the decoded text, once that is known.
    end: Option<End>,
    after_carriage_return: bool,
    decoded: Vec<u8>,
    position: usize,
    line: u64,
}

#[derive(Clone, Copy)]
enum End {
    OfFile,
    Malformed(&'static Encoding),
}

impl Text {
    pub fn new(mut source: impl Read + Send + 'static) -> Result<Self> {
        let mut start = Vec::new();
        source
            .by_ref()
            .take(4)
            .read_to_end(&mut start)
            .map_err(|error| error_at(1, error))?;
        if let Some((_, advice)) = NOT_TEXT.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(bad_input(advice));
        }
        let encoding = match (Encoding::for_bom(&start), start.as_slice()) {
            (Some((encoding, _)), _) => Some(encoding),
            (None, [1..=127, 0, ..]) => Some(UTF_16LE),
            (None, [0, 1..=127, ..]) => Some(UTF_16BE),
            (None, _) => None,
        };
        Ok(Self {
            source: Box::new(source),
            source_ended: start.len() < 4,
            undecoded: start,
            decoder: encoding.map(Encoding::new_decoder_with_bom_removal),
            end: None,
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
                None if blank > CHUNK => self.consume(blank),
                None => {}
            }
            if visible.is_some() || !self.decode_more().map_err(|e| error_at(self.line, e))? {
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

    /// Makes progress towards more decoded text, or returns false at the end of the file.
    fn decode_more(&mut self) -> io::Result<bool> {
        match self.end {
            Some(End::OfFile) => return Ok(false),
            Some(End::Malformed(encoding)) => {
                let problem = format!(
                    "the text is not valid {}; save it as UTF-8",
                    encoding.name()
                );
                return Err(io::Error::new(ErrorKind::InvalidData, problem));
            }
            None => {}
        }
        self.decoded.drain(..self.position);
        self.position = 0;
        let piece = self.decode_piece();
        if piece.is_empty() && self.end.is_none() {
            self.read_more()?;
        }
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

    fn read_more(&mut self) -> io::Result<()> {
        let mut chunk = [0; CHUNK];
        match self.source.read(&mut chunk) {
            Ok(0) => self.source_ended = true,
            Ok(length) => self.undecoded.extend_from_slice(&chunk[..length]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Decodes what it can of the bytes in hand.
    fn decode_piece(&mut self) -> Vec<u8> {
        if self.decoder.is_none() {
            let ascii = Encoding::ascii_valid_up_to(&self.undecoded);
            if ascii > 0 {
                return self.undecoded.drain(..ascii).collect();
            }
            self.decoder = self
                .guess_encoding()
                .map(Encoding::new_decoder_without_bom_handling);
        }
        let Some(decoder) = &mut self.decoder else {
            return Vec::new();
        };
        // No byte decodes to more than three; the rest is for a character left over from before.
        let mut piece = String::with_capacity(3 * self.undecoded.len() + 16);
        let (result, read) = decoder.decode_to_string_without_replacement(
            &self.undecoded,
            &mut piece,
            self.source_ended,
        );
        self.undecoded.drain(..read);
        self.end = match result {
            DecoderResult::Malformed(..) => Some(End::Malformed(decoder.encoding())),
            DecoderResult::InputEmpty if self.source_ended => Some(End::OfFile),
            DecoderResult::InputEmpty | DecoderResult::OutputFull => None,
        };
        piece.into_bytes()
    }

    /// The first character past ASCII decides: Windows-1252 text is almost never valid UTF-8.
    fn guess_encoding(&self) -> Option<&'static Encoding> {
        match std::str::from_utf8(&self.undecoded) {
            Ok("") if !self.source_ended => None,
            Ok(_) => Some(UTF_8),
            Err(error) if error.valid_up_to() > 0 => Some(UTF_8),
            Err(error) if error.error_len().is_none() && !self.source_ended => None,
            Err(_) => {
                tracing::warn!(
                    "line {} is not UTF-8; reading the file as Windows-1252",
                    self.line
                );
                Some(WINDOWS_1252)
            }
        }
    }
}

impl BufRead for Text {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.position == self.decoded.len() && self.decode_more()? {}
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
