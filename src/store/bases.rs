//! The `bases` column, in which a corpus keeps its windows' letters end to end.
//!
//! A letter is one of nine *digits*, and a row is a number of five digits, the first the lowest. That
//! is 3.2 bits a base. All the windows have one length, so their letters need no index.
//!
//! The pipeline knows nothing of case, so the column is made in a pass of its own, once the tokens
//! are written. No checkpoint lists it, and a resumed run makes all of it again.

use std::ops::Range;
use std::path::Path;

use super::Store;
use super::column_file::ColumnFileWriter;
use super::manifest::{BASES_PER_ROW, ColumnFile, ColumnName, StoredColumn};
use crate::dna::UNKNOWN;
use crate::error::{Result, refuse};
use crate::interrupt;

/// By digit. An upper-case letter's digit is its code.
const LETTERS: &[u8; 9] = b"ACGTNacgt";
const RADIX: u16 = LETTERS.len() as u16;
const LOWER_CASE: u8 = UNKNOWN + 1;

/// Takes some codes, and the codes of the same bases as they read with `skip_masked`.
pub type TakeBases<'a> = dyn FnMut(&[u8], &[u8]) -> Result<()> + 'a;

/// The bases of all of a store's sequences, and their case.
pub trait CasedBases: Send + Sync {
    /// Hands them over in order.
    fn read(&self, take: &mut TakeBases) -> Result<()>;
}

/// Gives `take` the rows of each file of the column, of which there is at least one.
fn pack(
    bases: &dyn CasedBases,
    rows_per_file: u64,
    mut take: impl FnMut(&[u16]) -> Result<()>,
) -> Result<()> {
    let digits_per_file = rows_per_file as usize * BASES_PER_ROW;
    let mut take_file = |digits: &[u8]| {
        let row = |five: &[u8; BASES_PER_ROW]| {
            five.iter().rfold(0, |row, &digit| row * RADIX + u16::from(digit))
        };
        take(&Vec::from_iter(digits.as_chunks().0.iter().map(row)))
    };
    let mut digits = Vec::new();
    bases.read(&mut |codes, masked_codes| {
        let digit = |(&code, &masked): (&u8, &u8)| code + LOWER_CASE * u8::from(masked != code);
        digits.extend(codes.iter().zip(masked_codes).map(digit));
        while digits.len() > digits_per_file {
            take_file(&digits[..digits_per_file])?;
            digits.drain(..digits_per_file);
        }
        interrupt::check()
    })?;
    digits.resize(digits.len().next_multiple_of(BASES_PER_ROW), 0);
    take_file(&digits)
}

/// Writes the column's files.
pub fn write(folder: &Path, bases: &dyn CasedBases, rows_per_file: u64) -> Result<StoredColumn> {
    let mut column = ColumnName::Bases.empty(0);
    pack(bases, rows_per_file, |rows| {
        let file = ColumnFile::empty(ColumnName::Bases, column.files.len());
        let mut writer = ColumnFileWriter::new(folder, &column, file);
        writer.append(bytemuck::cast_slice(rows))?;
        writer.finish()?;
        column.files.push(writer.written);
        Ok(())
    })?;
    Ok(column)
}

impl Store {
    /// Whether the store keeps its sequences' [`letters`](Self::letters), as those of a corpus do.
    pub fn has_letters(&self) -> bool {
        self.manifest.columns.contains_key(&ColumnName::Bases)
    }

    /// Some `bases` of a sequence, which count from its first, in the case that the genome has them.
    /// An unknown base is `N`.
    pub fn letters(&self, index: usize, bases: Range<u64>) -> Result<Vec<u8>> {
        if !self.has_letters() {
            let path = self.path.display();
            return refuse(format!("{path}: this store keeps no bases; those of a new corpus do"));
        }
        let span = self.sequence(index)?.span;
        let length = span.end - span.start;
        if length.checked_mul(self.manifest.sequences) != Some(self.manifest.bases) {
            return Err(self.inconsistent());
        }
        let end = index as u64 * length + bases.end.min(length);
        let start = end.min((index as u64 * length).saturating_add(bases.start));
        let per_row = BASES_PER_ROW as u64;
        let rows = self.rows::<u16>(ColumnName::Bases, start / per_row..end.div_ceil(per_row))?;
        if rows.iter().max().is_some_and(|&row| row >= RADIX.pow(BASES_PER_ROW as u32)) {
            return Err(self.inconsistent());
        }
        let spell = |&row: &u16| -> [u8; BASES_PER_ROW] {
            std::array::from_fn(|place| LETTERS[usize::from(row / RADIX.pow(place as u32) % RADIX)])
        };
        let mut letters = Vec::from_iter(rows.iter().map(spell)).into_flattened();
        letters.drain(..(start % per_row) as usize);
        letters.truncate((end - start) as usize);
        Ok(letters)
    }

    /// Whether these are the bases that the store keeps.
    pub(super) fn holds(&self, bases: &dyn CasedBases) -> Result<bool> {
        let mut is_same = true;
        let mut compared = 0;
        pack(bases, self.manifest.rows_per_file, |rows| {
            let stored =
                self.rows::<u16>(ColumnName::Bases, compared..compared + rows.len() as u64);
            is_same &= stored.is_ok_and(|stored| *stored == *rows);
            compared += rows.len() as u64;
            Ok(())
        })?;
        Ok(is_same)
    }
}
