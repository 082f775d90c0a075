//! Both kernels against the CPU. A test that cannot start the CUDA engine fails.

use std::process::Command;
use std::sync::Arc;

use super::{Cuda, Kernel, Options, Tuning};
use crate::motif::Library;
use crate::random::SplitMix64;
use crate::scan::tests::scan;
use crate::scan::{Cpu, Engine, Hit, Isa, Reference, Scanner};
use crate::testing::{codes, consensus, human, jaspar, library, random_codes, random_counts};

/// Set where a driver, real or simulated, is ready.
const READY: &str = "MOTIFTOK_TEST_DRIVER";

/// Runs the calling test again in a process that has the simulated driver, and `test` there.
pub fn with_driver(test: impl FnOnce()) {
    if std::env::var_os(READY).is_some() {
        return test();
    }
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/sim/run"));
    command.arg(std::env::current_exe().unwrap()).env(READY, "1");
    let output =
        command.args(["--exact", std::thread::current().name().unwrap()]).output().unwrap();
    let (out, err) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && out.contains(" 1 passed"), "{out}{err}");
}

fn scanner(library: &Arc<Library>, kernel: Kernel, tuning: Tuning) -> Box<dyn Scanner> {
    let options = Options { kernel: Some(kernel), tuning, ordinal: Some(0), ..Options::default() };
    let engine = Cuda::new(library.clone(), &options).unwrap();
    assert!(engine.describe().starts_with(&format!("cuda-{} on ", kernel.name())));
    engine.scanner().unwrap()
}

#[test]
fn the_seed_kernel_equals_the_cpu_on_human_dna() {
    with_driver(|| {
        let (library, codes) = (jaspar(), &human()[40_000..52_000]);
        let mut cpu = Cpu::new(library.clone(), Isa::best()).unwrap().scanner().unwrap();
        let expected = scan(&mut *cpu, codes, codes.len());
        assert!(expected.0.len() > 2000);
        let mut gpu = scanner(&library, Kernel::Seed, "block=128".parse().unwrap());
        assert!(scan(&mut *gpu, codes, codes.len()) == expected);
    });
}

#[test]
fn both_kernels_equal_the_reference_on_random_libraries_and_shapes() {
    with_driver(|| {
        for seed in 0..40 {
            let random = &mut SplitMix64::new(seed);
            let library =
                library(&random_counts(random), [1.0, 0.1, 1e-3, 1e-4, 1e-9][random.below(5)]);
            let tuning = Tuning {
                seed_length: Some(4 + random.below(5)),
                block_threads: [32, 64, 96][random.below(3)],
                tile_starts: 32 + random.below(700),
                shared_filter: Some(random.below(2) == 0),
            };
            let mut gpu =
                scanner(&library, if seed % 4 == 0 { Kernel::Dense } else { Kernel::Seed }, tuning);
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
fn a_motif_slid_over_warp_and_tile_edges_hits_once() {
    with_driver(|| {
        let word = "GATTACAGCCTAGGCATTCGAAGTCCATGCAATCGGTACCTTAGACGTGATCCAAGTTGCACTG";
        let library = library(&[consensus("M", word)], 0.25f64.powi(64));
        for kernel in [Kernel::Dense, Kernel::Seed] {
            let mut gpu = scanner(&library, kernel, "block=64,tile=100,seed=6".parse().unwrap());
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
        for kernel in [Kernel::Dense, Kernel::Seed] {
            let (mut gpu, mut hits) =
                (scanner(&library, kernel, "block=64,seed=6".parse().unwrap()), Vec::new());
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
