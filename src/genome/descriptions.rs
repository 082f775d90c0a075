//! The chromosome that a RefSeq or GenBank record is, which only the description in its header tells:
//! `NC_000020.11 Homo sapiens chromosome 20, GRCh38.p14 Primary Assembly`.

/// Whether a name is an accession of a kind that chromosomes have, such as `NC_000020.11` or
/// `CM000682.2`. Those with `NW_`, and those with more letters, are scaffolds.
pub fn may_be_chromosome(name: &str) -> bool {
    let name = name.strip_prefix("NZ_").unwrap_or(name);
    let number = name.trim_start_matches(|letter: char| letter.is_ascii_uppercase());
    let letters = name.len() - number.len();
    let digits = number.strip_prefix('_').unwrap_or(number).split('.');
    (1..=2).contains(&letters)
        && !name.starts_with("NW_")
        && digits.map(str::parse::<u32>).all(|number| number.is_ok())
}

/// The chromosome that the record `name` is, by its `header`. A record that is only a part of one has none.
pub fn described_chromosome<'a>(name: &str, header: &'a [u8]) -> Option<&'a str> {
    if !may_be_chromosome(name) {
        return None;
    }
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
    fn only_a_whole_chromosome_is_known_by_its_description() {
        for (header, expected) in [
            ("NC_000020.11 Homo sapiens chromosome 20, GRCh38.p14 Primary Assembly", Some("20")),
            ("CM000685.2 Homo sapiens chromosome X, GRCh38 reference primary assembly", Some("X")),
            ("NT_033779.5 Drosophila melanogaster chromosome 2L", Some("2L")),
            ("NC_003070.9 Arabidopsis thaliana chromosome 1 sequence", Some("1")),
            ("OX457036.1 Meles meles genome assembly, chromosome: 3", Some("3")),
            ("NC_012920.1 Homo sapiens mitochondrion, complete genome", Some("MT")),
            ("NT_187361.1 Homo sapiens chromosome 1 unlocalized genomic scaffold, GRCh38", None),
            ("NG_007114.1 Homo sapiens insulin (INS), RefSeqGene on chromosome 11", None),
            ("NC_000020.11:100-200 Homo sapiens chromosome 20, GRCh38.p14", None),
            ("contig7 chromosome 2", None),
        ] {
            let name = header.split(' ').next().unwrap();
            assert_eq!(described_chromosome(name, header.as_bytes()), expected, "{header}");
        }
    }
}
