//! The pipeline's steps one at a time, for `cargo bench`.

use crate::dna;
use crate::error::Result;
use crate::genome::sample::{sample, sample_letters};
use crate::genome::{Batch, Batcher, InMemory, Parsed};
use crate::scan::{Cpu, Engine, Hit, Isa};
use crate::spelling::spelling;
use crate::token::resolve::{Chunk, Seam};
use crate::token::{Emitter, Model, Settings, Tokens};

/// A step returns a count, so that its work is not optimised away.
type Step<'a> = &'a mut dyn FnMut() -> Result<usize>;

/// Hands `time` each step on the bundled hg38 slice, with its name and the bases that it handles.
pub fn each_stage(mut time: impl FnMut(&str, usize, Step)) -> Result<()> {
    time("set-up", 0, &mut || Ok(Model::new(&Settings::default())?.motif_ids.len()));
    let model = Model::new(&Settings::default())?;
    let mut batch = Batch::default();
    Batcher::new(&mut InMemory::new(&[&sample_letters()]), 1, false)
        .fill(&mut batch, Hit::MAX_STARTS)?;
    let starts = batch.codes.len();

    let text = sample();
    let mut parsed = Parsed::default();
    time("parse", starts, &mut || {
        parsed.parse(&text, false);
        Ok(parsed.codes.len())
    });

    let mut bases = vec![0; starts.div_ceil(32)];
    let mut unknown = vec![0; bases.len()];
    time("pack", starts, &mut || {
        dna::pack(&batch.codes, &mut bases, &mut unknown);
        Ok(bases[0] as usize)
    });

    let mut hits = Vec::new();
    for isa in Isa::ALL.into_iter().filter(|isa| isa.check().is_ok()) {
        let mut scanner = Cpu::new(model.library.clone(), isa)?.scanner()?;
        time(&format!("scan/{}", spelling(&isa)), starts, &mut || {
            scanner.best_hits(&batch.codes, starts, &mut hits).map(|()| hits.len())
        });
    }

    let mut scanner = Cpu::new(model.library.clone(), Isa::best())?.scanner()?;
    let emitter = Emitter { model: &model, details: false, p_values: false };
    let mut tokens = Tokens::default();
    scanner.best_hits(&batch.codes, starts, &mut hits)?;
    time("tokens/overlap", starts, &mut || {
        emitter.every_base(&batch, starts, &hits, &mut tokens);
        Ok(tokens.ids.len())
    });

    let mut all_hits = Vec::new();
    let mut chunk = Chunk::default();
    scanner.all_hits(&batch.codes, starts, usize::MAX, &mut all_hits)?;
    time("tokens/non-overlap", starts, &mut || {
        hits.clone_from(&all_hits);
        chunk.resolve(&model.library, &mut hits, starts);
        let ready = Seam::default().join(&model, &batch, 0..starts, &mut chunk);
        chunk.assemble(&batch, 0..starts);
        emitter.tiled(&chunk.bases, ready, &chunk.sites, &mut tokens);
        Ok(tokens.ids.len())
    });
    Ok(())
}
