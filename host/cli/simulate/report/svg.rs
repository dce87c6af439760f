//! The drawing that both charts share. All text goes through [`Escaped`].

use std::fmt::{self, Display, Write};

use crate::cli::output::printable;

pub const WIDTH: f64 = 860.0;

/// The Okabe-Ito palette, which stays distinct under colour blindness.
pub const COLOURS: [&str; 7] = [
    "#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#f0e442",
];

/// Text that stays text in an element or a quoted attribute.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        printable(self.0).chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(out, "&#{};", u32::from(c)),
            _ => out.write_char(c),
        })
    }
}

/// The elements of a chart. It needs no style sheet, so it can be cut out of the page.
#[derive(Default)]
pub struct Svg(pub String);

impl Svg {
    /// `anchor` is `start`, `middle` or `end`; `y` is the middle of the line.
    pub fn text(&mut self, (x, y): (f64, f64), anchor: &str, text: &str) -> fmt::Result {
        let (y, text) = (y + 4.0, Escaped(text));
        writeln!(
            self.0,
            r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#
        )
    }

    pub fn grid_line(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) -> fmt::Result {
        writeln!(
            self.0,
            r##"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" stroke="#d8dee4"/>"##
        )
    }

    /// Draws a legend at the top, over as many lines as it needs, and returns where it ends.
    pub fn legend<'a>(
        &mut self,
        left: f64,
        entries: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<f64, fmt::Error> {
        let (mut x, mut y) = (left, 16.0);
        for (name, colour) in entries {
            let name = shorten(name, 60);
            let width = 34.0 + 7.0 * name.chars().count() as f64;
            if x + width > WIDTH {
                (x, y) = (left, y + 20.0);
            }
            let top = y - 6.0;
            writeln!(
                self.0,
                r#"<rect x="{x}" y="{top}" width="12" height="12" fill="{colour}"/>"#
            )?;
            self.text((x + 17.0, y), "start", &name)?;
            x += width;
        }
        Ok(y + 20.0)
    }

    pub fn finish(self, description: &str, height: f64) -> String {
        let (description, elements) = (Escaped(description), self.0);
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{description}" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">
<rect width="{WIDTH}" height="{height}" fill="#fff"/>
{elements}</svg>
"##
        )
    }
}

/// Cuts out the middle, since long names often differ only at their ends.
pub fn shorten(name: &str, most: usize) -> String {
    let characters: Vec<char> = name.chars().collect();
    if characters.len() <= most {
        return name.to_owned();
    }
    let (start, end) = (..most / 2, characters.len() - most / 2 + 1..);
    let kept = characters[start].iter().chain(&['…']);
    kept.chain(&characters[end]).collect()
}
