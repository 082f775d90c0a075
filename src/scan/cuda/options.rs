//! Choices about the CUDA engine. None changes a hit.

use std::str::FromStr;

use serde::Serialize;

use super::seeds::SEED_LENGTHS;
use crate::scan::IdMaker;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kernel {
    Dense,
    Seed,
}

/// How the seed kernel tests the patterns that its seeds list. kernels/filters.cuh has both ways.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SeedFilter {
    /// Two columns with each look-up.
    Pairs,
    /// One column with each look-up. It takes more instructions, and is kept until a GPU has timed both.
    Columns,
}

/// Which of the visible GPUs to use.
#[derive(Clone, Copy, Default)]
pub enum Gpus {
    #[default]
    All,
    /// The one with the most free memory, among those that work. No other is opened if that one works.
    Freest,
    /// By its ordinal.
    One(usize),
}

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub gpus: Gpus,
    /// With this, the engine can make the ids of overlap mode.
    pub ids: Option<&'a dyn IdMaker>,
    /// By default, the one that is estimated to take fewer instructions.
    pub kernel: Option<Kernel>,
    pub tuning: Tuning,
    /// The host threads that will share the GPUs.
    pub threads: usize,
}

/// The settings that `scripts/gpu-check` varies in its search for the fastest. They parse from a list such as `seed=9,block=256`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tuning {
    /// By default, as long as the GPU's cache allows, unless that makes a large table for little gain.
    pub seed_length: Option<usize>,
    pub block_threads: usize,
    /// The most starts in a tile. A scan gets smaller tiles where that evens out its blocks' work.
    pub tile_starts: usize,
    /// Whether the byte filter is read from shared memory. By default it is, if two blocks fit.
    pub shared_filter: Option<bool>,
    pub filter: SeedFilter,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            seed_length: None,
            block_threads: 512,
            // With the 64 positions after it, this tile gives every warp the same number of steps.
            tile_starts: 2048 - 64,
            shared_filter: None,
            filter: SeedFilter::Pairs,
        }
    }
}

impl FromStr for Tuning {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut tuning = Self::default();
        for item in text.split(',') {
            let (key, value) = item.split_once('=').unwrap_or_default();
            let value = value.trim();
            match (key.trim(), value.parse()) {
                ("seed", Ok(length)) if SEED_LENGTHS.contains(&length) => {
                    tuning.seed_length = Some(length)
                }
                ("block", Ok(threads @ 32..=1024)) if threads % 32 == 0 => {
                    tuning.block_threads = threads
                }
                ("tile", Ok(starts @ 32..=16_384)) => tuning.tile_starts = starts,
                ("shared", Ok(shared @ 0..=1)) => tuning.shared_filter = Some(shared == 1),
                ("filter", _) if value == "pairs" => tuning.filter = SeedFilter::Pairs,
                ("filter", _) if value == "columns" => tuning.filter = SeedFilter::Columns,
                _ => {
                    return Err(format!(
                        "'{item}' is not seed={SEED_LENGTHS:?}, block=32..=1024 (a multiple of 32), tile=32..=16384, shared=0|1 or filter=pairs|columns"
                    ));
                }
            }
        }
        Ok(tuning)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tuning_parses_from_its_keys_and_names_a_bad_item() {
        let expected = Tuning {
            seed_length: Some(9),
            block_threads: 256,
            tile_starts: 960,
            shared_filter: Some(false),
            filter: SeedFilter::Columns,
        };
        assert_eq!("seed=9,block=256, tile = 960,shared=0,filter=columns".parse(), Ok(expected));
        assert_eq!("filter=pairs".parse(), Ok(Tuning::default()));
        for bad in ["filter=1", "filter", "seed=pairs", "block=100", ""] {
            assert!(bad.parse::<Tuning>().unwrap_err().starts_with(&format!("'{bad}' is not")));
        }
    }
}
