//! Choices about the CUDA engine. None changes a hit.

use std::str::FromStr;

use super::seeds::SEED_LENGTHS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    Dense,
    Seed,
}

impl Kernel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Dense => "dense",
            Self::Seed => "seed",
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// By default, every visible GPU.
    pub ordinal: Option<usize>,
    /// By default, seeds, unless the threshold is too loose for them to help.
    pub kernel: Option<Kernel>,
    pub tuning: Tuning,
    /// The host threads that will share the GPUs.
    pub threads: usize,
}

/// What `scripts/gpu-check` sweeps. It parses from a list such as `seed=9,block=256`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tuning {
    /// By default, as long as the GPU's cache allows.
    pub seed_length: Option<usize>,
    pub block_threads: usize,
    /// The most starts in a tile. A scan gets smaller tiles where that evens out its blocks' work.
    pub tile_starts: usize,
    /// Whether the byte filter is read from shared memory. By default it is, if two blocks fit.
    pub shared_filter: Option<bool>,
}

impl Default for Tuning {
    fn default() -> Self {
        // With the 64 positions after it, this tile gives every warp the same number of steps.
        Self { seed_length: None, block_threads: 512, tile_starts: 2048 - 64, shared_filter: None }
    }
}

impl FromStr for Tuning {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut tuning = Self::default();
        for item in text.split(',') {
            let setting = item
                .split_once('=')
                .and_then(|(key, value)| Some((key.trim(), value.trim().parse().ok()?)));
            match setting {
                Some(("seed", length)) if SEED_LENGTHS.contains(&length) => {
                    tuning.seed_length = Some(length)
                }
                Some(("block", threads @ 32..=1024)) if threads % 32 == 0 => {
                    tuning.block_threads = threads
                }
                Some(("tile", starts @ 32..=16_384)) => tuning.tile_starts = starts,
                Some(("shared", shared @ 0..=1)) => tuning.shared_filter = Some(shared == 1),
                _ => {
                    return Err(format!(
                        "'{item}' is not seed={SEED_LENGTHS:?}, block=32..=1024 (a multiple of 32), tile=32..=16384 or shared=0|1"
                    ));
                }
            }
        }
        Ok(tuning)
    }
}
