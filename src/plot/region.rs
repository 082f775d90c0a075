//! A stretch of DNA: the motif tokens and their logos, the other tokens, the bases, and the hits that lost.

use std::collections::HashMap;

use super::canvas::{BASE_COLOURS, Canvas, GREY, INK, LETTER_WIDTH, short, text_width};
use super::logo;
#[cfg(feature = "zarr")]
use crate::align::conserved;
use crate::dna;
use crate::token::{Encoding, Match, Mode, Model, Strand, Token, Vocabulary};

pub const MAX_BASES: u64 = 2000;
/// The width of a base.
pub const CELL: f64 = 11.0;
/// The width of the captions on the left.
pub const LEFT: f64 = 104.0;
pub const CHANGE_COLOUR: &str = "#fdf0c2";
/// The rows for hits that lost. The weakest are left out, and counted.
const LOST_LANES: usize = 14;
/// The colours of the arrows: from p = 1e-4 or more, by powers of ten, to 1e-8 or less.
const SHADES: [&str; 5] = ["#9ec5e8", "#6ba3d6", "#3d7fbf", "#1f5799", "#0b2f66"];

pub struct RegionView<'a> {
    pub model: &'a Model,
    pub name: &'a str,
    /// The coordinate of the first base, from which the spans of the tokens and hits count.
    pub start: u64,
    pub codes: &'a [u8],
    pub tokens: &'a Encoding,
    pub hits: &'a Encoding,
    /// An alignment's cells, and its species.
    pub aligned: Option<(Vec<u8>, Vec<String>)>,
    /// For a haplotype. Then `start` and the ruler count on the reference.
    pub on_reference: Option<OnReference<'a>>,
}

/// How a stretch of a haplotype lies on the reference.
pub struct OnReference<'a> {
    /// The reference's, from the view's start.
    pub codes: &'a [u8],
    /// The place of each of the haplotype's bases. Inserted ones have that of the base after them.
    pub places: Vec<u64>,
}

/// Rows in which nothing overlaps. Each lists the stretches of the x axis that are taken.
#[derive(Default)]
struct Lanes(Vec<Vec<(f64, f64)>>);

impl Lanes {
    /// Puts a token and its label in the first lane that has room, unless that takes over `most` lanes.
    fn place(&mut self, token: &Token, label_width: f64, most: usize) -> Option<usize> {
        let from = x_of(token.start);
        let to = x_of(token.end).max(from + label_width + 6.0);
        let free = self
            .0
            .iter()
            .position(|lane| lane.iter().all(|&(start, end)| end <= from || to <= start));
        let lane = match free {
            Some(lane) => lane,
            None if self.0.len() < most => {
                self.0.push(Vec::new());
                self.0.len() - 1
            }
            None => return None,
        };
        self.0[lane].push((from, to));
        Some(lane)
    }
}

fn x_of(base: u64) -> f64 {
    LEFT + CELL * base as f64
}

fn frame(token: &Token, y: f64, height: f64) -> [f64; 4] {
    [x_of(token.start), y, CELL * (token.end - token.start) as f64, height]
}

fn best_first(encoding: &Encoding) -> Vec<(Token<'_>, Match<'_>)> {
    let mut hits = Vec::from_iter(encoding.tokens().filter_map(|token| Some((token, token.hit?))));
    hits.sort_by(|a, b| a.1.p_value.total_cmp(&b.1.p_value));
    hits
}

fn caption(canvas: &mut Canvas, y: f64, text: &str) {
    canvas.text([12.0, y], 11.0, GREY, &short(text).chars().take(13).collect::<String>());
}

