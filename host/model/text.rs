//! Makes other people's text fit to store or to quote.

/// Text that Postgres accepts: no NUL, and at most `max_bytes`.
pub(crate) fn storable(text: &str, max_bytes: usize) -> String {
    let mut clean = text[..text.floor_char_boundary(max_bytes)].replace('\0', "\u{fffd}");
    clean.truncate(clean.floor_char_boundary(max_bytes));
    clean
}

/// The start of `text` on one line, for an error message.
pub(crate) fn excerpt(text: &str) -> String {
    const SHOWN: usize = 60;
    let mut shown = String::new();
    for (index, character) in text.chars().enumerate() {
        match character {
            _ if index == SHOWN => return shown + "…",
            control if control.is_control() => shown.extend(control.escape_default()),
            plain => shown.push(plain),
        }
    }
    shown
}
