// Types, packed bases and sums across threads. NVRTC has no standard headers.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

constexpr u32 WARP = 32;
constexpr u32 ALL_LANES = 0xFFFFFFFF;
constexpr u32 MAX_COLUMNS = 64;

#ifdef __CUDACC__
#define UNROLLED _Pragma("unroll")
// Marks a piece of work that the simulated driver counts. A GPU does nothing here.
#define COUNT(work)

__device__ inline uint4* dynamic_shared() {
    extern __shared__ uint4 memory[];
    return memory;
}

// `__byte_perm` for a selector whose nibbles are below 8, without the instruction that makes sure of it.
__device__ inline u32 permute_bytes(u32 low, u32 high, u32 selector) {
    u32 bytes;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(selector));
    return bytes;
}

// `sum` plus the dot product of two words' bytes. This is `__dp4a`, which NVRTC 12.0 does not link.
__device__ inline u32 dot_bytes(u32 a, u32 b, u32 sum) {
    asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}
#endif

__device__ inline u32 lane() { return threadIdx.x % WARP; }
__device__ inline u32 warp() { return threadIdx.x / WARP; }

// Bases as `dna::pack` lays them out. Both arrays go on for 128 bases after the last start.
struct PackedBases {
    const u32* bases;
    const u32* unknown;

    // Sixteen bases, the first in the lowest bits. An unknown one reads as A.
    __device__ u32 sixteen(u32 position) const {
        const u32* word = bases + position / 16;
        return __funnelshift_r(__ldg(word), __ldg(word + 1), position % 16 * 2);
    }

    __device__ bool is_known(u32 position) const {
        return !(__ldg(unknown + position / 32) >> position % 32 & 1);
    }

    // The number of known bases from `position` on, up to 64.
    __device__ u32 known_run(u32 position) const {
        const u32* word = unknown + position / 32;
        u32 middle = __ldg(word + 1);
        u32 low = __funnelshift_r(__ldg(word), middle, position % 32);
        u32 high = __funnelshift_r(middle, __ldg(word + 2), position % 32);
        return low ? __ffs(low) - 1 : high ? 31 + __ffs(high) : 64;
    }
};

// The sum of `value` over this lane and those before it. The whole warp calls it.
__device__ inline u32 warp_running_sum(u32 value) {
    for (u32 distance = 1; distance < WARP; distance *= 2) {
        u32 before = __shfl_up_sync(ALL_LANES, value, distance);
        if (lane() >= distance) value += before;
    }
    return value;
}

// The sum of `value` over the threads before this one. The whole block calls it, and passes a
// barrier before it does so again.
__device__ inline u32 block_sum_before(u32 value, u32& total) {
    __shared__ u32 warp_sums[WARP];
    u32 running = warp_running_sum(value);
    if (lane() == WARP - 1) warp_sums[warp()] = running;
    __syncthreads();
    // Every warp works out the running sum of all the warps' sums, with a lane for each.
    u32 warps = warp_running_sum(lane() < blockDim.x / WARP ? warp_sums[lane()] : 0);
    total = __shfl_sync(ALL_LANES, warps, WARP - 1);
    return __shfl_sync(ALL_LANES, warps, warp()) - warp_sums[warp()] + running - value;
}
