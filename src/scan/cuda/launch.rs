//! A library on one GPU, and the launch of its scan kernel.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{
    CudaFunction, CudaModule, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg,
};
use cudarc::nvrtc::Ptx;

use super::Tuning;
use super::driver::{Buffer, CudaDevice, Mirror};
use super::options::SeedFilter;
use super::seeds::Seeds;
use super::tables::LibraryTables;
use super::waves::Waves;
use crate::dna;
use crate::error::{Error, Result};
use crate::motif::MAX_COLUMNS;
use crate::scan::Hit;

const PTX: &str = include_str!("../../../kernels/motiftok.ptx");
/// Covers a kernel's static shared memory, and what the driver keeps for each block.
const SHARED_OVERHEAD: usize = 1280;
/// The size of `Survivor` in kernels/seed.cuh.
const SURVIVOR_BYTES: usize = 8;
/// The kernels read this many bases past the last start.
const OVERRUN: usize = 128;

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

// SAFETY: `ScanParameters` is plain data with C's layout.
unsafe impl DeviceRepr for ScanParameters {}

/// How the input of a scan lies in a buffer of 64-bit words. First come the bases, at two bits each,
/// and then a bit for each base that tells whether it is unknown.
#[derive(Clone, Copy)]
pub struct InputLayout {
    pub base_words: usize,
}

impl InputLayout {
    pub fn new(starts: usize) -> Self {
        Self { base_words: (starts + OVERRUN).next_multiple_of(64) / 32 }
    }

    /// The words of both parts together.
    pub fn words(self) -> usize {
        self.base_words + self.base_words / 2
    }

    /// The device address of the bits that mark unknown bases.
    pub fn unknown_address(self, input: &Mirror) -> u64 {
        input.address() + (self.base_words * size_of::<u64>()) as u64
    }

    /// Packs `codes` into the host's side of `input`, which must have room for them.
    pub fn pack(self, codes: &[u8], input: &mut Mirror) -> Result<()> {
        let (bases, unknown) = input.host()?[..self.words()].split_at_mut(self.base_words);
        dna::pack(codes, bases, bytemuck::cast_slice_mut(unknown));
        Ok(())
    }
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
    block_threads: u32,
    shared_bytes: u32,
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
        let module = device.context.load_module(Ptx::from_src(PTX))?;
        let function = module.load_function(match (seeds, tuning.filter) {
            (None, _) => "scan_dense",
            (Some(_), SeedFilter::Pairs) => "scan_seed",
            (Some(_), SeedFilter::Columns) => "scan_seed_columns",
        })?;
        function
            .set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes as i32)?;
        let block_threads = block_threads as u32;
        let resident = function.occupancy_max_active_blocks_per_multiprocessor(
            block_threads,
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
            shared_bytes: shared_bytes as u32,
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

    /// Starts a scan of the packed bases in `input`, on the stream that all three buffers belong to.
    pub fn launch(
        &self,
        stream: &Arc<CudaStream>,
        [input, directory, hits]: [&mut Mirror; 3],
        starts: usize,
        best_only: bool,
    ) -> Result<()> {
        let layout = InputLayout::new(starts);
        let tiles = self.tiles(starts);
        assert!(
            starts <= Hit::MAX_STARTS
                && input.capacity() >= layout.words()
                && directory.capacity() > tiles
        );
        directory.zero_first_word()?;
        let scan = ScanParameters {
            bases: input.address(),
            unknown: layout.unknown_address(input),
            directory: directory.address(),
            hits: hits.address(),
            capacity: hits.capacity() as u64,
            starts: starts as u32,
            tile_starts: self.waves.tile_starts(starts) as u32,
            best_only: best_only.into(),
            ..self.scan
        };
        let config = LaunchConfig {
            grid_dim: (tiles.clamp(1, self.waves.blocks) as u32, 1, 1),
            block_dim: (self.block_threads, 1, 1),
            shared_mem_bytes: self.shared_bytes,
        };
        // SAFETY: the kernel takes one `ScanParameters`, and stays within the sizes asserted above. The
        // buffers are freed in stream order, and the tables outlive every scanner.
        unsafe { stream.launch_builder(&self.function).arg(&scan).launch(config) }?;
        Ok(())
    }
}
