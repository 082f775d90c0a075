// The kernels that the simulated driver can launch.

#include <cstddef>

struct Kernel {
    const char* name;
    size_t parameter_bytes;
    void (*run)(const void* parameters);
};

// Null if there is none of that name.
const Kernel* find_kernel(const char* name);