impl RegionView<'_> {
    /// Draws below what the canvas has.
    pub fn draw(&self, canvas: &mut Canvas) {
        canvas.width = canvas.width.max(x_of(self.codes.len() as u64) + 16.0);
        let on_reference =
            self.on_reference.as_ref().map_or(self.codes, |reference| reference.codes);
        let title = format!(
            "{}:{}-{}, {} mode",
            short(self.name),
            self.start,
            self.start + on_reference.len() as u64,
            self.model.choices.mode
        );
        canvas.text([12.0, canvas.height + 24.0], 14.0, INK, &title);
        canvas.height += 44.0;
        self.winners(canvas);
        self.fallback(canvas);
        self.changes(canvas);
        self.bases(canvas);
        #[cfg(feature = "zarr")]
        self.alignment(canvas);
        self.losers(canvas);
        canvas.height += 10.0;
    }

    /// The coordinate on the reference of one of the bases. An inserted base has none.
    fn coordinate(&self, base: usize) -> Option<u64> {
        let Some(OnReference { places, .. }) = &self.on_reference else {
            return Some(self.start + base as u64);
        };
        Some(places[base]).filter(|place| places.get(base + 1) != Some(place))
    }

    /// A band lies under each base that a haplotype has exchanged or inserted, and a line at each deletion.
    fn changes(&self, canvas: &mut Canvas) {
        let Some(OnReference { codes, places }) = &self.on_reference else { return };
        let mut next_place = self.start;
        for (base, &place) in places.iter().chain([&(self.start + codes.len() as u64)]).enumerate()
        {
            let x = x_of(base as u64);
            let differs = |&code: &u8| {
                self.coordinate(base)
                    .is_none_or(|place| codes[(place - self.start) as usize] != code)
            };
            if self.codes.get(base).is_some_and(differs) {
                canvas.rectangle([x, canvas.height, CELL, 16.0], CHANGE_COLOUR);
            }
            if place > next_place {
                canvas.rectangle([x - 1.0, canvas.height, 2.0, 16.0], INK);
            }
            next_place = place + 1;
        }
    }

    fn winners(&self, canvas: &mut Canvas) {
        const LANE: f64 = 54.0;
        let motifs: HashMap<&str, _> =
            self.model.library.motifs().iter().map(|motif| (&*motif.accession, motif)).collect();
        let mut lanes = Lanes::default();
        let mut placed = Vec::new();
        for (token, hit) in best_first(self.tokens) {
            let label = format!("{} {:.0e}", short(Vocabulary::name_in(token.text)), hit.p_value);
            if let Some(lane) = lanes.place(&token, text_width(&label, 10.0), usize::MAX) {
                placed.push((token, hit, label, lane));
            }
        }
        // The best lie nearest the bases.
        canvas.height += LANE * lanes.0.len().max(1) as f64;
        caption(canvas, canvas.height - 6.0, "motif tokens");
        for (token, hit, label, lane) in placed {
            let top = canvas.height - LANE * (lane + 1) as f64;
            let reverse = hit.strand == Strand::Reverse;
            canvas.text([x_of(token.start), top + 12.0], 10.0, INK, &label);
            logo::draw(
                canvas,
                motifs[hit.accession],
                self.model.choices.background,
                reverse,
                frame(&token, top + 15.0, 24.0),
            );
            let shade = ((-hit.p_value.log10() - 4.0) as usize).min(SHADES.len() - 1);
            canvas.arrow(frame(&token, top + 41.0, 9.0), !reverse, SHADES[shade]);
        }
    }

    /// Draws the tokens that are not motifs. In overlap mode they overlap each other, so only the first
    /// base of each is marked.
    fn fallback(&self, canvas: &mut Canvas) {
        caption(canvas, canvas.height + 9.0, "other tokens");
        for token in self.tokens.tokens().filter(|token| token.hit.is_none()) {
            let [x, y, width, height] = frame(&token, canvas.height + 2.0, 7.0);
            let width = if self.model.choices.mode == Mode::Overlap { CELL } else { width };
            canvas.rectangle([x + 1.0, y, width - 2.0, height], "#c4c7cc");
        }
        canvas.height += 12.0;
    }

    fn bases(&self, canvas: &mut Canvas) {
        let y = canvas.height + 13.0;
        caption(canvas, y, "bases");
        for (&code, base) in self.codes.iter().zip(0..) {
            let x = x_of(base) + (CELL - 14.0 * LETTER_WIDTH) / 2.0;
            canvas.text(
                [x, y],
                14.0,
                BASE_COLOURS[usize::from(code)],
                &char::from(dna::letter(code)).to_string(),
            );
            if let Some(place) =
                self.coordinate(base as usize).filter(|place| place.is_multiple_of(20))
            {
                canvas.rectangle([x_of(base), y + 3.0, 1.0, 12.0], GREY);
                canvas.text([x_of(base) + 3.0, y + 15.0], 9.0, GREY, &place.to_string());
            }
        }
        canvas.height += 34.0;
    }

    /// A dot is the reference's base. A band lies under each site that a species has.
    #[cfg(feature = "zarr")]
    fn alignment(&self, canvas: &mut Canvas) {
        const ROW: f64 = 13.0;
        let Some((cells, species)) = &self.aligned else { return };
        let row_of = |column: usize| canvas.height + ROW * (column - 1) as f64;
        let mut bands = Vec::new();
        for (token, hit) in best_first(self.tokens) {
            let found = conserved(
                &self.model.library,
                hit,
                &cells[token.start as usize * species.len()..],
                species.len(),
            );
            // The first column is the reference, which has no row here.
            for (column, is_conserved) in found.enumerate().skip(1) {
                if is_conserved {
                    bands.push(frame(&token, row_of(column), ROW - 1.0));
                }
            }
        }
        bands.into_iter().for_each(|band| canvas.rectangle(band, "#d6e8f7"));
        for (column, name) in species.iter().enumerate().skip(1) {
            let y = canvas.height + 10.0;
            caption(canvas, y, name);
            for ((row, &code), base) in cells.chunks(species.len()).zip(self.codes).zip(0..) {
                let x = x_of(base) + CELL / 2.0;
                let theirs = dna::code(row[column]);
                if theirs == code && code != dna::UNKNOWN {
                    canvas.rectangle([x - 1.0, y - 5.0, 2.0, 2.0], GREY);
                } else if theirs != dna::UNKNOWN {
                    canvas.text(
                        [x - 5.5 * LETTER_WIDTH, y],
                        11.0,
                        BASE_COLOURS[usize::from(theirs)],
                        &char::from(row[column]).to_string(),
                    );
                }
            }
            canvas.height += ROW;
        }
        canvas.text(
            [LEFT, canvas.height + 12.0],
            10.0,
            GREY,
            "A dot matches the reference, a blank is unaligned, and a band is a conserved site.",
        );
        canvas.height += 24.0;
    }

    fn losers(&self, canvas: &mut Canvas) {
        const LANE: f64 = 13.0;
        let winners: HashMap<u64, _> =
            self.tokens.tokens().map(|token| (token.start, token.hit)).collect();
        let mut lanes = Lanes::default();
        let mut hidden = 0;
        caption(canvas, canvas.height + 9.0, "lost hits");
        for (token, hit) in best_first(self.hits)
            .into_iter()
            .filter(|(token, _)| winners.get(&token.start) != Some(&token.hit))
        {
            let label = short(Vocabulary::name_in(token.text));
            let Some(lane) = lanes.place(&token, text_width(&label, 9.0) + 6.0, LOST_LANES) else {
                hidden += 1;
                continue;
            };
            let y = canvas.height + LANE * lane as f64;
            canvas.arrow(frame(&token, y, LANE - 2.0), hit.strand == Strand::Forward, "#e3e5e8");
            canvas.text([x_of(token.start) + 6.0, y + 9.0], 9.0, "#5f6368", &label);
        }
        canvas.height += LANE * lanes.0.len().max(1) as f64 + 14.0;
        let more = if hidden > 0 {
            format!(" {hidden} weaker hits are not shown.")
        } else {
            String::new()
        };
        canvas.text(
            [LEFT, canvas.height],
            10.0,
            GREY,
            &format!("Arrows give the strand, and are darker for a smaller p-value.{more}"),
        );
        if self.on_reference.is_some() {
            canvas.height += 14.0;
            let note = "Shaded bases differ from the reference, and a bar is a deletion. The ruler is the reference's.";
            canvas.text([LEFT, canvas.height], 10.0, GREY, note);
        }
    }
}
