//! Reading an alignment store: a Zarr group in GPN's layout, whoever wrote it.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::container::Container;
use super::manifest::{
    ARRAY, ATTRIBUTES, AlignmentManifest, CHUNK_LIST, ChunkList, FORMAT, FORMAT_3_METADATA, GROUP,
};
use super::zarr::ZarrArray;
use super::{cell, complement, is_zip};
use crate::error::{Error, Result};
use crate::genome::{Names, Record};
use crate::simd::vectorised;

const MAX_CELLS: u64 = 1 << 31;

/// Whether `path` is meant as an alignment store, be it whole or not.
pub fn holds_alignment(path: &Path) -> bool {
    is_zip(path)
        || [GROUP, ATTRIBUTES, FORMAT_3_METADATA].iter().any(|file| path.join(file).exists())
}

/// An open alignment store. Threads may share it, and so may a forked process.
pub struct Alignment {
    label: String,
    /// The species that are read. The first is the reference.
    pub species: Vec<String>,
    /// For each of those, its column in the arrays.
    columns: Vec<usize>,
    /// In the order of their names.
    pub records: Vec<Record>,
    arrays: Vec<ZarrArray>,
}

impl Alignment {
    pub fn open(path: &Path) -> Result<Self> {
        let container = Arc::new(Container::open(path)?);
        let label = container.label.clone();
        let refuse = |why: &str| Err(Error::damaged(format!("{label}: {why}")));
        let group = container.read_json(GROUP)?;
        if group.is_null() && container.read(FORMAT_3_METADATA)?.is_none() {
            return refuse("not an alignment store, or an unfinished one: it has no .zgroup");
        } else if !group.is_null() && group["zarr_format"] != 2 {
            return Err(container.damaged(GROUP, "its zarr_format is not 2"));
        }
        let mut described = attributes(&container, "")?;
        let manifest = read_manifest(&container, &described)?;
        let mut records = Vec::new();
        let mut arrays = Vec::new();
        for name in container.folders()? {
            let Some(mut array) = ZarrArray::open(&container, &name)? else { continue };
            let own = attributes(&container, &format!("{name}/"))?;
            check_heading(&container, manifest.as_ref(), &name, &own)?;
            array.chunk_list = chunk_list(&container, manifest.as_ref(), &name)?;
            // Some stores list their species with each array, and not with the group.
            if described["species"].is_null() {
                described = own;
            }
            records.push(Record::new(name, array.rows));
            arrays.push(array);
        }
        let Some(count) = arrays
            .first()
            .map(|first| first.columns)
            .filter(|&count| arrays.iter().all(|array| array.columns == count))
        else {
            return refuse("an alignment store needs arrays, all with the same number of columns");
        };
        let species = match serde_json::from_value::<Vec<String>>(described["species"].clone()) {
            Ok(names) if names.len() == count => names,
            // A list that is one short leaves out the reference.
            Ok(names) if names.len() + 1 == count => {
                let reference = described["reference"].as_str().unwrap_or("reference");
                [vec![reference.into()], names].concat()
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
                Error::input(format!(
                    "{}: there is no species {name}; there are {}",
                    self.label,
                    self.species.join(", ")
                ))
            })
        };
        let chosen = if chosen.is_empty() { &self.species } else { chosen };
        let wanted: Vec<usize> = chosen.iter().map(find).collect::<Result<_>>()?;
        let excluded: Vec<usize> = excluded.iter().map(find).collect::<Result<_>>()?;
        let mut kept = vec![0];
        for place in wanted {
            if !kept.contains(&place) && !excluded.contains(&place) {
                kept.push(place);
            }
        }
        self.species = kept.iter().map(|&place| self.species[place].clone()).collect();
        self.columns = kept.iter().map(|&place| self.columns[place]).collect();
        Ok(self)
    }

    pub fn has_checksums(&self) -> bool {
        self.arrays.iter().all(|array| array.chunk_list.is_some())
    }

    /// Checks every chunk, and returns their number. Opening the store has checked its other files.
    pub fn verify(&self) -> Result<u64> {
        self.arrays.iter().map(ZarrArray::verify).sum()
    }

    /// The record of this name, or else of its other spelling.
    pub fn find(&self, chromosome: &str) -> Option<&Record> {
        self.locate(chromosome, 0..0).ok().map(|record| &self.records[record])
    }

    /// The number of the record that holds a span.
    fn locate(&self, chromosome: &str, span: Range<u64>) -> Result<usize, String> {
        // `Names` knows other spellings and words the errors. It takes time to build, so an exact name
        // with a span that fits goes without it.
        match self.records.binary_search_by(|record| (*record.name).cmp(chromosome)) {
            Ok(record) if span.start <= span.end && span.end <= self.records[record].length => {
                Ok(record)
            }
            _ => Ok(Names::new([&*self.records]).region(chromosome, Some(span), false)?.record),
        }
    }

    /// The cells of a span, row after row, or their reverse complement.
    pub fn read(&self, chromosome: &str, span: Range<u64>, reverse: bool) -> Result<Vec<u8>> {
        let refuse = |cause: String| Error::input(format!("{}: {cause}", self.label));
        let array = &self.arrays[self.locate(chromosome, span.clone()).map_err(refuse)?];
        if (span.end - span.start) * array.columns as u64 > MAX_CELLS {
            return Err(refuse(format!("a window holds at most {MAX_CELLS} cells")));
        }
        let mut cells = array.read(span)?;
        if !self.columns.iter().copied().eq(0..array.columns) {
            cells = cells
                .chunks(array.columns)
                .flat_map(|row| self.columns.iter().map(|&column| row[column]))
                .collect();
        }
        vectorised!(|| cells.iter_mut().for_each(|letter| *letter = cell(*letter)));
        if reverse {
            cells = cells.rchunks(self.columns.len()).collect::<Vec<_>>().concat();
            vectorised!(|| cells.iter_mut().for_each(|letter| *letter = complement(*letter)));
        }
        Ok(cells)
    }
}

