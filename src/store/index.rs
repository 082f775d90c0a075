//! The rows of the `sequences` and `names` columns.

use super::checkpoint::Totals;
use super::manifest::SequenceRow;
use crate::genome::Place;
use crate::token::Tokens;

pub struct SequenceIndex {
    pub totals: Totals,
    /// The rows of the sequences that the last tokens finished, and the names of those they began.
    pub rows: Vec<SequenceRow>,
    pub names: Vec<u8>,
}

impl SequenceIndex {
    pub fn new(totals: Totals) -> Self {
        Self { totals, rows: Vec::new(), names: Vec::new() }
    }

    /// Counts the next tokens, and replaces `rows` and `names`.
    pub fn add(&mut self, tokens: &Tokens) {
        self.rows.clear();
        self.names.clear();
        for part in tokens.parts() {
            if part.opens || self.totals.last.is_none() {
                self.begin_sequence(part.place);
            }
            let totals = &mut self.totals;
            match totals.last.as_mut().expect("a sequence is open") {
                (row, _) if row.reverse == 1 => row.start -= part.bases,
                (row, _) => row.end += part.bases,
            }
            totals.bases += part.bases;
            totals.tokens += part.ids.len() as u64;
            totals.motif_tokens += part.lengths.len() as u64;
        }
    }

    fn begin_sequence(&mut self, place: Place) {
        let totals = &mut self.totals;
        let input = u64::from(place.input);
        let (before, mut name) =
            totals.last.take().map_or((None, String::new()), |(row, name)| (Some(row), name));
        self.rows.extend(before);
        // The windows of a record share its name, which a line end follows.
        let name_span = match before {
            Some(row) if row.input == input && name == place.name => row.name_start..row.name_end,
            _ => {
                place.name.clone_into(&mut name);
                self.names.extend(name.bytes().chain([b'\n']));
                let start = before.map_or(0, |row| row.name_end + 1);
                start..start + name.len() as u64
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
    }
}
