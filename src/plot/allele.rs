//! One genetic variant: both alleles, under the logos of the sites that it changes.

use std::ops::Range;

use super::canvas::{BASE_COLOURS, Canvas, GREY, INK, LETTER_WIDTH, short};
use super::logo;
use super::region::{CELL, CHANGE_COLOUR, LEFT, MAX_BASES};
use crate::dna;
use crate::effect::{Effect, EffectKind, Site, SiteFinder, SiteTables};
use crate::error::{Result, refuse};
use crate::genome::{Names, Source};
use crate::input::text::excerpt;
use crate::message::{Named, message};
use crate::token::{Model, Strand};
use crate::tokenizer::Tokenizer;
use crate::vcf::{AlleleReader, Alleles, Block, Origin, Reference, joined_columns};

/// The weakest of any more effects are left out, and counted.
const MOST_LOGOS: usize = 10;
/// The fewest bases that are drawn on either side of the change.
const MARGIN: usize = 8;
/// The height of a logo, with its arrow.
const LANE: f64 = 42.0;

/// Draws the allele that is typed as `CHROM:POS:REF:ALT`.
pub fn draw_allele(tokenizer: &Tokenizer, genome: &Source, typed: &str) -> Result<Canvas> {
    let tokenizer = tokenizer.testing_every_matrix()?;
    let origin = Origin::Typed(excerpt(typed));
    let mut block = Block::default();
    block.push(1, line_of(typed)?.as_bytes());
    let reference = Reference::open(genome, tokenizer.pipeline.threads)?;
    let names = Names::new([&*reference.genome.records]);
    let tables = SiteTables::new(tokenizer.model());
    let mut reader = AlleleReader::new(&reference, &names, &origin, tables.flank.max(MARGIN));
    let mut alleles = Alleles::default();
    reader.read(&block, 0, &mut alleles)?;
    let Some(allele) = alleles.all.first() else {
        let cause = reader.skipped.cause().unwrap_or("no ALT".into());
        return Err(origin.fault(1, format!("it cannot be drawn ({cause})")));
    };
    if allele.contexts.iter().any(|context| context.changed.len() as u64 > MAX_BASES) {
        return Err(origin.fault(1, format!("a plot's limit is a change of {MAX_BASES} bases")));
    }

    let mut effects = Vec::new();
    SiteFinder::new(&tables, &tokenizer.pipeline)?.find(&alleles, &mut effects)?;
    effects.retain(|effect| effect.kind != EffectKind::Kept || effect.strength() > 1.0);
    let is_kept = |effect: &Effect| effect.kind == EffectKind::Kept;
    effects.sort_by(|a, b| is_kept(a).cmp(&is_kept(b)).then(b.strength().total_cmp(&a.strength())));
    let hidden = effects.len().saturating_sub(MOST_LOGOS);
    effects.truncate(MOST_LOGOS);
    Ok(AlleleView::new(tokenizer.model(), &alleles, &effects).draw(hidden))
}

/// The allele as the start of a line of VCF. gnomAD's dashes, GTEx's underscores and `C>T` do as well.
fn line_of(typed: &str) -> Result<String> {
    if typed.contains('<') {
        return refuse("a symbolic allele, such as <DEL>, cannot be drawn");
    }
    match joined_columns(typed) {
        Some(line) if line.contains(',') => refuse(message!("{} takes one ALT", Named("allele"))),
        Some(line) => Ok(line),
        None => refuse(message!(
            "{} is CHROM:POS:REF:ALT, such as chr20:61098:C:T, not '{}'",
            Named("allele"),
            excerpt(typed)
        )),
    }
}

/// The side on which an effect is drawn, and its site there: the better of the two.
fn better_site(effect: &Effect) -> (usize, Site) {
    match effect.sites {
        [Some(reference), Some(alternate)] if alternate.score > reference.score => (1, alternate),
        [Some(reference), _] => (0, reference),
        [None, alternate] => (1, alternate.expect("an effect has a hit")),
    }
}

struct AlleleView<'a> {
    model: &'a Model,
    alleles: &'a Alleles,
    effects: &'a [Effect],
    /// The bases that are drawn before the change, and after it.
    before: usize,
    after: usize,
}

