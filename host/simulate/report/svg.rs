//! The drawing that both charts share.

use maud::{Markup, html};

use super::UserText;

/// So narrow that its text can be read on a phone.
pub const WIDTH: f64 = 400.0;

/// The Okabe-Ito palette, which stays distinct under colour blindness.
pub const COLOURS: [&str; 7] = [
    "#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#f0e442",
];

/// A chart, as the elements drawn so far. Later ones cover earlier ones.
#[derive(Default)]
pub struct Svg(Vec<Markup>);

impl Svg {
    pub fn draw(&mut self, element: Markup) {
        self.0.push(element);
    }

    /// `anchor` is `start`, `middle` or `end`; `y` is the middle of the line.
    pub fn text(&mut self, (x, y): (f64, f64), anchor: &str, text: &str) {
        self.draw(html! {
            text x=(format!("{x:.1}")) y=(format!("{:.1}", y + 4.0)) text-anchor=(anchor) {
                (UserText(text))
            }
        });
    }

    pub fn grid_line(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) {
        let line = format!("M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}");
        self.draw(html! { path d=(line) stroke="#d8dee4" {} });
    }

    /// Draws a legend at the top, over as many lines as it needs, and returns where it ends.
    pub fn legend<'a>(
        &mut self,
        left: f64,
        entries: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> f64 {
        let (mut x, mut y) = (left, 16.0);
        for (name, colour) in entries {
            let name = without_middle(name, 46);
            let width = 30.0 + 7.0 * name.chars().count() as f64;
            if x > left && x + width > WIDTH {
                (x, y) = (left, y + 20.0);
            }
            self.draw(html! { rect x=(x) y=(y - 6.0) width="12" height="12" fill=(colour) {} });
            self.text((x + 17.0, y), "start", &name);
            x += width;
        }
        y + 20.0
    }

    /// The chart needs no style sheet, and its tags start lines, so it can be cut out of the page.
    pub fn finish(self, description: &str, height: f64) -> Markup {
        html! {
            "\n"
            svg xmlns="http://www.w3.org/2000/svg" viewBox=(format!("0 0 {WIDTH} {height}"))
                role="img" aria-label=(UserText(description))
                font-family="system-ui, sans-serif" font-size="13" fill="#1f2328"
            {
                "\n"
                rect width=(WIDTH) height=(height) fill="#fff" {} "\n"
                @for element in self.0 { (element) "\n" }
            }
            "\n"
        }
    }
}

/// Cuts out the middle, since long names often differ only at their ends.
pub fn without_middle(name: &str, most: usize) -> String {
    let characters: Vec<char> = name.chars().collect();
    if characters.len() <= most {
        return name.to_owned();
    }
    let (start, end) = (..most / 2, characters.len() - most / 2 + 1..);
    let kept = characters[start].iter().chain(&['…']);
    kept.chain(&characters[end]).collect()
}
