//! Tokenizing into a store, from the start or from where an earlier run stopped.

use std::path::Path;

use bytemuck::Pod;

use super::checkpoint::Checkpoint;
use super::manifest::{ColumnName, MANIFEST, Manifest, SequenceRow, VERSION};
use super::{STORE_FOLDER, Store, StoreOptions, StoreWriter};
use crate::disk::Folder;
use crate::error::{Error, Result};
use crate::genome::Sequences;
use crate::interrupt;
use crate::message::{Message, Named, Switch, message};
use crate::run::{Job, Rendered, Renderer, Report, Sink, Task};
use crate::token::{Model, Tokens};

/// What to do with an output that exists.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    Refuse,
    Replace,
    Resume,
}

impl Existing {
    pub fn new(force: bool, resume: bool) -> Self {
        match (force, resume) {
            (_, true) => Self::Resume,
            (true, _) => Self::Replace,
            _ => Self::Refuse,
        }
    }

    /// Refuses a path at which a store could not be written. It changes nothing.
    pub fn check(self, path: &Path) -> Result<()> {
        if self == Self::Refuse && Checkpoint::read(path)?.is_some() {
            STORE_FOLDER.check(path)?;
            return refuse_unfinished(path);
        }
        Folder::check(path, STORE_FOLDER, self != Self::Refuse)
    }
}

fn refuse_unfinished<T>(path: &Path) -> Result<T> {
    Err(Error::Input(message!(
        "{}: an unfinished store already exists here; {} goes on with it, and {} starts over",
        &path.display(),
        Switch("resume"),
        Switch("force")
    )))
}

/// A store to be written.
pub struct StoreJob<'a> {
    pub path: &'a Path,
    pub model: &'a Model,
    pub options: StoreOptions,
    pub existing: Existing,
}

impl StoreJob<'_> {
    /// Tokenizes `sequences` into the store. `run` must run the job that it is given on the model's
    /// pipeline.
    pub fn fill(
        &self,
        sequences: &mut dyn Sequences,
        run: impl FnOnce(Job) -> Result<Report>,
    ) -> Result<Report> {
        let Self { path, model, ref options, existing } = *self;
        let mut checkpoint =
            options.empty_checkpoint(model.hash(), model.choices.mode, &model.vocabulary);
        STORE_FOLDER.check(path)?;
        let folder = match (existing, Checkpoint::read(path)?) {
            (Existing::Resume, Some(earlier)) => {
                let folder = Folder::reopen(path, STORE_FOLDER)?;
                let input = || options.input.as_ref().and_then(|input| input.wait());
                let same_input = earlier.input.as_deref().is_none_or(|old| Some(old) == input());
                self.check_same(&earlier.manifest, &checkpoint.manifest, same_input)?;
                // A checkpoint that has no fingerprint, or that its files do not bear out, cannot
                // be trusted. The store is then written again from its start.
                if earlier.input.is_some()
                    && earlier.matches_files(path, &checkpoint.manifest, &model.vocabulary)
                {
                    checkpoint = earlier;
                }
                folder
            }
            (Existing::Resume, None) if path.join(MANIFEST).exists() => {
                return self.compare_finished(&checkpoint.manifest, sequences, run);
            }
            (Existing::Refuse, Some(_)) => return refuse_unfinished(path),
            _ => Folder::claim(path, STORE_FOLDER, existing != Existing::Refuse)?,
        };
        // A write always ends at a base that no token spans. So the later tokens do not depend on
        // the earlier ones, and the run can simply begin at that base.
        let resumed = checkpoint.last.is_some();
        if let Some((row, name)) = &checkpoint.last {
            self.skip_written(sequences, checkpoint.manifest.sequences, row, name)?;
        }
        let mut writer = StoreWriter::open(folder, checkpoint, &model.vocabulary, options)?;
        let report = run(Job { resumed, ..Job::new(Task::Tokenize, sequences, &mut writer) });
        match report {
            Ok(report) => writer.finish().map(|_| report),
            Err(error) => {
                // The unfinished store is kept if a later run could get further: after an
                // interrupt, or a failure of the device or the disk. Bad input would stop a later
                // run too.
                let was_stopped = matches!(error, Error::Interrupted) || interrupt::is_requested();
                if was_stopped
                    || matches!(error, Error::Device(_) | Error::DeviceFull(_))
                    || writer.has_failed()
                {
                    writer.keep();
                }
                Err(error)
            }
        }
    }

    /// Moves `sequences` to the first base that has no token yet. The store has `begun` sequences,
    /// and `last` is the row of the last one, as far as it was written.
    fn skip_written(
        &self,
        sequences: &mut dyn Sequences,
        begun: u64,
        last: &SequenceRow,
        name: &str,
    ) -> Result<()> {
        for _ in 0..begun {
            if !sequences.advance()? {
                return Err(self.changed("the input"));
            }
        }
        let place = sequences.place();
        let is_same_sequence = u64::from(place.input) == last.input
            && place.name == name
            && place.position == last.first_position()
            && last.reverse <= 1;
        if !is_same_sequence || sequences.skip(last.end - last.start)? < last.end - last.start {
            return Err(self.changed("the input or its checkpoint"));
        }
        Ok(())
    }

    fn changed(&self, what: impl Into<Message>) -> Error {
        Error::Input(message!(
            "{}: cannot resume, because {} has changed since the store was begun; {} starts over",
            &self.path.display(),
            what,
            Switch("force")
        ))
    }

    fn check_same(&self, old: &Manifest, new: &Manifest, same_input: bool) -> Result<()> {
        let differences = [
            (old.format_version > VERSION, "the store format".into()),
            (old.tokenizer_hash != new.tokenizer_hash, "the tokenizer".into()),
            (!same_input, "the input, or how it is cut,".into()),
            (old.shard_of != new.shard_of, message!("the input or {}", Named("shard"))),
            (old.has_details() != new.has_details(), Switch("details").into()),
            (old.has_haplotypes() != new.has_haplotypes(), Named("vcf").into()),
        ];
        differences
            .into_iter()
            .find(|(differs, _)| *differs)
            .map_or(Ok(()), |(_, what)| Err(self.changed(what)))
    }

    /// Resuming a finished store only checks that it is what this run would write. Its manifest has
    /// no fingerprint of the input, so the input is tokenized again and the tokens are compared.
    fn compare_finished(
        &self,
        fresh: &Manifest,
        sequences: &mut dyn Sequences,
        run: impl FnOnce(Job) -> Result<Report>,
    ) -> Result<Report> {
        let store = Store::open(self.path)?;
        self.check_same(&store.manifest, fresh, true)?;
        store.check_sums()?;
        // A corpus from before bases were kept is left without them.
        if let Some(bases) = self.options.bases.as_ref().filter(|_| store.has_letters())
            && !store.holds(&**bases)?
        {
            return Err(self.changed("the input"));
        }
        let mut sink = Comparison {
            job: self,
            store: &store,
            sequences: 0,
            tokens: 0,
            motifs: 0,
            ids: Vec::new(),
        };
        let report = run(Job::new(Task::Tokenize, sequences, &mut sink))?;
        if sink.sequences == store.len() && report.bases == store.manifest.bases {
            Ok(report)
        } else {
            Err(self.changed("the input"))
        }
    }
}

