//! The chromosome that a record's name stands for.

/// A name in the form in which `chr08`, `Chr8`, `8` and `chrVIII` are equal.
#[derive(Debug, PartialEq)]
pub struct Chromosome {
    plain: String,
    /// That of the whole that it is part of: `2` for the arm `2L`, `1` for wheat's `1D`, and `8` for
    /// the contig `chr8_KI270810v1_alt`.
    wholes: Vec<String>,
    /// Whether it is an autosome or X, or an arm or subgenome's copy of one.
    pub is_main: bool,
}

impl Chromosome {
    /// In a genome that `counts_past_ten` in Roman numerals, as yeast does, X is also the tenth.
    pub fn new(name: &str, counts_past_ten: bool) -> Self {
        let plain = plain_name(name);
        let is_number = |text: &str| text.parse::<u8>().is_ok();
        let head = plain.split(['_', '.']).next().unwrap_or_default();
        let mut wholes = vec![plain_name(head)];
        let number = head.strip_suffix(|letter: char| letter.is_ascii_alphabetic());
        let number = number.filter(|number| is_number(number));
        wholes.extend(number.map(String::from));
        if head == "X" && counts_past_ten {
            wholes.push("10".into());
        }
        let is_main = head == plain && (head == "X" || is_number(head) || number.is_some());
        Self { plain, wholes, is_main }
    }

    /// Whether a name that the user typed is this record's own. An accession's version may be left out.
    pub fn is(&self, name: &str) -> bool {
        let name = plain_name(name);
        self.plain == name
            || self.plain.rsplit_once('.').is_some_and(|(accession, _)| accession == name)
    }

    /// Whether a name that the user typed stands for this record, or for a whole that it is part of.
    pub fn is_part_of(&self, name: &str) -> bool {
        self.is(name) || self.wholes.contains(&plain_name(name))
    }
}

pub fn plain_name(name: &str) -> String {
    let upper = name.trim().to_ascii_uppercase();
    let bare = upper.strip_prefix("CHR").unwrap_or(&upper).trim_start_matches('0');
    roman_number(bare).map_or(bare.into(), |number| number.to_string())
}

/// Whether a name is a Roman numeral that only a genome with a tenth chromosome has.
pub fn is_roman_near_ten(name: &str) -> bool {
    name.to_ascii_uppercase().contains('X') && plain_name(name).parse::<u8>().is_ok()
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
            assert!(Chromosome::new(name, false).is_main, "{name}");
        }
        for name in ["chrY", "MT", "chrM", "Un", "1_random", "NC_000008.11", "IIII", "", "MtDNA"] {
            assert!(!Chromosome::new(name, false).is_main, "{name}");
        }
    }

    #[test]
    fn a_part_belongs_to_its_whole_and_to_no_other() {
        for (name, whole) in [
            ("chrVIII", "8"),
            ("8", "viii"),
            ("8D", "chr8"),
            ("chr8_KI270810v1_alt", "8"),
            ("NC_000008.11", "NC_000008"),
            ("chrX", "10"),
        ] {
            assert!(Chromosome::new(name, true).is_part_of(whole), "{name}");
        }
        for (name, other) in [("chr18", "8"), ("8", "8D"), ("chrX", "10"), ("NC_000008.11", "8")] {
            assert!(!Chromosome::new(name, false).is_part_of(other), "{name}");
        }
    }
}
