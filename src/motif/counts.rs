//! Count matrices, as motif files hold them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use super::{MAX_MOTIFS, MatrixRows, format};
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
    format::parse(text, "the built-in library", None).expect("the built-in library is well formed")
}

/// Reads the matrices of all `files`, so that no two share an accession: a repeat is read once, and
/// a different matrix gets a suffix, which is reported in `warnings`.
pub fn read_counts(
    files: &[PathBuf],
    rows: Option<MatrixRows>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Counts>> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    // For each accession in use, the last suffix tried on it.
    let mut suffixes: HashMap<String, usize> = HashMap::new();
    for file in files {
        let label = file.display().to_string();
        for mut counts in format::parse(&text::read(file)?, &label, rows)? {
            let given = counts.accession.clone();
            if !seen.insert((
                given.clone(),
                counts.name.clone(),
                xxh3_128(bytemuck::cast_slice(&counts.columns)),
            )) {
                continue;
            }
            while suffixes.contains_key(&counts.accession) {
                let suffix =
                    suffixes.entry(given.clone()).and_modify(|suffix| *suffix += 1).or_default();
                counts.accession = format!("{given}_{suffix}");
            }
            if counts.accession != given {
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
            suffixes.insert(counts.accession.clone(), 1);
            all.push(counts);
        }
    }
    Ok(all)
}

/// Keeps the matrices that have one of these names or accessions. An item may be a list with commas.
pub fn select(all: &mut Vec<Counts>, wanted: &[String]) -> Result<()> {
    let known: HashSet<&str> =
        all.iter().flat_map(|counts| [&*counts.name, &counts.accession]).collect();
    let mut chosen = HashSet::new();
    for item in wanted {
        let separator: &[char] = if known.contains(&**item) { &[] } else { &[','] };
        for name in item.split(separator).map(str::trim).filter(|name| !name.is_empty()) {
            if !known.contains(name) {
                let alike = |other: &&&str| other.to_lowercase().starts_with(&name.to_lowercase());
                let hint = known.iter().filter(alike).min_by_key(|other| (other.len(), **other));
                let hint = hint.map_or(String::new(), |other| format!("; there is {other}"));
                return Err(Error::Input(format!(
                    "no motif has the name or accession '{name}'{hint}"
                )));
            }
            chosen.insert(name);
        }
    }
    all.retain(|counts| {
        wanted.is_empty() || chosen.contains(&*counts.name) || chosen.contains(&*counts.accession)
    });
    Ok(())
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
