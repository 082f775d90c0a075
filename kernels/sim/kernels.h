// The kernels that the simulated driver can launch.

#include <atomic>
#include <cstddef>

struct Kernel {
    const char* name;
    size_t parameter_bytes;
    void (*run)(const void* parameters);
};

// What the seed kernel's source has done so far. Its machine code counts neither.
inline std::atomic<long> entries_listed, survivors_rescored;

// Null if there is none of that name.
const Kernel* find_kernel(const char* name);
