//! The threads of a job. Each carries one block of the file all the way, and only reading and writing
//! go in order.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::sites::MAX_HITS;
use super::{Effect, EffectKind, SiteFinder, SiteTables, Variants};
use crate::error::Result;
use crate::genome::{Names, ReadMeter};
use crate::haplotype::{CarriedReader, Cohort};
use crate::interrupt;
use crate::run::{Messages, Pipeline, StartOthers, Tickets, Turns, run_workers};
use crate::vcf::{AlleleReader, Alleles, Block, Origin, Reference, Skipped, VcfReader};

/// The most lines in a block, which is reached where few have an allele to score.
const MAX_LINES: usize = 1 << 16;
/// About the most text that a worker renders at a time.
const MAX_TEXT: usize = 8 << 20;

/// Some lines of a block, and all their effects.
pub struct Portion<'a> {
    pub block: &'a Block,
    pub lines: Range<usize>,
    pub alleles: &'a Alleles,
    pub effects: &'a [Effect],
}

/// Appends a portion's text. Workers do this side by side.
pub type Render<'a> = dyn Fn(&Portion, &mut Vec<u8>) + Sync + 'a;
/// Takes the next portion, and its text.
pub type Take<'a> = dyn FnMut(&Portion, &[u8]) -> Result<()> + Send + 'a;
/// Adds to a batch's effects.
pub type Annotate<'a> = dyn Fn(&Alleles, &mut [Effect]) -> Result<()> + Sync + 'a;

#[derive(Default)]
pub struct Totals {
    pub alleles: u64,
    /// Those that were scanned, on both sides of every allele.
    pub bases: u64,
    /// By their kind.
    pub effects: [u64; EffectKind::ALL.len()],
    pub skipped: Skipped,
}

/// What a job is to do.
pub struct Work<'a> {
    pub pipeline: &'a Pipeline,
    pub reference: &'a Reference,
    pub skips_masked: bool,
    pub variants: &'a Variants,
    /// If alleles are put on their carriers' haplotypes.
    pub cohort: Option<&'a Cohort>,
    pub annotate: &'a Annotate<'a>,
    pub render: &'a Render<'a>,
    pub messages: &'a Messages,
    pub meter: &'a ReadMeter,
}

impl Work<'_> {
    pub fn run(self, reader: &mut VcfReader, take: &mut Take) -> Result<Totals> {
        let mut totals = Totals::default();
        let tables = SiteTables::new(&self.pipeline.model);
        let shared = Shared {
            names: Names::new([&*self.reference.genome.records]),
            origin: reader.origin.clone(),
            // At first every line is taken to be a change of one base.
            codes_per_line: AtomicUsize::new(4 * (tables.flank + 1)),
            tables,
            reader: Tickets::new(reader),
            output: Turns::new((take, &mut totals)),
            work: self,
        };
        let Work { pipeline, meter, messages, .. } = shared.work;
        pipeline.engine.expect(meter.bases_left(0));
        let outcome = run_workers(
            || pipeline.engine.workers(pipeline.threads),
            || shared.output.cancel(),
            |start_others| shared.work_to_the_end(start_others),
        );
        messages.end_progress();
        drop(shared);
        outcome.map(|_| totals)
    }
}

struct Shared<'a> {
    work: Work<'a>,
    names: Names<'a>,
    origin: Origin,
    tables: SiteTables<'a>,
    /// In the last block. It decides the size of the next, and changes no result.
    codes_per_line: AtomicUsize,
    reader: Tickets<&'a mut VcfReader>,
    output: Turns<(&'a mut Take<'a>, &'a mut Totals)>,
}

