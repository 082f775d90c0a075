//! What the alleles of one row do to a haplotype, and which of them each haplotype of a sample gets.

use xxhash_rust::xxh3::xxh3_64;

use super::{Edit, Samples, Unphased};
use crate::dna::UNKNOWN;
use crate::message::{Choice, Message, message};
use crate::random::SplitMix64;
use crate::vcf::{Alternate, Call, Cause, Locus, VcfRow, trimmed};

pub enum Action {
    Keep,
    Skip(Cause),
    Apply(Replacement),
}

/// An edit that is not among a cohort's yet.
pub struct Replacement {
    pub edit: Edit,
    pub codes: Vec<u8>,
    /// Its number among the cohort's edits, once a haplotype carries it.
    pub number: Option<u32>,
}

impl Replacement {
    /// Puts `codes` in place of a REF, with which they share a prefix and a suffix of these lengths.
    fn new(locus: &Locus, line: u64, alternate: u32, codes: &[u8], shared: (usize, usize)) -> Self {
        let (prefix, suffix) = shared;
        let codes = codes[prefix..codes.len() - suffix].to_vec();
        let start = locus.span.start + prefix as u64;
        let removed = (locus.span.end - start) as u32 - suffix as u32;
        let added = codes.len() as u32;
        let lead = prefix as u32;
        let edit = Edit { start, line, first_code: 0, removed, added, lead, alternate };
        Self { edit, codes, number: None }
    }

    /// If this makes the bases of an unphased call unknown, the part of it that lies from `start` on.
    pub fn unknown_from(&self, start: u64) -> Option<Self> {
        let length = self.edit.end().saturating_sub(start) as u32;
        (self.edit.makes_unknown() && length > 0).then(|| Self {
            edit: Edit { start, removed: length, added: length, ..self.edit },
            codes: vec![UNKNOWN; length as usize],
            number: None,
        })
    }
}

pub struct RowActions<'a> {
    row: &'a VcfRow,
    samples: &'a Samples,
    /// One for REF and one for each ALT. If unphased calls are made unknown, one for those may follow.
    pub actions: Vec<Action>,
    alternates: usize,
}

impl<'a> RowActions<'a> {
    /// `locus` is the row's place in the genome, or the cause for which it is left out.
    pub fn new(
        row: &'a VcfRow,
        line: u64,
        locus: Result<&Locus, Cause>,
        samples: &'a Samples,
    ) -> Result<Self, String> {
        let reference = &row.reference_codes;
        let mut actions = vec![Action::Keep];
        let mut codes = Vec::new();
        let [_, alternates] = row.id_and_alternates();
        for (text, alternate) in alternates.split(',').zip(1..) {
            actions.push(match (Alternate::parse(text, row.reference(), &mut codes)?, locus) {
                (Alternate::Absent, _) => continue,
                // Another row has the deletion that `*` stands for.
                _ if text == "*" => Action::Keep,
                (Alternate::Symbolic, _) => Action::Skip(Cause::Symbolic),
                (Alternate::ArrayIndel, _) => Action::Skip(Cause::ArrayIndel),
                (_, Err(cause)) => Action::Skip(cause),
                _ if codes == *reference => Action::Keep,
                (_, Ok(locus)) => {
                    // A first base that both share stays out of the edit, even within a repeat, since
                    // the row before may have changed it.
                    let anchor = usize::from(codes[0] == reference[0]);
                    let (prefix, suffix) = trimmed(&reference[anchor..], &codes[anchor..]);
                    let shared = (anchor + prefix, suffix);
                    Action::Apply(Replacement::new(locus, line, alternate, &codes, shared))
                }
            });
        }
        let alternates = actions.len() - 1;
        if let (Some(Unphased::Unknown), Ok(locus)) = (samples.unphased, locus) {
            let unknown = vec![UNKNOWN; reference.len()];
            actions.push(Action::Apply(Replacement::new(locus, line, 0, &unknown, (0, 0))));
        }
        Ok(Self { row, samples, actions, alternates })
    }

    /// Replaces `dealt` by the place among the actions of each of a sample's haplotypes.
    pub fn deal(&self, sample: &str, call: &Call, dealt: &mut Vec<u32>) -> Result<(), Message> {
        if let Some(allele) = call.alleles.iter().find(|&&allele| allele as usize > self.alternates)
        {
            return Err(format!("{sample} has allele {allele}, but the row has no such ALT").into());
        }
        call.alleles.clone_into(dealt);
        // Alleles that leave the reference as it is need no phase among themselves.
        let applied = |&allele: &u32| {
            matches!(self.actions[allele as usize], Action::Apply(_)).then_some(allele)
        };
        if call.is_phased || dealt.iter().all(|allele| applied(allele) == applied(&dealt[0])) {
            return Ok(());
        }
        match self.samples.unphased {
            Some(Unphased::Order) => {}
            Some(Unphased::Random) => {
                // The draw depends on nothing that another choice of samples or of regions would change.
                let row = self.row;
                let call =
                    format!("{sample}\t{}\t{}\t{}", row.sequence(), row.position, row.reference());
                let key = SplitMix64::draw(self.samples.seed, xxh3_64(call.as_bytes()));
                SplitMix64::new(key).shuffle(dealt);
            }
            Some(Unphased::Unknown) => dealt.fill(self.alternates as u32 + 1),
            None => {
                return Err(message!(
                    "{}'s call is heterozygous and not phased, so its haplotypes are not known; phase the \
                     VCF, or give {}, {} or {}",
                    sample,
                    Choice("unphased", "order"),
                    Choice("unphased", "random"),
                    Choice("unphased", "unknown")
                ));
            }
        }
        Ok(())
    }
}
