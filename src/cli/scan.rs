//! `motiftok scan`

use clap::{Arg, Args};

use super::console::Console;
use super::options::{AlignmentOption, RegionNamesOption, RunOptions, TokenizerOptions, formats};
use crate::{
    CellValue, ColumnsBy, Format, HeaderCoordinates, HitFilter, Mode, Output, Result, Source,
};

/// List every motif hit, by start and then best first
#[derive(Args)]
#[command(mut_args = for_scanners, after_help = "Examples:
  motiftok scan peaks.fa --motifs ctcf.jaspar --alpha 1e-5 -o hits.bed
  motiftok scan seqs.fa --motifs motifs.meme --preset fimo --format fimo --q-values
  motiftok scan genome.2bit --regions peaks.narrowPeak --summit 100 --format mtx -o peaks.mtx")]
pub struct ScanCommand {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    names: RegionNamesOption,
    /// Report a record that is named like chr1:101-140 at that place
    #[arg(long, value_name = "FROM", num_args = 0..=1, require_equals = true, default_missing_value = "fimo")]
    parse_genomic_coord: Option<HeaderCoordinates>,
    #[command(flatten)]
    filter: HitFilter,
    #[command(flatten)]
    output: Output,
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
    #[command(flatten)]
    alignment: AlignmentOption,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    tokenizer: TokenizerOptions,
    #[command(flatten)]
    running: RunOptions,
}

/// Puts first in the help what most scans need, and hides the flags that only shape tokens.
fn for_scanners(argument: Arg) -> Arg {
    const FIRST: [&str; 8] =
        ["motifs", "select", "alpha", "preset", "regions", "path", "format", "force"];
    const OF_TOKENS: [&str; 5] = ["variant", "mode", "fallback", "k", "bpe"];
    let id = argument.get_id().as_str();
    if let Some(place) = FIRST.iter().position(|first| *first == id) {
        return argument.help_heading(None).display_order(place);
    }
    let is_hidden = OF_TOKENS.contains(&id);
    let order = FIRST.len() + argument.get_display_order();
    argument.hide(is_hidden).display_order(order)
}

impl ScanCommand {
    pub fn run(self) -> Result<()> {
        let Self { parse_genomic_coord, format, sorted, by, value, .. } = self;
        let region_names = self.names.region_names;
        let source = Source { region_names, parse_genomic_coord, ..self.source };
        let output = Output { format, sorted, by, value, ..self.output };
        source.check_scan(&output)?;
        self.alignment.check()?;
        let tokenizer =
            self.tokenizer.start(&self.running.runtime(self.console.beside(&output)))?;
        if self.tokenizer.recipe.mode == Some(Mode::NonOverlap) {
            self.console.warn(
                "--mode changes nothing here: `scan` lists every hit, --collapse drops those that overlap \
                 a better one of their TF, and `tokenize` chooses among all",
            );
        }
        let job = tokenizer.scan_file(source).with_filter(self.filter);
        let outcome = self.alignment.apply(job).write(output)?;
        self.console.summary(tokenizer, &outcome, "hits");
        Ok(())
    }
}
