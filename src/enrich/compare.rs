//! Gathering sequences and controls that can fairly be compared, and scanning them.

use std::path::PathBuf;
use std::sync::Arc;

use super::balance::balance;
use super::result::{Enrichment, ranked};
use super::sets::{
    Composition, Deduplicated, DistinctSequences, Set, deduplicate, overlap_test, read_all,
};
use super::shuffle::Shuffler;
use super::tally::{ALPHAS, Tally};
use super::windows::draw_controls;
use super::{Control, Controls};
use crate::error::{Error, Result, refuse};
use crate::genome::{Genome, ReadMeter, Region, Source};
use crate::message::{Choice, Named, message};
use crate::motif::{Motif, Threshold, cluster_names};
use crate::random::SplitMix64;
use crate::run::{Discard, Job, Listing, Messages, Task};
use crate::token::Model;
use crate::tokenizer::Tokenizer;

/// With fewer in a set, only a motif that is in nearly all the sequences can stand out among a thousand.
const FEW: usize = 20;
const NOUNS: [&str; 2] = ["sequences", "controls"];

impl Tokenizer {
    /// Finds the matrices that hit more of some sequences than of their controls, as `motiftok enrich`
    /// does. `source` may be a path.
    pub fn enrich(&self, source: impl Into<Source>, controls: &Controls) -> Result<Enrichment> {
        let source = source.into();
        let control = controls.choose(&source)?;
        let loosened = self.runtime.install(|| self.model().loosened(ALPHAS[0]))?;
        let started = loosened.map(|model| Self::start_at_once(model.into(), &self.runtime));
        let tokenizer = &started.transpose()?.unwrap_or_else(|| self.clone());
        let model = tokenizer.model();
        let motifs = model.library.motifs();
        if model.library.patterns().is_empty() {
            return refuse("no matrix can match, so none can be enriched");
        }
        let messages = tokenizer.messages();
        let reader = SetReader {
            source: &source,
            options: controls,
            threads: self.pipeline.threads,
            both_strands: motifs.iter().any(|motif| !motif.one_strand),
            messages: &messages,
        };
        let (sets, meter) = reader.gather(control)?;
        let compositions = sets.each_ref().map(Composition::of);
        let described = |set: usize| {
            let gc = 100.0 * compositions[set].gc_share();
            format!("{} {} with {gc:.1}% GC", sets[set].len(), NOUNS[set])
        };
        messages.note(&format!("{}, and {}", described(0), described(1)));
        tokenizer.note_idle_matrices(&messages);

        let alphas = Vec::from_iter(motifs.iter().map(|motif| alphas_of(motif, model)));
        let tally = Tally::new(&model.library, &alphas, &sets);
        let bases = compositions[0].bases + compositions[1].bases;
        tokenizer.pipeline.engine.expect(bases);
        let (mut feed, mut sink) = (tally.feed(), Discard);
        let job = Job {
            listing: Listing::Handed(&|batch, range, hits| tally.add(batch, range, hits)),
            bases: Some(bases as usize + sets[0].len() + sets[1].len()),
            ..Job::new(Task::Scan, &mut feed, &mut sink)
        };
        messages.run(&tokenizer.pipeline, job, &meter)?;

        let mut inputs = controls.files(&source);
        inputs.extend_from_slice(&self.model().files);
        Ok(Enrichment {
            model: model.clone(),
            rows: ranked(&tally, &alphas, compositions),
            clusters: self
                .runtime
                .install(|| Ok(cluster_names(motifs, model.choices.background)))?,
            compositions,
            outcome: messages.into_outcome(bases, tally.hits()),
            // A program may change its folder before it writes the result.
            inputs: inputs.into_iter().map(|file| file.canonicalize().unwrap_or(file)).collect(),
        })
    }
}

