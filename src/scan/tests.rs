//! Every CPU engine against fixed cases and against the reference.

use std::sync::Arc;

use super::hit::GROUP_BITS;
use super::{Cpu, Engine, Hit, Isa, Reference, Scanner};
use crate::dna::UNKNOWN;
use crate::motif::{Library, MAX_COLUMNS};
use crate::random::SplitMix64;
use crate::testing::{codes, consensus, human, jaspar, library, random_codes, random_counts};

fn tuned(library: &Arc<Library>) -> Vec<Box<dyn Scanner>> {
    let scanner = |isa| Cpu::new(library.clone(), isa).unwrap().scanner().unwrap();
    let mut scanners = Vec::from_iter(instruction_sets().into_iter().map(scanner));
    scanners.push(Cpu::with_triples(library.clone()).scanner().unwrap());
    #[cfg(target_arch = "x86_64")]
    scanners.extend(Cpu::without_vbmi(library.clone()).map(|cpu| cpu.scanner().unwrap()));
    scanners
}

/// Those that this processor has. An engine that wrongly refuses to start must fail the tests, so
/// the engines themselves are not asked.
fn instruction_sets() -> Vec<Isa> {
    let mut sets = vec![Isa::Portable];
    #[cfg(target_arch = "aarch64")]
    sets.push(Isa::Neon);
    #[cfg(target_arch = "x86_64")]
    {
        sets.extend(is_x86_feature_detected!("avx2").then_some(Isa::Avx2));
        sets.extend(is_x86_feature_detected!("avx512bw").then_some(Isa::Avx512));
    }
    sets
}

/// All hits in order, and the best of each start.
pub fn scan(scanner: &mut dyn Scanner, codes: &[u8], starts: usize) -> (Vec<Hit>, Vec<Hit>) {
    // A scan must replace what the vectors hold.
    let mut all = vec![Hit::NONE];
    let mut best = vec![Hit::NONE];
    assert!(scanner.all_hits(codes, starts, usize::MAX, &mut all).unwrap());
    scanner.best_hits(codes, starts, &mut best).unwrap();
    all.sort_unstable();
    (all, best)
}

#[test]
fn every_instruction_set_equals_the_reference_on_human_dna() {
    let library = jaspar();
    let mut scanners = tuned(&library);
    // Each length gets other methods, or another length of anchor. The longer ones are tested below.
    for length in [512, 4000, 20_000] {
        let codes = &human()[40_000..][..length];
        let expected = scan(&mut Reference(library.clone()), codes, length);
        assert!(expected.0.len() > length / 10);
        for scanner in &mut scanners {
            assert!(scan(&mut **scanner, codes, length) == expected, "{length} bases");
        }
    }
}

/// CI runs this one for Arm too, emulated and not optimised, so it must stay small.
#[test]
fn every_instruction_set_equals_the_reference_with_each_method() {
    let random = &mut SplitMix64::new(5);
    let mut motif = |number: usize| {
        let length = if number == 0 { 40 } else { 7 + number % 12 };
        let word = String::from_iter((0..length).map(|_| ['A', 'C', 'G', 'T'][random.below(4)]));
        consensus(&format!("M{number}"), &word)
    };
    let library = library(&Vec::from_iter((0..60).map(&mut motif)), 1e-3);
    let mut scanners = tuned(&library);
    // The first length is swept, and the second is sampled.
    for length in [300, 2500] {
        let codes = random_codes(random, &library, length);
        let expected = scan(&mut Reference(library.clone()), &codes, length);
        assert!(expected.0.len() > length / 50);
        for scanner in &mut scanners {
            assert!(scan(&mut **scanner, &codes, length) == expected, "{length} bases");
        }
    }
}

/// The hits of small blocks, which the other tests hold to the reference. That is too slow for
/// megabases.
fn in_small_blocks(library: &Arc<Library>, codes: &[u8]) -> (Vec<Hit>, Vec<Hit>) {
    const STARTS: usize = 20_000;
    let mut scanner = Cpu::new(library.clone(), Isa::best()).unwrap().scanner().unwrap();
    let (mut all, mut best) = (Vec::new(), Vec::new());
    for first in (0..codes.len()).step_by(STARTS) {
        let codes = &codes[first..codes.len().min(first + STARTS + MAX_COLUMNS)];
        let found = scan(&mut *scanner, codes, STARTS.min(codes.len()));
        all.extend(found.0.iter().map(|hit| hit.moved(first)));
        best.extend(found.1.iter().map(|hit| hit.moved(first)));
    }
    all.sort_unstable();
    (all, best)
}

