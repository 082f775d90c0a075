//! The rows of the `sequences` and `names` columns.

use super::checkpoint::Totals;
use super::manifest::SequenceRow;
use super::shifts::ShiftIndex;
use crate::error::Result;
use crate::genome::Place;
use crate::token::Tokens;

/// Follows the tokens as they are written, and makes the rows that say where each sequence lies.
pub struct SequenceIndex {
    pub totals: Totals,
    /// The rows of the sequences that ended in the last call of [`add`](Self::add). A sequence is
    /// known to have ended only when the next begins.
    pub rows: Vec<SequenceRow>,
    /// The new names of the sequences that began in that call. A line end follows each.
    pub names: Vec<u8>,
    /// In a store of haplotypes, the shifts of those names.
    pub shifts: Option<ShiftIndex>,
}

impl SequenceIndex {
    pub fn new(totals: Totals, shifts: Option<ShiftIndex>) -> Self {
        Self { totals, rows: Vec::new(), names: Vec::new(), shifts }
    }

    /// Counts the next tokens, and replaces `rows` and `names`.
    pub fn add(&mut self, tokens: &Tokens) -> Result<()> {
        self.rows.clear();
        self.names.clear();
        for part in tokens.parts() {
            if part.opens || self.totals.last.is_none() {
                self.begin_sequence(part.place)?;
            }
            let totals = &mut self.totals;
            let (row, _) = totals.last.as_mut().expect("a sequence is open");
            row.grow(part.bases);
            totals.bases += part.bases;
            totals.tokens += part.count as u64;
            totals.motif_tokens += part.lengths.len() as u64;
        }
        Ok(())
    }

    fn begin_sequence(&mut self, place: Place) -> Result<()> {
        let totals = &mut self.totals;
        let input = u64::from(place.input);
        let (previous, mut name) = match totals.last.take() {
            Some((row, name)) => (Some(row), name),
            None => (None, String::new()),
        };
        self.rows.extend(previous);
        // Consecutive sequences of one record, such as its windows, share one copy of its name.
        let name_span = match previous {
            Some(row) if row.input == input && name == place.name => row.name_start..row.name_end,
            _ => {
                place.name.clone_into(&mut name);
                self.names.extend(name.bytes().chain([b'\n']));
                let start = previous.map_or(0, |row| row.name_end + 1);
                let span = start..start + name.len() as u64;
                self.shifts.iter_mut().try_for_each(|shifts| shifts.add(&name, span.clone()))?;
                span
            }
        };
        let start = place.position.coordinate();
        let row = SequenceRow {
            input,
            name_start: name_span.start,
            name_end: name_span.end,
            start,
            end: start,
            first_token: totals.tokens,
            first_motif: totals.motif_tokens,
            reverse: place.position.is_reverse().into(),
        };
        totals.last = Some((row, name));
        totals.sequences += 1;
        Ok(())
    }
}
