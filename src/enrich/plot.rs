//! The best matrix of each enriched cluster: its logo, its share of both sets, and where its best sites lie.

use std::collections::HashSet;

use super::Enrichment;
use super::result::{EnrichmentRow, Sites};
use super::tally::{BINS, CENTRAL_FIFTH};
use crate::error::{Result, refuse};
use crate::message::{Named, message};
use crate::output::Output;
use crate::plot::canvas::{Canvas, GREY, INK, short, text_width};
use crate::plot::{logo, write_picture};

const MOST_ROWS: usize = 1000;
const SEQUENCE_COLOUR: &str = "#255c99";
const CONTROL_COLOUR: &str = "#e8871e";
const PALE: &str = "#e8eaed";

const MARGIN: f64 = 16.0;
const GAP: f64 = 24.0;
/// The height of a row's figures, and the distance from one row to the next.
const FIGURE_HEIGHT: f64 = 40.0;
const ROW_HEIGHT: f64 = 54.0;
const NAME_SIZE: f64 = 13.0;
const SMALL: f64 = 11.0;
const LOGO_COLUMN: f64 = 13.0;
const LONGEST_BAR: f64 = 150.0;
const BIN_WIDTH: f64 = 7.0;

/// The left edge of each column of the picture.
struct Columns {
    logo: f64,
    shares: f64,
    q_value: f64,
    alpha: f64,
    places: f64,
}

pub fn check_top(top: usize) -> Result<()> {
    if (1..=MOST_ROWS).contains(&top) {
        return Ok(());
    }
    refuse(message!("{} must be from 1 to {}", Named("top"), &MOST_ROWS))
}

impl Enrichment {
    /// Draws the best matrix of each of the `top` clusters, as SVG or PNG. `output` may be a path.
    pub fn plot(&self, top: usize, output: impl Into<Output>) -> Result<()> {
        check_top(top)?;
        let mut clusters = HashSet::new();
        let best = self.rows.iter().filter(|row| clusters.insert(self.cluster(row)));
        let shown = Vec::from_iter(best.take(top).cloned());
        write_picture(&output.into(), &self.inputs, || Ok(self.draw(&shown)))
    }

    fn draw(&self, shown: &[EnrichmentRow]) -> Canvas {
        let mut canvas = Canvas::default();
        let columns = self.columns(shown);
        self.draw_headings(&mut canvas, &columns, shown.len());
        let mut y = 88.0;
        for row in shown {
            let motif = self.motif(row);
            canvas.text([MARGIN, y + 18.0], NAME_SIZE, INK, &short(&motif.name));
            canvas.text([MARGIN, y + 34.0], SMALL, GREY, &short(&motif.accession));
            let frame = [columns.logo, y, LOGO_COLUMN * motif.len() as f64, FIGURE_HEIGHT];
            logo::draw(&mut canvas, motif, self.model.choices.background, false, frame);
            draw_share(&mut canvas, [columns.shares, y + 5.0], &row.sequences, SEQUENCE_COLOUR);
            draw_share(&mut canvas, [columns.shares, y + 22.0], &row.controls, CONTROL_COLOUR);
            let q_value = format!("{:.1}", row.log10_q).replace("-0.0", "0.0");
            canvas.text([columns.q_value, y + 24.0], SMALL, INK, &q_value);
            canvas.text([columns.alpha, y + 24.0], SMALL, INK, &format!("{:.0e}", row.alpha));
            draw_places(&mut canvas, [columns.places, y], row);
            y += ROW_HEIGHT;
        }
        for (label, along) in [("start", 0.0), ("middle", 0.5), ("end", 1.0)] {
            let room = BIN_WIDTH * BINS as f64 - text_width(label, SMALL);
            canvas.text([columns.places + along * room, y], SMALL, GREY, label);
        }
        canvas.height = y + MARGIN;
        canvas
    }

