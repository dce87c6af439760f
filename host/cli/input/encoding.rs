//! Turns a file's bytes into UTF-8 as they are read.
//!
//! [`DecodingReader`] does the decoding, and this module only says from what, by the manual's rule.
//! A reader that guesses, such as `transcoding_rs`, would break that rule in three ways: it cannot
//! tell UTF-16 without a byte order mark; it judges a stream by its first block, though the first
//! accent may come at any line; and it takes Windows-1252's `£5` for another code page's `Ł5`.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::mem;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_rw::{DecodingReader, MalformedError};

pub(super) struct Utf8Reader {
    source: Box<dyn BufRead + Send>,
    /// `None` while the file has been ASCII, which reads the same in UTF-8 and Windows-1252.
    encoding: Option<&'static Encoding>,
}

impl Utf8Reader {
    /// `start` is the file's [first four bytes](first_four_bytes), and `rest` has the others.
    pub fn new(start: &[u8], rest: impl Read + Send + 'static) -> Self {
        let (encoding, mark_bytes) = match (Encoding::for_bom(start), start) {
            (Some((encoding, mark_bytes)), _) => (Some(encoding), mark_bytes),
            (None, [1..=127, 0, ..]) => (Some(UTF_16LE), 0),
            (None, [0, 1..=127, ..]) => (Some(UTF_16BE), 0),
            (None, _) => (None, 0),
        };
        let bytes = Cursor::new(start[mark_bytes..].to_vec()).chain(BufReader::new(rest));
        let source = match encoding {
            Some(encoding) => decode(bytes, encoding),
            None => Box::new(bytes),
        };
        Self { source, encoding }
    }

    /// The next piece of text, which is on `line`; empty at the end of the file.
    pub fn next_piece(&mut self, line: u64) -> io::Result<Vec<u8>> {
        if self.encoding.is_none() {
            let bytes = self.source.fill_buf()?;
            let ascii = bytes[..Encoding::ascii_valid_up_to(bytes)].to_vec();
            if !ascii.is_empty() || bytes.is_empty() {
                self.source.consume(ascii.len());
                return Ok(ascii);
            }
            // One character decides, because Windows-1252 text is almost never valid UTF-8.
            let character = first_four_bytes(&mut self.source)?;
            let encoding = if Encoding::utf8_valid_up_to(&character) > 0 {
                UTF_8
            } else {
                tracing::warn!("line {line} is not UTF-8; reading the file as Windows-1252");
                WINDOWS_1252
            };
            let rest = mem::replace(&mut self.source, Box::new(io::empty()));
            self.source = decode(Cursor::new(character).chain(rest), encoding);
            self.encoding = Some(encoding);
        }
        let piece = self.source.fill_buf().map(<[u8]>::to_vec);
        let piece = piece.map_err(|error| self.explain(error))?;
        self.source.consume(piece.len());
        Ok(piece)
    }

    fn explain(&self, error: io::Error) -> io::Error {
        match (MalformedError::wrapped_in(&error), self.encoding) {
            (Some(_), Some(encoding)) => {
                let name = encoding.name();
                io::Error::other(format!("the text is not valid {name}; save it as UTF-8"))
            }
            _ => error,
        }
    }
}

fn decode(
    bytes: impl BufRead + Send + 'static,
    encoding: &'static Encoding,
) -> Box<dyn BufRead + Send> {
    let decoder = encoding.new_decoder_without_bom_handling();
    Box::new(BufReader::new(DecodingReader::new(bytes, decoder)))
}

/// Enough for any byte order mark or character. There are fewer only at the end of the file.
pub(super) fn first_four_bytes(source: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(4).read_to_end(&mut bytes)?;
    Ok(bytes)
}
