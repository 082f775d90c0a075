//! A picture as a list of shapes, which is written as SVG or painted as PNG.

use std::fmt;

pub const INK: &str = "#202124";
pub const GREY: &str = "#80868b";
/// By base code.
pub const BASE_COLOURS: [&str; 5] = ["#109648", "#255c99", "#e09f00", "#d62839", GREY];
/// The width of a letter in a monospaced font, as a share of its size.
pub const LETTER_WIDTH: f64 = 0.61;

/// Lengths are in pixels, from the top left corner. A frame is x, y, width and height, and a `path`
/// is in SVG's notation.
pub(super) enum Figure {
    Rectangle {
        frame: [f64; 4],
    },
    /// A shape with a white border, which parts it from its neighbours.
    Bordered {
        path: String,
    },
    /// A shape that is stretched by `scale` and then moved to `corner`. It may have holes.
    Stretched {
        path: &'static str,
        scale: [f64; 2],
        corner: [f64; 2],
    },
    /// `start` is the left end of the line that the letters stand on.
    Text {
        start: [f64; 2],
        size: f64,
        text: String,
    },
}

pub(super) struct ColouredFigure {
    pub figure: Figure,
    /// In SVG's notation.
    pub colour: &'static str,
}

#[derive(Default)]
pub struct Canvas {
    /// Later figures cover earlier ones.
    pub(super) figures: Vec<ColouredFigure>,
    pub width: f64,
    pub height: f64,
}

impl Canvas {
    fn add(&mut self, figure: Figure, colour: &'static str) {
        self.figures.push(ColouredFigure { figure, colour });
    }

    pub fn rectangle(&mut self, frame: [f64; 4], colour: &'static str) {
        self.add(Figure::Rectangle { frame }, colour);
    }

    /// A bar that points right, or else left.
    pub fn arrow(&mut self, [x, y, width, height]: [f64; 4], right: bool, colour: &'static str) {
        let point = (height / 2.0).min(width);
        let (tail, neck, tip) =
            if right { (x, x + width - point, x + width) } else { (x + width, x + point, x) };
        let middle = y + height / 2.0;
        let bottom = y + height;
        let path = format!(
            "M{tail:.1} {y:.1}H{neck:.1}L{tip:.1} {middle:.1}L{neck:.1} {bottom:.1}H{tail:.1}Z"
        );
        self.add(Figure::Bordered { path }, colour);
    }

    /// Stretches an SVG path, which lies in a box of 100 by 100, to fill a frame.
    pub fn outline(
        &mut self,
        [x, y, width, height]: [f64; 4],
        path: &'static str,
        colour: &'static str,
    ) {
        let scale = [width / 100.0, height / 100.0];
        self.add(Figure::Stretched { path, scale, corner: [x, y] }, colour);
    }

    /// Text that begins at `x`, on the line `y`. The picture widens to hold it.
    pub fn text(&mut self, [x, y]: [f64; 2], size: f64, colour: &'static str, text: &str) {
        self.width = self.width.max(x + text_width(text, size) + size);
        let text = text.replace(is_illegal_in_xml, "\u{FFFD}");
        self.add(Figure::Text { start: [x, y], size, text }, colour);
    }

    pub fn svg(&self) -> String {
        let Self { figures, width, height } = self;
        let body: String = figures.iter().map(|figure| format!("{figure}\n")).collect();
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"Hack, Menlo, Consolas, monospace\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
        )
    }
}

/// The figure as an element of SVG.
impl fmt::Display for ColouredFigure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let colour = self.colour;
        match &self.figure {
            Figure::Rectangle { frame: [x, y, width, height] } => write!(
                out,
                r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{colour}"/>"#
            ),
            Figure::Bordered { path } => {
                write!(out, r#"<path d="{path}" fill="{colour}" stroke="white"/>"#)
            }
            Figure::Stretched { path, scale: [across, down], corner: [x, y] } => write!(
                out,
                r#"<path transform="matrix({across:.4} 0 0 {down:.4} {x:.1} {y:.1})" d="{path}" fill="{colour}" fill-rule="evenodd"/>"#
            ),
            Figure::Text { start: [x, y], size, text } => {
                let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                write!(
                    out,
                    r#"<text x="{x:.1}" y="{y:.1}" font-size="{size}" fill="{colour}">{escaped}</text>"#
                )
            }
        }
    }
}

fn is_illegal_in_xml(letter: char) -> bool {
    matches!(letter, '\0'..' ' | '\u{FFFE}' | '\u{FFFF}')
}

pub fn text_width(text: &str, size: f64) -> f64 {
    text.chars().count() as f64 * size * LETTER_WIDTH
}

/// A name cut to a length that leaves room for the picture.
pub fn short(name: &str) -> String {
    const MOST_LETTERS: usize = 40;
    match name.char_indices().nth(MOST_LETTERS) {
        Some((cut, _)) => format!("{}…", &name[..cut]),
        None => name.into(),
    }
}
