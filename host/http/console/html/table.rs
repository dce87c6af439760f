//! Tables. On a narrow screen each row becomes a block, whose cells carry their headings.

use std::hash::Hash;

use maud::{Markup, html};

use crate::http::console::palette::fingerprint;

/// A column's heading, and what its cells hold.
#[derive(Clone, Copy)]
pub enum Column {
    Name(&'static str),
    Number(&'static str),
    /// Text that needs room.
    Wide(&'static str),
    Actions,
}

impl Column {
    fn heading(self) -> Option<&'static str> {
        match self {
            Self::Name(heading) | Self::Number(heading) | Self::Wide(heading) => Some(heading),
            Self::Actions => None,
        }
    }

    fn class(self) -> Option<&'static str> {
        match self {
            Self::Name(_) => None,
            Self::Number(_) => Some("number"),
            Self::Wide(_) => Some("wide"),
            Self::Actions => Some("actions"),
        }
    }
}

/// Each row comes with what identifies it, so that a refresh moves it rather than rewrites it.
pub fn table<const N: usize>(
    columns: [Column; N],
    rows: impl IntoIterator<Item = (impl Hash, [Markup; N])>,
    if_empty: &str,
) -> Markup {
    html! {
        div.table {
            table {
                thead {
                    tr { @for column in columns { th class=[column.class()] { (column.heading().unwrap_or_default()) } } }
                }
                tbody {
                    @for (identity, cells) in rows {
                        tr data-key=(format!("{:x}", fingerprint(identity))) {
                            @for (column, cell) in columns.iter().zip(cells) {
                                td class=[column.class()] data-label=[column.heading()] { (cell) }
                            }
                        }
                    }
                }
            }
            // The style shows it only while there is no row, since the script may add some.
            p.if-empty { (if_empty) }
        }
    }
}
