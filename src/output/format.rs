//! An output's path and format, and the checks that come before anything is written.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::megatron::Megatron;
use crate::disk::{OutputFile, is_stream, protect_inputs};
use crate::error::{Error, Result, refuse};
use crate::message::{Choice, Named, Switch, message};
use crate::spelling::spelling;
use crate::table::{CellValue, ColumnsBy};

/// The format of an output. Each job writes some of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// The table, as text with tabs
    Tsv,
    /// BED6, named by token
    Bed,
    /// The ten columns of FIMO's --text
    Fimo,
    /// A row for each sequence, and a count for each TF
    Counts,
    /// A folder of NumPy files
    Store,
    /// The table, typed and compressed
    Parquet,
    /// Parquet with a row for each sequence, and its ids as a list
    ParquetIds,
    /// PATH.bin and PATH.idx, with a document for each sequence
    Megatron,
    /// An alignment store in GPN's layout: a folder, or one file if the path ends in .zip
    Zarr,
    /// For each region, the reference's record and then each species'
    Fasta,
    /// A picture that scales
    Svg,
    /// A picture of pixels
    Png,
    /// The variants themselves, with their effects in the INFO field MOTIFTOK
    Vcf,
    /// GFF3
    Gff,
    /// A folder with a sparse matrix of sequences by motifs, in Matrix Market's format
    Mtx,
}

impl Format {
    pub(crate) const OF_HITS: &[Self] =
        &[Self::Tsv, Self::Bed, Self::Fimo, Self::Gff, Self::Parquet, Self::Counts, Self::Mtx];
    pub(crate) const OF_TOKENS: &[Self] = &[
        Self::Tsv,
        Self::Bed,
        Self::Store,
        Self::Parquet,
        Self::ParquetIds,
        Self::Megatron,
        Self::Counts,
    ];
    pub(crate) const OF_EXPORTS: &[Self] =
        &[Self::Tsv, Self::Bed, Self::Parquet, Self::ParquetIds, Self::Megatron, Self::Counts];
    pub(crate) const OF_ALIGNMENTS: &[Self] = &[Self::Zarr, Self::Fasta];
    pub(crate) const OF_EFFECTS: &[Self] = &[Self::Tsv, Self::Parquet, Self::Vcf];
    pub(crate) const OF_ENRICHMENT: &[Self] = &[Self::Tsv, Self::Parquet];
    pub(crate) const OF_PICTURES: &[Self] = &[Self::Svg, Self::Png];

    /// The error for a format whose Cargo feature is off.
    pub(crate) fn not_built(self) -> Error {
        let format = spelling(&self);
        Error::setting(format!("motiftok was built without the Cargo feature that writes {format}"))
    }

    fn is_parquet(self) -> bool {
        matches!(self, Self::Parquet | Self::ParquetIds)
    }

    fn is_several_files(self) -> bool {
        matches!(self, Self::Store | Self::Megatron | Self::Mtx)
    }

    fn is_text(self) -> bool {
        !matches!(self, Self::Svg | Self::Png | Self::Zarr)
            && !self.is_parquet()
            && !self.is_several_files()
    }

    fn has_a_line_for_each_hit(self) -> bool {
        matches!(self, Self::Tsv | Self::Bed | Self::Fimo | Self::Gff)
    }
}

/// The extensions of formats that users might hope for, and that some or all jobs do not write.
const OTHER_FORMATS: [&str; 22] = [
    "arrow", "bam", "bb", "bed", "bigbed", "bigwig", "bw", "csv", "feather", "gff", "gff3", "gtf",
    "h5", "h5ad", "json", "mtx", "npy", "npz", "vcf", "xls", "xlsx", "zip",
];

/// Where a job writes, and how. A path converts to one; change fields from there.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "python", derive(Deserialize), serde(default))]
#[non_exhaustive]
pub struct Output {
    /// Where to write; - is standard output, and a table of text under a name that ends in .gz is bgzip
    #[cfg_attr(feature = "cli", arg(short = 'o', long = "output", default_value = "-"))]
    #[cfg_attr(feature = "python", serde(rename = "output"))]
    pub path: PathBuf,
    /// Replace an existing output
    #[cfg_attr(feature = "cli", arg(long))]
    pub force: bool,
    /// By default the one that the path's extension names, or else the job's own.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub format: Option<Format>,
    /// For Megatron: end each document with `[SEP]`.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub append_eod: bool,
    /// For a store: keep each motif token's strand, accession, score and p-value.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub details: bool,
    /// Finish a store that an earlier run of the same job left unfinished.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub resume: bool,
    /// For text with a line for each hit or token: sort it by sequence and start, as tabix needs.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub sorted: bool,
    /// For a matrix of hits: its columns. By default there is one for each accession.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub by: Option<ColumnsBy>,
    /// For a matrix of hits: what its cells hold. By default, counts.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub value: Option<CellValue>,
}

impl<P: AsRef<Path>> From<P> for Output {
    fn from(path: P) -> Self {
        Self { path: path.as_ref().into(), ..Self::default() }
    }
}

impl Output {
    /// The path's extension in lower case. That of `hits.bed.gz` is `bed`.
    pub(crate) fn extension(&self) -> Option<String> {
        if self.is_compressed() {
            return lower_extension(&self.path.with_extension(""));
        }
        lower_extension(&self.path)
    }

