//! The bases that an allele changes, whichever way it is spelt.

use std::ops::Range;

use super::MAX_CHANGE;

/// An allele as an edit of some codes of the genome.
#[derive(Debug, PartialEq)]
pub struct Change<'a> {
    /// The codes that the edit takes out, and those that it puts in their place.
    removed: Range<usize>,
    added: &'a [u8],
    /// The changed span of the reference. It holds `removed`.
    pub span: Range<usize>,
}

impl<'a> Change<'a> {
    /// The distances that are tried in turn, as the most by which an allele can move. Few insertions and
    /// deletions need the second.
    pub const REACHES: [usize; 2] = [64, MAX_CHANGE + 1];

    /// `reference` is the REF that begins at `codes[start]`. A span that reaches an end of `codes` may
    /// go on past it.
    pub fn new(codes: &[u8], start: usize, reference: &[u8], alternate: &'a [u8]) -> Self {
        let (prefix, suffix) = trimmed(reference, alternate);
        let removed = start + prefix..start + reference.len() - suffix;
        let added = &alternate[prefix..alternate.len() - suffix];

        // An insertion or a deletion can move for as long as the genome repeats its bases.
        let unit = match (&codes[removed.clone()], added) {
            (unit, []) | ([], unit) => unit,
            _ => &[],
        };
        let left = common_length(codes[..removed.start].iter().rev(), unit.iter().rev().cycle());
        let right = common_length(codes[removed.end..].iter(), unit.iter().cycle());
        Self { span: removed.start - left..removed.end + right, removed, added }
    }

    /// Whether it lies less than `reach` to either side of its REF, which has the range `spelt`.
    pub fn stays_within(&self, reach: usize, spelt: Range<usize>) -> bool {
        self.span.start + reach > spelt.start && self.span.end < spelt.end + reach
    }

    pub fn is_too_long(&self) -> bool {
        self.lengths().iter().any(|&length| length > MAX_CHANGE)
    }

    /// The lengths of the changed span, on the reference and on the allele.
    pub fn lengths(&self) -> [usize; 2] {
        [self.span.len(), self.span.len() - self.removed.len() + self.added.len()]
    }

    /// Appends a range of `codes` that holds the span, as the allele leaves it.
    pub fn append_edited(&self, codes: &[u8], range: Range<usize>, out: &mut Vec<u8>) {
        out.extend_from_slice(&codes[range.start..self.removed.start]);
        out.extend_from_slice(self.added);
        out.extend_from_slice(&codes[self.removed.end..range.end]);
    }
}

/// The lengths of the prefix and of the suffix that two alleles share. The suffix is taken first.
pub fn trimmed(reference: &[u8], alternate: &[u8]) -> (usize, usize) {
    let suffix = common_length(reference.iter().rev(), alternate.iter().rev());
    let [reference, alternate] = [reference, alternate].map(|codes| &codes[..codes.len() - suffix]);
    (common_length(reference.iter(), alternate.iter()), suffix)
}

fn common_length<'a>(a: impl Iterator<Item = &'a u8>, b: impl Iterator<Item = &'a u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::codes;

    #[test]
    fn every_spelling_of_an_indel_has_the_span_of_its_whole_repeat() {
        let genome = codes("GGTCACACAGT");
        let spellings =
            [(2, "TCA", "T"), (5, "CAC", "C"), (6, "ACAG", "AG"), (3, "CACACA", "CACA")];
        for (start, longer, shorter) in spellings {
            let shorter = codes(shorter);
            let deletion = Change::new(&genome, start, &codes(longer), &shorter);
            assert_eq!((deletion.span.clone(), deletion.lengths()), (3..9, [6, 4]));
            let mut edited = Vec::new();
            deletion.append_edited(&genome, 0..genome.len(), &mut edited);
            assert_eq!(edited, codes("GGTCACAGT"));
        }
        let inserted = codes("TG");
        let insertion = Change::new(&genome, 2, &codes("T"), &inserted);
        assert_eq!((insertion.span.clone(), insertion.lengths()), (3..3, [0, 1]));
    }
}
