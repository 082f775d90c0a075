//! What sequences are compared with.

use std::path::PathBuf;

use crate::error::{Result, refuse};
use crate::genome::{Source, holds_sequences};
use crate::input::check_one_stdin;
use crate::message::{Choice, Named, message};

/// Where controls come from. The words `shuffle` and `genome` convert to those, and other text to a file.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(from = "String"))]
#[non_exhaustive]
pub enum Control {
    /// Each sequence, shuffled so that it keeps its count of every pair of adjacent bases.
    Shuffle,
    /// For each region, a window from elsewhere in the genome, of the same length and share of G and C.
    Genome,
    /// A file of sequences. If the sequences are regions, it may also be a BED file of the same genome.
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
    /// `shuffle` keeps each sequence's pairs of bases; `genome` draws windows of the same lengths and GC
    /// from outside the regions; or a file of sequences or regions. By default `genome` if there are
    /// regions, or else `shuffle`
    #[cfg_attr(feature = "cli", arg(long, value_name = "shuffle|genome|FILE"))]
    pub control: Option<Control>,
    /// Decides the shuffles and the windows.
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
        let has_regions = source.regions.is_some();
        let default = if has_regions { Control::Genome } else { Control::Shuffle };
        let control = self.control.clone().unwrap_or(default);
        if control == Control::Genome && !has_regions {
            return refuse(message!("{} needs {}", Choice("control", "genome"), Named("regions")));
        }
        if let Control::File(path) = &control {
            Source::from(path).check()?;
            check_one_stdin(source.inputs.iter().chain(&source.regions).chain([path]))?;
        }
        Ok(control)
    }

    /// Every file that an output must not replace.
    pub(crate) fn files(&self, source: &Source) -> Vec<PathBuf> {
        let mut files = source.files();
        if let Some(Control::File(path)) = &self.control {
            files.extend(Source::from(path).files());
        }
        files
    }
}

/// A file of controls, which is cut and masked as the `sequences` are.
pub fn source_of_controls(path: PathBuf, sequences: &Source) -> Result<Source> {
    // A pipe cannot be looked into twice, so it is taken to hold sequences.
    if sequences.regions.is_some() && path.is_file() && !holds_sequences(&path)? {
        let regions = Source { regions: Some(path), ..sequences.clone() };
        regions.require_files(message!("{} with a BED file", Named("control")))?;
        return Ok(regions);
    }
    let Source { window, skip_masked, .. } = *sequences;
    Ok(Source { window, skip_masked, ..Source::from(path) })
}
