//! HTML that is safe by construction: names are literals, and every value is escaped.

use std::fmt::Display;

/// A fragment of HTML or SVG.
#[derive(Default)]
pub(super) struct Markup(String);

/// An element whose start tag is still open.
pub(super) struct Tag {
    name: &'static str,
    start: String,
}

pub(super) fn tag(name: &'static str) -> Tag {
    Tag {
        name,
        start: format!("<{name}"),
    }
}

pub(super) fn text(value: impl Display) -> Markup {
    let mut escaped = String::new();
    for character in value.to_string().chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            // These would reorder the text around them.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                escaped.extend(character.escape_unicode())
            }
            plain => escaped.push(plain),
        }
    }
    Markup(escaped)
}

impl Tag {
    pub fn attribute(mut self, name: &'static str, value: impl Display) -> Self {
        self.start += &format!(" {name}=\"{}\"", text(value).0);
        self
    }

    pub fn class(self, class: impl Display) -> Self {
        self.attribute("class", class)
    }

    pub fn around(self, children: impl IntoIterator<Item = Markup>) -> Markup {
        let inner: String = children.into_iter().map(Markup::into_string).collect();
        Markup(format!("{}>{inner}</{}>", self.start, self.name))
    }

    pub fn text(self, value: impl Display) -> Markup {
        self.around([text(value)])
    }
}

impl Markup {
    pub fn into_string(self) -> String {
        self.0
    }
}

/// A table, or `if_empty` without rows.
pub(super) fn table<const N: usize>(
    columns: [Column; N],
    rows: impl IntoIterator<Item = [String; N]>,
    if_empty: &'static str,
) -> Markup {
    let row = |cells: [String; N]| {
        let cells = columns.iter().zip(cells);
        tag("tr").around(cells.map(|(column, cell)| tag("td").class(column.class()).text(cell)))
    };
    let rows: Vec<Markup> = rows.into_iter().map(row).collect();
    if rows.is_empty() {
        return tag("p").class("note").text(if_empty);
    }
    let headings = columns.map(|column| {
        let (Column::Text(heading) | Column::Number(heading)) = column;
        tag("th").class(column.class()).text(heading)
    });
    let table = tag("table").around([
        tag("thead").around([tag("tr").around(headings)]),
        tag("tbody").around(rows),
    ]);
    tag("div").class("scroll").around([table])
}

/// A column's heading, and how its cells are aligned.
#[derive(Clone, Copy)]
pub(super) enum Column {
    Text(&'static str),
    Number(&'static str),
}

impl Column {
    fn class(self) -> &'static str {
        match self {
            Self::Text(_) => "text",
            Self::Number(_) => "number",
        }
    }
}
