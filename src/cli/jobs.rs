//! The commands that run one of the library's jobs.

use std::path::Path;

use clap::{Arg, ArgAction, Args, Subcommand};

use super::console::{Console, print};
use super::options::{Setup, ThreadsOption, without_seed};
use crate::corpus::REPORT;
use crate::error::InFile;
use crate::job::{
    ConvertAlignment, Delivery, Done, Effects, Enrich, MakeCorpus, MotifRecipe, Recipe, RowJob,
    Scan, ScanRecipe, Tokenize,
};
use crate::{BpeTraining, Enrichment, Output, Result, Source, Tokenizer};

#[derive(Subcommand)]
pub enum JobCommand {
    /// Turn sequences into tokens, as a table or a store
    #[command(
        mut_group("MotifRecipe", without_seed),
        after_help = "Examples:
  motiftok tokenize genome.fa.gz -o genome.store
  motiftok tokenize genome.2bit --vcf phased.bcf --samples HG00096 -o HG00096.store
  motiftok tokenize peaks.fa --mode non-overlap | head"
    )]
    Tokenize(WithSetup<Tokenize, Recipe>),

    /// List every motif hit, by start and then best first
    #[command(mut_args = for_scanners, mut_group("MotifRecipe", without_seed), after_help = "Examples:
  motiftok scan peaks.fa --motifs ctcf.jaspar --alpha 1e-5 -o hits.bed
  motiftok scan seqs.fa --motifs motifs.meme --preset fimo --format fimo --q-values
  motiftok scan genome.2bit --regions peaks.narrowPeak --summit 100 --format mtx -o peaks.mtx")]
    Scan(WithSetup<Scan, ScanRecipe>),

    /// Say which motif sites each allele of a VCF breaks or creates
    #[command(mut_args = for_variants, mut_group("MotifRecipe", without_seed), after_help = "Examples:
  motiftok effects genome.fa calls.vcf.gz --changed-only --top 3 -o effects.tsv
  motiftok effects genome.fa phased.bcf --samples NA12878 --largest-first | head
  motiftok effects genome.fa calls.bcf --regions peaks.bed -o annotated.vcf.gz")]
    Effects(WithSetup<Effects, MotifRecipe>),

    /// Find the motifs that more sequences hold than their controls do
    #[command(mut_arg("seed", |seed| seed.help("Decides the controls [default: 0]").help_heading(None)))]
    #[command(
        mut_group("MotifRecipe", without_seed),
        after_help = "Examples:
  motiftok enrich hg38.fa --regions peaks.narrowPeak -o enriched.tsv --plot enriched.png
  motiftok enrich peaks.fa --genome hg38.fa | head
  motiftok enrich bound.fa --control unbound.fa | head"
    )]
    Enrich(WithSetup<Enrich, MotifRecipe>),

    /// Make train, validation and test stores from genomes
    ///
    /// With `--background train` the background is counted, and with a BPE fallback but no --bpe its
    /// vocabulary is learnt, both from the training split alone.
    #[command(after_help = "Example:
  motiftok corpus GRCh38.fa.gz GRCm39.fa.gz --train-bases 2e9 --variant motif-k6-ov -o corpus")]
    Corpus(WithSetup<MakeCorpus, Recipe>),

    /// Learn a BPE vocabulary from a sample of the input, as a Hugging Face tokenizer.json
    #[command(after_help = "Example:
  motiftok train-bpe genome.fa.gz --vocab-size 4096 -o tokenizer.json")]
    TrainBpe {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        threads: ThreadsOption,
        #[command(flatten)]
        console: Console,
        #[command(flatten)]
        training: BpeTraining,
    },

    /// Turn MAF alignments into a store with a row for each base and a column for each species
    #[command(after_help = "Examples:
  motiftok msa chr*.maf.gz --reference hg38 --exclude-closest 10 --genome hg38.2bit -o msa.zarr.zip
  motiftok msa msa.zarr.zip --species mm10,rn6 --regions sites.bed --format fasta")]
    Msa {
        #[command(flatten)]
        job: ConvertAlignment,
        #[command(flatten)]
        threads: ThreadsOption,
        #[command(flatten)]
        console: Console,
    },
}

