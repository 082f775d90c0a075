//! SVG, written shape by shape.

use std::fmt::Write;

use resvg::{tiny_skia, usvg};

pub const INK: &str = "#202124";
pub const GREY: &str = "#80868b";
/// By base code.
pub const BASE_COLOURS: [&str; 5] = ["#109648", "#255c99", "#e09f00", "#d62839", GREY];
/// The width of a letter in a monospaced font, as a share of its size.
pub const LETTER_WIDTH: f64 = 0.61;

#[derive(Default)]
pub struct Canvas {
    body: String,
    pub width: f64,
    pub height: f64,
}

impl Canvas {
    pub fn add(&mut self, element: std::fmt::Arguments) {
        writeln!(self.body, "{element}").expect("writing to memory cannot fail");
    }

    pub fn rectangle(&mut self, [x, y, width, height]: [f64; 4], colour: &str) {
        self.add(format_args!(r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{colour}"/>"#));
    }

    /// A bar that points right, or else left.
    pub fn arrow(&mut self, [x, y, width, height]: [f64; 4], right: bool, colour: &str) {
        let point = (height / 2.0).min(width);
        let (tail, neck, tip) =
            if right { (x, x + width - point, x + width) } else { (x + width, x + point, x) };
        let (middle, bottom) = (y + height / 2.0, y + height);
        self.add(format_args!(r#"<path d="M{tail:.1} {y:.1}H{neck:.1}L{tip:.1} {middle:.1}L{neck:.1} {bottom:.1}H{tail:.1}Z" fill="{colour}" stroke="white"/>"#));
    }

    /// Text that begins at `x`, on the line `y`. The picture widens to hold it.
    pub fn text(&mut self, [x, y]: [f64; 2], size: f64, colour: &str, text: &str) {
        self.width = self.width.max(x + text_width(text, size) + size);
        let mut escaped = String::new();
        for letter in text.chars() {
            match letter {
                '&' => escaped.push_str("&amp;"),
                '<' => escaped.push_str("&lt;"),
                '>' => escaped.push_str("&gt;"),
                // XML has no way to write these.
                '\0'..' ' | '\u{FFFE}' | '\u{FFFF}' => escaped.push(char::REPLACEMENT_CHARACTER),
                _ => escaped.push(letter),
            }
        }
        self.add(format_args!(
            r#"<text x="{x:.1}" y="{y:.1}" font-size="{size}" fill="{colour}">{escaped}</text>"#
        ));
    }

    pub fn svg(&self) -> String {
        let Self { body, width, height } = self;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"Hack, Menlo, Consolas, monospace\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
        )
    }

    /// The font is built in, so that the picture is the same on a server that has none.
    pub fn png(&self) -> Vec<u8> {
        const MOST_PIXELS: f64 = 4e7;
        let font = &usvg::FontdbResolver::new(|| {
            let mut fonts = usvg::fontdb::Database::new();
            fonts.load_font_data(epaint_default_fonts::HACK_REGULAR.into());
            fonts
        });
        let resolvers = usvg::Resolvers { font, ..usvg::Resolvers::default() };
        let tree = usvg::Tree::from_str(&self.svg(), &usvg::Options::default(), &resolvers)
            .expect("the SVG is well formed");
        let scale = (MOST_PIXELS / (self.width * self.height)).sqrt().min(1.5);
        let mut pixels =
            tiny_skia::Pixmap::new((self.width * scale) as u32, (self.height * scale) as u32)
                .expect("the picture has an area");
        resvg::render(
            &tree,
            tiny_skia::Transform::from_scale(scale as f32, scale as f32),
            &mut pixels.as_mut(),
        );
        pixels.encode_png().expect("writing to memory cannot fail")
    }
}

pub fn text_width(text: &str, size: f64) -> f64 {
    text.chars().count() as f64 * size * LETTER_WIDTH
}

/// A name cut to a length that leaves room for the picture.
pub fn short(name: &str) -> String {
    name.chars().take(40).chain(name.chars().nth(40).map(|_| '…')).collect()
}