/// The thresholds at which a motif is tested, as p-values, the loosest first. Where its hits are its
/// best words or those of a score, that is the p-value of the worst of them.
fn alphas_of(motif: &Motif, model: &Model) -> Vec<f64> {
    let (Some(&best), Some(&worst)) = (motif.tail.first(), motif.tail.last()) else {
        return Vec::new();
    };
    let mut alphas = match model.choices.threshold {
        _ if motif.is_consensus() => Vec::new(),
        threshold if threshold == Threshold::default() => ALPHAS.to_vec(),
        Threshold::Alpha(alpha) => vec![alpha],
        _ => Vec::new(),
    };
    alphas.retain(|&alpha| best <= alpha);
    if alphas.is_empty() { vec![worst] } else { alphas }
}

struct SetReader<'a> {
    source: &'a Source,
    options: &'a Controls,
    threads: usize,
    both_strands: bool,
    messages: &'a Messages,
}

/// The genomes that sequences were read from, and the region of each.
type SourceRegions = (Vec<Arc<Genome>>, Vec<Region>);

impl SetReader<'_> {
    /// The sequences and their controls, and a meter for scanning them.
    fn gather(&self, control: Control) -> Result<([Set; 2], ReadMeter)> {
        let (given, origin, mut meter) = self.read(self.source)?;
        meter.total = None;
        let regions = origin.as_ref().map(|(_, regions)| &regions[..]);
        let Deduplicated { distinct, kept: sequences, .. } =
            self.deduplicate(given, regions, NOUNS[0])?;
        let mut random = SplitMix64::new(self.options.seed);
        let mut sets = match control {
            Control::Shuffle => {
                let mut shuffler = Shuffler::new(self.options.seed);
                let mut controls = sequences.clone();
                controls.iter_mut().for_each(|codes| shuffler.shuffle(codes));
                [sequences, controls]
            }
            Control::Genome => self.with_windows(sequences, origin, &distinct, &mut random)?,
            Control::File(path) => [sequences, self.read_controls(path, origin, &distinct)?],
        };
        self.balance(&mut sets, &mut random)?;
        Ok((sets, meter))
    }

    fn read(&self, source: &Source) -> Result<(Set, Option<SourceRegions>, ReadMeter)> {
        let (mut sequences, meter) = source.open(self.threads)?;
        let ahead = sequences.regions_ahead();
        let window = source.window.map_or(u64::MAX, u64::from);
        let origin =
            ahead.map(|(genomes, regions)| (genomes.to_vec(), windows_of(regions, window)));
        let set = read_all(&mut *sequences)?;
        self.messages.warn(meter.warnings());
        Ok((set, origin, meter))
    }

    fn deduplicate(
        &self,
        set: Set,
        regions: Option<&[Region]>,
        noun: &str,
    ) -> Result<Deduplicated> {
        let given = set.len();
        let deduplicated = deduplicate(set, regions, self.both_strands);
        for (count, reason) in deduplicated.left_out {
            self.report_left_out(count, given, noun, reason);
        }
        let count = deduplicated.kept.len();
        if count >= 2 {
            return Ok(deduplicated);
        }
        let fault = format!("too few {noun} to compare: {count}");
        Err(match deduplicated.left_out.iter().max() {
            Some((1.., reason)) => Error::input(format!("{fault}, without those that {reason}")),
            _ => Error::Input(message!(
                "{}; each record counts as one, unless {} or {} cuts it",
                fault,
                Named("regions"),
                Named("window")
            )),
        })
    }

    fn report_left_out(&self, count: usize, of: usize, noun: &str, reason: &str) {
        if count > 0 {
            self.messages.warn([format!("{count} of {of} {noun} {reason}, and are left out")]);
        }
    }

    fn with_windows(
        &self,
        sequences: Set,
        origin: Option<SourceRegions>,
        distinct: &DistinctSequences,
        random: &mut SplitMix64,
    ) -> Result<[Set; 2]> {
        let given = sequences.len();
        let sets = match (self.options.other_genome(self.source), origin) {
            (Some(path), _) => {
                let genome = Genome::open(path, self.source.skip_masked, self.threads)?;
                let is_sequence = |codes: &[u8]| distinct.is_overlapped_by(codes);
                draw_controls(&[Arc::new(genome)], &[], sequences, &is_sequence, random)?
            }
            (None, origin) => {
                let (genomes, regions) = origin.expect("the source has regions");
                draw_controls(&genomes, &regions, sequences, &|_| false, random)?
            }
        };
        let missing = given - sets[0].len();
        if 2 * missing > given {
            return Err(Error::Input(message!(
                "there is too little genome outside the sequences: {} of {} got no control; give \
                 more of the genome, or {}",
                &missing,
                &given,
                Choice("control", "shuffle")
            )));
        }
        self.report_left_out(missing, given, NOUNS[0], "got no control from so little genome");
        Ok(sets)
    }

    fn read_controls(
        &self,
        path: PathBuf,
        of_sequences: Option<SourceRegions>,
        distinct: &DistinctSequences,
    ) -> Result<Set> {
        let source = self.options.source_of_file(path, self.source)?;
        let (mut controls, origin, _) = self.read(&source)?;
        let given = controls.len();
        let mut regions = origin.map(|(_, regions)| regions);
        if let (Some(regions), Some((_, taken))) = (&mut regions, of_sequences)
            && source.inputs == self.source.inputs
        {
            let overlaps = overlap_test(taken);
            let is_apart = |(codes, region): &(Vec<u8>, Region)| {
                !overlaps(region) && !distinct.has_equal(codes)
            };
            (controls, *regions) =
                controls.into_iter().zip(regions.drain(..)).filter(is_apart).unzip();
        } else {
            regions = None;
            controls
                .retain(|codes| !distinct.has_equal(codes) && !distinct.is_overlapped_by(codes));
        }
        if given > 0 && controls.is_empty() {
            return Err(Error::input("every control overlaps or equals a sequence"));
        }
        self.report_left_out(
            given - controls.len(),
            given,
            NOUNS[1],
            "overlap or equal a sequence",
        );
        Ok(self.deduplicate(controls, regions.as_deref(), NOUNS[1])?.kept)
    }

    fn balance(&self, sets: &mut [Set; 2], random: &mut SplitMix64) -> Result<()> {
        let given = sets.each_ref().map(Composition::of);
        let [given_sequences, given_controls] = sets.each_ref().map(Vec::len);
        let cut = balance(sets, random);
        let [sequences, controls] = sets.each_ref().map(Vec::len);
        if sequences.min(controls) < 2 {
            let [gc, control_gc] = given.map(|set| 100.0 * set.gc_share());
            return Err(Error::input(format!(
                "the sequences have {gc:.1}% GC and the controls {control_gc:.1}%, and too few are \
                 alike to compare; give other controls, or more of the genome"
            )));
        }
        if cut[0] > 0 {
            let cut = format!("{} of {given_sequences} sequences are cut at both ends", cut[0]);
            self.messages.warn([format!("{cut}, since the controls are shorter")]);
        }
        if cut[1] > 0 {
            self.messages.note(&format!("{} controls are cut to the sequences' lengths", cut[1]));
        }
        let unmatched = given_sequences - sequences;
        self.report_left_out(unmatched, given_sequences, NOUNS[0], "lack controls of their GC");
        if controls < given_controls {
            let drawn = format!("{controls} of {given_controls} controls are drawn");
            self.messages.note(&format!("{drawn}, to match the sequences' GC"));
        }
        if sequences.min(controls) < FEW {
            self.messages.warn([format!(
                "{sequences} sequences and {controls} controls are too few for any but the strongest \
                 enrichment to show; give at least {FEW} of each"
            )]);
        }
        Ok(())
    }
}

/// The region of each sequence that `window` makes of these.
fn windows_of(regions: &[Region], window: u64) -> Vec<Region> {
    let mut windows = Vec::new();
    for mut rest in regions.iter().cloned() {
        for _ in 0..rest.len().div_ceil(window).max(1) {
            let (first, later) = rest.split_after(window);
            windows.push(first);
            rest = later;
        }
    }
    windows
}