    fn columns(&self, shown: &[EnrichmentRow]) -> Columns {
        let mut name_width = text_width("matrix", SMALL);
        let mut logo_width = text_width("logo", SMALL);
        for motif in shown.iter().map(|row| self.motif(row)) {
            name_width = name_width.max(text_width(&short(&motif.name), NAME_SIZE));
            name_width = name_width.max(text_width(&short(&motif.accession), SMALL));
            logo_width = logo_width.max(LOGO_COLUMN * motif.len() as f64);
        }
        let logo = MARGIN + name_width + GAP;
        let shares = logo + logo_width + GAP;
        let q_value = shares + LONGEST_BAR + text_width(" 100.0%", SMALL) + GAP;
        let alpha = q_value + text_width("log10 q", SMALL) + GAP;
        let places = alpha + text_width("alpha", SMALL) + GAP;
        Columns { logo, shares, q_value, alpha, places }
    }

    fn draw_headings(&self, canvas: &mut Canvas, columns: &Columns, shown: usize) {
        let title = format!("The {shown} most enriched clusters, each by its best matrix");
        canvas.text([MARGIN, 26.0], 14.0, INK, &title);
        let mut x = MARGIN;
        let keys = [("sequences", SEQUENCE_COLOUR), ("controls", CONTROL_COLOUR)];
        for ((noun, colour), set) in keys.into_iter().zip(self.compositions) {
            let key = format!("{} {noun}, {:.1}% GC", set.sequences, 100.0 * set.gc_share());
            canvas.rectangle([x, 38.0, 10.0, 10.0], colour);
            canvas.text([x + 16.0, 47.0], SMALL, INK, &key);
            x += 16.0 + text_width(&key, SMALL) + GAP;
        }
        let headings = [
            (MARGIN, "matrix"),
            (columns.logo, "logo"),
            (columns.shares, "share with a hit"),
            (columns.q_value, "log10 q"),
            (columns.alpha, "alpha"),
            (columns.places, "best sites, and share in the central fifth"),
        ];
        for (x, heading) in headings {
            canvas.text([x, 76.0], SMALL, GREY, heading);
        }
    }
}

fn draw_share(canvas: &mut Canvas, [x, y]: [f64; 2], sites: &Sites, colour: &'static str) {
    const HEIGHT: f64 = 13.0;
    let fraction = sites.share.fraction();
    canvas.rectangle([x, y, LONGEST_BAR, HEIGHT], PALE);
    canvas.rectangle([x, y, LONGEST_BAR * fraction, HEIGHT], colour);
    let label = format!("{:.1}%", 100.0 * fraction);
    canvas.text([x + LONGEST_BAR + 6.0, y + 10.5], SMALL, INK, &label);
}

/// Bars for the sequences, and a line for the controls. Both show shares of their whole set, on one scale.
fn draw_places(canvas: &mut Canvas, [x, y]: [f64; 2], row: &EnrichmentRow) {
    let shares =
        |sites: &Sites| sites.histogram.map(|count| f64::from(count) / sites.share.total() as f64);
    let sequences = shares(&row.sequences);
    let controls = shares(&row.controls);
    let largest = sequences.into_iter().chain(controls).fold(f64::MIN_POSITIVE, f64::max);
    let left_of = |bin: usize| x + BIN_WIDTH * bin as f64;
    let central_width = BIN_WIDTH * CENTRAL_FIFTH.len() as f64;
    canvas.rectangle([left_of(CENTRAL_FIFTH.start), y, central_width, FIGURE_HEIGHT], PALE);
    let bottom = y + FIGURE_HEIGHT;
    for bin in 0..BINS {
        let height = FIGURE_HEIGHT * sequences[bin] / largest;
        canvas.rectangle([left_of(bin), bottom - height, BIN_WIDTH - 1.0, height], SEQUENCE_COLOUR);
        let level = bottom - FIGURE_HEIGHT * controls[bin] / largest;
        canvas.rectangle([left_of(bin), level - 0.75, BIN_WIDTH, 1.5], CONTROL_COLOUR);
    }
    if row.sequences.share.with > 0 {
        let central = format!("{:.0}%", 100.0 * row.sequences.central());
        canvas.text([left_of(BINS) + 12.0, y + 24.0], SMALL, INK, &central);
    }
}
