//! The whole pipeline against the rules of docs/tokens.md, written out plainly.

use std::sync::Arc;

use super::{IdWidth, Job, Pipeline, Rendered, Renderer, Sink, Task};
use crate::dna::UNKNOWN;
use crate::error::{Error, Result};
use crate::genome::{InMemory, Place, Sequences};
use crate::random::SplitMix64;
use crate::scan::cuda::tests::with_driver;
use crate::scan::cuda::{Cuda, Kernel, Options};
use crate::scan::{Hit, Reference, Scanner};
use crate::testing::{
    codes, consensus, letters, model, on_cpu, random_codes, random_counts, random_model,
};
use crate::token::bpe::tests::split_by_the_book;
use crate::token::{Mode, Model, Pieces, Tokens};

/// A token's start, end and id.
type TokenTuple = (u64, u64, u32);

fn run(pipeline: &Pipeline, task: Task, sequences: &[Vec<u8>]) -> Vec<Vec<TokenTuple>> {
    let sequences: Vec<Vec<u8>> = sequences.iter().map(|codes| letters(codes)).collect();
    let (sequences, mut tokens) =
        (sequences.iter().map(Vec::as_slice).collect::<Vec<_>>(), Tokens::default());
    pipeline.run(Job::new(task, &mut InMemory::new(&sequences), &mut tokens)).unwrap();
    let rows = tokens.parts().map(|part| part.rows(&pipeline.model.vocabulary));
    rows.map(|rows| rows.map(|token| (token.start, token.end, token.id)).collect()).collect()
}

/// One whole sequence, with no chunks and no index.
fn by_the_book(model: &Model, task: Task, codes: &[u8]) -> Vec<TokenTuple> {
    let mut hits = Vec::new();
    Reference(model.library.clone()).all_hits(codes, codes.len(), usize::MAX, &mut hits).unwrap();
    hits.sort();
    let span = |hit: &Hit| hit.start()..hit.start() + model.library.length(hit.pattern());
    let row = |hit: &Hit| {
        (hit.start() as u64, span(hit).end as u64, model.motif_ids[usize::from(hit.pattern() / 2)])
    };
    if task == Task::Scan {
        hits.sort_by_key(|hit| hit.start());
        return hits.iter().map(row).collect();
    }
    let (mut chosen, mut taken) = (vec![None; codes.len()], vec![false; codes.len()]);
    for hit in &hits {
        if chosen[hit.start()].is_none() && !taken[span(hit)].contains(&true) {
            chosen[hit.start()] = Some(row(hit));
            taken[span(hit)].fill(model.choices.mode == Mode::NonOverlap);
        }
    }
    let (mut rows, mut at, vocabulary) = (Vec::<TokenTuple>::new(), 0, &model.vocabulary);
    let mut merged = Vec::new().into_iter();
    while at < codes.len() {
        let free = (at..codes.len()).take_while(|&i| codes[i] != UNKNOWN && !taken[i]).count();
        let text = letters(&codes[at..at + free.min(model.pieces.longest())]);
        let fitting = (5..vocabulary.first_motif)
            .filter(|&id| text.starts_with(vocabulary.tokens[id as usize].as_bytes()));
        let mut id = fitting.max_by_key(|&id| vocabulary.piece_length(id)).unwrap_or(1);
        if let (Pieces::Bpe(bpe), Mode::NonOverlap, 1..) = (&model.pieces, model.choices.mode, free)
        {
            if merged.len() == 0 {
                merged = split_by_the_book(bpe, &codes[at..at + free]).into_iter();
            }
            id = merged.next().unwrap();
        }
        rows.push(chosen[at].unwrap_or((at as u64, (at + vocabulary.piece_length(id)) as u64, id)));
        at = if model.choices.mode == Mode::Overlap {
            at + 1
        } else {
            rows[rows.len() - 1].1 as usize
        };
    }
    rows
}

