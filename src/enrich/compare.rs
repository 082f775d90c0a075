//! Scanning sequences and their controls, and saying where the two cannot fairly be compared.

use super::feed::{Composition, Feed, MakeNext, Set, read_next};
use super::options::source_of_controls;
use super::result::{Enrichment, ranked};
use super::shuffle::Shuffler;
use super::tally::Tally;
use super::windows::{ControlCriteria, FAR_IN_GC, draw_controls};
use super::{Control, Controls};
use crate::error::{Error, Result, refuse};
use crate::genome::{ReadMeter, Source};
use crate::message::{Choice, Named, message};
use crate::run::{Job, Messages, Task};
use crate::tokenizer::Tokenizer;

/// With fewer in a set, only a motif that is in nearly all the sequences can stand out among a thousand.
const FEW: u64 = 20;
/// A warning is given if one set's sequences are this many times as long as the other's, on average.
const UNLIKE_IN_LENGTH: f64 = 1.1;

impl Tokenizer {
    /// Finds the matrices that hit more of some sequences than of their controls, as `motiftok enrich`
    /// does. `source` may be a path.
    pub fn enrich(&self, source: impl Into<Source>, controls: &Controls) -> Result<Enrichment> {
        let source = source.into();
        let control = controls.choose(&source)?;
        let library = &self.model().library;
        if library.patterns().is_empty() {
            return refuse("no matrix can match, so none can be enriched");
        }
        let mut comparison = Comparison {
            tokenizer: self,
            messages: self.messages(),
            tally: Tally::new(library.motifs().len()),
            compositions: Default::default(),
            hits: 0,
        };
        match control {
            Control::Shuffle => comparison.with_shuffles(&source, controls.seed)?,
            Control::Genome => comparison.with_genome(&source, controls.seed)?,
            Control::File(path) => {
                let of_controls = source_of_controls(path, &source)?;
                comparison.scan_source(&source, Set::Sequences)?;
                comparison.scan_source(&of_controls, Set::Controls)?;
            }
        }
        comparison.judge_sets()?;

        let Comparison { messages, tally, compositions, hits, .. } = comparison;
        self.note_idle_matrices(&messages);
        let bases = compositions.iter().map(|set| set.bases).sum();
        let mut inputs = controls.files(&source);
        inputs.extend_from_slice(&self.model().files);
        Ok(Enrichment {
            model: self.model().clone(),
            rows: ranked(library, tally.finish(), compositions),
            compositions,
            outcome: messages.into_outcome(bases, hits),
            // A program may change its folder before it writes the result.
            inputs: inputs.into_iter().map(|file| file.canonicalize().unwrap_or(file)).collect(),
        })
    }
}

struct Comparison<'a> {
    tokenizer: &'a Tokenizer,
    messages: Messages,
    tally: Tally,
    /// By set.
    compositions: [Composition; 2],
    hits: u64,
}

