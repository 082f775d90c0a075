// Two filters that lose nothing, in front of the exact score.
//
// 1. The word at a position lists the patterns that it leaves possible (src/scan/cuda/seeds.rs).
//    A warp takes 32 positions, and deals their lists' entries out evenly among its lanes.
// 2. An entry's pattern is scored with byte deficits that are rounded down, four columns a load.
// 3. Survivors wait in the warp's queue until there is one for each lane, and are scored exactly.

// An entry: its pattern's first quad (21 bits), its last quad's distance from that (5), and the
// column where its seed begins (6).
__device__ inline u32 entry_quad(u32 entry) { return entry >> 11; }
__device__ inline u32 entry_last_quad(u32 entry) { return entry >> 6 & 31; }
__device__ inline u32 entry_column(u32 entry) { return entry & 63; }

// Every pattern's budget, on the scale of its quads.
constexpr u32 QUAD_BUDGET = 254;
constexpr u32 QUEUE = 2 * WARP;

__device__ inline u32 byte_cell(u32 column, u32 bases) {
    return __byte_perm(column, 0, 0x4440 | (bases & 3));
}

__device__ inline bool may_hit(const Scan& scan, const uint4* quads, u32 entry, u32 start) {
    quads += entry_quad(entry);
    u32 sum = 0, bases = 0;
    for (u32 i = 0; i <= entry_last_quad(entry) && sum <= QUAD_BUDGET; ++i) {
        bases = i % 4 ? bases >> 8 : scan.input.sixteen(start + 4 * i);
        uint4 quad = quads[i];
        sum += byte_cell(quad.x, bases) + byte_cell(quad.y, bases >> 2);
        sum += byte_cell(quad.z, bases >> 4) + byte_cell(quad.w, bases >> 6);
    }
    return sum <= QUAD_BUDGET;
}

// A survivor is its entry << 32 | its start.
__device__ inline void rescore(const Scan& scan, const Tile& tile, u64 survivor) {
    u32 entry = survivor >> 32, start = u32(survivor);
    const Pattern pattern = scan.patterns[__ldg(scan.quad_patterns + entry_quad(entry))];
    u32 sum = deficit(scan, pattern.first_column, start, 0, pattern.length);
    if (sum > pattern.budget || scan.input.known_run(start) < pattern.length) return;
    // A hit that both seeds list belongs to the first.
    if (entry_column(entry) == pattern.second_seed) {
        u32 first = deficit(scan, pattern.first_column, start, pattern.first_begin, pattern.first_end);
        if (first <= pattern.first_budget) return;
    }
    tile.report(pattern, start, sum);
}

// The lane whose list holds the warp's entry number `item`, given each lane's running sum.
__device__ inline u32 owner_of(u32 item, u32 running) {
    u32 owner = 0;
    for (u32 step = WARP / 2; step > 0; step /= 2) {
        if (__shfl_sync(ALL_LANES, running, owner + step - 1) <= item) owner += step;
    }
    return owner;
}

__device__ inline void scan_tile(const Scan& scan, const Tile& tile, const uint4* quads, u64* queue) {
    u32 queued = 0, last = tile.end + MAX_COLUMNS - scan.seed_length;
    for (u32 group = tile.first + WARP * warp(); group < last; group += blockDim.x) {
        u32 position = group + lane(), begin = 0, count = 0;
        if (position < last && scan.input.is_known(position)) {
            u32 word = scan.input.sixteen(position) & ((1u << 2 * scan.seed_length) - 1);
            begin = __ldg(scan.seed_lists + word);
            count = __ldg(scan.seed_lists + word + 1) - begin;
        }
        u32 running = warp_running_sum(count), total = __shfl_sync(ALL_LANES, running, WARP - 1);
        u32 shift = begin - (running - count);
        for (u32 item = lane(); item - lane() < total; item += WARP) {
            u32 owner = owner_of(item, running), place = item + __shfl_sync(ALL_LANES, shift, owner);
            u32 entry = item < total ? __ldg(scan.seed_entries + place) : 0;
            u32 start = group + owner - entry_column(entry);
            bool survives = item < total && tile.holds(start) && may_hit(scan, quads, entry, start);

            u32 survivors = __ballot_sync(ALL_LANES, survives);
            if (survives) queue[queued + __popc(survivors & ((1u << lane()) - 1))] = u64(entry) << 32 | start;
            queued += __popc(survivors);
            if (queued >= WARP) {
                queued -= WARP;
                __syncwarp();
                rescore(scan, tile, queue[queued + lane()]);
                __syncwarp();
            }
        }
    }
    __syncwarp();
    if (lane() < queued) rescore(scan, tile, queue[lane()]);
    __syncwarp();
}

extern "C" __global__ void __launch_bounds__(1024, 1) scan_seed(const Scan scan) {
    uint4* shared = dynamic_shared();
    for (u32 i = threadIdx.x; i < scan.shared_quads; i += blockDim.x) shared[i] = scan.quads[i];
    u64* best = reinterpret_cast<u64*>(shared + scan.shared_quads);
    u64* queue = best + scan.tile_starts + QUEUE * warp();
    for (Tile tile(scan, best); tile.exists(); tile.advance()) {
        scan_tile(scan, tile, scan.shared_quads ? shared : scan.quads, queue);
    }
}
