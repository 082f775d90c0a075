//! Stores against the tokens that went in, also after a break or damage.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use super::*;
use crate::error::{Error, Result};
use crate::genome::{Fingerprint, InMemory};
use crate::random::SplitMix64;
use crate::run::{Job, Pipeline, Rendered, Renderer, Sink, Task};
use crate::testing::{letters, on_cpu, random_codes, random_model};
use crate::token::{Token, Tokens};

struct Case {
    pipeline: Pipeline,
    sequences: Vec<Vec<u8>>,
    options: StoreOptions,
}

impl Case {
    fn new(random: &mut SplitMix64) -> Self {
        let model = random_model(random);
        let lengths: Vec<_> =
            (0..1 + random.below(5)).map(|_| [0, 9, 300, 30_000][random.below(4)]).collect();
        let sequences = lengths
            .iter()
            .map(|&length| letters(&random_codes(random, &model.library, length)))
            .collect();
        let options = StoreOptions {
            details: true,
            rows_per_file: 2000 + random.below(20_000) as u64,
            input: Some(Fingerprint::known("input".into()).into()),
            checkpoint_interval: Duration::ZERO,
            ..StoreOptions::default()
        };
        let pipeline = on_cpu(&model, 1 + random.below(6), Some(500 + random.below(3000)));
        Self { pipeline, sequences, options }
    }

    fn with_source<T>(&self, read: impl FnOnce(&mut InMemory) -> T) -> T {
        read(&mut InMemory::new(&self.sequences.iter().map(Vec::as_slice).collect::<Vec<_>>()))
    }

    /// Fills a store, but fails after so many `writes`.
    fn fill(&self, path: &Path, writes: usize) -> Result<()> {
        let job = StoreJob {
            path,
            model: &self.pipeline.model,
            options: self.options.clone(),
            existing: Existing::Resume,
        };
        self.with_source(|sequences| {
            job.fill(sequences, |Job { sequences, sink, resumed, .. }| {
                self.pipeline.run(Job {
                    resumed,
                    ..Job::new(
                        Task::Tokenize,
                        sequences,
                        &mut Failing { sink, writes_left: writes },
                    )
                })
            })
        })
        .map(drop)
    }
}

struct Failing<'a> {
    sink: &'a mut dyn Sink,
    writes_left: usize,
}

impl Sink for Failing<'_> {
    fn renderer(&self) -> Renderer {
        self.sink.renderer()
    }

    fn write(&mut self, tokens: &Tokens, rendered: &mut Rendered) -> Result<()> {
        self.writes_left = self.writes_left.checked_sub(1).ok_or(Error::Device("fault".into()))?;
        self.sink.write(tokens, rendered)
    }
}

fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap()))
        .collect()
}

#[test]
fn any_window_reads_back_as_it_was_written() {
    for seed in 0..20 {
        let random = &mut SplitMix64::new(seed);
        let case = Case::new(random);
        let folder = tempfile::tempdir().unwrap();
        let mut tokens = Tokens::default();
        case.fill(folder.path(), usize::MAX).unwrap();
        case.with_source(|source| case.pipeline.run(Job::new(Task::Tokenize, source, &mut tokens)))
            .unwrap();
        let store = Store::open(folder.path()).unwrap();
        store.verify().unwrap();
        assert_eq!(store.len(), case.sequences.len());
        for (index, part) in tokens.parts().enumerate() {
            let all: Vec<Token> = part.rows(&case.pipeline.model.vocabulary).collect();
            assert!(store.get(index).unwrap().tokens().eq(all.iter().copied()), "seed {seed}");
            for _ in 0..10 {
                let start = random.below(part.bases as usize + 9) as u64;
                let bases = start..start + random.below(600) as u64;
                let expected = all.iter().copied().filter(|token| bases.contains(&token.start));
                assert!(
                    store.window(index, bases.clone()).unwrap().tokens().eq(expected),
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn a_run_that_breaks_again_and_again_gives_the_bytes_of_an_unbroken_one() {
    for seed in 0..30 {
        let random = &mut SplitMix64::new(seed);
        let case = Case::new(random);
        let whole = tempfile::tempdir().unwrap();
        let broken = tempfile::tempdir().unwrap();
        case.fill(whole.path(), usize::MAX).unwrap();
        while case.fill(broken.path(), 2 + random.below(12)).is_err() {
            assert!(
                Store::open(broken.path())
                    .is_err_and(|error| error.to_string().contains("unfinished"))
            );
            if random.below(3) == 0 {
                let first =
                    fs::File::options().write(true).open(broken.path().join("ids-00000.npy"));
                first.unwrap().write_all(&[0; npy::HEADER_BYTES]).unwrap();
            }
            if random.below(15) == 0 {
                fs::write(broken.path().join("ids-00000.npy"), [7; 5000]).unwrap();
            }
        }
        assert!(contents(whole.path()) == contents(broken.path()), "seed {seed}");
    }
}

#[test]
fn a_run_that_stopped_before_its_input_was_hashed_starts_over_and_leaves_no_stale_file() {
    let mut case = Case::new(&mut SplitMix64::new(1));
    case.options.rows_per_file = 100;
    case.sequences = vec![b"ACGT".repeat(5000)];
    let fresh = tempfile::tempdir().unwrap();
    let restarted = tempfile::tempdir().unwrap();
    case.fill(restarted.path(), 3).unwrap_err();
    let path = restarted.path().join(CHECKPOINT);
    let text = fs::read_to_string(&path).unwrap();
    fs::write(path, text.replace(r#""input": "input""#, r#""input": null"#)).unwrap();

    case.sequences = vec![b"GGC".repeat(50)];
    case.fill(restarted.path(), usize::MAX).unwrap();
    case.fill(fresh.path(), usize::MAX).unwrap();
    assert!(contents(fresh.path()) == contents(restarted.path()));
}

#[test]
fn damage_is_found_and_never_panics() {
    for seed in 0..10 {
        let random = &mut SplitMix64::new(seed);
        let case = Case::new(random);
        let folder = tempfile::tempdir().unwrap();
        case.fill(folder.path(), usize::MAX).unwrap();
        for (name, bytes) in contents(folder.path()).into_iter().flat_map(|file| vec![file; 4]) {
            let mut changed = bytes.clone();
            changed[bytes.len() - 1 - random.below(bytes.len()).min(random.below(bytes.len()))] ^=
                1 << random.below(8);
            fs::write(folder.path().join(&name), changed).unwrap();
            if let Ok(store) = Store::open(folder.path()) {
                let spans = (0..store.len())
                    .filter_map(|index| store.get(index).ok())
                    .map(|all| all.tokens().count());
                assert!(spans.sum::<usize>() as u64 <= 2 * store.manifest.tokens);
                assert!(name == MANIFEST || store.verify().is_err(), "seed {seed}, {name}");
            }
            fs::write(folder.path().join(&name), bytes).unwrap();
        }
    }
}
