// A libcuda.so for tests: the driver calls that motiftok makes, on host memory.
//
// It is as unhelpful as the CUDA documentation allows. Fresh memory holds rubbish, and a stream does
// nothing until something waits for it. docs/gpu.md lists the environment variables.

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "kernels.h"
#include "threads.h"

namespace {

enum Result {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    ILLEGAL_ADDRESS = 700,
    LAUNCH_FAILED = 719,
};

long setting(const char* name, long otherwise) {
    const char* text = std::getenv((std::string("MOTIFTOK_SIM_") + name).c_str());
    return text ? std::atol(text) : otherwise;
}

struct Context;

struct Stream {
    Context* context;
    std::deque<std::function<void()>> work;
    uint64_t done = 0;

    uint64_t queued() const { return done + work.size(); }

    void run_to(uint64_t count) {
        while (done < count) {
            auto next = std::move(work.front());
            work.pop_front();
            ++done;
            next();
        }
    }
};

struct Context {
    size_t used = 0;
    long launches = 0;
    // A kernel's fault stays with its context.
    Result fault = SUCCESS;
    Stream legacy{this, {}};
    std::set<Stream*> streams{&legacy};

    void finish() {
        for (Stream* stream : streams) stream->run_to(stream->queued());
    }
};

using Time = std::chrono::steady_clock::time_point;

struct Event {
    unsigned flags;
    Stream* stream = nullptr;
    uint64_t place = 0;
    std::shared_ptr<Time> time;
};

struct Function {
    const Kernel* kernel;
    Context* context;
    size_t shared_limit = 48 << 10;
};

struct Module {
    std::string ptx;
    std::deque<Function> functions;
};

// Pinned host memory has no context.
struct Allocation {
    size_t bytes;
    Context* context;
};

// Never destroyed, since other threads may call while the process ends.
std::mutex& mutex = *new std::mutex;
auto& contexts = *new std::deque<Context>(setting("DEVICES", 1));
auto& allocations = *new std::map<char*, Allocation>;
const size_t MEMORY = setting("MEMORY_MIB", 8192) << 20, SHARED = setting("SHARED_KIB", 227) << 10;
long allocation_count;
thread_local Context* current;

[[gnu::destructor]] void write_counts() {
    const char* path = std::getenv("MOTIFTOK_SIM_COUNTS");
    FILE* file = path && allocation_count ? std::fopen(path, "w") : nullptr;
    if (!file) return;
    std::fprintf(file, "{\"allocations\": %ld, \"live\": %zu, \"launches\": [", allocation_count, allocations.size());
    for (Context& context : contexts) std::fprintf(file, &context == &contexts[0] ? "%ld" : ", %ld", context.launches);
    std::fprintf(file, "]}\n");
    std::fclose(file);
}

const Allocation* allocation_of(const char* address, size_t bytes) {
    auto found = allocations.upper_bound(const_cast<char*>(address));
    if (found == allocations.begin()) return nullptr;
    --found;
    return address + bytes <= found->first + found->second.bytes ? &found->second : nullptr;
}

bool on_device(const char* address, size_t bytes) {
    const Allocation* allocation = allocation_of(address, bytes);
    return allocation && allocation->context == current;
}

Result allocate(char** address, size_t bytes, Context* context) {
    if (!bytes) return INVALID_VALUE;
    if (context && context->used + bytes > MEMORY) return OUT_OF_MEMORY;
    if (context) context->used += bytes;
    *address = static_cast<char*>(std::memset(std::malloc(bytes), 0xA5, bytes));
    allocations[*address] = {bytes, context};
    ++allocation_count;
    return SUCCESS;
}

Result release(char* address) {
    auto found = allocations.find(address);
    if (found == allocations.end()) return INVALID_VALUE;
    if (found->second.context) found->second.context->used -= found->second.bytes;
    allocations.erase(found);
    std::free(address);
    return SUCCESS;
}

// 0, 1 and 2 are the default streams.
Stream& resolve(Stream* stream) { return uintptr_t(stream) <= 2 ? current->legacy : *stream; }

Result enqueue(Stream* stream, std::function<void()> work) {
    if (resolve(stream).context != current) return INVALID_HANDLE;
    resolve(stream).work.push_back(std::move(work));
    return SUCCESS;
}

Result finish(Stream& stream) {
    stream.run_to(stream.queued());
    return stream.context->fault;
}

template <class T, class Value>
Result answer(T* place, Value value) {
    *place = value;
    return SUCCESS;
}

}  // namespace

