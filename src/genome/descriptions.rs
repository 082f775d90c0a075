//! The chromosome that a RefSeq or GenBank record is, which only the description in its header tells:
//! `NC_000020.11 Homo sapiens chromosome 20, GRCh38.p14 Primary Assembly`.

/// The letters of an accession such as `NC_000020.11`, `CM000682.2` or `KI270810.1`.
fn accession_letters(name: &str) -> Option<&str> {
    let name = name.strip_prefix("NZ_").unwrap_or(name);
    let (letters, number) = name.split_at(name.find(|letter: char| !letter.is_ascii_uppercase())?);
    let mut digits = number.strip_prefix('_').unwrap_or(number).split('.');
    (!letters.is_empty() && digits.all(|number| number.parse::<u32>().is_ok())).then_some(letters)
}

/// Whether a name is an accession of a kind that chromosomes have. Those with `NW_`, and those with
/// more than two letters, are scaffolds.
pub fn may_be_chromosome(name: &str) -> bool {
    accession_letters(name).is_some_and(|letters| letters.len() <= 2 && letters != "NW")
}

pub fn may_be_scaffold(name: &str) -> bool {
    accession_letters(name).is_some() && !may_be_chromosome(name)
}

/// The chromosome that the record `name` is, by its `header`, such as `20`. If it is only a contig of
/// one, the words that say so follow, as in `20 genomic scaffold`.
pub fn described_chromosome<'a>(name: &str, header: &'a [u8]) -> Option<&'a str> {
    accession_letters(name)?;
    may_be_chromosome(name).then(|| whole_chromosome(header)).flatten().or_else(|| contig(header))
}

fn contig(header: &[u8]) -> Option<&str> {
    const WORD: &[u8] = b" chromosome ";
    let rest = &header[memchr::memmem::find(header, WORD)? + WORD.len()..];
    let clause = str::from_utf8(rest.split(|&byte| byte == b',').next()?).ok()?.trim();
    let mut later_words = clause.split(' ').skip(1);
    later_words.any(|word| ["scaffold", "contig", "patch"].contains(&word)).then_some(clause)
}

fn whole_chromosome<'a>(header: &'a [u8]) -> Option<&'a str> {
    let clause_names = |clause: &'a [u8]| {
        let words = clause.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let mut words = Vec::from_iter(words);
        words.pop_if(|last| *last == b"sequence");
        match words[..] {
            // A gene or a clone says where it lies.
            [.., b"on" | b"from" | b"of", b"chromosome", _] => None,
            [.., b"chromosome" | b"chromosome:", chromosome] => str::from_utf8(chromosome).ok(),
            [.., b"mitochondrion"] => Some("MT"),
            _ => None,
        }
    };
    header.split(|&byte| byte == b',').find_map(clause_names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chromosome_and_its_contigs_are_known_by_their_descriptions() {
        for (header, expected) in [
            ("NC_000020.11 Homo sapiens chromosome 20, GRCh38.p14 Primary Assembly", Some("20")),
            ("CM000685.2 Homo sapiens chromosome X, GRCh38 reference primary assembly", Some("X")),
            ("NT_033779.5 Drosophila melanogaster chromosome 2L", Some("2L")),
            ("NC_003070.9 Arabidopsis thaliana chromosome 1 sequence", Some("1")),
            ("OX457036.1 Meles meles genome assembly, chromosome: 3", Some("3")),
            ("NC_012920.1 Homo sapiens mitochondrion, complete genome", Some("MT")),
            (
                "KI270810.1 Homo sapiens chromosome 8 genomic contig, GRCh38",
                Some("8 genomic contig"),
            ),
            ("NW_1.1 Homo sapiens chromosome X genomic patch, GRCh38", Some("X genomic patch")),
            ("NT_187382.1 Homo sapiens unplaced genomic scaffold, GRCh38", None),
            ("NG_007114.1 Homo sapiens insulin (INS), RefSeqGene on chromosome 11", None),
            ("NC_000020.11:100-200 Homo sapiens chromosome 20, GRCh38.p14", None),
            ("contig7 chromosome 2", None),
        ] {
            let name = header.split(' ').next().unwrap();
            assert_eq!(described_chromosome(name, header.as_bytes()), expected, "{header}");
        }
    }
}
