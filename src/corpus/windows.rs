//! The windows that a corpus can use.

use std::sync::Arc;

use crate::dna::UNKNOWN;
use crate::error::Result;
use crate::genome::{Place, ReadAhead, ReadMeter, Sequences, Source};
use crate::store::{CasedBases, TakeBases};

/// Reads on to the record's next whole window with at most 5% unknown bases, if it has one.
pub fn next_eligible(record: &mut dyn Sequences, size: u64, codes: &mut Vec<u8>) -> Result<bool> {
    loop {
        codes.clear();
        if record.read(size, &mut |bases| codes.extend(bases))? < size {
            return Ok(false);
        }
        if 20 * memchr::memchr_iter(UNKNOWN, codes).count() as u64 <= size {
            return Ok(true);
        }
    }
}

/// The windows of one split, which can be read any number of times.
pub struct SplitWindows {
    pub source: Source,
    pub size: u64,
    /// How many windows each record gives.
    pub quotas: Vec<u64>,
    pub threads: usize,
}

impl SplitWindows {
    pub fn open(&self) -> Result<(Chosen, ReadMeter)> {
        let (records, meter) = self.source.open(self.threads)?;
        let used = self.quotas.iter().rposition(|&quota| quota > 0).map_or(0, |last| last + 1);
        let quotas = self.quotas[..used].to_vec();
        let size = self.size;
        let chosen =
            Chosen { records, size, quotas, begun: 0, left: 0, codes: Vec::new(), consumed: 0 };
        Ok((chosen, meter))
    }
}

impl CasedBases for SplitWindows {
    /// A second reader, to which lower case is unknown, follows the one that chooses the windows.
    fn read(&self, take: &mut TakeBases) -> Result<()> {
        let (mut windows, _) = self.open()?;
        let masking_source = Source { skip_masked: true, ..self.source.clone() };
        let (mut masked, _) = masking_source.open(self.threads)?;
        let mut masked_codes = Vec::new();
        let mut begun = 0;
        while windows.advance()? {
            while begun < windows.begun {
                masked.advance()?;
                begun += 1;
            }
            let start = windows.place().position.coordinate();
            masked.skip(start - masked.place().position.coordinate())?;
            masked_codes.clear();
            masked.read(self.size, &mut |codes| masked_codes.extend(codes))?;
            take(&windows.codes, &masked_codes)?;
        }
        Ok(())
    }
}

/// The first eligible windows of each record.
pub struct Chosen {
    records: Box<dyn Sequences>,
    size: u64,
    /// How many each record gives, up to the last that gives any.
    quotas: Vec<u64>,
    /// The number of records begun, and how many windows the last of them still gives.
    begun: usize,
    left: u64,
    codes: Vec<u8>,
    consumed: usize,
}

impl Sequences for Chosen {
    fn advance(&mut self) -> Result<bool> {
        while self.left == 0 || !next_eligible(&mut *self.records, self.size, &mut self.codes)? {
            match self.quotas.get(self.begun) {
                Some(&quota) if self.records.advance()? => self.left = quota,
                _ => return Ok(false),
            }
            self.begun += 1;
        }
        (self.left, self.consumed) = (self.left - 1, 0);
        Ok(true)
    }

    fn place(&self) -> Place<'_> {
        let after = self.records.place();
        Place {
            position: after.position.before((self.codes.len() - self.consumed) as u64),
            ..after
        }
    }

    fn bases(&mut self) -> Result<&[u8]> {
        Ok(&self.codes[self.consumed..])
    }

    fn read_ahead(&mut self) -> Result<Option<Arc<ReadAhead>>> {
        self.records.read_ahead()
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
    }
}