#define CALL extern "C" [[gnu::visibility("default")]] Result
#define LOCK std::lock_guard lock(mutex)
#define IN_CONTEXT \
    LOCK;          \
    if (!current) return INVALID_CONTEXT

// CUDA does not survive a fork.
CALL cuInit(unsigned) {
    static const pid_t first = getpid();
    return first != getpid() ? NOT_INITIALIZED : contexts.empty() ? NO_DEVICE : SUCCESS;
}

CALL cuDriverGetVersion(int* version) { return answer(version, setting("VERSION", 12000)); }
CALL cuDeviceGetCount(int* count) { return answer(count, contexts.size()); }
CALL cuDeviceGet(int* device, int ordinal) { return size_t(ordinal) < contexts.size() ? answer(device, ordinal) : INVALID_DEVICE; }
CALL cuDevicePrimaryCtxRetain(Context** context, int device) { return answer(context, &contexts[device]); }
CALL cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
CALL cuCtxGetCurrent(Context** context) { return answer(context, current); }
CALL cuCtxSetCurrent(Context* context) { return answer(&current, context); }

CALL cuGetErrorString(Result result, const char** text) {
    if (result == NO_DEVICE) return answer(text, "no CUDA-capable device is detected");
    if (result == OUT_OF_MEMORY) return answer(text, "out of memory");
    if (result == ILLEGAL_ADDRESS) return answer(text, "an illegal memory access was encountered");
    return answer(text, "the simulated driver refused the call");
}

CALL cuDeviceGetName(char* name, int length, int) {
    std::snprintf(name, length, "Simulated GPU");
    return SUCCESS;
}

CALL cuDeviceGetAttribute(int* value, int attribute, int) {
    switch (attribute) {
        case 16: return answer(value, 2);                               // multiprocessors
        case 38: return answer(value, 50 << 20);                        // L2 cache
        case 75: return answer(value, setting("CAPABILITY", 90) / 10);  // major
        case 76: return answer(value, setting("CAPABILITY", 90) % 10);  // minor
        case 81: return answer(value, SHARED + 1024);                   // shared, by multiprocessor
        case 97: return answer(value, SHARED);                          // shared, by block
        case 115: return answer(value, 1);                              // memory pools
        default: return INVALID_VALUE;
    }
}

CALL cuMemGetInfo_v2(size_t* free, size_t* total) {
    IN_CONTEXT;
    *total = MEMORY;
    return answer(free, MEMORY - current->used);
}

CALL cuCtxSynchronize() {
    IN_CONTEXT;
    current->finish();
    return current->fault;
}

CALL cuStreamCreate(Stream** stream, unsigned) {
    IN_CONTEXT;
    return answer(stream, *current->streams.insert(new Stream{current, {}}).first);
}

// The stream itself stays, since events may still name it.
CALL cuStreamDestroy_v2(Stream* stream) {
    LOCK;
    return finish(*stream);
}

CALL cuStreamSynchronize(Stream* stream) {
    IN_CONTEXT;
    return finish(resolve(stream));
}

CALL cuStreamWaitEvent(Stream* stream, Event* event, unsigned) {
    IN_CONTEXT;
    return enqueue(stream, [other = event->stream, place = event->place] { if (other) other->run_to(place); });
}

CALL cuEventCreate(Event** event, unsigned flags) {
    IN_CONTEXT;
    return answer(event, new Event{flags, nullptr, 0, {}});
}

CALL cuEventDestroy_v2(Event* event) {
    LOCK;
    delete event;
    return SUCCESS;
}

CALL cuEventRecord(Event* event, Stream* stream) {
    IN_CONTEXT;
    *event = {event->flags, &resolve(stream), resolve(stream).queued() + 1, std::make_shared<Time>()};
    return enqueue(stream, [time = event->time] { *time = std::chrono::steady_clock::now(); });
}

CALL cuEventSynchronize(Event* event) {
    LOCK;
    if (!event->stream) return SUCCESS;
    event->stream->run_to(event->place);
    return event->stream->context->fault;
}

CALL cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
    LOCK;
    constexpr unsigned DISABLE_TIMING = 2;
    if (!start->time || !end->time || (start->flags | end->flags) & DISABLE_TIMING) return INVALID_HANDLE;
    return answer(milliseconds, std::chrono::duration<float, std::milli>(*end->time - *start->time).count());
}

