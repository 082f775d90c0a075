//! Both kernels against the CPU. A test that cannot start the CUDA engine fails.

use std::collections::HashSet;
use std::process::Command;
use std::sync::Arc;

use super::options::SeedFilter;
use super::{Cuda, Gpus, Kernel, Options, Tuning};
use crate::motif::Library;
use crate::random::SplitMix64;
use crate::scan::tests::scan;
use crate::scan::{Cpu, Engine, Hit, Isa, Reference, Scanner};
use crate::spelling::spelling;
use crate::testing::{codes, consensus, human, jaspar, library, random_codes, random_counts};

/// Set where a driver, real or simulated, is ready.
const READY: &str = "MOTIFTOK_TEST_DRIVER";

/// Every kernel that scans. The dense one has no filter.
const VARIANTS: [(Kernel, SeedFilter); 3] = [
    (Kernel::Dense, SeedFilter::Pairs),
    (Kernel::Seed, SeedFilter::Pairs),
    (Kernel::Seed, SeedFilter::Columns),
];

/// Runs `test` where a driver is ready. If none is, it starts the calling test again in a process that
/// has the simulated driver.
pub fn with_driver(test: impl FnOnce()) {
    if std::env::var_os(READY).is_some() {
        return test();
    }
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/sim/run"));
    command.arg(std::env::current_exe().unwrap()).env(READY, "1");
    let output =
        command.args(["--exact", std::thread::current().name().unwrap()]).output().unwrap();
    let out = String::from_utf8_lossy(&output.stdout);
    let err = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && out.contains(" 1 passed"), "{out}{err}");
}

fn engine(library: &Arc<Library>, (kernel, filter): (Kernel, SeedFilter), tuning: Tuning) -> Cuda {
    let tuning = Tuning { filter, ..tuning };
    let options =
        Options { kernel: Some(kernel), tuning, gpus: Gpus::One(0), ..Options::default() };
    let engine = Cuda::new(library.clone(), &options).unwrap();
    assert!(engine.describe().starts_with(&format!("cuda-{} on ", spelling(&kernel))));
    assert!(engine.warnings().is_empty());
    engine
}

fn scanner(
    library: &Arc<Library>,
    variant: (Kernel, SeedFilter),
    tuning: Tuning,
) -> Box<dyn Scanner> {
    engine(library, variant, tuning).scanner().unwrap()
}

#[test]
fn the_seed_kernel_equals_the_cpu_on_human_dna() {
    with_driver(|| {
        let library = jaspar();
        let codes = &human()[40_000..52_000];
        let mut cpu = Cpu::new(library.clone(), Isa::best()).unwrap().scanner().unwrap();
        let expected = scan(&mut *cpu, codes, codes.len());
        assert!(expected.0.len() > 2000);
        for filter in [SeedFilter::Pairs, SeedFilter::Columns] {
            let engine = engine(&library, (Kernel::Seed, filter), Tuning::default());
            assert!(scan(&mut *engine.scanner().unwrap(), codes, codes.len()) == expected);
            // An H100 has room for two blocks that each hold the default library's filter.
            let gpu = &engine.gpus()[0];
            assert_eq!(gpu.shares_filter(), gpu.device.shared_per_multiprocessor >= 228 << 10);
        }
    });
}

#[test]
fn both_kernels_equal_the_reference_on_random_libraries_and_shapes() {
    with_driver(|| {
        for seed in 0..48 {
            let random = &mut SplitMix64::new(seed);
            let library =
                library(&random_counts(random), [1.0, 0.1, 1e-3, 1e-4, 1e-9][random.below(5)]);
            let tuning = Tuning {
                seed_length: Some(4 + random.below(5)),
                block_threads: [32, 64, 96][random.below(3)],
                tile_starts: 32 + random.below(700),
                shared_filter: Some(random.below(2) == 0),
                ..Tuning::default()
            };
            // The default kernel gets half of the cases.
            let variant = VARIANTS[[0, 1, 1, 2][seed as usize % 4]];
            let mut gpu = scanner(&library, variant, tuning);
            for longest in [200, 5000, 2] {
                let starts = random.below(longest);
                let length = starts + random.below(65);
                let codes = random_codes(random, &library, length);
                let expected = scan(&mut Reference(library.clone()), &codes, starts);
                assert!(scan(&mut *gpu, &codes, starts) == expected, "seed {seed}");
            }
        }
    });
}