#[derive(Args)]
pub struct WithSetup<J: Args, R: Args> {
    #[command(flatten)]
    job: J,
    #[command(flatten)]
    setup: Setup<R>,
}

/// Puts first in the help what most scans need, and hides the flags that change only the column of ids.
fn for_scanners(argument: Arg) -> Arg {
    const FIRST: [&str; 8] =
        ["motifs", "select", "alpha", "preset", "regions", "path", "format", "force"];
    const OF_IDS: [&str; 4] = ["variant", "fallback", "k", "bpe"];
    let id = argument.get_id().as_str();
    if let Some(place) = FIRST.iter().position(|first| *first == id) {
        return argument.help_heading(None).display_order(place);
    }
    let is_hidden = OF_IDS.contains(&id);
    let order = FIRST.len() + argument.get_display_order();
    argument.hide(is_hidden).display_order(order)
}

/// Fits the flags of a source to one genome. Those that the job refuses are hidden.
fn for_variants(argument: Arg) -> Arg {
    match argument.get_id().as_str() {
        "inputs" => {
            let help = "The assembly that the variants were called against, as FASTA or 2bit";
            argument.action(ArgAction::Set).num_args(1).value_name("GENOME").help(help)
        }
        "regions" => argument.help("Score only the alleles that touch these regions"),
        "skip_missing" => argument
            .help("Count the alleles and regions on records that the genome lacks, and go on"),
        "samples" => argument.help(
            "Score each allele on the haplotypes of these samples that carry it: names with commas \
             between, a file with a name on each line, or all",
        ),
        "window" | "stranded" => argument.hide(true),
        _ => argument,
    }
}

impl JobCommand {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Tokenize(command) => command.run("tokens"),
            Self::Scan(command) => command.run("hits"),
            Self::Effects(command) => command.run("rows"),
            Self::Enrich(command) => command.run("hits"),
            Self::Corpus(WithSetup { job, setup }) => {
                let runtime = setup.runtime();
                job.corpus.check()?;
                match setup.tokenizer.saved {
                    Some(saved) => job.corpus.make(&Tokenizer::load(saved, &runtime)?)?,
                    None => job.run(setup.tokenizer.recipe, &runtime)?,
                };
                print_used_records(&job.corpus.output.join(REPORT))
            }
            Self::TrainBpe { source, output, threads, console, training } => {
                training.write(source, output, &threads.runtime(console.listener())).map(drop)
            }
            Self::Msa { job, threads, console } => {
                job.run(&threads.runtime(console.listener())).map(drop)
            }
        }
    }
}

impl<J: Args + RowJob, R: Args + Into<Recipe>> WithSetup<J, R> {
    /// The closing line counts the job's rows as `noun`.
    fn run(mut self, noun: &str) -> Result<()> {
        let Setup { console, tokenizer, running } = self.setup;
        let tokenizer = tokenizer.sharing_seed(self.job.seed())?;
        self.job.check()?;
        let runtime = running.runtime(console.beside(&self.job.output()));
        let model = tokenizer.model(&runtime)?;
        let model = runtime.install(|| J::model_to_run(model))?;
        let tokenizer = Tokenizer::start_at_once(model.into(), &runtime)?;
        if let Done::Written(outcome) | Done::Enrichment(Enrichment { outcome, .. }) =
            self.job.run(&tokenizer, Delivery::Written)?
        {
            console.summary(tokenizer, &outcome, noun, J::COUNTS_IDLE_MATRICES);
        }
        Ok(())
    }
}

fn print_used_records(path: &Path) -> Result<()> {
    let report = std::fs::read_to_string(path).in_file(path.display())?;
    let is_used = |row: &&str| row.split('\t').nth(2) != Some("unused");
    print(Vec::from_iter(report.lines().filter(is_used)).join("\n"))
}
