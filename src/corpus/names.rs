//! The chromosome that a record's name stands for.

use std::collections::HashSet;

/// A record's name, in the form in which `chr08`, `Chr8` and `8` are equal.
#[derive(Debug, PartialEq)]
pub struct Chromosome {
    plain: String,
    /// The names of the whole that it is, or is part of: `8` for `VIII`, `2` for the arm `2L`, `1` for
    /// wheat's `1D`, and `8` for the contig `chr8_KI270810v1_alt`.
    wholes: Vec<String>,
    /// Whether it is an autosome or X, or an arm or subgenome's copy of one.
    pub is_main: bool,
}

impl Chromosome {
    /// `genome` has the plain names of all its records. Beside a `1`, as in birds, `1A` is a chromosome
    /// of its own. Beside a `IX` or `XI`, as in yeast, `X` is also the tenth.
    pub fn new(name: &str, genome: &HashSet<String>) -> Self {
        let plain = plain_name(name);
        let is_number = |text: &str| text.parse::<u8>().is_ok();
        let head = plain.split(['_', '.']).next().unwrap_or_default();
        let is_tenth = head == "X" && (genome.contains("IX") || genome.contains("XI"));
        let roman = roman_number(head).or(is_tenth.then_some(10));
        let number = head.strip_suffix(|letter: char| letter.is_ascii_alphabetic());
        let number = number.filter(|number| is_number(number));
        let is_chromosome = head == "X" || is_number(head) || roman.is_some() || number.is_some();

        let mut wholes = Vec::from_iter(is_chromosome.then(|| head.to_string()));
        wholes.extend(roman.map(|number| number.to_string()));
        wholes.extend(number.filter(|number| !genome.contains(*number)).map(String::from));
        Self { is_main: is_chromosome && head == plain, plain, wholes }
    }

    /// Whether a name that the user typed is this record's own. An accession's version may be left out.
    pub fn is(&self, name: &str) -> bool {
        let name = plain_name(name);
        let accession = self.plain.rsplit_once('.').map(|(accession, _)| accession);
        self.plain == name
            || accession.is_some_and(|accession| accession == name && name.contains('_'))
    }

    /// Whether a name that the user typed stands for this record, or for a whole that it is part of.
    pub fn is_part_of(&self, name: &str) -> bool {
        self.is(name) || self.wholes.contains(&plain_name(name))
    }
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

    #[test]
    fn autosomes_are_known_in_each_way_of_naming_them() {
        for name in ["chr08", "8", "chrI", "XVI", "chrX", "1D", "chr2L", "7H", "Chr2a"] {
            assert!(Chromosome::new(name, &["1".into()].into()).is_main, "{name}");
        }
        for name in ["chrY", "MT", "chrM", "Un", "1_random", "NC_000008.11", "IIII", "", "MtDNA"] {
            assert!(!Chromosome::new(name, &["1".into()].into()).is_main, "{name}");
        }
    }

    #[test]
    fn a_part_belongs_to_its_whole_and_to_no_other() {
        for (name, whole) in [
            ("chrVIII", "8"),
            ("8D", "chr8"),
            ("chr8_KI270810v1_alt", "8"),
            ("NC_000008.11", "NC_000008"),
            ("chrX", "10"),
        ] {
            assert!(Chromosome::new(name, &["IX".into()].into()).is_part_of(whole), "{name}");
        }
        for (name, other) in [
            ("chr18", "8"),
            ("1", "chrI"),
            ("1A", "1"),
            ("8", "8D"),
            ("chrX", "10"),
            ("NC_000008.11", "8"),
        ] {
            assert!(!Chromosome::new(name, &["1".into()].into()).is_part_of(other), "{name}");
        }
    }
}
