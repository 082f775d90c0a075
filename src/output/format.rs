//! The formats, and the one place where an output's path and options choose among them.
//!
//! A new format needs its variant, its traits and its jobs here, and its writer in `text` or `write`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::megatron::Megatron;
use super::mtx::MATRIX_FOLDER;
use crate::disk::{Folder, OutputFile, is_stream, protect_inputs};
use crate::error::{Result, refuse};
use crate::message::{Choice, Named, Switch, message};
use crate::spelling::spelling;
use crate::store::Existing;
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
    /// A BPE vocabulary, as Hugging Face's tokenizer.json
    Json,
}

/// What an output of some format is made of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// Text with a line for each hit or token. It can be sorted, and written as bgzip.
    Lines,
    /// Other text that can be written as bgzip.
    Text,
    Parquet,
    Picture,
    OtherFile,
    SeveralFiles,
}

impl Format {
    /// The format's form, and the extensions that choose it.
    fn traits(self) -> (Form, &'static [&'static str]) {
        match self {
            Self::Tsv => (Form::Lines, &["tsv"]),
            Self::Bed => (Form::Lines, &["bed"]),
            Self::Gff => (Form::Lines, &["gff", "gff3"]),
            Self::Fimo => (Form::Lines, &[]),
            Self::Vcf => (Form::Text, &["vcf"]),
            Self::Counts | Self::Fasta => (Form::Text, &[]),
            Self::Parquet => (Form::Parquet, &["parquet", "pq", "parq"]),
            Self::ParquetIds => (Form::Parquet, &[]),
            Self::Svg => (Form::Picture, &["svg"]),
            Self::Png => (Form::Picture, &["png"]),
            Self::Json => (Form::OtherFile, &["json"]),
            Self::Mtx => (Form::SeveralFiles, &["mtx"]),
            Self::Store | Self::Megatron | Self::Zarr => (Form::SeveralFiles, &[]),
        }
    }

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

    pub(super) fn form(self) -> Form {
        self.traits().0
    }

    fn extensions(self) -> &'static [&'static str] {
        self.traits().1
    }

    fn is_text(self) -> bool {
        matches!(self.form(), Form::Lines | Form::Text)
    }

    /// Whether regions are named in it, unasked.
    pub(crate) fn names_regions(self) -> bool {
        matches!(self, Self::Gff | Self::Mtx)
    }

    /// Refuses a column of hits or tokens that is wanted, and that the format has no place for.
    pub(crate) fn check_columns(
        self,
        conservation: bool,
        q_values: bool,
        region_names: bool,
    ) -> Result<()> {
        let is_table = matches!(self, Self::Tsv | Self::Parquet);
        refuse(if conservation && !is_table {
            message!("{} goes only with the token table, as tsv or parquet", Named("alignment"))
        } else if q_values && !is_table && !matches!(self, Self::Fimo | Self::Gff) {
            let needs = "needs the format tsv, parquet, fimo or gff";
            message!("{} {}; {} works with any", Switch("q_values"), needs, Named("max_q"))
        } else if region_names && matches!(self, Self::Store | Self::Megatron) {
            message!("{} adds a column, so it needs a table", Switch("region_names"))
        } else {
            return Ok(());
        })
    }
}

/// Extensions that promise a format. A job that does not write it refuses such a name.
const PROMISING: &[&str] = &[
    "arrow", "avro", "bam", "bb", "bcf", "bed", "bedgraph", "bigbed", "bigwig", "bw", "csv", "db",
    "feather", "gff", "gff3", "gtf", "h5", "h5ad", "h5mu", "hdf5", "html", "ipc", "json", "jsonl",
    "loom", "mtx", "npy", "npz", "orc", "parq", "parquet", "pdf", "pickle", "pkl", "png", "pq",
    "pt", "rdata", "rds", "sam", "sqlite", "svg", "vcf", "wig", "xls", "xlsx", "zip",
];
/// Extensions of archives, and of compressions that no output has.
const PACKED: &[&str] = &[
    "7z", "br", "bz", "bz2", "bzip2", "gzip", "lz", "lz4", "lzma", "rar", "sz", "tar", "tgz", "xz",
    "z", "zst", "zstd",
];

/// Where a job writes, and how. A path converts to one; change fields from there.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args, Deserialize), serde(default))]
#[non_exhaustive]
pub struct Output {
    /// Where to write; - is standard output, and a table of text under a name that ends in .gz is bgzip
    #[cfg_attr(feature = "cli", arg(short = 'o', long = "output", default_value = "-"))]
    #[cfg_attr(feature = "cli", serde(rename = "output"))]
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
    /// Gives the format to write, of those `written` by a job that reads `inputs`. It refuses options
    /// that the format lacks, a name that misleads, and a path at which something is in the way. An
    /// input is in the way even with `force`. Nothing is changed.
    pub(crate) fn choose(&self, written: &[Format], inputs: &[PathBuf]) -> Result<Format> {
        if self.path.as_os_str().is_empty() {
            return refuse("the path of the output is empty");
        }
        let format = self.pick(written)?;
        let files = match format {
            Format::Megatron => Megatron::files(&self.path).into(),
            _ => vec![self.path.clone()],
        };
        files.iter().try_for_each(|file| protect_inputs(file, inputs))?;
        self.check_options(format)?;
        self.check_name(format, written)?;
        match format {
            Format::Store => Existing::new(self.force, self.resume).check(&self.path)?,
            Format::Mtx => Folder::check(&self.path, MATRIX_FOLDER, self.force)?,
            // The writer of alignments tells its own files from others.
            Format::Zarr => {}
            _ => files.iter().try_for_each(|file| OutputFile::check(file, self.force))?,
        }
        Ok(format)
    }

