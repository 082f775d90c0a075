//! Count matrices, as motif files hold them.

use std::collections::HashMap;
use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{MAX_MOTIFS, jaspar};
use crate::error::{Error, Result};
use crate::random::SplitMix64;
use crate::text;

/// One matrix of a motif file.
#[derive(Clone, Debug, PartialEq)]
pub struct Counts {
    pub accession: String,
    /// The TF's name, which becomes the token.
    pub name: String,
    /// The counts of A, C, G and T at each position.
    pub columns: Vec<[f64; 4]>,
}

impl Counts {
    /// Permutes the columns, and then the four counts of each. Tokenizers are rebuilt from their
    /// seeds, so the draws never change.
    pub fn shuffle(&mut self, seed: u64) {
        let mut random = SplitMix64::new(xxh3_64_with_seed(self.accession.as_bytes(), seed));
        random.shuffle(&mut self.columns);
        self.columns.iter_mut().for_each(|column| random.shuffle(column));
    }
}

/// JASPAR CORE 2026, vertebrates, non-redundant (CC BY 4.0; Ovek Baydar et al. 2026).
pub fn built_in() -> Vec<Counts> {
    let text = include_str!("../../data/JASPAR2026_CORE_vertebrates.jaspar");
    jaspar::parse(text, "the built-in library").expect("the built-in library is well formed")
}

/// Reads the matrices of all `files`, so that no two share an accession: a repeat is read once, and
/// a different matrix gets a suffix, which is reported in `warnings`.
pub fn read_counts(files: &[PathBuf], warnings: &mut Vec<String>) -> Result<Vec<Counts>> {
    let mut all: Vec<Counts> = Vec::new();
    let mut by_accession: HashMap<String, usize> = HashMap::new();
    for file in files {
        let label = file.display().to_string();
        'matrices: for mut counts in jaspar::parse(&text::read(file)?, &label)? {
            let given = counts.accession.clone();
            let mut copies = 1;
            while let Some(&earlier) = by_accession.get(&counts.accession) {
                if (&all[earlier].name, &all[earlier].columns) == (&counts.name, &counts.columns) {
                    continue 'matrices;
                }
                copies += 1;
                counts.accession = format!("{given}_{copies}");
            }
            if copies > 1 {
                warnings.push(format!(
                    "{label}: {given} names more than one matrix; this one is kept as {}",
                    counts.accession
                ));
            }
            if all.len() == MAX_MOTIFS {
                return Err(Error::Input(format!(
                    "{label}: a library holds at most {MAX_MOTIFS} matrices"
                )));
            }
            by_accession.insert(counts.accession.clone(), all.len());
            all.push(counts);
        }
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shuffling_gives_its_pinned_result() {
        let columns = (0..4).map(|column| [0, 1, 2, 3].map(|base| f64::from(10 * column + base)));
        let mut counts = Counts {
            accession: "MA0139.2".into(),
            name: "CTCF".into(),
            columns: columns.collect(),
        };
        counts.shuffle(7);
        let shuffled: Vec<u8> =
            counts.columns.as_flattened().iter().map(|&count| count as u8).collect();
        assert_eq!(shuffled, [22, 21, 23, 20, 32, 33, 31, 30, 0, 1, 2, 3, 10, 13, 12, 11]);
    }
}
