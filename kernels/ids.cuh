// Turns the best hits of a scan into the two columns that a store has in overlap mode.

// It mirrors the struct of this name in src/scan/cuda/ids.rs.
struct IdParameters {
    PackedBases input;
    const TrieNode* trie;
    // For each matrix, its token << 8 | its length.
    const u32* motifs;
    // These two are as a scan for the best hits left them.
    const u64* directory;
    const u64* hits;
    // An id for each start.
    u16* ids;
    // The length of each motif token, in the order of their starts.
    u8* lengths;
    u32 starts, tile_starts, tiles;
    // Zero for BPE.
    u32 k;
};

// A block takes one of the scan's tiles at a time.
extern "C" __global__ void make_ids(const IdParameters batch) {
    const Pieces pieces{batch.input, batch.trie, batch.k};
    const u64* entries = batch.directory + 1;
    for (u32 tile = blockIdx.x; tile < batch.tiles; tile += gridDim.x) {
        u32 first = tile * batch.tile_starts;
        u32 end = min(first + batch.tile_starts, batch.starts);
        for (u32 start = first + threadIdx.x; start < end; start += blockDim.x) {
            batch.ids[start] = u16(pieces.longest(start).id);
        }

        // The tile's lengths follow those of all earlier tiles. The barrier in this sum also makes
        // sure that the pieces are written before hits replace some of them.
        u32 share = 0;
        for (u32 earlier = threadIdx.x; earlier < tile; earlier += blockDim.x) share += u32(entries[earlier]);
        u32 earlier_hits;
        block_sum_before(share, earlier_hits);

        const u64* hits = batch.hits + (entries[tile] >> 32);
        for (u32 i = threadIdx.x; i < u32(entries[tile]); i += blockDim.x) {
            u32 motif = __ldg(batch.motifs + matrix_of(hits[i]));
            batch.ids[start_of(hits[i])] = u16(motif >> 8);
            batch.lengths[earlier_hits + i] = u8(motif);
        }
        __syncthreads();
    }
}
