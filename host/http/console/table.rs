//! The page's tables.

use maud::{Markup, html};

use crate::model::text::printable;

/// A column's heading, and how its cells are aligned.
#[derive(Clone, Copy)]
pub(super) enum Column {
    Text(&'static str),
    Number(&'static str),
}

impl Column {
    fn heading(self) -> &'static str {
        let (Self::Text(heading) | Self::Number(heading)) = self;
        heading
    }

    fn class(self) -> &'static str {
        match self {
            Self::Text(_) => "text",
            Self::Number(_) => "number",
        }
    }
}

/// A table, or `if_empty` without rows.
pub(super) fn table<const N: usize>(
    columns: [Column; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
    if_empty: &str,
) -> Markup {
    if rows.len() == 0 {
        return html! { p.note { (if_empty) } };
    }
    html! {
        div.scroll {
            table {
                thead {
                    tr { @for column in columns { th class=(column.class()) { (column.heading()) } } }
                }
                tbody {
                    @for row in rows {
                        tr {
                            @for (column, cell) in columns.iter().zip(row) {
                                td class=(column.class()) { (flowing(&cell)) }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Line breaks become the spaces that a browser makes of them, and whatever could reorder the text
/// around it is spelled out.
fn flowing(text: &str) -> String {
    printable(&text.replace(['\n', '\r', '\t'], " "))
}
