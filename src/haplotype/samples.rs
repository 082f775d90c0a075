//! Whose haplotypes are wanted.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::error::{Error, Result, refuse};
use crate::genome::{AppliedVariants, Source};
use crate::input::text::{self, excerpt};
use crate::message::{Choice, Named, Switch, message};

/// The name that stands for every sample, unless a sample has it.
const ALL: &str = "all";

/// What becomes of a heterozygous call that is not phased.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Unphased {
    /// Take its alleles as they are written
    Order,
    /// Deal its alleles out by the seed
    Random,
    /// Make the bases of its REF unknown on every haplotype
    Unknown,
}

/// The samples of a VCF whose haplotypes are wanted. Start from the default, and change fields.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct Samples {
    /// Samples of the VCF: names with commas between, a file with a name on each line, or all
    #[cfg_attr(
        feature = "cli",
        arg(id = "samples", long, value_name = "LIST", value_delimiter = ',')
    )]
    #[serde(rename = "samples")]
    pub names: Vec<String>,
    /// What to do with a heterozygous call that is not phased, which is otherwise an error
    #[cfg_attr(feature = "cli", arg(long))]
    pub unphased: Option<Unphased>,
    /// Decides [`Unphased::Random`].
    #[cfg_attr(feature = "cli", arg(skip))]
    pub seed: u64,
}

/// A VCF or BCF file, whose samples' haplotypes are read in place of the reference. A path converts to
/// one; change fields from there.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Haplotypes {
    /// It must be sorted. `-` is standard input.
    pub vcf: PathBuf,
    /// They need no names if the file has only one.
    #[serde(flatten)]
    pub samples: Samples,
    /// Count the alleles whose REF the genome contradicts, and go on.
    pub skip_mismatches: bool,
}

impl<P: AsRef<Path>> From<P> for Haplotypes {
    fn from(path: P) -> Self {
        Self { vcf: path.as_ref().into(), ..Self::default() }
    }
}

impl Haplotypes {
    /// From options among which the VCF may be absent. Then the others are refused.
    pub(crate) fn of(
        vcf: Option<PathBuf>,
        samples: &Samples,
        skip_mismatches: bool,
    ) -> Result<Option<Self>> {
        let given = [
            (!samples.names.is_empty(), Named("samples")),
            (samples.unphased.is_some(), Named("unphased")),
            (skip_mismatches, Switch("skip_mismatches")),
        ];
        match (vcf, given.into_iter().find(|&(is_given, _)| is_given)) {
            (None, Some((_, setting))) => refuse(message!("{} needs {}", setting, Named("vcf"))),
            (vcf, _) => Ok(vcf.map(|vcf| Self { vcf, samples: samples.clone(), skip_mismatches })),
        }
    }

    /// The source, which then counts this VCF among its files.
    pub(crate) fn applied_to(&self, source: Source) -> Source {
        let list_of_samples = self.samples.file().map(PathBuf::from);
        let applied =
            AppliedVariants { vcf: self.vcf.clone(), list_of_samples, choices: String::new() };
        Source { applied: Some(applied), ..source }
    }

    /// All that decides the haplotypes but the files, as text for a fingerprint. It must never change.
    pub(crate) fn choices(&self, chosen_samples: &[String]) -> String {
        let unphased = match self.samples.unphased {
            None => String::new(),
            Some(Unphased::Order) => "order".into(),
            Some(Unphased::Random) => format!("random {}", self.samples.seed),
            Some(Unphased::Unknown) => "unknown".into(),
        };
        format!("{}\n{unphased}\n{}", chosen_samples.join("\t"), self.skip_mismatches)
    }
}

impl Samples {
    /// The seed, if it decides anything.
    pub(crate) fn seed_in_use(&mut self) -> Option<&mut u64> {
        (self.unphased == Some(Unphased::Random)).then_some(&mut self.seed)
    }

    /// The file of names, if that is what may be meant. No output may replace it.
    pub(crate) fn file(&self) -> Option<&Path> {
        let [only] = &self.names[..] else { return None };
        Some(Path::new(only)).filter(|path| path.exists() && !path.is_dir())
    }

    /// The places of the wanted samples among a VCF's `columns`, in the order in which they were named.
    pub(super) fn choose(&self, columns: &[&str], label: &str) -> Result<Vec<usize>> {
        if columns.is_empty() {
            return Err(Error::input(format!("{label} has no samples, and so no haplotypes")));
        }
        let mut column_of = HashMap::new();
        for (column, &name) in columns.iter().enumerate() {
            column_of.entry(name).and_modify(|found| *found = None).or_insert(Some(column));
        }
        let first = Vec::from_iter(columns.iter().take(3).map(|name| excerpt(name))).join(", ");
        let listed;
        let mut names = Vec::from_iter(self.names.iter().map(|name| name.trim()));
        match (&names[..], self.file()) {
            ([], _) if columns.len() > 1 => {
                return Err(Error::Input(message!(
                    "{} has {} samples, the first being {}; name some with {}, or give {}",
                    label,
                    &columns.len(),
                    first,
                    Named("samples"),
                    Choice("samples", ALL)
                )));
            }
            ([only], _) if column_of.contains_key(only) => {}
            ([] | [ALL], _) => names = columns.into(),
            (_, Some(file)) => {
                listed = text::read(file)?;
                names = names_in(&listed);
                if names.is_empty() {
                    return Err(Error::input(format!("{} names no sample", file.display())));
                }
            }
            _ => {}
        }
        let mut is_chosen = vec![false; columns.len()];
        let mut chosen = Vec::new();
        for name in names {
            let column = column_of.get(name).ok_or_else(|| {
                let advice = if self.file().is_some() && name.contains([' ', ',']) {
                    ". A file of samples has one on each line, and a tab before any other column"
                } else {
                    ""
                };
                let name = excerpt(name);
                Error::input(format!(
                    "{label} has no sample '{name}'; its first are {first}{advice}"
                ))
            })?;
            let column = column
                .ok_or_else(|| Error::input(format!("{label} has several samples named {name}")))?;
            if !std::mem::replace(&mut is_chosen[column], true) {
                chosen.push(column);
            }
        }
        Ok(chosen)
    }
}

/// The first cell of each line. Lists of samples often have a second, such as the sex.
fn names_in(listed: &str) -> Vec<&str> {
    let rows = text::lines(listed).map(|(_, line)| line);
    let rows = rows.filter(|line| !text::is_empty_row(line) && !line.starts_with('#'));
    rows.filter_map(|line| text::cells(line, &['\t']).first().copied()).collect()
}
