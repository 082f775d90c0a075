//! A library as both kernels read it.

use bytemuck::{Pod, Zeroable};

use crate::motif::Library;

/// A pattern as the kernels read it. It mirrors `Pattern` in kernels/scan.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct DevicePattern {
    first_column: u32,
    first_class: u32,
    budget: u32,
    id: u16,
    length: u8,
    /// The column where the second seed begins, or `u8::MAX` if there is only one seed.
    pub second_seed: u8,
    /// The budget of the first seed, and the range of columns that it counts.
    pub first_budget: u32,
    pub first_columns: [u32; 2],
    unused: u32,
}

pub struct LibraryTables<'a> {
    pub patterns: Vec<DevicePattern>,
    pub columns: Vec<[u16; 4]>,
    pub classes: &'a [u32],
}

impl<'a> LibraryTables<'a> {
    pub fn new(library: &'a Library) -> Self {
        let mut patterns = Vec::new();
        let mut columns = Vec::new();
        for pattern in library.patterns() {
            patterns.push(DevicePattern {
                first_column: columns.len() as u32,
                first_class: pattern.first_class,
                budget: pattern.budget,
                id: pattern.id,
                length: pattern.deficits.len() as u8,
                second_seed: u8::MAX,
                ..DevicePattern::zeroed()
            });
            // The limit on weights keeps a deficit within 16 bits.
            columns
                .extend(pattern.deficits.iter().map(|column| column.map(|deficit| deficit as u16)));
        }
        Self { patterns, columns, classes: library.classes() }
    }

    /// The device memory that these take.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.patterns) + size_of_val(&*self.columns) + size_of_val(self.classes)
    }
}
