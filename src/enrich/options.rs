//! What sequences are compared with.

use std::path::{Path, PathBuf};

use crate::error::{Result, refuse};
use crate::genome::{Genome, Source, holds_sequences};
use crate::input::check_one_stdin;
use crate::message::{Choice, Named, message};

/// Where controls come from. The words `shuffle` and `genome` convert to those, and other text to a file.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(from = "String"))]
#[non_exhaustive]
pub enum Control {
    /// Each sequence, shuffled so that it keeps its count of every pair of adjacent bases.
    Shuffle,
    /// For each sequence, a window from elsewhere in the genome, of the same length and share of G and C.
    Genome,
    /// A file of sequences. Where there is a genome, it may also be a BED file of regions there.
    File(PathBuf),
}

impl From<String> for Control {
    fn from(text: String) -> Self {
        match &*text {
            "shuffle" => Self::Shuffle,
            "genome" => Self::Genome,
            _ => Self::File(text.into()),
        }
    }
}

/// How to get controls. Start from the default, and change fields.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct Controls {
    /// `genome` draws windows of the same lengths and GC from elsewhere in the genome; `shuffle` keeps
    /// each sequence's pairs of bases; or a file of sequences or regions [default: genome]
    #[cfg_attr(feature = "cli", arg(long, value_name = "genome|shuffle|FILE"))]
    pub control: Option<Control>,
    /// The genome that controls come from, where the input is a file of sequences
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    pub genome: Option<PathBuf>,
    /// Decides the windows, the shuffles and the draw from a file.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub seed: u64,
}

impl Controls {
    /// The choice for these sequences. It refuses options that do not go together, and missing files.
    pub(crate) fn choose(&self, source: &Source) -> Result<Control> {
        source.check()?;
        if source.shard.is_some() {
            let why = "enrichment is a test of all the sequences";
            return refuse(message!("{}, so {} cannot be given", why, Named("shard")));
        }
        let control = self.control.clone().unwrap_or(Control::Genome);
        if control == Control::Genome && source.regions.is_none() && self.genome.is_none() {
            return refuse(message!(
                "the sequences need controls: give {} or {} to draw them from a genome, or a file as \
                 {}; {} needs neither, but makes even random DNA seem enriched",
                Named("genome"),
                Named("regions"),
                Named("control"),
                Choice("control", "shuffle")
            ));
        }
        if let ([input], None, Some(_)) = (&source.inputs[..], &source.regions, &self.genome)
            && input.is_file()
            && !holds_sequences(input)?
        {
            return refuse(message!(
                "{} holds no sequences; for peaks, give the genome as the input and the peaks as {}",
                &input.display(),
                Named("regions")
            ));
        }
        self.paths().try_for_each(|path| Source::from(path).check())?;
        check_one_stdin(source.inputs.iter().chain(&source.regions).chain(self.paths()))?;
        Ok(control)
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let file = if let Some(Control::File(path)) = &self.control { Some(path) } else { None };
        self.genome.iter().chain(file)
    }

    /// Every file that an output must not replace.
    pub(crate) fn files(&self, source: &Source) -> Vec<PathBuf> {
        source
            .files()
            .into_iter()
            .chain(self.paths().flat_map(|path| Genome::files_of(path)))
            .collect()
    }

    /// The genome of the controls, unless it is the one whose regions are the `sequences`.
    pub(super) fn other_genome(&self, sequences: &Source) -> Option<&Path> {
        let genome = self.genome.as_deref()?;
        let whole = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let is_input = matches!(&sequences.inputs[..], [input] if whole(input) == whole(genome));
        (sequences.regions.is_none() || !is_input).then_some(genome)
    }

    /// A file of controls, which is cut and masked as the `sequences` are.
    pub(super) fn source_of_file(&self, path: PathBuf, sequences: &Source) -> Result<Source> {
        let has_genome = sequences.regions.is_some() || self.genome.is_some();
        // A pipe cannot be looked into twice, so it is taken to hold sequences.
        if has_genome && path.is_file() && !holds_sequences(&path)? {
            let mut regions = Source { regions: Some(path), ..sequences.clone() };
            if let Some(genome) = self.other_genome(sequences) {
                regions.inputs = vec![genome.into()];
            }
            regions.require_files(message!("{} with a BED file", Named("control")))?;
            return Ok(regions);
        }
        let Source { window, skip_masked, .. } = *sequences;
        Ok(Source { window, skip_masked, ..Source::from(path) })
    }
}
