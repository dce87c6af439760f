//! Numbers, times and other people's text.

use maud::{Markup, Render, html};

use crate::model::Timestamp;
use crate::model::text::printable;

/// Stands for a value that there is not.
pub const NONE: &str = "–";

/// Someone else's text on one line. Whatever could reorder the text around it is spelled out.
pub struct Text<'a>(pub &'a str);

impl Render for Text<'_> {
    fn render_to(&self, buffer: &mut String) {
        printable(&self.0.replace(['\n', '\r', '\t'], " ")).render_to(buffer);
    }
}

/// Someone else's text, whole and with its lines.
pub fn block(text: &str) -> Markup {
    html! {
        pre tabindex="0" {
            @for line in text.lines() { (printable(&line.replace('\t', "    "))) "\n" }
        }
    }
}

/// The start and the end of `text`, since languages differ on where an error's cause goes.
pub fn both_ends(text: &str) -> Markup {
    const HEAD: usize = 50;
    const TAIL: usize = 110;
    if text.len() <= HEAD + TAIL {
        return html! { (Text(text)) };
    }
    let head = &text[..text.floor_char_boundary(HEAD)];
    let tail = &text[text.ceil_char_boundary(text.len() - TAIL)..];
    // Whole lines read better than the end of one.
    let tail = tail
        .trim_end()
        .split_once('\n')
        .map_or(tail, |(_, lines)| lines);
    html! { (Text(head)) " … " (Text(tail)) }
}

/// Indents JSON without parsing it, which would reorder its keys and round its numbers.
pub fn json(text: &str) -> Markup {
    // Deep nesting makes the indented form many times larger.
    if text.len() > 16 << 10 {
        return block(text);
    }
    let (mut out, mut depth) = (String::new(), 0_usize);
    let (mut in_string, mut is_escaped, mut last) = (false, false, ' ');
    for next in text.chars() {
        if in_string {
            in_string = is_escaped || next != '"';
            is_escaped = !is_escaped && next == '\\';
        } else if next.is_whitespace() {
            continue;
        } else {
            let (opened, closes) = (matches!(last, '{' | '['), matches!(next, '}' | ']'));
            depth = (depth + usize::from(opened)).saturating_sub(closes.into());
            if opened != closes || last == ',' {
                out += &format!("\n{:1$}", "", 2 * depth);
            } else if last == ':' {
                out.push(' ');
            }
            (in_string, last) = (next == '"', next);
        }
        out.push(next);
    }
    block(&out)
}

pub fn number(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// Such as `1 task` or `2,000 tasks`.
pub fn several(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", number(count))
}

pub fn percent(part: f64) -> String {
    match part * 100.0 {
        percent if percent <= 0.0 => "0%".into(),
        ..0.1 => "<0.1%".into(),
        percent @ ..9.95 => format!("{percent:.1}%"),
        percent => format!("{percent:.0}%"),
    }
}

pub fn span(seconds: f64) -> String {
    match seconds as u64 {
        0 if seconds >= 0.001 => format!("{:.0}ms", (seconds * 1e3).floor()),
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m {}s", s / 60, s % 60),
        s @ ..86_400 => format!("{}h {}m", s / 3600, s / 60 % 60),
        s => format!("{}d {}h", s / 86_400, s / 3600 % 24),
    }
}

/// How long something has waited, if anything does.
pub fn wait(since: Option<Timestamp>, now: Timestamp) -> String {
    since.map_or(NONE.into(), |since| span((now - since).as_seconds_f64()))
}

pub fn utc(time: Timestamp) -> String {
    time.format("%F %T UTC").to_string()
}

/// Such as `5m 3s ago` or `in 2s`.
pub fn moment(time: Timestamp, now: Timestamp) -> Markup {
    let words = match (now - time).num_seconds() {
        0 => "just now".into(),
        ago @ 1.. => format!("{} ago", span(ago as f64)),
        ahead => format!("in {}", span(-ahead as f64)),
    };
    html! { time title=(utc(time)) { (words) } }
}

pub fn or_none(value: Option<impl Render>) -> Markup {
    html! { @if let Some(value) = value { (value) } @else { span.faint { (NONE) } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_indented_and_keeps_its_order_numbers_and_strings() {
        let shown = json(r#"{"z": [1.50, 12345678901234567890123], "a":"{,\":\\", "e":{ }}"#);
        let expected = "{\n  \"z\": [\n    1.50,\n    12345678901234567890123\n  ],\n  \
                        \"a\": \"{,\\\":\\\\\",\n  \"e\": {}\n}";
        assert_eq!(shown.into_string(), block(expected).into_string());
    }
}