impl Comparison<'_> {
    fn scan(&mut self, meter: &ReadMeter, make_next: &mut MakeNext) -> Result<()> {
        let mut feed = Feed::new(make_next, &mut self.compositions);
        let job = Job::new(Task::Scan, &mut feed, &mut self.tally);
        self.hits += self.messages.run(&self.tokenizer.pipeline, job, meter)?.tokens;
        Ok(())
    }

    fn scan_source(&mut self, source: &Source, set: Set) -> Result<()> {
        let (mut sequences, meter) = source.open(self.tokenizer.pipeline.threads)?;
        self.scan(&meter, &mut |codes| Ok(read_next(&mut *sequences, codes)?.then_some(set)))
    }

    /// Each shuffle follows its sequence at once, since the input may be a pipe.
    fn with_shuffles(&mut self, source: &Source, seed: u64) -> Result<()> {
        let (mut sequences, meter) = source.open(self.tokenizer.pipeline.threads)?;
        let mut shuffler = Shuffler::new(seed);
        let mut last_set = None;
        self.scan(&meter, &mut |codes| {
            last_set = if last_set == Some(Set::Sequences) {
                shuffler.shuffle(codes);
                Some(Set::Controls)
            } else {
                read_next(&mut *sequences, codes)?.then_some(Set::Sequences)
            };
            Ok(last_set)
        })
    }

    fn with_genome(&mut self, source: &Source, seed: u64) -> Result<()> {
        let (mut sequences, meter) = source.open(self.tokenizer.pipeline.threads)?;
        let (genomes, regions) = sequences.regions_ahead().expect("the source has regions");
        let genomes = genomes.to_vec();
        let regions = regions.to_vec();
        let mut all_criteria = Vec::new();
        self.scan(&meter, &mut |codes| {
            if !read_next(&mut *sequences, codes)? {
                return Ok(None);
            }
            all_criteria.push(ControlCriteria::of(codes));
            Ok(Some(Set::Sequences))
        })?;

        let controls = draw_controls(&genomes, &regions, &all_criteria, seed)?;
        let far_in_gc = controls.iter().filter(|control| control.is_far_in_gc).count();
        self.judge_windows(all_criteria.len(), controls.len(), far_in_gc)?;
        let mut controls = controls.iter();
        self.scan(&meter, &mut |codes| {
            let Some(control) = controls.next() else { return Ok(None) };
            control.read(&genomes, codes)?;
            Ok(Some(Set::Controls))
        })
    }

    fn judge_windows(&self, sequences: usize, drawn: usize, far_in_gc: usize) -> Result<()> {
        const TOO_LITTLE: &str = "there is too little genome outside the regions";
        let advised = |fault: String| {
            message!("{}; give more of the genome, or {}", fault, Choice("control", "shuffle"))
        };
        let missing = sequences - drawn;
        if missing > 0 {
            let fault =
                advised(format!("{TOO_LITTLE}: {missing} of {sequences} sequences got no control"));
            if missing > drawn {
                return Err(Error::input(fault));
            }
            self.messages.warn([fault]);
        }
        // In any genome, a few regions have a share of G and C that is found hardly anywhere else.
        if far_in_gc > sequences / 20 {
            self.messages.warn([advised(format!(
                "{TOO_LITTLE} to match their GC: {far_in_gc} of {drawn} controls are over {} points \
                 from their sequence",
                100.0 * FAR_IN_GC
            ))]);
        }
        Ok(())
    }

    fn judge_sets(&self) -> Result<()> {
        let [sequences, controls] = self.compositions;
        for (set, noun) in [(sequences, "sequences"), (controls, "controls")] {
            let count = set.sequences;
            if count < 2 {
                let advice = message!("unless {} or {} cuts it", Named("regions"), Named("window"));
                let fault =
                    format!("too few {noun} to compare: {count}; each record counts as one");
                return Err(Error::Input(message!("{}, {}", fault, advice)));
            }
            if set.known == 0 {
                return Err(Error::input(format!("the {noun} have no known base")));
            }
        }
        let described = |set: Composition, noun| {
            format!("{} {noun} with {:.1}% GC", set.sequences, 100.0 * set.gc_share())
        };
        let both = [described(sequences, "sequences"), described(controls, "controls")];
        self.messages.note(&both.join(", and "));

        if sequences.sequences.min(controls.sequences) < FEW {
            self.messages.warn([format!(
                "{} sequences and {} controls are too few for any but the strongest enrichment to \
                 show; give at least {FEW} of each",
                sequences.sequences, controls.sequences
            )]);
        }
        if (sequences.gc_share() - controls.gc_share()).abs() > FAR_IN_GC {
            self.messages.warn([format!(
                "the sequences have {:.1}% GC and the controls {:.1}%, so a motif may seem enriched \
                 for its GC alone",
                100.0 * sequences.gc_share(),
                100.0 * controls.gc_share()
            )]);
        }
        let [length, control_length] =
            self.compositions.map(|set| set.known as f64 / set.sequences as f64);
        if length.max(control_length) > UNLIKE_IN_LENGTH * length.min(control_length) {
            self.messages.warn([format!(
                "on average a sequence has {length:.0} known bases and a control {control_length:.0}, \
                 and the longer hold more hits by chance"
            )]);
        }
        Ok(())
    }
}