    /// Whether the name asks for bgzip.
    pub(crate) fn is_compressed(&self) -> bool {
        matches!(lower_extension(&self.path).as_deref(), Some("gz" | "bgz"))
    }

    fn refuse_compression<T>(&self) -> Result<T> {
        refuse(format!(
            "{}: only a table of text is written compressed, as bgzip, under a name that ends in .gz",
            self.path.display()
        ))
    }

    /// Refuses a format that is not among those `written`, and options that the format lacks. It also
    /// refuses to write over an input, even with `force`, or under a name that promises a compression
    /// that the format lacks.
    pub(crate) fn check(&self, written: &[Format], inputs: &[PathBuf]) -> Result<()> {
        if self.path.as_os_str().is_empty() {
            return refuse("the path of the output is empty");
        }
        if let Some(format) = self.format.filter(|format| !written.contains(format)) {
            let names = Vec::from_iter(written.iter().map(spelling));
            return refuse(format!(
                "this cannot be written as {}; the choice of formats is [{}]",
                spelling(&format),
                names.join(", ")
            ));
        }
        if self.append_eod && self.format != Some(Format::Megatron) {
            return refuse(message!(
                "{} goes only with {}",
                Switch("append_eod"),
                Choice("format", "megatron")
            ));
        }
        if self.resume && self.force {
            return refuse(message!("give {} or {}, not both", Switch("resume"), Switch("force")));
        }
        if self.resume && !written.contains(&Format::Store) {
            return refuse(ONLY_STORES_RESUME);
        }
        for file in self.files() {
            protect_inputs(&file, inputs)?;
        }
        let may_be_text = match self.format {
            Some(format) => format.is_text(),
            None => written.iter().any(|format| format.is_text()),
        };
        if (self.is_compressed() && !may_be_text) || self.extension().as_deref() == Some("zst") {
            return self.refuse_compression();
        }
        Ok(())
    }

    /// After a [`check`](Self::check), the format for tokens or hits: the one asked for, or the one that
    /// the extension names, or else a store if that is among those `written`, or else the token table.
    pub(crate) fn choose(&self, written: &[Format], inputs: &[PathBuf]) -> Result<Format> {
        self.check(written, inputs)?;
        let extension = self.extension();
        let named = match extension.as_deref() {
            Some("tsv") => Some(Format::Tsv),
            Some("bed") => Some(Format::Bed),
            Some("parquet") => Some(Format::Parquet),
            Some("vcf") => Some(Format::Vcf),
            Some("gff" | "gff3") if self.format.is_none() => Some(Format::Gff),
            Some("mtx") if self.format.is_none() => Some(Format::Mtx),
            _ => None,
        };
        let named = named.filter(|format| written.contains(format));
        let to_stream = is_stream(&self.path);
        let can_store = written.contains(&Format::Store) && !to_stream && !self.is_compressed();
        let default = if can_store { Format::Store } else { Format::Tsv };
        let chosen = self.format.or(named).unwrap_or(default);

        let name_misleads = match named {
            Some(named) => named.is_parquet() != chosen.is_parquet(),
            None if self.format.is_some() => false,
            None => extension.is_some_and(|extension| OTHER_FORMATS.contains(&&*extension)),
        };
        // A store is a folder, and Megatron's files get extensions of their own.
        if name_misleads && !chosen.is_several_files() && !to_stream {
            return refuse(format!(
                "{}: the name promises a format that this output, which is {}, does not have",
                self.path.display(),
                spelling(&chosen)
            ));
        }
        if chosen.is_several_files() && to_stream {
            return refuse(message!(
                "this format is several files, so {} must be a path",
                Named("output")
            ));
        }
        if self.is_compressed() && !chosen.is_text() {
            return self.refuse_compression();
        }
        if self.sorted && !chosen.has_a_line_for_each_hit() {
            return refuse(message!(
                "{} goes only with the formats tsv, bed, fimo and gff",
                Switch("sorted")
            ));
        }
        if (self.by.is_some() || self.value.is_some()) && chosen != Format::Mtx {
            let mtx = Choice("format", "mtx");
            return refuse(message!("{} and {} go only with {}", Named("by"), Named("value"), mtx));
        }
        if self.resume && chosen != Format::Store {
            return refuse(ONLY_STORES_RESUME);
        }
        Ok(chosen)
    }

    /// Refuses an output of one file, or Megatron's two, if something is in its way.
    pub(crate) fn check_files_are_free(&self) -> Result<()> {
        self.files().iter().try_for_each(|file| OutputFile::check(file, self.force))
    }

    fn files(&self) -> Vec<PathBuf> {
        match self.format {
            Some(Format::Megatron) => Megatron::files(&self.path).into(),
            _ => vec![self.path.clone()],
        }
    }

    pub(crate) fn create_file(&self) -> Result<OutputFile> {
        self.create_file_on(1)
    }

    /// If the file is compressed, that is done on so many threads.
    pub(crate) fn create_file_on(&self, threads: usize) -> Result<OutputFile> {
        let file = OutputFile::create(&self.path, self.force)?;
        if self.is_compressed() { file.compressing(threads) } else { Ok(file) }
    }
}

fn lower_extension(path: &Path) -> Option<String> {
    path.extension().map(|extension| extension.to_string_lossy().to_lowercase())
}

const ONLY_STORES_RESUME: &str = "only a store can be resumed";
