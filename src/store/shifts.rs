//! The two columns by which a store of haplotypes gives its spans on the reference.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::manifest::{ColumnName, Manifest};
use super::mapped::{MappedColumn, Progress, damaged};
use crate::error::Result;
use crate::genome::{Shift, Shifts, ShiftsByName};

/// A row of the `haplotypes` column. A name that has no shifts has no row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct HaplotypeRow {
    /// Where its name first is in the `names` column.
    name_start: u64,
    name_end: u64,
    /// Its rows of the `shifts` column.
    first_shift: u64,
    end_shift: u64,
}

pub struct StoredShifts {
    folder: PathBuf,
    rows_by_name: HashMap<String, Range<u64>>,
    column: MappedColumn,
}

impl StoredShifts {
    /// The manifest must have these columns, with the right types.
    pub fn open(folder: &Path, manifest: &Manifest, progress: Progress) -> Result<Self> {
        let open = |name| {
            let column = &manifest.columns[&name];
            MappedColumn::open(folder, name, column, manifest.rows_per_file, progress)
        };
        let names = open(ColumnName::Names)?;
        let haplotypes = open(ColumnName::Haplotypes)?;
        let mut rows_by_name = HashMap::new();
        for row in &*haplotypes.get::<HaplotypeRow>(0..haplotypes.rows)?.unwrap_or_default() {
            let name = names.get::<u8>(row.name_start..row.name_end)?;
            let name = name.ok_or_else(|| damaged(folder, "a haplotype has no name"))?;
            rows_by_name
                .insert(String::from_utf8_lossy(&name).into(), row.first_shift..row.end_shift);
        }
        Ok(Self { folder: folder.into(), rows_by_name, column: open(ColumnName::Shifts)? })
    }
}

impl ShiftsByName for StoredShifts {
    fn shifts(&self, name: &str) -> Result<Shifts<'_>> {
        let Some(rows) = self.rows_by_name.get(name) else { return Ok(Shifts::new(Vec::new())) };
        let shifts = self.column.get::<Shift>(rows.clone())?;
        shifts.map(Shifts::new).ok_or_else(|| damaged(&self.folder, "a haplotype has no shifts"))
    }
}

/// Makes the rows of both columns, as the names of haplotypes come.
pub struct ShiftIndex {
    pub source: Arc<dyn ShiftsByName>,
    /// Regions may come back to a record, but its shifts are stored once.
    stored_names: HashSet<String>,
    stored_shifts: u64,
    /// The rows that have not been taken yet.
    pub haplotypes: Vec<HaplotypeRow>,
    pub shifts: Vec<Shift>,
}

impl ShiftIndex {
    /// Goes on from the rows that the manifest of an unfinished store lists.
    pub fn new(source: Arc<dyn ShiftsByName>, folder: &Path, manifest: &Manifest) -> Result<Self> {
        let stored_shifts = manifest.columns[&ColumnName::Shifts].rows();
        let mut stored_names = HashSet::new();
        if stored_shifts > 0 {
            let stored = StoredShifts::open(folder, manifest, Progress::Unfinished)?;
            stored_names.extend(stored.rows_by_name.into_keys());
        }
        Ok(Self { source, stored_names, stored_shifts, haplotypes: Vec::new(), shifts: Vec::new() })
    }

    /// `span` is where the name is in the `names` column.
    pub fn add(&mut self, name: &str, span: Range<u64>) -> Result<()> {
        if self.stored_names.contains(name) {
            return Ok(());
        }
        let shifts = self.source.shifts(name)?;
        if !shifts.rows().is_empty() {
            self.stored_names.insert(name.into());
            self.shifts.extend(shifts.rows());
            let first_shift = self.stored_shifts;
            self.stored_shifts += shifts.rows().len() as u64;
            self.haplotypes.push(HaplotypeRow {
                name_start: span.start,
                name_end: span.end,
                first_shift,
                end_shift: self.stored_shifts,
            });
        }
        Ok(())
    }
}
