// The seed kernel. Its first two steps rule out most patterns cheaply, and never rule out a hit.
//
// 1. The word at a position lists the patterns that it leaves possible (src/scan/cuda/seeds.rs).
//    A warp takes 32 positions, and deals their lists' entries out evenly among its lanes.
// 2. A filter scores each entry's pattern roughly (filters.cuh).
// 3. Survivors wait in the warp's queue until there is one for each lane, and are scored exactly.

constexpr u32 QUEUE = 2 * WARP;

struct alignas(8) Survivor {
    u32 start;
    u32 entry;
};

// The parts of a block's dynamic shared memory, which src/scan/cuda/launch.rs sizes.
struct SeedMemory {
    // The queue of the thread's own warp.
    Survivor* queue;
    uint4* quads;
    u64* best;
    u32* nibbles;

    // Also copies the quads. The block must pass a barrier before it reads them.
    __device__ explicit SeedMemory(const ScanParameters& scan) {
        Survivor* queues = reinterpret_cast<Survivor*>(dynamic_shared());
        queue = queues + QUEUE * warp();
        quads = reinterpret_cast<uint4*>(queues + QUEUE * (blockDim.x / WARP));
        best = reinterpret_cast<u64*>(quads + scan.shared_quads);
        nibbles = reinterpret_cast<u32*>(best + scan.tile_starts);
        for (u32 i = threadIdx.x; i < scan.shared_quads; i += blockDim.x) quads[i] = scan.quads[i];
    }
};

// The lane whose list holds the warp's entry number `item`, given each lane's running sum.
__device__ inline u32 owner_of(u32 item, u32 running) {
    u32 owner = 0;
    for (u32 step = WARP / 2; step > 0; step /= 2) {
        if (__shfl_sync(ALL_LANES, running, owner + step - 1) <= item) owner += step;
    }
    return owner;
}

template <class Filter>
__device__ inline void scan_tile(const ScanParameters& scan, const Tile& tile, const Filter& filter, Survivor* queue) {
    auto rescore = [&](Survivor survivor) {
        COUNT(survivors_rescored);
        filter.rescore(tile, survivor.entry, survivor.start);
    };
    filter.prepare(tile);
    u32 queued = 0;
    // A window that starts in the tile may have its seed after it.
    u32 last = tile.end + MAX_COLUMNS - scan.seed_length;
    for (u32 group = tile.first + WARP * warp(); group < last; group += blockDim.x) {
        u32 position = group + lane();
        u32 begin = 0;
        u32 count = 0;
        if (position < last && scan.input.is_known(position)) {
            u32 word = scan.input.sixteen(position) & ((1u << 2 * scan.seed_length) - 1);
            begin = __ldg(scan.seed_lists + word);
            count = __ldg(scan.seed_lists + word + 1) - begin;
        }
        u32 running = warp_running_sum(count);
        u32 total = __shfl_sync(ALL_LANES, running, WARP - 1);
        // The warp numbers all its entries from zero. Adding this to the number of one of this lane's
        // entries gives its place in the table.
        u32 shift = begin - (running - count);
        for (u32 dealt = 0; dealt < total; dealt += WARP) {
            u32 item = dealt + lane();
            u32 owner = owner_of(item, running);
            u32 place = item + __shfl_sync(ALL_LANES, shift, owner);
            u32 entry = item < total ? __ldg(scan.seed_entries + place) : 0;
            u32 start = group + owner - entry_column(entry);
            u32 rough = QUAD_BUDGET + 1;
            if (item < total && tile.holds(start)) {
                COUNT(entries_listed);
                rough = filter.rough_deficit(tile, entry, start);
            }
            // Lanes leave the filter at different times, and meet here. By now each has also read
            // its last survivor, so the queue may be written again.
            __syncwarp();

            bool survives = rough <= QUAD_BUDGET;
            u32 survivors = __ballot_sync(ALL_LANES, survives);
            // A survivor's place in the queue follows those of the lower lanes.
            if (survives) queue[queued + __popc(survivors & ((1u << lane()) - 1))] = {start, entry};
            queued += __popc(survivors);
            if (queued >= WARP) {
                queued -= WARP;
                __syncwarp();
                rescore(queue[queued + lane()]);
            }
        }
    }
    __syncwarp();
    if (lane() < queued) rescore(queue[lane()]);
}

extern "C" __global__ void __launch_bounds__(1024, 1) scan_seed(const ScanParameters scan) {
    const SeedMemory memory(scan);
    const PairFilter filter{scan, memory.quads, memory.nibbles};
    for (Tile tile(scan, memory.best); tile.exists(); tile.advance()) scan_tile(scan, tile, filter, memory.queue);
}

extern "C" __global__ void __launch_bounds__(1024, 1) scan_seed_columns(const ScanParameters scan) {
    const SeedMemory memory(scan);
    const ColumnFilter filter{scan, scan.shared_quads ? memory.quads : scan.quads};
    for (Tile tile(scan, memory.best); tile.exists(); tile.advance()) scan_tile(scan, tile, filter, memory.queue);
}