/// The attributes of the group, or of the array whose paths begin with `prefix`.
fn attributes(container: &Container, prefix: &str) -> Result<Value> {
    let attributes = container.read_json(&format!("{prefix}{ATTRIBUTES}"))?;
    if !attributes.is_null() {
        return Ok(attributes);
    }
    Ok(container.read_json(&format!("{prefix}{FORMAT_3_METADATA}"))?["attributes"].clone())
}

/// The manifest, if motiftok wrote the store. Each file that it lists is checked.
fn read_manifest(container: &Container, attributes: &Value) -> Result<Option<AlignmentManifest>> {
    let damaged = |cause: String| container.damaged(ATTRIBUTES, cause);
    let Some(manifest) = AlignmentManifest::parse(attributes).map_err(damaged)? else {
        return Ok(None);
    };
    if manifest.is_unfinished() {
        return Err(damaged("its checksums are missing".into()));
    }
    for (path, &crc32) in manifest.checksums.iter().flatten() {
        container.read_checked(path, Some(crc32))?;
    }
    Ok(Some(manifest))
}

/// Checks that an array of ours repeats the group's attributes. A group that had lost its attributes
/// would otherwise pass for another program's, and go unchecked. For version 1, which has no checksums,
/// this is the only check of the attributes.
fn check_heading(
    container: &Container,
    manifest: Option<&AlignmentManifest>,
    array: &str,
    attributes: &Value,
) -> Result<()> {
    let heading = AlignmentManifest::parse(attributes).ok().flatten();
    if attributes["format"] == FORMAT
        && (heading.is_none() || heading != manifest.map(AlignmentManifest::heading))
    {
        let cause = format!("it is missing, or differs from {array}/{ATTRIBUTES}");
        return Err(container.damaged(ATTRIBUTES, cause));
    }
    Ok(())
}

/// An array's list of chunks, if the store has checksums.
fn chunk_list(
    container: &Container,
    manifest: Option<&AlignmentManifest>,
    array: &str,
) -> Result<Option<ChunkList>> {
    let Some(checksums) = manifest.and_then(|manifest| manifest.checksums.as_ref()) else {
        return Ok(None);
    };
    let path = format!("{array}/{CHUNK_LIST}");
    let Some(&crc32) = checksums.get(&path) else {
        let cause = "the store's checksums do not list this array";
        return Err(container.damaged(&format!("{array}/{ARRAY}"), cause));
    };
    let bytes = container.read_checked(&path, Some(crc32))?.unwrap_or_default();
    ChunkList::parse(&bytes)
        .map(Some)
        .ok_or_else(|| container.damaged(&path, "it is no list of chunks"))
}
