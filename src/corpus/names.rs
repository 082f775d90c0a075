//! The chromosome that a record stands for, by its name or its description.

use std::collections::{HashMap, HashSet};

use crate::genome::Record;

#[derive(Debug, PartialEq)]
pub struct Chromosome {
    /// The record's own names, in the form in which `chr08`, `Chr8` and `8` are equal. The first is
    /// what its description says that it is, if it has one.
    names: Vec<String>,
    /// The names of the whole that it is, or is part of: `8` for `VIII`, `2` for the arm `2L`, `1` for
    /// wheat's `1D`, and `8` for the contig `chr8_KI270810v1_alt`.
    wholes: Vec<String>,
    /// Whether it is an autosome or X, or an arm or subgenome's copy of one.
    pub is_main: bool,
}

impl Chromosome {
    /// The chromosomes of all the records of one genome.
    pub fn all<'a>(records: impl IntoIterator<Item = &'a Record>) -> Vec<Self> {
        let names = Vec::from_iter(records.into_iter().map(own_names));
        let genome = names.iter().map(|names| names[0].clone()).collect();
        let mut all = Vec::from_iter(names.into_iter().map(|names| Self::new(names, &genome)));
        // A chromosome takes its contigs with it, also where the user names it by its accession.
        let described = all.iter().filter(|chromosome| chromosome.is_main);
        let accessions: HashMap<String, Vec<String>> =
            described.map(|main| (main.names[0].clone(), main.names[1..].into())).collect();
        for Self { wholes, .. } in &mut all {
            let more = wholes.first().and_then(|whole| accessions.get(whole));
            wholes.extend(more.into_iter().flatten().cloned());
        }
        all
    }

    /// The chromosome of a name that the user typed.
    pub fn named(name: &str) -> Self {
        Self::new(vec![plain_name(name)], &HashSet::new())
    }

    /// `genome` has the first names of all its records. Beside a `1`, as in birds, `1A` is a chromosome
    /// of its own. Beside a `IX` or `XI`, as in yeast, `X` is also the tenth.
    fn new(names: Vec<String>, genome: &HashSet<String>) -> Self {
        let is_number = |text: &str| text.parse::<u8>().is_ok();
        // Ensembl has the chromosome in the middle of a contig's name, as in `HSCHR8_1_CTG1`.
        let from_chromosome = names[0].rsplit("CHR").next().unwrap_or_default();
        let head = from_chromosome.split(['_', '.', ' ']).next().unwrap_or_default();
        let is_tenth = head == "X" && (genome.contains("IX") || genome.contains("XI"));
        let roman = roman_number(head).or(is_tenth.then_some(10));
        let number = head.strip_suffix(|letter: char| letter.is_ascii_alphabetic());
        let number = number.filter(|number| is_number(number));
        let is_chromosome = head == "X" || is_number(head) || roman.is_some() || number.is_some();

        let mut wholes = Vec::from_iter(is_chromosome.then(|| head.to_string()));
        wholes.extend(roman.map(|number| number.to_string()));
        wholes.extend(number.filter(|number| !genome.contains(*number)).map(String::from));
        Self { is_main: is_chromosome && head == names[0], names, wholes }
    }

    /// Whether a name that the user typed is this record's own.
    pub fn is(&self, name: &str) -> bool {
        self.names.contains(&plain_name(name))
    }

    /// Whether a name that the user typed stands for this record, or for a whole that it is part of.
    pub fn is_part_of(&self, name: &str) -> bool {
        self.is(name) || self.wholes.contains(&plain_name(name))
    }
}

fn own_names(record: &Record) -> Vec<String> {
    let name = plain_name(&record.name);
    let is_accession = record.chromosome.is_some() || name.contains('_');
    let without_version = name.rsplit_once('.').filter(|_| is_accession);
    let without_version = without_version.map(|(accession, _)| accession.into());
    let described = record.chromosome.as_deref().map(plain_name);
    described.into_iter().chain([name]).chain(without_version).collect()
}

pub fn plain_name(name: &str) -> String {
    let upper = name.trim().to_ascii_uppercase();
    upper.strip_prefix("CHR").unwrap_or(&upper).trim_start_matches('0').into()
}

/// From I to XXXIX, but for X, which is mostly the sex chromosome.
fn roman_number(text: &str) -> Option<usize> {
    const UNITS: [&str; 10] = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"];
    let rest = text.trim_start_matches('X');
    let tens = text.len() - rest.len();
    let number = 10 * tens + UNITS.iter().position(|&units| units == rest)?;
    ((1..40).contains(&number) && number != 10).then_some(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The chromosome of a record, in a genome that has one other.
    fn beside(other: &str, name: &str) -> Chromosome {
        Chromosome::all(&[name, other].map(|name| Record::new(name.into(), 0))).remove(0)
    }

    #[test]
    fn autosomes_are_known_in_each_way_of_naming_them() {
        for name in ["chr08", "8", "chrI", "XVI", "chrX", "1D", "chr2L", "7H", "Chr2a"] {
            assert!(beside("1", name).is_main, "{name}");
        }
        for name in ["chrY", "MT", "chrM", "Un", "1_random", "NC_000008.11", "IIII", "", "MtDNA"] {
            assert!(!beside("1", name).is_main, "{name}");
        }
    }

    #[test]
    fn a_part_belongs_to_its_whole_and_to_no_other() {
        for (name, whole) in [
            ("chrVIII", "8"),
            ("8D", "chr8"),
            ("chr8_KI270810v1_alt", "8"),
            ("NC_000008.11", "NC_000008"),
            ("CHR_HSCHR8_1_CTG1", "8"),
            ("chrX", "10"),
        ] {
            assert!(beside("IX", name).is_part_of(whole), "{name}");
        }
        for (name, other) in [
            ("chr18", "8"),
            ("1", "chrI"),
            ("1A", "1"),
            ("8", "8D"),
            ("chrX", "10"),
            ("NC_000008.11", "8"),
        ] {
            assert!(!beside("1", name).is_part_of(other), "{name}");
        }
    }
}
