// A libnvidia-ml.so.1 for tests: the calls by which motiftok learns how much memory a GPU has free.

#include <cstdint>

#include "settings.h"

#define CALL extern "C" [[gnu::visibility("default")]] int

constexpr int SUCCESS = 0, DRIVER_NOT_LOADED = 9;

CALL nvmlInit_v2() { return setting("NVML", 1) ? SUCCESS : DRIVER_NOT_LOADED; }
CALL nvmlShutdown() { return SUCCESS; }

// The simulated driver gives a device's number as its address, and that serves as its handle too.
CALL nvmlDeviceGetHandleByPciBusId_v2(const char* address, intptr_t* device) {
    *device = std::atoi(address);
    return SUCCESS;
}

struct Memory {
    uint64_t total, free, used;
};

CALL nvmlDeviceGetMemoryInfo(intptr_t device, Memory* memory) {
    uint64_t free = uint64_t(device_setting("MEMORY_MIB", device, 8192)) << 20;
    *memory = {free, free, 0};
    return SUCCESS;
}
