//! What a corpus is made of, and which chromosomes go to which split.

use std::path::{Path, PathBuf};

use super::names::{Chromosome, plain_name};
use crate::error::{Result, refuse};
use crate::message::{Named, Setting, Switch, message};

const WINDOW: u64 = 512;
const MAX_WINDOW: u64 = 1 << 26;
const VALIDATION: &str = "8";
const TEST: &str = "9";

/// Three stores to make from genomes, as `motiftok corpus` does: `train`, `validation` and `test`.
/// Start from [`Corpus::new`] and change fields.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct Corpus {
    /// Files of sequences, one for each genome
    #[cfg_attr(feature = "cli", arg(required = true, value_name = "GENOME"))]
    pub genomes: Vec<PathBuf>,
    /// The folder to write
    #[cfg_attr(feature = "cli", arg(short, long, value_name = "DIR"))]
    pub output: PathBuf,
    /// Replace an existing corpus
    #[cfg_attr(feature = "cli", arg(long))]
    pub force: bool,
    /// Finish a corpus that an earlier run of the same job left unfinished
    #[cfg_attr(feature = "cli", arg(long))]
    pub resume: bool,
    /// Keep each motif token's strand, accession, score and p-value
    #[cfg_attr(feature = "cli", arg(long))]
    pub details: bool,
    /// The bases in a window, up to 2^26
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value_t = WINDOW))]
    pub window: u64,
    /// The chromosomes held out for validation in every genome, or `none`
    #[cfg_attr(feature = "cli", arg(long, value_name = "LIST", value_delimiter = ','))]
    #[cfg_attr(feature = "cli", arg(default_value = VALIDATION))]
    pub validation: Vec<String>,
    /// The chromosomes held out for testing in every genome, or `none`
    #[cfg_attr(feature = "cli", arg(long, value_name = "LIST", value_delimiter = ','))]
    #[cfg_attr(feature = "cli", arg(default_value = TEST))]
    pub test: Vec<String>,
    /// Records to keep beside the autosomes and X, or `all`
    #[cfg_attr(feature = "cli", arg(long, value_name = "LIST", value_delimiter = ','))]
    pub keep: Vec<String>,
    /// Cap the training split, and share the cap among its chromosomes by their size
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_parser = whole_number))]
    pub train_bases: Option<u64>,
}

#[cfg(feature = "cli")]
fn whole_number(text: &str) -> Result<u64, &'static str> {
    // A float holds every whole number below this.
    const EXACT: f64 = 9e15;
    let number = text.replace([',', '_'], "").parse::<f64>().ok();
    let whole = number.filter(|number| number.fract() == 0.0 && (0.0..EXACT).contains(number));
    whole.map(|number| number as u64).ok_or("not a whole number such as 2000000000 or 2e9")
}

impl Default for Corpus {
    fn default() -> Self {
        Self {
            genomes: Vec::new(),
            output: PathBuf::new(),
            force: false,
            resume: false,
            details: false,
            window: WINDOW,
            validation: vec![VALIDATION.into()],
            test: vec![TEST.into()],
            keep: Vec::new(),
            train_bases: None,
        }
    }
}

/// The parts of a tokenizer that are learnt from a corpus's training split, and from that alone.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Fitting {
    /// Count the background, in place of the one in the settings.
    pub background: bool,
    /// Learn a BPE fallback, in place of the fallback in the settings.
    #[cfg(feature = "train-bpe")]
    pub bpe: Option<super::BpeTraining>,
    /// The one genome whose bases count for the background, in place of all.
    pub(crate) counted_genome: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Split {
    Train,
    Validation,
    Test,
}

impl Split {
    pub const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];

    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Validation => "validation",
            Self::Test => "test",
        }
    }
}

impl Corpus {
    /// Windows of 512 bases, with chromosome 8 held out for validation and 9 for testing.
    pub fn new(genomes: &[impl AsRef<Path>], output: impl AsRef<Path>) -> Self {
        let genomes = genomes.iter().map(|path| path.as_ref().into()).collect();
        Self { genomes, output: output.as_ref().into(), ..Self::default() }
    }

    pub(super) fn check_options(&self) -> Result<()> {
        if self.resume && self.force {
            refuse(message!("give {} or {}, not both", Switch("resume"), Switch("force")))
        } else if self.output.as_os_str().is_empty() {
            refuse("the path of the output is empty")
        } else if !(1..=MAX_WINDOW).contains(&self.window) {
            refuse(message!("{} must be from 1 to {}", Named("window"), &MAX_WINDOW))
        } else {
            Ok(())
        }
    }

    pub(super) fn held_out(&self) -> impl Iterator<Item = (Split, &String)> {
        let validation = self.validation.iter().map(|name| (Split::Validation, name));
        let test = self.test.iter().map(|name| (Split::Test, name));
        validation.chain(test).filter(|(_, name)| !["", "NONE"].contains(&&*plain_name(name)))
    }

    pub(super) fn check_held_out_once(&self) -> Result<()> {
        for (split, name) in self.held_out() {
            if self.split_of(&Chromosome::named(name)) != Some(split) {
                return refuse(format!(
                    "chromosome {name} is held out for both validation and test"
                ));
            }
        }
        Ok(())
    }

    /// The first name in the options that stands for none of these records, and the setting that has it.
    pub(super) fn absent_name<'a>(
        &self,
        records: impl Iterator<Item = &'a Chromosome> + Clone,
    ) -> Option<(Setting, &String)> {
        let kept = self.keep.iter().filter(|name| !["", "ALL"].contains(&&*plain_name(name)));
        let held = self.held_out().map(|(split, name)| (Named(split.name()), name));
        let mut named = held.chain(kept.map(|name| (Named("keep"), name)));
        named.find(|(_, name)| !records.clone().any(|record| record.is_part_of(name)))
    }

    /// A record that is part of a held-out chromosome is held out with it, if it is kept at all.
    pub(super) fn split_of(&self, record: &Chromosome) -> Option<Split> {
        if let Some((split, _)) = self.held_out().find(|(_, name)| record.is(name)) {
            return Some(split);
        }
        let held = self.held_out().find(|(_, name)| record.is_part_of(name));
        let kept = |name: &String| record.is(name) || plain_name(name) == "ALL";
        let is_kept = record.is_main || self.keep.iter().any(kept);
        is_kept.then(|| held.map_or(Split::Train, |(split, _)| split))
    }
}
