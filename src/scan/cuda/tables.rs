//! A library as both kernels read it.

use bytemuck::{Pod, Zeroable};

use crate::motif::Library;

/// `Pattern` in kernels/scan.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct DevicePattern {
    first_column: u32,
    first_class: u32,
    budget: u32,
    id: u16,
    length: u8,
    /// The column of the second seed, and the budget and columns of the first.
    pub second_seed: u8,
    pub first_budget: u32,
    pub first_columns: [u32; 2],
    unused: u32,
}

pub struct Tables<'a> {
    pub records: Vec<DevicePattern>,
    pub columns: Vec<[u16; 4]>,
    pub classes: &'a [u32],
}

impl<'a> Tables<'a> {
    pub fn new(library: &'a Library) -> Self {
        let (mut records, mut columns) = (Vec::new(), Vec::new());
        for pattern in library.patterns() {
            records.push(DevicePattern {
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
        Self { records, columns, classes: library.classes() }
    }

    /// The device memory that these take.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.records) + size_of_val(&*self.columns) + size_of_val(self.classes)
    }
}
