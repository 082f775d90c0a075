//! Writing a corpus's folder.

use std::path::PathBuf;
use std::sync::Arc;

use super::folder::{BPE, CORPUS_FOLDER, REPORT, TOKENIZER};
use super::{Allotment, Corpus, Fitting, Split};
use crate::disk::{Folder, protect_inputs, write_file};
use crate::error::Result;
use crate::genome::{Fingerprint, Source, count_bases};
use crate::motif::Background;
use crate::run::{Messages, Outcome, Runtime};
use crate::store::{Existing, StoreJob, StoreOptions};
use crate::token::{Model, Pieces, Settings};
use crate::tokenizer::Tokenizer;

/// A corpus's tokenizer, and the text of its `tokenizer.json` if its BPE was learnt for the corpus.
struct Fitted {
    tokenizer: Tokenizer,
    learnt_bpe: Option<String>,
}

impl Corpus {
    /// Writes the three stores, a copy of the tokenizer, and `report.tsv`, which has a row for each record.
    pub fn make(&self, tokenizer: &Tokenizer) -> Result<Outcome> {
        let given = |_: &Allotment| Ok(Fitted { tokenizer: tokenizer.clone(), learnt_bpe: None });
        let messages = tokenizer.messages();
        let files = &tokenizer.model().files;
        let (bases, tokens) = self.write(files, tokenizer.pipeline.threads, &messages, given)?;
        Ok(messages.into_outcome(bases, tokens))
    }

    /// As [`make`](Self::make), with a tokenizer of which some parts are learnt from the training split.
    pub fn fit_and_make(
        &self,
        settings: &Settings,
        fitting: &Fitting,
        runtime: &Runtime,
    ) -> Result<Outcome> {
        let messages = runtime.messages();
        let fit = |allotment: &Allotment| fit(settings, fitting, allotment, runtime, &messages);
        let (bases, tokens) =
            self.write(&settings.files(), runtime.thread_count(), &messages, fit)?;
        Ok(messages.into_outcome(bases, tokens))
    }

    /// Finds a missing genome, or an output that would be refused, without reading a genome or writing
    /// anything. Making the corpus checks again, so this serves only to fail before a tokenizer is made.
    pub fn check(&self) -> Result<()> {
        self.check_with(&[])?;
        Folder::check(&self.output, CORPUS_FOLDER, self.force || self.resume)
    }

    fn check_with(&self, tokenizer_files: &[PathBuf]) -> Result<()> {
        self.check_options()?;
        // Resuming may use the corpus's own tokenizer, which stays as it is.
        if !self.resume {
            protect_inputs(&self.output, &[&self.genomes, tokenizer_files].concat())?;
        }
        CORPUS_FOLDER.check(&self.output)?;
        Source::of(&self.genomes).require_files("corpus")
    }

    /// Returns the numbers of bases and tokens.
    fn write(
        &self,
        tokenizer_files: &[PathBuf],
        threads: usize,
        messages: &Messages,
        fit: impl FnOnce(&Allotment) -> Result<Fitted>,
    ) -> Result<(u64, u64)> {
        self.check_with(tokenizer_files)?;
        let genomes_hash = Source::of(&self.genomes).fingerprint_for("corpus", threads)?;
        // Training BPE cannot be interrupted, so an old corpus is set aside only after that.
        let early_folder = (!self.force).then(|| self.take_folder()).transpose()?;
        let allotment = Allotment::new(self, threads)?;
        messages.warn(allotment.warnings.clone());
        let Fitted { tokenizer, learnt_bpe } = fit(&allotment)?;
        let mut folder = early_folder.map_or_else(|| self.take_folder(), Ok)?;
        folder.keep();

        let mut bases = 0;
        let mut tokens = 0;
        for split in Split::ALL {
            let input = Fingerprint::known(genomes_hash.clone() + &allotment.fingerprint(split));
            let split_windows = Arc::new(allotment.windows(split, threads));
            let (mut windows, meter) = split_windows.open()?;
            let store = StoreJob {
                path: &self.output.join(split.name()),
                model: tokenizer.model(),
                options: StoreOptions {
                    details: self.details,
                    bases: Some(split_windows),
                    input: Some(input.into()),
                    ..StoreOptions::default()
                },
                existing: Existing::new(false, self.resume),
            };
            let report =
                store.fill(&mut windows, |job| messages.run(&tokenizer.pipeline, job, &meter))?;
            bases += report.bases;
            tokens += report.tokens;
            let count = allotment.count(split);
            let split_bases = count * self.window;
            messages.note(&format!("{}: {count} windows, {split_bases} bases", split.name()));
        }

        tokenizer.model().write_folder(&self.output.join(TOKENIZER), true)?;
        if let Some(json) = learnt_bpe {
            write_file(&self.output.join(BPE), json.as_bytes(), true)?;
        }
        write_file(&self.output.join(REPORT), allotment.report().as_bytes(), true)?;
        folder.finish()?;
        Ok((bases, tokens))
    }

    fn take_folder(&self) -> Result<Folder> {
        if self.resume && self.output.exists() {
            Folder::reopen(&self.output, CORPUS_FOLDER)
        } else {
            Folder::claim(&self.output, CORPUS_FOLDER, self.force)
        }
    }
}

fn fit(
    settings: &Settings,
    fitting: &Fitting,
    allotment: &Allotment,
    runtime: &Runtime,
    messages: &Messages,
) -> Result<Fitted> {
    let training_split = || allotment.windows(Split::Train, runtime.thread_count()).open();
    let mut settings = settings.clone();
    if fitting.background {
        let is_counted = |genome| fitting.counted_genome.is_none_or(|only| only == genome as usize);
        let counts = count_bases(&mut training_split()?.0, is_counted)?;
        let background = Background::from_counts(counts, "the training split")?;
        messages.note(&format!("counted the background {background} on the training split"));
        settings.background = background;
    }
    let start = |pieces, learnt_bpe| {
        let model = runtime.install(|| Model::with_pieces(&settings, pieces))?;
        let tokenizer = Tokenizer::start_at_once(model.into(), runtime)?;
        messages.warn(tokenizer.warnings().to_vec());
        Ok(Fitted { tokenizer, learnt_bpe })
    };
    #[cfg(feature = "train-bpe")]
    if let Some(training) = &fitting.bpe {
        let (json, _) = training.train(&mut training_split()?.0, runtime, messages)?;
        let bpe = crate::token::bpe::Bpe::parse(&json).map_err(crate::Error::input)?;
        return start(Pieces::Bpe(bpe), Some(json));
    }
    start(Pieces::new(&settings.fallback)?, None)
}
