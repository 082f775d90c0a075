//! Inputs that the unit tests share.

use std::sync::{Arc, LazyLock};

use crate::dna;
pub use crate::dna::letters;
use crate::motif::{Background, Calibration, Collection, Library, Matrix, Threshold};
use crate::random::SplitMix64;
use crate::run::Pipeline;
use crate::scan::{Cpu, Isa};
use crate::token::bpe::tests::random_bpe;
use crate::token::{Choices, Mode, Model, MotifLayer, Pieces};

/// The default library.
pub fn jaspar() -> Arc<Library> {
    static LIBRARY: LazyLock<Arc<Library>> = LazyLock::new(|| {
        Arc::new(
            Library::calibrate(
                &Collection::built_in().into_matrices().unwrap(),
                Calibration::default(),
            )
            .unwrap(),
        )
    });
    LIBRARY.clone()
}

pub fn codes(letters: &str) -> Vec<u8> {
    letters.bytes().map(dna::code).collect()
}

/// The codes of the bundled 210 kbp of human DNA.
pub fn human() -> Vec<u8> {
    crate::genome::sample::sample_letters().into_iter().map(dna::code).collect()
}

/// A matrix with a count of 100 for each base of `word`, and 0 elsewhere.
pub fn consensus(name: &str, word: &str) -> Matrix {
    let column = |&code: &u8| {
        std::array::from_fn(|base| if base == usize::from(code) { 100.0 } else { 0.0 })
    };
    Matrix::of_counts(name.into(), name.into(), codes(word).iter().map(column).collect())
}

/// A library on the uniform background.
pub fn library(counts: &[Matrix], alpha: f64) -> Arc<Library> {
    Arc::new(
        Library::calibrate(
            counts,
            Calibration::new(Background::uniform(), Threshold::Alpha(alpha)),
        )
        .unwrap(),
    )
}

/// A tokenizer on the uniform background.
pub fn model_with(counts: &[Matrix], alpha: f64, mode: Mode, pieces: Pieces) -> Arc<Model> {
    let threshold = Threshold::Alpha(alpha);
    let background = Background::uniform();
    let choices = Choices { mode, threshold, background, motif_layer: MotifLayer::Real, seed: 0 };
    Model::from_parts(choices, pieces, Arc::into_inner(library(counts, alpha)).unwrap()).into()
}

pub fn model(counts: &[Matrix], alpha: f64, mode: Mode, k: usize) -> Arc<Model> {
    model_with(counts, alpha, mode, Pieces::Kmer(k))
}

pub fn on_cpu(model: &Arc<Model>, threads: usize, batch_size: Option<usize>) -> Pipeline {
    let engine = Box::new(Cpu::new(model.library.clone(), Isa::best()).unwrap());
    Pipeline::new(model.clone(), engine, threads, batch_size)
}

/// Any mode, threshold and fallback, on a few random matrices.
pub fn random_model(random: &mut SplitMix64) -> Arc<Model> {
    let mode = [Mode::Overlap, Mode::NonOverlap, Mode::NonOverlap][random.below(3)];
    let pieces = match random.below(3) {
        0 => Pieces::Bpe(random_bpe(random)),
        _ => Pieces::Kmer(1 + random.below(4)),
    };
    model_with(&random_counts(random), [0.3, 1e-2, 1e-4][random.below(3)], mode, pieces)
}

/// Up to twelve matrices of 1 to 64 columns, sharp and flat, some of them twins whose hits tie.
pub fn random_counts(random: &mut SplitMix64) -> Vec<Matrix> {
    let mut all: Vec<Matrix> = Vec::new();
    for index in 0..1 + random.below(12) {
        let longest = [8, 16, 16, 64][random.below(4)];
        let columns = match all.last() {
            Some(twin) if random.below(5) == 0 => twin.columns.clone(),
            _ => (0..1 + random.below(longest))
                .map(|_| {
                    let mut column = [0; 4].map(|_| (random.below(3) * random.below(20)) as f64);
                    column[random.below(4)] += [0.0, 30.0, 100.0, 1e6][random.below(4)];
                    column
                })
                .collect(),
        };
        all.push(Matrix::of_counts(format!("M{index}"), format!("TF{}", random.below(8)), columns));
    }
    all
}

/// Random bases, runs of unknown ones, tandem repeats, and near-perfect sites of the library.
pub fn random_codes(random: &mut SplitMix64, library: &Library, length: usize) -> Vec<u8> {
    let mut codes = Vec::new();
    while codes.len() < length {
        let run = 1 + random.below(70);
        match random.below(8) {
            0 => codes.resize(codes.len() + [1, run][random.below(2)], dna::UNKNOWN),
            1 if !codes.is_empty() => {
                let period = 1 + random.below(codes.len().min(12));
                (0..3 * run).for_each(|_| codes.push(codes[codes.len() - period]));
            }
            2..5 if !library.patterns().is_empty() => {
                for column in &library.patterns()[random.below(library.patterns().len())].deficits {
                    let best = column.iter().position(|&deficit| deficit == 0).unwrap();
                    codes.push(if random.below(12) == 0 { random.below(4) } else { best } as u8);
                }
            }
            _ => codes.extend((0..run).map(|_| random.below(4) as u8)),
        }
    }
    codes.truncate(length);
    codes
}