    /// The format asked for, or the one that the extension names, or else a store if the job and the
    /// path allow one, or else the job's first.
    fn pick(&self, written: &[Format]) -> Result<Format> {
        let can_store =
            written.contains(&Format::Store) && !is_stream(&self.path) && !self.is_compressed();
        let default = if can_store { Format::Store } else { written[0] };
        let format = self.format.or(self.named_format(written)).unwrap_or(default);
        if !written.contains(&format) {
            return refuse(format!(
                "this cannot be written as {}; the choice of formats is [{}]",
                spelling(&format),
                Vec::from_iter(written.iter().map(spelling)).join(", ")
            ));
        }
        Ok(format)
    }

    fn check_options(&self, format: Format) -> Result<()> {
        refuse(if self.resume && self.force {
            message!("give {} or {}, not both", Switch("resume"), Switch("force"))
        } else if self.resume && format != Format::Store {
            message!("only a store can be resumed")
        } else if self.append_eod && format != Format::Megatron {
            message!("{} goes only with {}", Switch("append_eod"), Choice("format", "megatron"))
        } else if self.sorted && format.form() != Form::Lines {
            message!("{} goes only with the formats tsv, bed, fimo and gff", Switch("sorted"))
        } else if (self.by.is_some() || self.value.is_some()) && format != Format::Mtx {
            message!(
                "{} and {} go only with {}",
                Named("by"),
                Named("value"),
                Choice("format", "mtx")
            )
        } else if format.form() == Form::SeveralFiles && is_stream(&self.path) {
            message!("this format is several files, so {} must be a path", Named("output"))
        } else {
            return Ok(());
        })
    }

    /// Refuses a name that promises another format or compression.
    fn check_name(&self, format: Format, written: &[Format]) -> Result<()> {
        let path = self.path.display();
        let extension = self.extension();
        let is_packed = extension.as_deref().is_some_and(|extension| PACKED.contains(&extension));
        if (self.is_compressed() && !format.is_text()) || is_packed {
            return refuse(format!(
                "{path}: only a table of text is written compressed, as bgzip, under a name that ends in .gz"
            ));
        }
        let misleads = match self.named_format(written) {
            // A folder may have any name, and Megatron's files get extensions of their own.
            _ if format.form() == Form::SeveralFiles || is_stream(&self.path) => false,
            Some(named) => (named.form() == Form::Parquet) != (format.form() == Form::Parquet),
            None if self.format.is_some() => false,
            None => extension.is_some_and(|extension| {
                format.form() == Form::Picture || PROMISING.contains(&&*extension)
            }),
        };
        if !misleads {
            return Ok(());
        }
        let mut why = format!(
            "{path}: the name promises a format that this output, which is {}, does not have",
            spelling(&format)
        );
        let fitting = Vec::from_iter(
            written.iter().filter_map(|format| format.extensions().first().copied()),
        );
        if self.format.is_none() && !fitting.is_empty() {
            why += &format!("; it may end in .{}", fitting.join(" or ."));
        }
        refuse(why)
    }

    fn named_format(&self, written: &[Format]) -> Option<Format> {
        let extension = self.extension()?;
        written.iter().copied().find(|format| format.extensions().contains(&&*extension))
    }

    /// The path's extension in lower case. That of `hits.bed.gz` is `bed`.
    fn extension(&self) -> Option<String> {
        if self.is_compressed() {
            return lower_extension(&self.path.with_extension(""));
        }
        lower_extension(&self.path)
    }

    /// Whether the name asks for bgzip.
    fn is_compressed(&self) -> bool {
        matches!(lower_extension(&self.path).as_deref(), Some("gz" | "bgz"))
    }

    /// If the file is compressed, that is done on so many threads.
    pub(crate) fn create_file(&self, threads: usize) -> Result<OutputFile> {
        let file = OutputFile::create(&self.path, self.force)?;
        if self.is_compressed() { file.compressing(threads) } else { Ok(file) }
    }

    /// Writes a small file in one step.
    pub(crate) fn write_whole(&self, bytes: &[u8]) -> Result<()> {
        let mut file = self.create_file(1)?;
        file.put(bytes)?;
        file.finish()
    }
}

fn lower_extension(path: &Path) -> Option<String> {
    path.extension().map(|extension| extension.to_string_lossy().to_lowercase())
}