#[test]
fn both_kernels_keep_apart_the_tiles_that_one_block_takes() {
    with_driver(|| {
        let random = &mut SplitMix64::new(1);
        let motifs = [consensus("SHORT", "GATTACAG"), consensus("LONG", &"CCTAGGCATTC".repeat(5))];
        let library = library(&motifs, 1e-4);
        for variant in VARIANTS {
            let engine = engine(&library, variant, "block=64,tile=37,seed=5".parse().unwrap());
            let starts = 2 * 37 * engine.gpus()[0].waves.blocks + 3000;
            let codes = random_codes(random, &library, starts);
            let expected = scan(&mut Reference(library.clone()), &codes, starts);
            assert!(expected.1.len() > 10);
            assert!(scan(&mut *engine.scanner().unwrap(), &codes, starts) == expected);
        }
    });
}

#[test]
fn both_filters_score_every_length_of_motif() {
    with_driver(|| {
        let random = &mut SplitMix64::new(2);
        let word: String = (0..64).map(|_| ['A', 'C', 'G', 'T'][random.below(4)]).collect();
        let prefix = |length: usize| consensus(&format!("M{length}"), &word[..length]);
        let library = library(&Vec::from_iter((1..=64).map(prefix)), 0.25);
        let codes = random_codes(random, &library, 1500);
        let expected = scan(&mut Reference(library.clone()), &codes, codes.len());
        let found: HashSet<u16> = expected.0.iter().map(|hit| hit.pattern() / 2).collect();
        assert_eq!(found.len(), 64);
        for filter in [SeedFilter::Pairs, SeedFilter::Columns] {
            let tuning = "block=64,tile=333,seed=4".parse().unwrap();
            let mut gpu = scanner(&library, (Kernel::Seed, filter), tuning);
            assert!(scan(&mut *gpu, &codes, codes.len()) == expected);
        }
    });
}

#[test]
fn a_motif_slid_over_warp_and_tile_edges_hits_once() {
    with_driver(|| {
        let word = "GATTACAGCCTAGGCATTCGAAGTCCATGCAATCGGTACCTTAGACGTGATCCAAGTTGCACTG";
        let library = library(&[consensus("M", word)], 0.25f64.powi(64));
        for variant in VARIANTS {
            let mut gpu = scanner(&library, variant, "block=64,tile=100,seed=6".parse().unwrap());
            for start in 0..210 {
                let sequence = [vec![1; start], codes(word)].concat();
                let (all, best) = scan(&mut *gpu, &sequence, sequence.len());
                assert_eq!(all, [Hit::new(0, start, 0)]);
                assert_eq!(best, all);
            }
        }
    });
}

#[test]
fn a_full_hit_buffer_is_retried_and_a_limit_is_reported_exactly() {
    with_driver(|| {
        let library =
            library(&["A", "B", "C", "D", "E"].map(|name| consensus(name, "AAAAAAAA")), 1e-4);
        for variant in VARIANTS {
            let mut gpu = scanner(&library, variant, "block=64,seed=6".parse().unwrap());
            let mut hits = Vec::new();
            for limit in [0, 9999, 10_000] {
                assert_eq!(
                    gpu.all_hits(&[0; 2007], 2007, limit, &mut hits).unwrap(),
                    limit == 10_000
                );
            }
            hits.sort_unstable();
            hits.dedup();
            assert_eq!(hits.len(), 10_000);
        }
    });
}

#[test]
fn a_loose_threshold_gets_the_dense_kernel() {
    with_driver(|| {
        for (alpha, name) in [(0.9, "cuda-dense"), (1e-4, "cuda-seed")] {
            let engine =
                Cuda::new(library(&[consensus("M", "GATTACAG")], alpha), &Options::default());
            assert!(engine.unwrap().describe().starts_with(name));
        }
    });
}
