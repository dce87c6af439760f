//! Makes other people's text fit to store, to quote or to show.

/// Text that Postgres accepts: no NUL, and at most `max_bytes`.
pub(crate) fn storable(text: &str, max_bytes: usize) -> String {
    let mut clean = text[..text.floor_char_boundary(max_bytes)].replace('\0', "\u{fffd}");
    clean.truncate(clean.floor_char_boundary(max_bytes));
    clean
}

/// The start of `text` on one line, for an error message or a table's cell.
pub fn excerpt(text: &str) -> String {
    printable(&shorten(text, 60))
}

/// The first `max_chars` characters of `text`, and an ellipsis if there were more.
pub fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A component's digest as people compare it: `sha256:` and twelve digits.
pub fn short_digest(digest: &str) -> String {
    format!("{digest:.19}")
}

/// `text` on one line, with each [unprintable](is_unprintable) character spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Whether `character` could drive a terminal, or reorder the text around it.
pub fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
