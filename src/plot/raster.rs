//! Painting a canvas's figures as a PNG, with tiny-skia.
//!
//! The font is built in, so that the picture is the same on a server that has none. It is monospaced,
//! so letters are set side by side, with no shaping.

use svgtypes::{SimplePathSegment, SimplifyingPathParser};
use tiny_skia::{Color, FillRule, Paint, Path, PathBuilder, Pixmap, Rect, Stroke, Transform};
use ttf_parser::{Face, GlyphId, OutlineBuilder};

use super::canvas::{Canvas, ColouredFigure, Figure};

/// A picture is enlarged by this much, unless it would then have more than `MOST_PIXELS`.
const ZOOM: f64 = 1.5;
const MOST_PIXELS: f64 = 4e7;
/// The glyph that a font has for the letters that it lacks.
const MISSING_GLYPH: GlyphId = GlyphId(0);

pub fn png(Canvas { figures, width, height }: &Canvas) -> Vec<u8> {
    let zoom = (MOST_PIXELS / (width * height)).sqrt().min(ZOOM);
    let mut pixels = Pixmap::new((width * zoom) as u32, (height * zoom) as u32)
        .expect("the picture has an area");
    pixels.fill(Color::WHITE);
    let mut painter = Painter {
        pixels,
        zoom: Transform::from_scale(zoom as f32, zoom as f32),
        font: Face::parse(epaint_default_fonts::HACK_REGULAR, 0).expect("the font is built in"),
    };
    for figure in figures {
        painter.draw(figure);
    }
    painter.pixels.encode_png().expect("writing to memory cannot fail")
}

struct Painter {
    pixels: Pixmap,
    /// From the canvas's lengths to pixels.
    zoom: Transform,
    font: Face<'static>,
}

impl Painter {
    /// A figure that has no area is left out.
    fn draw(&mut self, ColouredFigure { figure, colour }: &ColouredFigure) {
        let paint = paint_of(colour);
        match *figure {
            Figure::Rectangle { frame } => {
                let [x, y, width, height] = frame.map(|length| length as f32);
                let Some(rectangle) = Rect::from_xywh(x, y, width, height) else { return };
                let path = PathBuilder::from_rect(rectangle);
                self.pixels.fill_path(&path, &paint, FillRule::Winding, self.zoom, None);
            }
            Figure::Bordered { ref path } => {
                let Some(path) = parse_path(path) else { return };
                let white = paint_of("white");
                self.pixels.fill_path(&path, &paint, FillRule::Winding, self.zoom, None);
                self.pixels.stroke_path(&path, &white, &Stroke::default(), self.zoom, None);
            }
            Figure::Stretched { path, scale: [across, down], corner: [x, y] } => {
                let Some(path) = parse_path(path) else { return };
                let placed = self
                    .zoom
                    .pre_translate(x as f32, y as f32)
                    .pre_scale(across as f32, down as f32);
                self.pixels.fill_path(&path, &paint, FillRule::EvenOdd, placed, None);
            }
            Figure::Text { start: [x, y], size, ref text } => {
                let Some(path) = text_path(&self.font, text) else { return };
                let scale = size as f32 / f32::from(self.font.units_per_em());
                // A font's y grows upwards, and a picture's downwards.
                let placed = self.zoom.pre_translate(x as f32, y as f32).pre_scale(scale, -scale);
                self.pixels.fill_path(&path, &paint, FillRule::Winding, placed, None);
            }
        }
    }
}

fn paint_of(colour: &str) -> Paint<'static> {
    let svgtypes::Color { red, green, blue, alpha } =
        colour.parse().expect("the colours are constants");
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, alpha);
    paint
}

/// There is none if the path is empty. As in SVG, a path ends at its first error.
fn parse_path(svg_path: &str) -> Option<Path> {
    let mut path = PathBuilder::new();
    for segment in SimplifyingPathParser::from(svg_path).map_while(Result::ok) {
        match segment {
            SimplePathSegment::MoveTo { x, y } => path.move_to(x as f32, y as f32),
            SimplePathSegment::LineTo { x, y } => path.line_to(x as f32, y as f32),
            SimplePathSegment::Quadratic { x1, y1, x, y } => {
                path.quad_to(x1 as f32, y1 as f32, x as f32, y as f32)
            }
            SimplePathSegment::CurveTo { x1, y1, x2, y2, x, y } => {
                path.cubic_to(x1 as f32, y1 as f32, x2 as f32, y2 as f32, x as f32, y as f32)
            }
            SimplePathSegment::ClosePath => path.close(),
        }
    }
    path.finish()
}

/// The outlines of a line of text, in the font's units. There is none if the text is blank.
fn text_path(font: &Face, text: &str) -> Option<Path> {
    let mut pen = Pen { path: PathBuilder::new(), left: 0.0 };
    for letter in text.chars() {
        let glyph = font.glyph_index(letter).unwrap_or(MISSING_GLYPH);
        font.outline_glyph(glyph, &mut pen);
        pen.left += f32::from(font.glyph_hor_advance(glyph).unwrap_or(0));
    }
    pen.path.finish()
}

/// Adds the outlines of glyphs to a path.
struct Pen {
    path: PathBuilder,
    /// Where the next glyph begins.
    left: f32,
}

impl OutlineBuilder for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        self.path.move_to(self.left + x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.path.line_to(self.left + x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.path.quad_to(self.left + x1, y1, self.left + x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.path.cubic_to(self.left + x1, y1, self.left + x2, y2, self.left + x, y);
    }

    fn close(&mut self) {
        self.path.close();
    }
}
