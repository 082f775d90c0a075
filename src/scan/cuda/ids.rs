//! A vocabulary on one GPU, and the launch of the kernel that makes the ids of overlap mode.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::{CudaFunction, CudaModule, CudaStream};

use super::driver::{self, Buffer, Grid};
use super::input::Scan;
use super::waves::Waves;
use crate::error::Result;
use crate::scan::IdTables;

/// The argument of the kernel. kernels/ids.cuh has the same struct, and describes its fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct IdParameters {
    bases: u64,
    unknown: u64,
    trie: u64,
    motifs: u64,
    directory: u64,
    hits: u64,
    ids: u64,
    lengths: u64,
    starts: u32,
    tile_starts: u32,
    tiles: u32,
    k: u32,
}

pub struct IdKernel {
    function: CudaFunction,
    block_threads: usize,
    motifs: Buffer,
    trie: Buffer,
    k: u32,
}

impl IdKernel {
    /// The stream must be waited for before the kernel is launched on another.
    pub fn load(
        module: &Arc<CudaModule>,
        stream: &Arc<CudaStream>,
        tables: &IdTables,
        block_threads: usize,
    ) -> Result<Self> {
        Ok(Self {
            function: module.load_function("make_ids")?,
            block_threads,
            motifs: Buffer::holding(stream, &tables.motifs)?,
            trie: Buffer::holding(stream, &tables.trie)?,
            k: tables.k,
        })
    }

    /// Queues the making of ids. The thread must be in the context.
    ///
    /// # Safety
    /// `scan` must be a scan for the best hits, with room for all, that was last queued on `stream`
    /// and cut into tiles by `waves`. For each of its starts there must be two bytes at `ids`, and
    /// one at `lengths`.
    pub unsafe fn launch(
        &self,
        stream: &CudaStream,
        scan: &Scan,
        waves: Waves,
        ids: u64,
        lengths: u64,
    ) -> Result<()> {
        let tiles = waves.tiles(scan.starts);
        let parameters = IdParameters {
            bases: scan.input.address(),
            unknown: scan.layout.unknown_address(scan.input),
            trie: self.trie.address(),
            motifs: self.motifs.address(),
            directory: scan.directory.address(),
            hits: scan.hits,
            ids,
            lengths,
            starts: scan.starts as u32,
            tile_starts: waves.tile_starts(scan.starts) as u32,
            tiles: tiles as u32,
            k: self.k,
        };
        let blocks = tiles.clamp(1, waves.blocks);
        let grid = Grid { blocks, block_threads: self.block_threads, shared_bytes: 0 };
        // SAFETY: the kernel takes one `IdParameters`, and the caller vouches for its buffers.
        unsafe { driver::launch(stream, &self.function, grid, parameters) }
    }
}
