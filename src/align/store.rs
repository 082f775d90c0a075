//! Reading an alignment store: a Zarr group in GPN's layout, whoever wrote it.

use std::fs;
use std::ops::Range;
use std::path::Path;

use serde_json::Value;

use super::zarr::{ZarrArray, read_json};
use super::{GAP, cell, complement};
use crate::error::{Error, InFile, Result};
use crate::genome::{Names, Record};
use crate::simd::vectorised;

pub const FORMAT: &str = "motiftok-alignment";
pub const VERSION: u32 = 1;
const MAX_CELLS: u64 = 1 << 31;

/// Threads may share it, and so may a forked process.
pub struct Alignment {
    label: String,
    /// Of the columns that are read. The first is the reference.
    pub species: Vec<String>,
    columns: Vec<usize>,
    /// In the order of their names.
    pub records: Vec<Record>,
    arrays: Vec<ZarrArray>,
}

fn attributes(folder: &Path) -> Result<Value> {
    Ok(match read_json(&folder.join(".zattrs"))? {
        Value::Null => {
            read_json(&folder.join("zarr.json"))?.get("attributes").cloned().unwrap_or_default()
        }
        attributes => attributes,
    })
}

impl Alignment {
    pub fn open(path: &Path) -> Result<Self> {
        let label = path.display().to_string();
        let refuse = |why: &str| Err(Error::Damaged(format!("{label}: {why}")));
        let entries =
            fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut folders: Vec<std::path::PathBuf> = entries.in_file(&label)?;
        if ![".zgroup", "zarr.json"].iter().any(|name| path.join(name).exists()) {
            return refuse("not an alignment store, or an unfinished one: it is no Zarr group");
        }
        let mut known = attributes(path)?;
        if known["format"] == FORMAT && known["format_version"] != VERSION {
            return refuse("the alignment store's format version needs a later release");
        }
        folders.retain(|folder| folder.is_dir());
        folders.sort();
        let (mut records, mut arrays) = (Vec::new(), Vec::new());
        for folder in folders {
            if let Some(array) = ZarrArray::open(&folder)? {
                if known["species"].is_null() {
                    known = attributes(&folder)?;
                }
                records.push(Record {
                    name: folder.file_name().unwrap_or_default().to_string_lossy().into(),
                    length: array.rows,
                });
                arrays.push(array);
            }
        }
        let Some(count) = arrays
            .first()
            .map(|first| first.columns)
            .filter(|&count| arrays.iter().all(|array| array.columns == count))
        else {
            return refuse("an alignment store needs arrays, all with the same number of columns");
        };
        let species = match serde_json::from_value::<Vec<String>>(known["species"].clone()) {
            Ok(names) if names.len() == count => names,
            Ok(names) if names.len() + 1 == count => {
                [vec![known["reference"].as_str().unwrap_or("reference").into()], names].concat()
            }
            Ok(_) => return refuse("its list of species does not fit its columns"),
            Err(_) => (0..count).map(|column| column.to_string()).collect(),
        };
        Ok(Self { label, species, columns: (0..count).collect(), records, arrays })
    }

    /// Keeps the reference, then the `chosen` species in their order, or else all, less the `excluded`.
    pub fn choose(mut self, chosen: &[String], excluded: &[String]) -> Result<Self> {
        let find = |name: &String| {
            self.species.iter().position(|species| species == name).ok_or_else(|| {
                Error::Input(format!(
                    "{}: there is no species {name}; there are {}",
                    self.label,
                    self.species.join(", ")
                ))
            })
        };
        let wanted: Vec<usize> = if chosen.is_empty() { &self.species } else { chosen }
            .iter()
            .map(find)
            .collect::<Result<_>>()?;
        let (excluded, mut kept): (Vec<usize>, _) =
            (excluded.iter().map(find).collect::<Result<_>>()?, vec![0]);
        for place in wanted {
            if !kept.contains(&place) && !excluded.contains(&place) {
                kept.push(place);
            }
        }
        (self.species, self.columns) =
            kept.iter().map(|&place| (self.species[place].clone(), self.columns[place])).unzip();
        Ok(self)
    }

    pub fn find(&self, chromosome: &str) -> Option<usize> {
        self.records.binary_search_by(|record| (*record.name).cmp(chromosome)).ok()
    }

    /// The cells of a span, row after row, or their reverse complement.
    pub fn read(&self, chromosome: &str, span: Range<u64>, reverse: bool) -> Result<Vec<u8>> {
        let record = match self
            .find(chromosome)
            .filter(|&record| span.start <= span.end && span.end <= self.records[record].length)
        {
            Some(record) => record,
            None => {
                Names::new([&*self.records])
                    .region(chromosome, Some(span.clone()), false)
                    .map_err(|cause| Error::Input(format!("{}: {cause}", self.label)))?
                    .record
            }
        };
        let (array, length) = (&self.arrays[record], (span.end - span.start) as usize);
        if (length * array.columns) as u64 > MAX_CELLS {
            return Err(Error::Input(format!(
                "{}: a window holds at most {MAX_CELLS} cells",
                self.label
            )));
        }
        let ([chunk_rows, chunk_columns], mut cells, mut at) =
            (array.chunk, vec![GAP; length * array.columns], span.start);
        while at < span.end {
            let (chunk, skipped) = (at / chunk_rows as u64, (at % chunk_rows as u64) as usize);
            let rows = (chunk_rows - skipped).min((span.end - at) as usize);
            let target =
                &mut cells[(at - span.start) as usize * array.columns..][..rows * array.columns];
            for (first, part) in (0..array.columns).step_by(chunk_columns).zip(0..) {
                let (stored, count) = (
                    array.read([chunk, part])?.unwrap_or_default(),
                    chunk_columns.min(array.columns - first),
                );
                for (to, from) in
                    target.chunks_mut(array.columns).zip(stored.chunks(chunk_columns).skip(skipped))
                {
                    to[first..][..count].copy_from_slice(&from[..count]);
                }
            }
            at += rows as u64;
        }
        if !self.columns.iter().copied().eq(0..array.columns) {
            cells = cells
                .chunks(array.columns)
                .flat_map(|row| self.columns.iter().map(|&column| row[column]))
                .collect();
        }
        vectorised(
            #[inline(always)]
            || cells.iter_mut().for_each(|letter| *letter = cell(*letter)),
        );
        if reverse {
            cells = cells.rchunks(self.columns.len()).collect::<Vec<_>>().concat();
            vectorised(
                #[inline(always)]
                || cells.iter_mut().for_each(|letter| *letter = complement(*letter)),
            );
        }
        Ok(cells)
    }
}
