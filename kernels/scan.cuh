// What the scan kernels share: the library, exact scores, and the output of hits.
//
// A block takes one *tile* of starts at a time. It either appends every hit to the output, or keeps
// the best of each start in shared memory, and appends those in order when the tile is done.

// It mirrors `DevicePattern` in src/scan/cuda/tables.rs.
struct alignas(16) Pattern {
    u32 first_column;
    u32 first_class;
    u32 budget;
    u16 id;
    u8 length;
    // For a pattern with two seeds: the column of the second, and the first one's budget and columns.
    u8 second_seed;
    u32 first_budget;
    u32 first_begin;
    u32 first_end;
    u32 unused;
};

// The exact deficits of four columns, as their lower bytes and their upper bytes.
struct ExactQuad {
    uint4 low;
    uint4 high;
};

// It mirrors the struct of this name in src/scan/cuda/launch.rs.
struct ScanParameters {
    PackedBases input;
    const Pattern* patterns;
    // The deficits of A, C, G and T, 16 bits each.
    const u64* columns;
    // The class of a hit is at its pattern's `first_class`, plus its deficit.
    const u32* classes;
    const u32* seed_lists;
    const u32* seed_entries;
    const uint4* quads;
    const ExactQuad* exact_quads;
    const u16* quad_patterns;
    // The number of hits; then, with `best_only`, each tile's first hit << 32 | its number of hits.
    u64* directory;
    // Hits past the capacity are counted and not stored, and the host tries again.
    u64* hits;
    u64 capacity;
    u32 starts;
    u32 tile_starts;
    u32 pattern_count;
    u32 seed_length;
    // How many quads to copy to shared memory: all or none.
    u32 shared_quads;
    u32 best_only;
};

constexpr u64 NO_HIT = ~0ull;

__device__ inline u32 start_of(u64 hit) { return u32(hit >> 16) & 0x3FFFFF; }
__device__ inline u32 class_of(u64 hit) { return u32(hit >> 38); }
__device__ inline u32 matrix_of(u64 hit) { return (u32(hit) & 0xFFFF) / 2; }

__device__ inline u32 cell(u64 column, u32 base) { return u32(column >> 16 * base) & 0xFFFF; }

// The deficit of the columns from `begin` to `end`, for the window at `start`.
__device__ inline u32 deficit(const ScanParameters& scan, u32 first_column, u32 start, u32 begin, u32 end) {
    const u64* columns = scan.columns + first_column;
    u32 sum = 0;
    while (begin < end) {
        u32 bases = scan.input.sixteen(start + begin);
        u32 stop = min(end, begin + 16);
        for (; begin < stop; ++begin, bases >>= 2) sum += cell(__ldg(columns + begin), bases & 3);
    }
    return sum;
}

struct Tile {
    const ScanParameters& scan;
    u64* best;
    u32 index, first, end;

    // `shared` has room for a hit for each start of a tile.
    __device__ Tile(const ScanParameters& scan, u64* shared) : scan(scan), best(shared) {
        for (u32 i = threadIdx.x; i < scan.tile_starts; i += blockDim.x) best[i] = NO_HIT;
        move_to(blockIdx.x);
        __syncthreads();
    }

    __device__ bool exists() const { return first < scan.starts; }
    // A start before `first` wraps round, so one comparison tests both ends.
    __device__ bool holds(u32 start) const { return start - first < end - first; }

    __device__ void report(const Pattern& pattern, u32 start, u32 deficit) const {
        u64 hit_class = __ldg(scan.classes + pattern.first_class + deficit);
        // These are the bits of `Hit` in src/scan/hit.rs.
        u64 hit = hit_class << 38 | u64(start) << 16 | pattern.id;
        if (scan.best_only) {
            atomicMin(best + (start - first), hit);
        } else {
            store(atomicAdd(scan.directory, 1ull), hit);
        }
    }

    // Finishes this tile, and takes the block's next. The whole block calls it.
    __device__ void advance() {
        if (scan.best_only) append_best();
        move_to(index + gridDim.x);
    }

  private:
    __device__ void move_to(u32 tile) {
        index = tile;
        first = tile * scan.tile_starts;
        end = min(first + scan.tile_starts, scan.starts);
    }

    __device__ void store(u64 place, u64 hit) const {
        if (place < scan.capacity) scan.hits[place] = hit;
    }

    // Each thread takes a run of starts. A running sum of their hits keeps the output in order.
    __device__ void append_best() const {
        __shared__ u64 reserved;
        __syncthreads();
        u32 share = (scan.tile_starts + blockDim.x - 1) / blockDim.x;
        u32 from = threadIdx.x * share;
        u32 to = min(from + share, scan.tile_starts);
        u32 count = 0;
        u32 total;
        for (u32 i = from; i < to; ++i) count += best[i] != NO_HIT;
        u32 before = block_sum_before(count, total);
        if (threadIdx.x == 0) {
            reserved = atomicAdd(scan.directory, u64(total));
            scan.directory[1 + index] = reserved << 32 | total;
        }
        __syncthreads();
        u64 place = reserved + before;
        for (u32 i = from; i < to; ++i) {
            if (best[i] != NO_HIT) store(place++, best[i]);
            best[i] = NO_HIT;
        }
        __syncthreads();
    }
};