fn large_random_library(random: &mut SplitMix64, alpha: f64) -> Arc<Library> {
    let mut counts: Vec<_> = (0..25).flat_map(|_| random_counts(random)).collect();
    for (number, matrix) in counts.iter_mut().enumerate() {
        matrix.accession = format!("M{number}");
    }
    library(&counts, alpha)
}

/// Only large blocks are sampled with a stride. A long gap makes a block large at little cost, and the
/// gaps between the pieces put them in every phase.
#[test]
fn blocks_of_every_size_give_the_same_hits() {
    let random = &mut SplitMix64::new(3);
    for library in
        [jaspar(), large_random_library(random, 1e-4), large_random_library(random, 1e-7)]
    {
        let mut scanners = tuned(&library);
        let piece = [&random_codes(random, &library, 9000), &human()[40_000..49_000]].concat();
        for gap in [100_000, 2_000_000, Hit::MAX_STARTS - 3 * piece.len() - 1] {
            let codes = [&piece[..], &vec![UNKNOWN; gap], &piece, &[UNKNOWN], &piece].concat();
            let expected = in_small_blocks(&library, &codes);
            for scanner in &mut scanners {
                assert!(scan(&mut **scanner, &codes, codes.len()) == expected, "a gap of {gap}");
            }
        }
    }
}

#[test]
fn a_block_with_too_many_survivors_is_scanned_in_parts() {
    let motifs = (0..200).map(|number| consensus(&format!("M{number}"), "ACACACACACACAC"));
    let library = library(&Vec::from_iter(motifs), 1e-8);
    let mut codes = human()[..30_000].to_vec();
    codes.splice(9000..9000, [0, 1].repeat(8000));
    let expected = scan(&mut Reference(library.clone()), &codes, codes.len());
    assert!(expected.0.len() > 32 * codes.len());
    let mut scanner = Cpu::new(library, Isa::best()).unwrap().scanner().unwrap();
    assert!(scan(&mut *scanner, &codes, codes.len()) == expected);
}

/// A few motifs are always swept, so it takes many to reach the table and the anchors.
#[test]
fn every_instruction_set_equals_the_reference_on_large_random_libraries() {
    for seed in 0..8 {
        let random = &mut SplitMix64::new(seed);
        let library = large_random_library(random, [1e-3, 1e-4, 1e-6, 1e-9][seed as usize % 4]);
        let mut scanners = tuned(&library);
        for starts in [700, [3500, 13_000, 50_000][seed as usize % 3]] {
            let length = starts + random.below(65);
            let codes = random_codes(random, &library, length);
            let expected = scan(&mut Reference(library.clone()), &codes, starts);
            for scanner in &mut scanners {
                assert!(scan(&mut **scanner, &codes, starts) == expected, "seed {seed}");
            }
        }
    }
}

#[test]
fn every_instruction_set_equals_the_reference_on_random_libraries() {
    for seed in 0..120 {
        let random = &mut SplitMix64::new(seed);
        let library =
            library(&random_counts(random), [1.0, 0.3, 1e-2, 1e-4, 1e-9][random.below(5)]);
        let mut scanners = tuned(&library);
        // The lengths reach every anchor length, and each scanner is used again after other sizes.
        for longest in [3000, 100, 40_000, 600, 10_000].into_iter().take(2 + seed as usize % 4) {
            let starts = random.below(longest);
            let length = starts + random.below(65);
            let codes = random_codes(random, &library, length);
            let expected = scan(&mut Reference(library.clone()), &codes, starts);
            for scanner in &mut scanners {
                assert!(scan(&mut **scanner, &codes, starts) == expected, "seed {seed}");
            }
        }
    }
}

#[test]
fn a_motif_slid_over_vector_and_stretch_edges_hits_once() {
    let library = library(&[consensus("M", "GATTACAG")], 1e-4);
    let stretch = 1 << GROUP_BITS;
    for mut scanner in tuned(&library) {
        for start in (0..140).chain(stretch - 9..stretch + 2) {
            let mut sequence = vec![1; start];
            sequence.extend(codes("GATTACAG"));
            let (all, best) = scan(&mut *scanner, &sequence, sequence.len());
            assert_eq!(all, [Hit::new(0, start, 0)]);
            assert_eq!(best, all);
        }
    }
}

#[test]
fn a_scan_reports_exactly_when_it_is_over_its_limit() {
    let library = library(&[consensus("A", "AAAAAAAA")], 1e-4);
    let codes = vec![0; 9007];
    let mut scanners = tuned(&library);
    scanners.push(Box::new(Reference(library)));
    for mut scanner in scanners {
        let mut hits = Vec::new();
        for limit in [0, 100, 8999, 9000] {
            assert_eq!(scanner.all_hits(&codes, 9007, limit, &mut hits).unwrap(), limit == 9000);
        }
        assert_eq!(hits.len(), 9000);
    }
}