CALL cuMemAllocAsync(char** address, size_t bytes, Stream*) {
    IN_CONTEXT;
    return allocate(address, bytes, current);
}

// Freed at the first chance, so that a use by another stream shows.
CALL cuMemFreeAsync(char* address, Stream* stream) {
    IN_CONTEXT;
    finish(resolve(stream));
    return release(address);
}

CALL cuMemHostAlloc(char** address, size_t bytes, unsigned) {
    IN_CONTEXT;
    return allocate(address, bytes, nullptr);
}

CALL cuMemFreeHost(char* address) {
    LOCK;
    for (Context& context : contexts) context.finish();
    return release(address);
}

CALL cuMemsetD8Async(char* to, unsigned char value, size_t bytes, Stream* stream) {
    IN_CONTEXT;
    if (!on_device(to, bytes)) return INVALID_VALUE;
    return enqueue(stream, [=] { std::memset(to, value, bytes); });
}

// Pageable memory is read at once, and pinned memory when the stream gets there.
CALL cuMemcpyHtoDAsync_v2(char* to, const char* from, size_t bytes, Stream* stream) {
    IN_CONTEXT;
    if (!on_device(to, bytes)) return INVALID_VALUE;
    if (allocation_of(from, bytes)) return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
    return enqueue(stream, [=, staged = std::string(from, bytes)] { staged.copy(to, bytes); });
}

CALL cuMemcpyDtoHAsync_v2(char* to, const char* from, size_t bytes, Stream* stream) {
    IN_CONTEXT;
    if (!on_device(from, bytes)) return INVALID_VALUE;
    Result queued = enqueue(stream, [=] {
        std::memcpy(to, from, bytes);
        if (bytes > 256 && setting("WRONG_RESULTS", 0)) to[0] ^= 1;
    });
    return queued || allocation_of(to, bytes) ? queued : finish(resolve(stream));
}

CALL cuModuleLoadData(Module** module, const char* ptx) {
    IN_CONTEXT;
    return answer(module, new Module{ptx, {}});
}

CALL cuModuleUnload(Module* module) {
    IN_CONTEXT;
    current->finish();
    delete module;
    return SUCCESS;
}

// The PTX is not run, but it must have the kernel, with parameters of the same size.
CALL cuModuleGetFunction(Function** function, Module* module, const char* name) {
    IN_CONTEXT;
    const Kernel* kernel = find_kernel(name);
    if (!kernel) return NOT_FOUND;
    auto parameter = std::string(name) + "_param_0[" + std::to_string(kernel->parameter_bytes) + "]";
    if (module->ptx.find(parameter) == std::string::npos) return NOT_FOUND;
    return answer(function, &module->functions.emplace_back(Function{kernel, current}));
}

CALL cuFuncSetAttribute(Function* function, int attribute, int value) {
    IN_CONTEXT;
    constexpr int MAX_DYNAMIC_SHARED = 8, STATIC_SHARED = 256;
    if (attribute != MAX_DYNAMIC_SHARED || size_t(value) + STATIC_SHARED > SHARED) return INVALID_VALUE;
    return answer(&function->shared_limit, value);
}

CALL cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, Function* function, int, size_t shared, unsigned) {
    IN_CONTEXT;
    return answer(blocks, shared > function->shared_limit ? 0 : 2 * shared < SHARED ? 2 : 1);
}

CALL cuLaunchKernel(Function* function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                    unsigned block_y, unsigned block_z, unsigned shared, Stream* stream, char** arguments, void**) {
    IN_CONTEXT;
    if (function->context != current) return INVALID_HANDLE;
    if (!blocks || !threads || threads > 1024 || threads % 32 || grid_y * grid_z * block_y * block_z != 1 ||
        shared > function->shared_limit) {
        return INVALID_VALUE;
    }
    std::vector<char*> parameters(function->kernel->parameter_bytes / sizeof(char*));
    std::memcpy(parameters.data(), arguments[0], function->kernel->parameter_bytes);
    return enqueue(stream, [=, context = current, kernel = function->kernel] {
        if (++context->launches == setting("FAULT_AT_LAUNCH", 0)) context->fault = ILLEGAL_ADDRESS;
        for (char* word : parameters) {
            const Allocation* allocation = allocation_of(word, 1);
            if (allocation && allocation->context != context) context->fault = ILLEGAL_ADDRESS;
        }
        if (!context->fault && !run_grid({kernel->run, parameters.data(), blocks, threads, shared})) {
            context->fault = LAUNCH_FAILED;
        }
    });
}
