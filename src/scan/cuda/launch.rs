//! A library on one GPU, and the launch of its scan kernel.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{CudaFunction, CudaModule, CudaStream};

use super::driver::{self, Buffer, CudaDevice, Grid};
use super::ids::IdKernel;
use super::input::{InputLayout, Scan};
use super::options::SeedFilter;
use super::seeds::Seeds;
use super::tables::LibraryTables;
use super::waves::Waves;
use super::{Tuning, module};
use crate::error::{Error, Result};
use crate::motif::MAX_COLUMNS;
use crate::scan::{Hit, IdTables};

/// Covers a kernel's static shared memory, and what the driver keeps for each block.
const SHARED_OVERHEAD: usize = 1280;
/// The size of `Survivor` in kernels/seed.cuh.
const SURVIVOR_BYTES: usize = 8;

/// The argument of a scan kernel. kernels/scan.cuh has the same struct, and describes its fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ScanParameters {
    bases: u64,
    unknown: u64,
    /// Patterns, columns, classes, seed lists, seed entries, quads, exact quads, and the quads' patterns.
    tables: [u64; 8],
    directory: u64,
    hits: u64,
    capacity: u64,
    starts: u32,
    tile_starts: u32,
    pattern_count: u32,
    seed_length: u32,
    shared_quads: u32,
    best_only: u32,
}

/// The words of shared memory in which `PairFilter` of kernels/filters.cuh keeps a tile's bases.
fn nibble_words(tile_starts: usize) -> usize {
    (tile_starts + MAX_COLUMNS) / 8 + 1
}

/// A GPU that holds the library's tables, with the kernel that scans them.
pub struct Gpu {
    pub device: CudaDevice,
    pub module: Arc<CudaModule>,
    function: CudaFunction,
    /// The parameters that every scan shares. A launch fills in the others.
    scan: ScanParameters,
    block_threads: usize,
    shared_bytes: usize,
    /// There is one if the engine makes the ids of overlap mode.
    pub(super) ids: Option<IdKernel>,
    /// A launch has at most one wave of blocks. Each takes a tile of every wave, and so fills its
    /// shared memory once.
    pub(super) waves: Waves,
    _tables: Vec<Buffer>,
}

impl Gpu {
    /// Without `seeds`, the kernel is the dense one.
    pub fn load(
        device: CudaDevice,
        tables: &LibraryTables,
        seeds: Option<&Seeds>,
        ids: Option<&IdTables>,
        tuning: Tuning,
    ) -> Result<Self> {
        let Tuning { block_threads, tile_starts, .. } = tuning;
        let mut scan = ScanParameters {
            pattern_count: tables.patterns.len() as u32,
            ..ScanParameters::zeroed()
        };
        let stream = device.context.new_stream()?;
        let mut patterns = tables.patterns.clone();
        if let Some(seeds) = seeds {
            seeds.mark_second_seeds(&mut patterns);
        }
        let mut buffers = vec![
            Buffer::holding(&stream, &patterns)?,
            Buffer::holding(&stream, &tables.columns)?,
            Buffer::holding(&stream, tables.classes)?,
        ];
        // A block keeps the best hit of each start in its tile.
        let mut shared_bytes = size_of::<Hit>() * tile_starts;
        if let Some(seeds) = seeds {
            buffers.push(Buffer::holding(&stream, &seeds.lists)?);
            buffers.push(Buffer::holding(&stream, &seeds.entries)?);
            buffers.push(Buffer::holding(&stream, &seeds.quads)?);
            buffers.push(Buffer::holding(&stream, &seeds.exact_quads)?);
            buffers.push(Buffer::holding(&stream, &seeds.quad_patterns)?);
            scan.seed_length = seeds.length as u32;
            // Each warp's queue has room for two survivors a lane.
            shared_bytes += 2 * SURVIVOR_BYTES * block_threads;
            if tuning.filter == SeedFilter::Pairs {
                shared_bytes += size_of::<u32>() * nibble_words(tile_starts);
            }
            let with_filter = shared_bytes + size_of_val(&*seeds.quads);
            let two_blocks_fit =
                2 * (with_filter + SHARED_OVERHEAD) <= device.shared_per_multiprocessor;
            if tuning.shared_filter.unwrap_or(two_blocks_fit) {
                shared_bytes = with_filter;
                scan.shared_quads = seeds.quads.len() as u32;
            }
        }
        let module = module::load(&device)?;
        let ids =
            ids.map(|ids| IdKernel::load(&module, &stream, ids, block_threads)).transpose()?;
        stream.synchronize()?;
        for (address, buffer) in scan.tables.iter_mut().zip(&buffers) {
            *address = buffer.address();
        }

        if shared_bytes + SHARED_OVERHEAD > device.shared_per_block {
            return Err(Error::Device(format!(
                "this tuning needs {shared_bytes} bytes of shared memory, more than the {} has",
                device.name
            )));
        }
        let function = module.load_function(match (seeds, tuning.filter) {
            (None, _) => "scan_dense",
            (Some(_), SeedFilter::Pairs) => "scan_seed",
            (Some(_), SeedFilter::Columns) => "scan_seed_columns",
        })?;
        function
            .set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes as i32)?;
        let resident = function.occupancy_max_active_blocks_per_multiprocessor(
            block_threads as u32,
            shared_bytes,
            None,
        )?;
        let blocks = device.multiprocessors * resident.max(1) as usize;
        Ok(Self {
            device,
            module,
            function,
            scan,
            block_threads,
            shared_bytes,
            ids,
            waves: Waves { blocks, largest_tile: tile_starts },
            _tables: buffers,
        })
    }

    pub fn tiles(&self, starts: usize) -> usize {
        self.waves.tiles(starts)
    }

    /// Whether blocks keep the byte filter in their shared memory.
    #[cfg(test)]
    pub(super) fn shares_filter(&self) -> bool {
        self.scan.shared_quads > 0
    }

    /// Queues a scan. The thread must be in the context.
    ///
    /// # Safety
    /// The hits must have the room that `scan` says. They and its buffers must belong to `stream`.
    pub unsafe fn launch(&self, stream: &CudaStream, scan: &mut Scan) -> Result<()> {
        let Scan { input, layout, starts, .. } = *scan;
        let tiles = self.tiles(starts);
        assert!(starts <= Hit::MAX_STARTS && scan.directory.capacity() > tiles);
        assert!((InputLayout::new(starts).words()..=input.capacity()).contains(&layout.words()));
        scan.directory.zero_first_word()?;
        let parameters = ScanParameters {
            bases: input.address(),
            unknown: layout.unknown_address(input),
            directory: scan.directory.address(),
            hits: scan.hits,
            capacity: scan.capacity as u64,
            starts: starts as u32,
            tile_starts: self.waves.tile_starts(starts) as u32,
            best_only: scan.best_only.into(),
            ..self.scan
        };
        let grid = Grid {
            blocks: tiles.clamp(1, self.waves.blocks),
            block_threads: self.block_threads,
            shared_bytes: self.shared_bytes,
        };
        // SAFETY: the kernel takes one `ScanParameters`, and stays within the sizes asserted above. The
        // buffers are freed in stream order, and the tables outlive every scanner.
        unsafe { driver::launch(stream, &self.function, grid, parameters) }
    }
}
