// Two ways to test the entries that seeds list. Both find the same hits.
//
// `rough_deficit` sums a pattern's deficits as bytes that are rounded down, so that it loses no hit,
// and stops once they pass the budget. `rescore` decides on the rest, with the exact deficits.

// A *quad* is four columns of a pattern, each a word with a byte for A, C, G and T. An *entry* has its
// pattern's first quad (21 bits), its last quad's distance from that (5), and the column where its
// seed begins (6).
__device__ inline u32 entry_quad(u32 entry) { return entry >> 11; }
__device__ inline u32 entry_last_quad(u32 entry) { return entry >> 6 & 31; }
__device__ inline u32 entry_column(u32 entry) { return entry & 63; }

// Every pattern's budget, on the scale of its quads.
constexpr u32 QUAD_BUDGET = 254;

__device__ inline Pattern entry_pattern(const ScanParameters& scan, u32 entry) {
    return scan.patterns[__ldg(scan.quad_patterns + entry_quad(entry))];
}

// Whether this entry is a pattern's second seed, and the first has listed the same window.
__device__ inline bool is_repeat(const ScanParameters& scan, const Pattern& pattern, u32 entry, u32 start) {
    if (entry_column(entry) != pattern.second_seed) return false;
    return deficit(scan, pattern.first_column, start, pattern.first_begin, pattern.first_end) <= pattern.first_budget;
}

// Looks up two columns with one instruction, and adds both with another.
//
// `permute_bytes` takes each byte of its result from one of two words, as the nibbles of a selector
// say: 0 to 3 from the first word, and 4 to 7 from the second. So the block keeps its tile's bases in
// shared memory as nibbles. With 4 added to every other one, they are the selector for two columns.
struct PairFilter {
    const ScanParameters& scan;
    const uint4* shared_quads;
    // Eight bases a word, from the tile's first start to the end of its last window.
    u32* nibbles;

    // The whole block calls this before it scans a tile.
    __device__ void prepare(const Tile& tile) const {
        // Other warps may still be reading the last tile's bases.
        __syncthreads();
        // `nibble_words` in src/scan/cuda/launch.rs makes room for this many.
        u32 words = (tile.end - tile.first + MAX_COLUMNS) / 8 + 1;
        for (u32 i = threadIdx.x; i < words; i += blockDim.x) {
            nibbles[i] = to_nibbles(scan.input.sixteen(tile.first + 8 * i));
        }
        __syncthreads();
    }

    __device__ u32 rough_deficit(const Tile& tile, u32 entry, u32 start) const {
        Selectors selectors(nibbles, start - tile.first);
        // With a call for each kind of memory, the compiler knows which it reads, and shared memory
        // gets its own loads and 32-bit addresses.
        if (scan.shared_quads) return sum_quads(shared_quads, entry, selectors);
        return sum_quads(scan.quads, entry, selectors);
    }

    __device__ void rescore(const Tile& tile, u32 entry, u32 start) const {
        const Pattern pattern = entry_pattern(scan, entry);
        u32 sum = exact_deficit(entry, Selectors(nibbles, start - tile.first));
        if (sum > pattern.budget || scan.input.known_run(start) < pattern.length) return;
        // Where only the best hit of a start is kept, finding one twice does no harm.
        if (scan.best_only || !is_repeat(scan, pattern, entry, start)) tile.report(pattern, start, sum);
    }

  private:
    // Reads a window's bases from left to right.
    struct Selectors {
        const u32* word;
        u32 low;
        u32 shift;

        __device__ Selectors(const u32* nibbles, u32 offset)
            : word(nibbles + offset / 8), low(*word), shift(4 * offset) {}

        // The selectors of the next two quads, the first in the lower half.
        __device__ u32 next() {
            u32 high = *++word;
            u32 eight = __funnelshift_r(low, high, shift);
            low = high;
            return eight | 0x40404040;
        }
    };

    // Widens the lowest eight bases from two bits to four.
    __device__ static u32 to_nibbles(u32 bases) {
        bases = __byte_perm(bases, 0, 0x4140);
        bases = (bases | bases << 4) & 0x0F0F0F0F;
        return (bases | bases << 2) & 0x33333333;
    }

    // Only two of a look-up's four bytes belong to the columns that it was given. The dot product
    // weighs those with one, and the others with zero.
    __device__ static u32 add_quad(u32 sum, uint4 quad, u32 selector) {
        sum = dot_bytes(permute_bytes(quad.x, quad.y, selector), 0x00000101u, sum);
        return dot_bytes(permute_bytes(quad.z, quad.w, selector), 0x01010000u, sum);
    }

    __device__ static u32 sum_quads(const uint4* quads, u32 entry, Selectors selectors) {
        const uint4* own = quads + entry_quad(entry);
        u32 sum = 0;
        u32 selector = 0;
        // Unrolled, the loop needs no counter, and every address is a constant distance from the first.
        UNROLLED for (u32 i = 0; i < MAX_COLUMNS / 4; ++i) {
            selector = i % 2 ? selector >> 16 : selectors.next();
            sum = add_quad(sum, own[i], selector);
            if (i == entry_last_quad(entry) || sum > QUAD_BUDGET) break;
        }
        return sum;
    }

    __device__ u32 exact_deficit(u32 entry, Selectors selectors) const {
        const ExactQuad* quad = scan.exact_quads + entry_quad(entry);
        u32 low = 0;
        u32 high = 0;
        for (u32 left = entry_last_quad(entry);; left -= 2, quad += 2) {
            u32 selector = selectors.next();
            low = add_quad(low, __ldg(&quad[0].low), selector);
            high = add_quad(high, __ldg(&quad[0].high), selector);
            if (left == 0) break;
            low = add_quad(low, __ldg(&quad[1].low), selector >> 16);
            high = add_quad(high, __ldg(&quad[1].high), selector >> 16);
            if (left == 1) break;
        }
        return low + 256 * high;
    }
};

// Looks up one column at a time, in the packed bases. It takes more instructions, and
// is kept until a GPU has timed it against `PairFilter`.
struct ColumnFilter {
    const ScanParameters& scan;
    // In shared or in global memory.
    const uint4* quads;

    __device__ void prepare(const Tile&) const {}

    __device__ u32 rough_deficit(const Tile&, u32 entry, u32 start) const {
        const uint4* own = quads + entry_quad(entry);
        u32 sum = 0;
        u32 bases = 0;
        for (u32 i = 0; i <= entry_last_quad(entry) && sum <= QUAD_BUDGET; ++i) {
            bases = i % 4 ? bases >> 8 : scan.input.sixteen(start + 4 * i);
            uint4 quad = own[i];
            sum += byte_cell(quad.x, bases) + byte_cell(quad.y, bases >> 2);
            sum += byte_cell(quad.z, bases >> 4) + byte_cell(quad.w, bases >> 6);
        }
        return sum;
    }

    __device__ void rescore(const Tile& tile, u32 entry, u32 start) const {
        const Pattern pattern = entry_pattern(scan, entry);
        u32 sum = deficit(scan, pattern.first_column, start, 0, pattern.length);
        if (sum > pattern.budget || scan.input.known_run(start) < pattern.length) return;
        if (!is_repeat(scan, pattern, entry, start)) tile.report(pattern, start, sum);
    }

  private:
    __device__ static u32 byte_cell(u32 column, u32 bases) { return __byte_perm(column, 0, 0x4440 | (bases & 3)); }
};
