//! The hits of files.

use super::{Delivery, Done, FileOptions, RowJob, deliver, formats};
use crate::input::check_exist;
use crate::{
    CellValue, ColumnsBy, Format, HeaderCoordinates, HitFilter, Output, Result, Source, Tokenizer,
};

#[derive(Default, clap::Args, serde::Deserialize)]
#[serde(default)]
pub struct Scan {
    #[command(flatten)]
    #[serde(flatten)]
    files: FileOptions,
    /// Report a record that is named like chr1:101-140 at that place
    #[arg(long, value_name = "FROM", num_args = 0..=1, require_equals = true, default_missing_value = "auto")]
    parse_genomic_coord: Option<HeaderCoordinates>,
    #[command(flatten)]
    #[serde(flatten)]
    filter: HitFilter,
    /// [default: by the extension of -o, or else tsv]
    #[arg(long, value_parser = formats(Format::OF_HITS))]
    format: Option<Format>,
    /// Sort the lines by sequence and start, as tabix needs, even if regions overlap
    #[arg(long)]
    sorted: bool,
    /// With --format mtx: the columns [default: accession]
    #[arg(long)]
    by: Option<ColumnsBy>,
    /// With --format mtx: what a cell holds [default: count]
    #[arg(long)]
    value: Option<CellValue>,
}

impl Scan {
    fn source(&self) -> Result<Source> {
        Ok(Source { parse_genomic_coord: self.parse_genomic_coord, ..self.files.source()? })
    }
}

impl RowJob for Scan {
    const COUNTS_IDLE_MATRICES: bool = true;

    fn output(&self) -> Output {
        let Self { format, sorted, by, value, .. } = *self;
        Output { format, sorted, by, value, ..self.files.output.clone() }
    }

    fn check(&self) -> Result<()> {
        self.source()?.check_scan(&self.output())?;
        check_exist(&self.files.alignment)
    }

    fn seed(&mut self) -> Option<&mut u64> {
        self.files.samples.seed_in_use()
    }

    fn run(self, tokenizer: &Tokenizer, delivery: Delivery) -> Result<Done> {
        let job =
            self.files.complete(tokenizer.scan_file(self.source()?).with_filter(self.filter))?;
        if delivery == Delivery::Whole && self.format == Some(Format::Mtx) {
            let matrix = job.matrix(self.by.unwrap_or_default(), self.value.unwrap_or_default());
            return matrix.map(Done::Matrix);
        }
        deliver(job, delivery, self.output())
    }
}
