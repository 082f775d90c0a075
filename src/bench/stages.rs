//! The pipeline's steps one at a time, for `cargo bench`.

use crate::dna;
use crate::genome::sample::{sample, sample_letters};
use crate::genome::{Batch, Batcher, InMemory, Parsed};
use crate::scan::{Cpu, Engine, Hit, Isa, Scanner};
use crate::token::resolve::{Chunk, Seam};
use crate::token::{Emitter, Model, Settings, Tokens};

/// Steps on the bundled hg38 slice. Each returns a count, so that its work is not optimised away.
pub struct Stages;

type Step = Box<dyn FnMut() -> usize>;

impl Stages {
    /// The bases that each step but `set-up` handles.
    pub fn bases() -> u64 {
        sample_letters().len() as u64
    }

    /// The steps, with their names.
    pub fn all() -> Vec<(String, Step)> {
        let mut steps: Vec<(String, Step)> = vec![
            ("set-up".into(), Box::new(|| model().motif_ids.len())),
            ("parse".into(), parse()),
            ("pack".into(), pack()),
        ];
        for isa in Isa::ALL.into_iter().filter(|isa| isa.check().is_ok()) {
            steps.push((format!("scan/{}", crate::spelling::spelling(&isa)), scan(isa)));
        }
        steps.push(("tokens/overlap".into(), overlap()));
        steps.push(("tokens/non-overlap".into(), non_overlap()));
        steps
    }
}

fn model() -> Model {
    Model::new(&Settings::default()).expect("the defaults are valid")
}

fn scanner(isa: Isa) -> Box<dyn Scanner> {
    Cpu::new(model().library, isa).and_then(|cpu| cpu.scanner()).expect("the processor has it")
}

fn batch() -> Batch {
    let letters = sample_letters();
    let mut batch = Batch::default();
    Batcher::new(&mut InMemory::new(&[&letters]), 1, false)
        .fill(&mut batch, Hit::MAX_STARTS)
        .expect("the sample is DNA");
    batch
}

fn parse() -> Step {
    let text = sample();
    let mut parsed = Parsed::default();
    Box::new(move || {
        parsed.parse(&text, false);
        parsed.codes.len()
    })
}

fn pack() -> Step {
    let codes = batch().codes;
    let mut bases = vec![0; 1 << 13];
    let mut unknown = vec![0; 1 << 13];
    Box::new(move || {
        dna::pack(&codes, &mut bases, &mut unknown);
        bases[0] as usize
    })
}

fn scan(isa: Isa) -> Step {
    let mut scanner = scanner(isa);
    let codes = batch().codes;
    let mut hits = Vec::new();
    Box::new(move || {
        scanner.best_hits(&codes, codes.len(), &mut hits).expect("a CPU cannot fail");
        hits.len()
    })
}

fn overlap() -> Step {
    let model = model();
    let batch = batch();
    let mut hits = Vec::new();
    let mut tokens = Tokens::default();
    scanner(Isa::best())
        .best_hits(&batch.codes, batch.codes.len(), &mut hits)
        .expect("a CPU cannot fail");
    Box::new(move || {
        Emitter { model: &model, details: false, p_values: false }.every_base(
            &batch,
            batch.codes.len(),
            &hits,
            &mut tokens,
        );
        tokens.ids.len()
    })
}

fn non_overlap() -> Step {
    let model = model();
    let batch = batch();
    let starts = batch.codes.len();
    let mut found = Vec::new();
    let mut hits = Vec::new();
    let mut chunk = Chunk::default();
    let mut tokens = Tokens::default();
    scanner(Isa::best())
        .all_hits(&batch.codes, starts, usize::MAX, &mut found)
        .expect("a CPU cannot fail");
    Box::new(move || {
        hits.clone_from(&found);
        chunk.resolve(&model.library, &mut hits, starts);
        let ready = Seam::default().join(&model, &batch, 0..starts, &mut chunk);
        chunk.assemble(&batch, 0..starts);
        Emitter { model: &model, details: false, p_values: false }.tiled(
            &chunk.bases,
            ready,
            &chunk.sites,
            &mut tokens,
        );
        tokens.ids.len()
    })
}