/// A sink that fails unless it is given the tokens of a finished store.
struct Comparison<'a> {
    job: &'a StoreJob<'a>,
    store: &'a Store,
    /// The numbers of sequences, tokens and motif tokens that have been compared.
    sequences: usize,
    tokens: u64,
    motifs: u64,
    /// Scratch space for the stored ids.
    ids: Vec<u32>,
}

impl Comparison<'_> {
    /// Equal ids are not enough: a changed base can leave a motif token's id as it was, and change
    /// only its matrix, length or score.
    fn has_the_motifs_of(&self, tokens: &Tokens) -> bool {
        let has_details = self.store.manifest.has_details();
        self.has(ColumnName::Lengths, &tokens.lengths)
            && (!has_details
                || (self.has(ColumnName::Patterns, &tokens.patterns)
                    && self.has(ColumnName::Scores, &tokens.scores)))
    }

    fn has<T: Pod + PartialEq>(&self, column: ColumnName, values: &[T]) -> bool {
        let rows = self.motifs..self.motifs + values.len() as u64;
        self.store.rows::<T>(column, rows).is_ok_and(|stored| *stored == *values)
    }
}

impl Sink for Comparison<'_> {
    fn renderer(&self) -> Renderer {
        Renderer::none(self.store.manifest.has_details())
    }

    fn write(&mut self, tokens: &Tokens, _: &mut Rendered) -> Result<()> {
        let rows = self.tokens..self.tokens + tokens.ids.len() as u64;
        self.tokens = rows.end;
        self.ids.clear();
        let same = self.store.ids(rows, &mut self.ids).is_ok()
            && self.ids == tokens.ids
            && self.has_the_motifs_of(tokens)
            && tokens.parts().filter(|part| part.opens).all(|part| {
                self.sequences += 1;
                self.store
                    .sequence(self.sequences - 1)
                    .is_ok_and(|stored| stored.place() == part.place)
            });
        self.motifs += tokens.lengths.len() as u64;
        if same { Ok(()) } else { Err(self.job.changed("the input")) }
    }
}
