// The real kernel source, compiled for the host against the CUDA built-ins that it uses.

#include "kernels.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "threads.h"

#define __device__
#define __global__
#define __launch_bounds__(...)
// One block runs at a time.
#define __shared__ static
#define threadIdx thread_index()
#define blockIdx block_index()
#define blockDim block_size()
#define gridDim grid_size()
#define __syncthreads block_barrier
#define __syncwarp warp_barrier
#define __popc __builtin_popcount
#define __ffs __builtin_ffs
#define UNROLLED
// The count is relaxed, so that the thread sanitizer does not take it for synchronisation.
#define COUNT(work) work.fetch_add(1, std::memory_order_relaxed)

using std::max;
using std::min;

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

static uint4* dynamic_shared() { return static_cast<uint4*>(shared_memory()); }

template <class T>
static T __ldg(const T* address) {
    return *address;
}

static unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return (uint64_t(high) << 32 | low) >> shift % 32;
}

static unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned result = 0;
    for (unsigned i = 0; i < 4; ++i) {
        result |= ((uint64_t(high) << 32 | low) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    }
    return result;
}

// A GPU gives a nibble's top bit another meaning, which the kernels must not depend on.
static unsigned permute_bytes(unsigned low, unsigned high, unsigned selector) {
    if (selector & 0x8888) std::abort();
    return __byte_perm(low, high, selector);
}

static unsigned dot_bytes(unsigned a, unsigned b, unsigned sum) {
    for (unsigned shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b >> shift & 255);
    return sum;
}

// The kernels always name every lane, and the scheduler checks that every lane comes.
static unsigned __shfl_sync(unsigned, unsigned value, unsigned source) {
    return warp_exchange(value, source);
}

static unsigned __shfl_up_sync(unsigned, unsigned value, unsigned distance) {
    unsigned lane = threadIdx.x % 32;
    return warp_exchange(value, lane >= distance ? lane - distance : lane);
}

static unsigned __ballot_sync(unsigned, bool yes) { return warp_vote(yes); }

template <class T>
static T atomicAdd(T* address, T value) {
    return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
}

template <class T>
static T atomicExch(T* address, T value) {
    return __atomic_exchange_n(address, value, __ATOMIC_RELAXED);
}

template <class T>
static T atomicMin(T* address, T value) {
    T old = __atomic_load_n(address, __ATOMIC_RELAXED);
    __atomic_store_n(address, min(old, value), __ATOMIC_RELAXED);
    return old;
}

#include "../motiftok.cu"

#define KERNEL(name, Parameters) \
    Kernel{#name, sizeof(Parameters), [](const void* bytes) { name(*static_cast<const Parameters*>(bytes)); }}

static const Kernel KERNELS[] = {
    KERNEL(scan_dense, ScanParameters),
    KERNEL(scan_seed, ScanParameters),
    KERNEL(scan_seed_columns, ScanParameters),
    KERNEL(make_ids, IdParameters),
    KERNEL(pack_rows, RowParameters),
    KERNEL(link_hits, RowParameters),
    KERNEL(tokenize_rows, RowParameters),
    KERNEL(pad_rows, RowParameters),
};

// Runs a whole block of a kernel's machine code: `run_block` in kernels/sass/block.cpp.
using MachineCode = void (*)(const void* parameters, size_t parameter_bytes, unsigned index, unsigned blocks,
                             unsigned threads, size_t dynamic_shared_bytes);

static MachineCode load_machine_code() {
    const char* path = std::getenv("MOTIFTOK_SIM_MACHINE_CODE");
    void* library = path ? dlopen(path, RTLD_NOW) : nullptr;
    void* symbol = library ? dlsym(library, "run_block") : nullptr;
    if (!symbol) {
        std::fprintf(stderr, "MOTIFTOK_SIM_MACHINE_CODE does not load: %s\n", path ? dlerror() : "it is not set");
        std::abort();
    }
    return reinterpret_cast<MachineCode>(symbol);
}

// The kernel that scripts/count-instructions has translated, in place of its source.
static const Kernel* as_machine_code(const Kernel& source) {
    static const MachineCode run_block = load_machine_code();
    static const size_t parameter_bytes = source.parameter_bytes;
    static const Kernel kernel{source.name, parameter_bytes, [](const void* parameters) {
        if (threadIdx.x == 0) run_block(parameters, parameter_bytes, blockIdx.x, gridDim.x, blockDim.x, shared_bytes());
    }};
    return &kernel;
}

const Kernel* find_kernel(const char* name) {
    const char* translated = std::getenv("MOTIFTOK_SIM_KERNEL");
    for (const Kernel& kernel : KERNELS) {
        if (std::strcmp(kernel.name, name)) continue;
        return translated && !std::strcmp(translated, name) ? as_machine_code(kernel) : &kernel;
    }
    return nullptr;
}