impl Shared<'_> {
    fn work_to_the_end(&self, start_others: &mut StartOthers) -> Result<()> {
        let mut worker = Worker::new(self)?;
        while let Some((ticket, goes_on)) =
            self.reader.claim(|reader| reader.read(self.block_lines(), &mut worker.block))
        {
            if matches!(goes_on, Ok(true)) {
                start_others()?;
            }
            let carried = worker.carry_block(ticket);
            self.output.take(ticket, true, |(_, totals)| {
                // An error waits for its turn too, so the one that is given is the file's first.
                carried.and(goes_on)?;
                totals.skipped.add(std::mem::take(&mut worker.reader.skipped));
                self.work.pipeline.engine.expect(self.work.meter.bases_left(totals.bases));
                self.work.messages.progress(totals.bases, self.work.meter);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// The codes that a batch should have: what the engine is fastest at, or fewer if hits are dense.
    fn batch_codes(&self) -> usize {
        /// Larger batches would leave threads idle on a small file.
        const MOST_CODES: usize = 1 << 19;
        let affordable = MAX_HITS as f64 / 2.0 / self.tables.library.hits_per_base();
        self.work.pipeline.batch_starts().min(affordable as usize).clamp(1, MOST_CODES)
    }

    /// A block is kept a little short, since a batch just over the engine's size takes two scans.
    fn block_lines(&self) -> usize {
        let lines = self.batch_codes() * 15 / 16 / self.codes_per_line.load(Ordering::Relaxed);
        lines.clamp(1, MAX_LINES)
    }
}

struct Worker<'a, 'b> {
    shared: &'a Shared<'b>,
    reader: AlleleReader<'a>,
    /// It takes the place of that reader, and adds to that one's counts.
    carried_reader: Option<CarriedReader<'a>>,
    finder: SiteFinder<'a>,
    block: Block,
    alleles: Alleles,
    effects: Vec<Effect>,
    text: Vec<u8>,
}

impl<'a, 'b> Worker<'a, 'b> {
    fn new(shared: &'a Shared<'b>) -> Result<Self> {
        let Work { pipeline, reference, skips_masked, variants, cohort, .. } = shared.work;
        let (names, flank) = (&shared.names, shared.tables.flank);
        let carried_reader =
            cohort.map(|cohort| CarriedReader { cohort, reference, names, skips_masked, flank });
        let mut reader = AlleleReader::new(reference, names, &shared.origin, flank);
        reader.locator.skip_mismatches = variants.skip_mismatches;
        let mut finder = SiteFinder::new(&shared.tables, pipeline)?;
        finder.changed_only = variants.changed_only;
        finder.top = variants.top;
        Ok(Self {
            shared,
            reader,
            carried_reader,
            finder,
            block: Block::default(),
            alleles: Alleles::default(),
            effects: Vec::new(),
            text: Vec::new(),
        })
    }

    /// A block whose alleles turn out to be long is done in several batches, and keeps its turn.
    fn carry_block(&mut self, ticket: u64) -> Result<()> {
        let most_codes = 2 * self.shared.batch_codes();
        let mut codes = 0;
        let mut line = 0;
        while line < self.block.len() {
            interrupt::check()?;
            let first = line;
            self.alleles.clear();
            while line < self.block.len() && self.alleles.codes.len() < most_codes {
                let Self { reader, block, alleles, .. } = self;
                match &self.carried_reader {
                    Some(carried) => carried.read(block, line, alleles, &mut reader.skipped)?,
                    None => reader.read(block, line, alleles)?,
                }
                line += 1;
            }
            codes += self.alleles.codes.len();
            self.shared.codes_per_line.store(codes.div_ceil(line).max(1), Ordering::Relaxed);
            self.finder.find(&self.alleles, &mut self.effects)?;
            (self.shared.work.annotate)(&self.alleles, &mut self.effects)?;
            self.write(ticket, first..line)?;
        }
        Ok(())
    }

    /// Writes the batch, which is of these lines.
    fn write(&mut self, ticket: u64, mut lines: Range<usize>) -> Result<()> {
        let Self { shared, block, alleles, text, .. } = self;
        let mut later = &self.effects[..];
        while !lines.is_empty() {
            let (effects, rest) = later.split_at(portion_length(alleles, later));
            let end = rest.first().map_or(lines.end, |next| alleles.all[next.allele].line);
            let portion = Portion { block, lines: lines.start..end, alleles, effects };
            text.clear();
            (shared.work.render)(&portion, text);

            shared.output.take(ticket, false, |(take, totals)| {
                take(&portion, text)?;
                effects.iter().for_each(|effect| totals.effects[effect.kind as usize] += 1);
                if rest.is_empty() {
                    totals.alleles += alleles.all.len() as u64;
                    totals.bases += (alleles.codes.len() - 2 * alleles.all.len()) as u64;
                }
                Ok(())
            })?;
            lines.start = end;
            later = rest;
        }
        Ok(())
    }
}

/// How many of the effects go in one portion. Each repeats its REF and ALT, which may be long. Those of
/// one line stay together.
fn portion_length(alleles: &Alleles, effects: &[Effect]) -> usize {
    /// The rest of an effect's text, roughly.
    const OTHER_TEXT: usize = 100;
    let allele_of = |effect: &Effect| &alleles.all[effect.allele];
    let mut length = 0;
    let mut text = 0;
    for of_line in effects.chunk_by(|a, b| allele_of(a).line == allele_of(b).line) {
        if text > MAX_TEXT {
            break;
        }
        let columns = alleles.columns(allele_of(&of_line[0]));
        text += of_line.len() * (OTHER_TEXT + columns.map(str::len).iter().sum::<usize>());
        length += of_line.len();
    }
    length
}
