//! `motiftok corpus`

use std::path::{Path, PathBuf};

use clap::Args;

use super::console::{Console, print};
use super::options::{RunOptions, TokenizerOptions, start};
use crate::corpus::{BPE, BpeTraining, CORPUS_FOLDER, Plan, REPORT, Rules, Split, TOKENIZER};
use crate::disk::{Folder, protect_inputs, write_file};
use crate::error::{Error, Result};
use crate::genome::{Fingerprint, Source, count_bases};
use crate::motif::Background;
use crate::run::Runtime;
use crate::store::{Existing, StoreJob, StoreOptions};
use crate::token::bpe::Bpe;
use crate::token::save_tokenizer;
use crate::token::{Model, Pieces};

/// Make train, validation and test stores from genomes
///
/// With `--background train` the background is counted, and with a BPE fallback but no --bpe its
/// vocabulary is learnt, both from the training split alone.
#[derive(Args)]
#[command(after_help = "Example:
  motiftok corpus GRCh38.fa.gz GRCm39.fa.gz --train-bases 2e9 --variant motif-k6-ov -o corpus")]
pub struct Corpus {
    #[arg(required = true, value_name = "GENOME")]
    genomes: Vec<PathBuf>,
    /// The folder to write
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Replace an existing corpus
    #[arg(long)]
    force: bool,
    /// Finish a corpus that an earlier run of this command left unfinished
    #[arg(long, conflicts_with = "force")]
    resume: bool,
    /// Keep each motif token's strand, accession, score and p-value
    #[arg(long)]
    details: bool,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    rules: Rules,
    #[command(flatten)]
    tokenizer: TokenizerOptions,
    #[command(flatten)]
    training: BpeTraining,
    #[command(flatten)]
    running: RunOptions,
}

impl Corpus {
    pub fn run(&self) -> Result<()> {
        // Resuming may use the corpus's own tokenizer, which stays as it is.
        if !self.resume {
            protect_inputs(&self.output, &[self.genomes.clone(), self.tokenizer.files()].concat())?;
        }
        CORPUS_FOLDER.check(&self.output)?;
        let runtime = self.running.runtime();
        let threads = runtime.thread_count();
        let genomes = Source::of(&self.genomes).fingerprint_for("corpus", threads)?;
        // Training BPE cannot be interrupted, so an old corpus is set aside only after that.
        let early_folder = (!self.force).then(|| self.take_folder()).transpose()?;
        let plan = Plan::new(&self.genomes, &self.rules, threads)?;
        self.console.warn(&plan.warnings);
        let (model, trained) = self.model(&plan, &runtime)?;
        let pipeline = start(model, &runtime, &self.console)?;
        let mut folder = early_folder.map_or_else(|| self.take_folder(), Ok)?;
        folder.keep();
        for split in Split::ALL {
            let input = Some(Fingerprint::known(genomes.clone() + &plan.fingerprint(split)).into());
            let options = StoreOptions { details: self.details, input, ..StoreOptions::default() };
            let (path, existing) =
                (&self.output.join(split.name()), Existing::new(false, self.resume));
            let (mut windows, meter) = plan.windows(split, threads)?;
            StoreJob { path, model: &pipeline.model, options, existing }
                .fill(&mut windows, |job| self.console.run(&pipeline, job, meter, true))?;
            let count = plan.count(split);
            self.console.note(format_args!(
                "{}: {count} windows, {} bases",
                split.name(),
                count * self.rules.window
            ));
        }
        save_tokenizer(&pipeline.model, &self.output.join(TOKENIZER), true)?;
        if let Some(json) = trained {
            write_file(&self.output.join(BPE), json.as_bytes(), true)?;
        }
        let report = plan.report();
        write_file(&self.output.join(REPORT), report.as_bytes(), true)?;
        folder.finish()?;
        let used = report.lines().filter(|line| line.split('\t').nth(2) != Some("unused"));
        print(Vec::from_iter(used).join("\n"))
    }

    fn take_folder(&self) -> Result<Folder> {
        match self.resume && self.output.exists() {
            true => Folder::reopen(&self.output, CORPUS_FOLDER),
            false => Folder::claim(&self.output, CORPUS_FOLDER, self.force),
        }
    }

    /// The tokenizer, and the text of its BPE if that was trained here.
    fn model(&self, plan: &Plan, runtime: &Runtime) -> Result<(Model, Option<String>)> {
        if self.tokenizer.tokenizer.is_some() {
            return Ok((self.tokenizer.model(runtime)?, None));
        }
        let (mut recipe, threads) = (self.tokenizer.recipe.clone(), runtime.thread_count());
        // One of the corpus's own genomes must not be counted whole, with its held-out chromosomes.
        let background = recipe.background.clone().unwrap_or_default();
        let given = Path::new(&background).canonicalize().ok();
        let own = self.genomes.iter().position(|genome| genome.canonicalize().ok() == given);
        let counted = recipe.background.take_if(|text| own.is_some() || text == "train").is_some();
        let trains = recipe.lacks_bpe()?;
        if trains {
            recipe.bpe = Some(self.output.join(BPE));
        }
        let mut settings = recipe.settings(threads)?;
        let training = || plan.windows(Split::Train, threads).map(|(windows, _)| windows);
        if counted {
            let counts =
                count_bases(&mut training()?, |input| own.is_none_or(|own| own == input as usize))?;
            settings.background = Background::from_counts(counts, "the training split")?;
            self.console.note(format_args!(
                "counted the background {} on the training split",
                settings.background
            ));
        }
        let (pieces, json) = match trains {
            true => {
                let (json, summary) = self.training.train(&mut training()?, runtime)?;
                self.console.note(summary);
                (Pieces::Bpe(Bpe::parse(&json).map_err(Error::Input)?), Some(json))
            }
            false => (Pieces::new(&settings.fallback)?, None),
        };
        Ok((runtime.install(|| Model::with_pieces(&settings, pieces))?, json))
    }
}
