// A block of GPU threads on the host. Each is a fiber, which runs until it reaches a barrier.

#include <cstddef>
#include <cstdint>

struct Dimensions {
    unsigned x;
};

struct Launch {
    void (*kernel)(const void* parameters);
    const void* parameters;
    unsigned blocks, threads;
    size_t shared_bytes;
};

// Returns false if the threads of a warp or block do not all reach the same barrier.
bool run_grid(const Launch& launch);

// What a kernel can ask. Sanitizers see an order between threads only at the two barriers.
Dimensions thread_index(), block_index(), block_size(), grid_size();
void* shared_memory();
size_t shared_bytes();
void block_barrier();
void warp_barrier();
// Gives this lane's value, and returns that of lane `source`.
uint32_t warp_exchange(uint32_t value, unsigned source);
uint32_t warp_vote(bool yes);