fn check_random_cases(seeds: u64, start: impl Fn(&Arc<Model>, usize, usize) -> Pipeline) {
    for seed in 0..seeds {
        let random = &mut SplitMix64::new(seed);
        let model = random_model(random);
        let lengths: Vec<usize> = (0..1 + random.below(5))
            .map(|_| [0, 9, 300, 2500][random.below(4)] * random.below(9) / 8)
            .collect();
        let sequences: Vec<_> =
            lengths.iter().map(|&length| random_codes(random, &model.library, length)).collect();
        let batch_size = [3, 70, 500, 5000][random.below(4)];
        let pipeline = start(&model, 1 + random.below(4), 1 + random.below(batch_size));
        for task in [Task::Tokenize, Task::Scan] {
            let expected: Vec<_> =
                sequences.iter().map(|codes| by_the_book(&model, task, codes)).collect();
            assert!(run(&pipeline, task, &sequences) == expected, "seed {seed}, {task:?}");
        }
    }
}

#[test]
fn any_threads_and_chunks_give_the_tokens_of_the_contract() {
    check_random_cases(240, |model, threads, batch_size| on_cpu(model, threads, Some(batch_size)));
}

fn cuda(model: &Arc<Model>, threads: usize, batch_size: usize) -> Pipeline {
    let options = Options {
        kernel: Some(if batch_size.is_multiple_of(3) { Kernel::Dense } else { Kernel::Seed }),
        ids: model.id_maker(),
        tuning: "block=64,tile=128,seed=6".parse().unwrap(),
        ..Options::default()
    };
    let engine = Box::new(Cuda::new(model.library.clone(), &options).unwrap());
    Pipeline::new(model.clone(), engine, threads, Some(batch_size))
}

#[test]
fn the_cuda_engine_gives_the_tokens_of_the_contract() {
    with_driver(|| check_random_cases(18, cuda));
}

/// Keeps what a store would: each sequence's ids as bytes, and the lengths of its motif tokens.
#[derive(Default)]
struct StoreColumns {
    sequences: Vec<[Vec<u8>; 2]>,
    ids_from_engine: usize,
}

impl Sink for StoreColumns {
    fn renderer(&self) -> Renderer {
        Renderer { id_bytes: Some(IdWidth::U16), ..Renderer::none(false) }
    }

    fn write(&mut self, tokens: &Tokens, rendered: &mut Rendered) -> Result<()> {
        self.ids_from_engine += tokens.count() - tokens.ids.len();
        let mut bytes = &rendered.bytes[..];
        for part in tokens.parts() {
            self.sequences.extend(part.opens.then(Default::default));
            let [ids, lengths] = self.sequences.last_mut().unwrap();
            ids.extend(bytes.split_off(..2 * part.count).unwrap());
            lengths.extend(part.lengths);
        }
        Ok(())
    }
}

#[test]
fn ids_that_a_gpu_makes_equal_the_hosts() {
    with_driver(|| {
        let models = (0..).map(|seed| random_model(&mut SplitMix64::new(seed)));
        let random = &mut SplitMix64::new(0);
        for model in models.filter(|model| model.id_maker().is_some()).take(14) {
            let lengths = [0, 1, random.below(2500), 0, random.below(300), random.below(2500)];
            let sequences =
                lengths.map(|length| letters(&random_codes(random, &model.library, length)));
            let columns = |pipeline: Pipeline| {
                let mut sink = StoreColumns::default();
                let sequences = sequences.each_ref().map(Vec::as_slice);
                pipeline.run_in_memory(Task::Tokenize, &sequences, &mut sink).unwrap();
                sink
            };
            let on_gpu = columns(cuda(&model, 1 + random.below(3), 50 + random.below(2000)));
            assert_eq!(on_gpu.ids_from_engine, lengths.iter().sum::<usize>());
            assert!(on_gpu.sequences == columns(on_cpu(&model, 1, None)).sequences);
        }
    });
}

#[test]
fn a_long_tandem_repeat_of_tied_overlapping_hits_keeps_every_other() {
    let model = model(&[consensus("M", "GATTACAG")], 1e-4, Mode::NonOverlap, 6);
    let repeat = [codes("GATTACA").repeat(1_000_000)];
    for (threads, batch_size) in [(1, None), (3, Some(10_007)), (2, Some(7 * 4096))] {
        let rows = run(&on_cpu(&model, threads, batch_size), Task::Tokenize, &repeat).remove(0);
        assert_eq!(rows.len(), 1_000_000);
        for (pair, start) in rows.chunks(2).zip((0..).step_by(14)) {
            assert_eq!(
                [pair[0], (pair[1].0, pair[1].1, 0)],
                [(start, start + 8, model.motif_ids[0]), (start + 8, start + 14, 0)]
            );
        }
    }
}