impl<'a> AlleleView<'a> {
    /// The batch has one allele.
    fn new(model: &'a Model, alleles: &'a Alleles, effects: &'a [Effect]) -> Self {
        let allele = &alleles.all[0];
        let mut before = MARGIN;
        let mut after = MARGIN;
        for (side, site) in effects.iter().map(better_site) {
            let context = &allele.contexts[side];
            let start = context.codes.start + (site.start - allele.origin) as usize;
            let end = start + model.library.length(site.pattern);
            before = before.max(context.changed.start.saturating_sub(start));
            after = after.max(end.saturating_sub(context.changed.end));
        }
        let context = &allele.contexts[0];
        before = before.min(context.changed.start - context.codes.start);
        after = after.min(context.codes.end - context.changed.end);
        Self { model, alleles, effects, before, after }
    }

    /// The codes that are drawn of one side.
    fn shown(&self, side: usize) -> Range<usize> {
        let changed = &self.alleles.all[0].contexts[side].changed;
        changed.start - self.before..changed.end + self.after
    }

    /// The coordinate of the first of those.
    fn start(&self) -> u64 {
        let allele = &self.alleles.all[0];
        allele.origin + (self.shown(0).start - allele.contexts[0].codes.start) as u64
    }

    fn draw(&self, hidden: usize) -> Canvas {
        let allele = &self.alleles.all[0];
        let [name, _, reference, alternate] = self.alleles.columns(allele).map(short);
        let mut canvas = Canvas::default();
        let title = format!("{name}:{} {reference}>{alternate}", allele.position);
        canvas.text([12.0, 24.0], 14.0, INK, &title);
        canvas.height = 40.0;
        self.panel(&mut canvas, 0, "reference");
        self.panel(&mut canvas, 1, "allele");
        let note = match (self.effects.len(), hidden) {
            (0, _) => "This allele changes no hit.".into(),
            (_, 0) => "A logo stands over the allele with the better site.".into(),
            _ => format!(
                "A logo stands over the allele with the better site. {hidden} more are not shown."
            ),
        };
        canvas.text([LEFT, canvas.height + 4.0], 10.0, GREY, &note);
        canvas.height += 18.0;
        canvas
    }

    /// One side's bases and logos. The strongest effect lies nearest the bases.
    fn panel(&self, canvas: &mut Canvas, side: usize, caption: &str) {
        let x_of = |offset: usize| LEFT + CELL * offset as f64;
        let labels_x = x_of(self.shown(0).len().max(self.shown(1).len())) + CELL;
        canvas.width = canvas.width.max(labels_x);
        let effects = self.effects.iter().filter(|effect| better_site(effect).0 == side);
        let logos_height = LANE * effects.clone().count() as f64;
        let changed = self.alleles.all[0].contexts[side].changed.len();
        // An empty span, where the other allele has more bases, is a thin line.
        let width = CELL * changed as f64 + 2.0;
        let band = [x_of(self.before) - 1.0, canvas.height, width, logos_height + 18.0];
        canvas.rectangle(band, if changed == 0 { BASE_COLOURS[2] } else { CHANGE_COLOUR });

        for effect in effects.rev() {
            let (_, site) = better_site(effect);
            let motif = self.model.library.motif(site.pattern);
            let x = x_of((site.start - self.start()) as usize);
            let width = CELL * motif.len() as f64;
            let top = canvas.height;
            let reverse = site.strand() == Strand::Reverse;
            let background = self.model.choices.background;
            logo::draw(canvas, motif, background, reverse, [x, top + 2.0, width, 28.0]);
            canvas.arrow([x, top + 32.0, width, 7.0], !reverse, "#9ec5e8");
            let label = format!("{} {}", short(&motif.name), short(&motif.accession));
            canvas.text([labels_x, top + 17.0], 11.0, INK, &label);
            let p_value = |site: Site| format!("p = {:.1e}", site.p_value);
            let [from, to] = effect.sites.map(|site| site.map_or("no window".into(), p_value));
            let detail = format!("{}: {from} to {to}", effect.kind.word());
            canvas.text([labels_x, top + 31.0], 10.0, GREY, &detail);
            canvas.height += LANE;
        }

        let y = canvas.height + 14.0;
        canvas.text([12.0, y], 11.0, GREY, caption);
        for (offset, &code) in self.alleles.codes[self.shown(side)].iter().enumerate() {
            let x = x_of(offset) + (CELL - 14.0 * LETTER_WIDTH) / 2.0;
            let letter = char::from(dna::letter(code)).to_string();
            canvas.text([x, y], 14.0, BASE_COLOURS[usize::from(code)], &letter);
        }
        canvas.height += 36.0;
    }
}