#[test]
fn chunks_that_defer_the_hits_of_a_repeat_give_the_tokens_of_the_contract() {
    for seed in 0..30 {
        let random = &mut SplitMix64::new(seed);
        let model = model(&random_counts(random), 0.1, Mode::NonOverlap, 3);
        let mut sequence = Vec::new();
        for _ in 0..3 {
            let unit = Vec::from_iter((0..1 + random.below(6)).map(|_| random.below(4) as u8));
            sequence.extend(unit.iter().cycle().take(random.below(1000)));
            sequence.extend(random_codes(random, &model.library, 100));
        }
        let pipeline = on_cpu(&model, 2, Some(100 + random.below(900)));
        let expected = by_the_book(&model, Task::Tokenize, &sequence);
        assert!(run(&pipeline, Task::Tokenize, &[sequence]) == [expected], "seed {seed}");
    }
}

#[test]
fn more_hits_than_a_worker_holds_are_all_listed() {
    let twins: Vec<_> = (0..40).map(|i| consensus(&format!("M{i:02}"), "AAAAAAAA")).collect();
    let sequences = [vec![0; 60_000]];
    for (task, mode) in [(Task::Scan, Mode::Overlap), (Task::Tokenize, Mode::NonOverlap)] {
        let model = model(&twins, 1e-4, mode, 3);
        assert!(
            run(&on_cpu(&model, 2, None), task, &sequences)[0]
                == by_the_book(&model, task, &sequences[0])
        );
    }
}

/// One sequence whose coordinates begin just short of 2^32.
struct FarAlong<'a>(InMemory<'a>);

impl Sequences for FarAlong<'_> {
    fn advance(&mut self) -> Result<bool> {
        self.0.advance()
    }

    fn place(&self) -> Place<'_> {
        Place { position: self.0.place().position.after((1 << 32) - 100), ..self.0.place() }
    }

    fn bases(&mut self) -> Result<&[u8]> {
        self.0.bases()
    }

    fn consume(&mut self, count: usize) {
        self.0.consume(count);
    }
}

#[test]
fn coordinates_go_past_32_bits() {
    let letters = format!("{}GATTACAG", "C".repeat(300));
    for (task, mode) in [
        (Task::Scan, Mode::Overlap),
        (Task::Tokenize, Mode::Overlap),
        (Task::Tokenize, Mode::NonOverlap),
    ] {
        let (model, mut tokens) =
            (model(&[consensus("M", "GATTACAG")], 1e-4, mode, 6), Tokens::default());
        on_cpu(&model, 2, Some(64))
            .run(Job::new(task, &mut FarAlong(InMemory::new(&[letters.as_bytes()])), &mut tokens))
            .unwrap();
        let hit = tokens
            .parts()
            .flat_map(|part| part.rows(&model.vocabulary))
            .find(|token| token.hit.is_some())
            .unwrap();
        assert_eq!((hit.start, hit.end), ((1 << 32) + 200, (1 << 32) + 208));
    }
}

struct FullDisk(usize);

impl Sink for FullDisk {
    fn renderer(&self) -> Renderer {
        Renderer::none(false)
    }

    fn write(&mut self, _: &Tokens, _: &mut Rendered) -> Result<()> {
        self.0 = self.0.checked_sub(1).ok_or(Error::input("full"))?;
        Ok(())
    }
}

#[test]
fn a_failure_on_one_thread_stops_all_and_is_reported() {
    let good = "ACGT".repeat(50_000);
    for mode in [Mode::Overlap, Mode::NonOverlap] {
        let pipeline = on_cpu(&model(&[consensus("M", "GATTACAG")], 1e-4, mode, 6), 4, Some(1000));
        for (letters, writes, message) in
            [(good.clone(), 17, "full"), (good.clone() + "!", usize::MAX, "index 200000: '!'")]
        {
            let outcome = pipeline.run(Job::new(
                Task::Tokenize,
                &mut InMemory::new(&[letters.as_bytes()]),
                &mut FullDisk(writes),
            ));
            assert!(outcome.unwrap_err().to_string().contains(message));
        }
    }
}
