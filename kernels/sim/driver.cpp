// A libcuda.so.1 for tests: the driver calls that motiftok makes, on host memory.
//
// It is as unhelpful as the CUDA documentation allows. Fresh memory holds rubbish, and a stream does
// nothing until something waits for it. streams.h has that model, and this file has memory,
// kernels and the calls themselves.

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "kernels.h"
#include "modules.h"
#include "settings.h"
#include "streams.h"
#include "threads.h"

namespace {

struct Function {
    const Kernel* kernel;
    Context* context;
    size_t shared_limit = 48 << 10;
};

struct Module {
    ModuleImage image;
    std::deque<Function> functions;
};

// Pinned host memory has no context.
struct Allocation {
    size_t bytes;
    Context* context;
    bool from_pool;
};

std::deque<Context>& make_contexts() {
    auto& made = *new std::deque<Context>;
    for (int device = 0; device < setting("DEVICES", 1); ++device) made.emplace_back(device);
    return made;
}

// Never destroyed, since other threads may call while the process ends.
std::mutex& mutex = *new std::mutex;
auto& contexts = make_contexts();
auto& allocations = *new std::map<char*, Allocation>;
std::atomic<bool> init_called, init_finished;
std::atomic<long> driver_calls;
long allocation_count, urgent_launches, uploaded_bytes, downloaded_bytes, ptx_compilations;
// Copies to the host that are waiting in a stream: now, and at most.
long downloads_queued, most_downloads_queued;
// Calls that wait for the whole device, or may; and waits that keep a core busy.
long device_waits, spinning_waits;

void append(std::string& list, long value) { list += (list.empty() ? "" : ", ") + std::to_string(value); }

[[gnu::destructor]] void write_counts() {
    const char* path = setting_text("COUNTS");
    FILE* file = path ? std::fopen(path, "w") : nullptr;
    if (!file) return;
    std::string retained, launches;
    for (Context& context : contexts) {
        if (context.ever_retained) append(retained, context.device);
        append(launches, context.launches);
    }
    std::fprintf(file, "{\"initialized\": %s, \"retained\": [%s], ", init_called ? "true" : "false", retained.c_str());
    std::fprintf(file, "\"allocations\": %ld, \"live\": %zu, ", allocation_count, allocations.size());
    std::fprintf(file, "\"device_waits\": %ld, \"spinning_waits\": %ld, ", device_waits, spinning_waits);
    std::fprintf(file, "\"urgent_launches\": %ld, ", urgent_launches);
    std::fprintf(file, "\"uploaded_bytes\": %ld, \"downloaded_bytes\": %ld, ", uploaded_bytes, downloaded_bytes);
    std::fprintf(file, "\"most_downloads_queued\": %ld, ", most_downloads_queued);
    std::fprintf(file, "\"driver_calls\": %ld, \"ptx_compilations\": %ld, ", driver_calls.load(), ptx_compilations);
    std::fprintf(file, "\"entries_listed\": %ld, ", entries_listed.load());
    std::fprintf(file, "\"survivors_rescored\": %ld, ", survivors_rescored.load());
    std::fprintf(file, "\"launches\": [%s]}\n", launches.c_str());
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

Result allocate(char** address, size_t bytes, Context* context, bool from_pool = false) {
    if (!bytes) return INVALID_VALUE;
    if (context && context->used + bytes > context->memory) return OUT_OF_MEMORY;
    if (context) context->used += bytes;
    *address = static_cast<char*>(std::memset(std::malloc(bytes), 0xA5, bytes));
    allocations[*address] = {bytes, context, from_pool};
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

template <class T, class Value>
Result answer(T* place, Value value) {
    *place = value;
    return SUCCESS;
}

}  // namespace

#define CALL extern "C" [[gnu::visibility("default")]] Result
#define LOCK        \
    ++driver_calls; \
    std::lock_guard lock(mutex)
#define INITIALIZED \
    LOCK;           \
    if (!init_finished) return NOT_INITIALIZED
#define ON_DEVICE(device) \
    INITIALIZED;          \
    if (size_t(device) >= contexts.size()) return INVALID_DEVICE
#define IN_CONTEXT \
    INITIALIZED;   \
    if (!current) return INVALID_CONTEXT
#define UNSAFE_IN_CAPTURE \
    if (capture_forbids()) return ruin_capture(CAPTURE_UNSUPPORTED)

// Not a call of CUDA's. It lets a test compare the counts before and after a step.
CALL simWriteCounts() {
    std::lock_guard lock(mutex);
    write_counts();
    return SUCCESS;
}

// CUDA does not survive a fork.
CALL cuInit(unsigned) {
    static const pid_t first = getpid();
    if (first != getpid()) return NOT_INITIALIZED;
    init_called = true;
    static const Time ready = std::chrono::steady_clock::now() + std::chrono::milliseconds(setting("INIT_MS", 0));
    std::this_thread::sleep_until(ready);
    if (contexts.empty()) return NO_DEVICE;
    init_finished = true;
    return SUCCESS;
}

CALL cuDriverGetVersion(int* version) { return answer(version, setting("VERSION", 12000)); }

CALL cuDeviceGetCount(int* count) {
    INITIALIZED;
    return answer(count, contexts.size());
}

CALL cuDeviceGet(int* device, int ordinal) {
    ON_DEVICE(ordinal);
    return answer(device, ordinal);
}

// A context itself takes memory, so a full device gives none.
CALL cuDevicePrimaryCtxRetain(Context** context, int device) {
    ON_DEVICE(device);
    if (contexts[device].busy) return DEVICE_UNAVAILABLE;
    if (contexts[device].memory == 0) return OUT_OF_MEMORY;
    contexts[device].ever_retained = true;
    return answer(context, &contexts[device]);
}

CALL cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }

CALL cuCtxGetCurrent(Context** context) {
    ++driver_calls;
    return init_finished ? answer(context, current) : NOT_INITIALIZED;
}

CALL cuCtxSetCurrent(Context* context) {
    ++driver_calls;
    return init_finished ? answer(&current, context) : NOT_INITIALIZED;
}

CALL cuCtxGetDevice(int* device) {
    IN_CONTEXT;
    return answer(device, current->device);
}

CALL cuGetErrorString(Result result, const char** text) {
    if (result == NO_DEVICE) return answer(text, "no CUDA-capable device is detected");
    if (result == DEVICE_UNAVAILABLE) return answer(text, "CUDA-capable device(s) is/are busy or unavailable");
    if (result == OUT_OF_MEMORY) return answer(text, "out of memory");
    if (result == ILLEGAL_ADDRESS) return answer(text, "an illegal memory access was encountered");
    return answer(text, "the simulated driver refused the call");
}

CALL cuDeviceGetName(char* name, int length, int device) {
    ON_DEVICE(device);
    std::snprintf(name, length, "Simulated GPU");
    return SUCCESS;
}

// NVML finds a GPU by this address. Here it is only the device's number.
CALL cuDeviceGetPCIBusId(char* address, int length, int device) {
    ON_DEVICE(device);
    std::snprintf(address, length, "%d", device);
    return SUCCESS;
}

CALL cuDeviceGetAttribute(int* value, int attribute, int device) {
    ON_DEVICE(device);
    const Context& about = contexts[device];
    switch (attribute) {
        case 16: return answer(value, about.multiprocessors);
        case 38: return answer(value, 50 << 20);               // L2 cache
        case 75: return answer(value, about.capability / 10);  // major
        case 76: return answer(value, about.capability % 10);  // minor
        case 81: return answer(value, about.shared + 1024);    // shared, by multiprocessor
        case 97: return answer(value, about.shared);           // shared, by block
        case 115: return answer(value, about.has_pools);
        default: return INVALID_VALUE;
    }
}

CALL cuMemGetInfo_v2(size_t* free, size_t* total) {
    IN_CONTEXT;
    *total = current->memory;
    return answer(free, current->memory - current->used);
}

CALL cuCtxSynchronize() {
    IN_CONTEXT;
    if (capture && capture->stream->context == current) return ruin_capture(CAPTURE_UNSUPPORTED);
    ++device_waits;
    if (!setting("LOSE_DEVICE_WAITS", 0)) current->finish();
    return current->fault;
}

CALL cuCtxGetStreamPriorityRange(int* least, int* greatest) {
    IN_CONTEXT;
    *least = 0;
    return answer(greatest, -5);
}

CALL cuStreamCreateWithPriority(Stream** stream, unsigned, int priority) {
    IN_CONTEXT;
    return answer(stream, *current->streams.insert(new Stream{current, {}, priority}).first);
}

CALL cuStreamCreate(Stream** stream, unsigned flags) { return cuStreamCreateWithPriority(stream, flags, 0); }

// The stream itself stays, since events may still name it.
CALL cuStreamDestroy_v2(Stream* stream) {
    LOCK;
    return finish(*stream);
}

CALL cuStreamSynchronize(Stream* stream) {
    IN_CONTEXT;
    UNSAFE_IN_CAPTURE;
    ++spinning_waits;
    return finish(resolve(stream));
}

CALL cuStreamWaitEvent(Stream* stream, Event* event, unsigned) {
    IN_CONTEXT;
    if (is_capturing(stream)) return ruin_capture(CAPTURE_ISOLATION);
    if (setting("LOSE_STREAM_WAITS", 0)) return SUCCESS;
    return enqueue(stream, [other = event->stream, place = event->place] { if (other) other->run_to(place); });
}

CALL cuThreadExchangeStreamCaptureMode(CaptureMode* mode) {
    IN_CONTEXT;
    std::swap(*mode, capture_mode);
    return SUCCESS;
}

CALL cuStreamBeginCapture_v2(Stream* stream, CaptureMode mode) {
    IN_CONTEXT;
    if (capture || uintptr_t(stream) <= 2) return CAPTURE_UNSUPPORTED;
    return answer(&capture, new Capture{stream, mode, std::this_thread::get_id(), {}, false});
}

CALL cuStreamIsCapturing(Stream* stream, int* status) {
    IN_CONTEXT;
    enum { NONE, ACTIVE, INVALIDATED };
    if (!is_capturing(stream)) return answer(status, NONE);
    return answer(status, capture->ruined ? INVALIDATED : ACTIVE);
}

// The graph can be launched as it is, with no step to instantiate it.
CALL cuStreamEndCapture(Stream* stream, Work** graph) {
    IN_CONTEXT;
    if (!is_capturing(stream)) return INVALID_VALUE;
    std::unique_ptr<Capture> ended(std::exchange(capture, nullptr));
    return ended->ruined ? CAPTURE_INVALIDATED : answer(graph, new Work(std::move(ended->work)));
}

CALL cuGraphLaunch(Work* graph, Stream* stream) {
    IN_CONTEXT;
    return enqueue(stream, [graph] { for (auto& step : *graph) step(); });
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
    if (is_capturing(stream)) return ruin_capture(CAPTURE_ISOLATION);
    *event = {event->flags, &resolve(stream), resolve(stream).queued() + 1, std::make_shared<Time>()};
    return enqueue(stream, [time = event->time] { *time = std::chrono::steady_clock::now(); });
}

// Unlike a wait, a query runs none of a stream's work.
CALL cuEventQuery(Event* event) {
    LOCK;
    UNSAFE_IN_CAPTURE;
    return event->stream && event->stream->done < event->place ? NOT_READY : SUCCESS;
}

CALL cuEventSynchronize(Event* event) {
    LOCK;
    UNSAFE_IN_CAPTURE;
    if (!event->stream) return SUCCESS;
    constexpr unsigned BLOCKING_SYNC = 1;
    spinning_waits += !(event->flags & BLOCKING_SYNC);
    event->stream->run_to(event->place);
    return event->stream->context->fault;
}

CALL cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
    LOCK;
    constexpr unsigned DISABLE_TIMING = 2;
    if (!start->time || !end->time || (start->flags | end->flags) & DISABLE_TIMING) return INVALID_HANDLE;
    return answer(milliseconds, std::chrono::duration<float, std::milli>(*end->time - *start->time).count());
}

CALL cuMemAlloc_v2(char** address, size_t bytes) {
    IN_CONTEXT;
    UNSAFE_IN_CAPTURE;
    return allocate(address, bytes, current);
}

// The documentation says that this may wait for the device, and not that it does.
CALL cuMemFree_v2(char* address) {
    IN_CONTEXT;
    UNSAFE_IN_CAPTURE;
    ++device_waits;
    return release(address);
}

CALL cuMemAllocAsync(char** address, size_t bytes, Stream*) {
    IN_CONTEXT;
    if (!current->has_pools) return NOT_SUPPORTED;
    UNSAFE_IN_CAPTURE;
    return allocate(address, bytes, current, true);
}

// The memory is freed as early as CUDA allows, so that a later use by another stream is caught.
CALL cuMemFreeAsync(char* address, Stream* stream) {
    IN_CONTEXT;
    if (!current->has_pools) return NOT_SUPPORTED;
    UNSAFE_IN_CAPTURE;
    finish(resolve(stream));
    return release(address);
}

CALL cuMemHostAlloc(char** address, size_t bytes, unsigned) {
    IN_CONTEXT;
    UNSAFE_IN_CAPTURE;
    return allocate(address, bytes, nullptr);
}

CALL cuMemFreeHost(char* address) {
    LOCK;
    UNSAFE_IN_CAPTURE;
    ++device_waits;
    for (Context& context : contexts) context.finish();
    return release(address);
}

CALL cuMemsetD8Async(char* to, unsigned char value, size_t bytes, Stream* stream) {
    IN_CONTEXT;
    if (!on_device(to, bytes)) return INVALID_VALUE;
    return enqueue(stream, [=] { std::memset(to, value, bytes); });
}

// Another device's memory can be reached too, unless it comes from a pool.
CALL cuMemcpyDtoDAsync_v2(char* to, const char* from, size_t bytes, Stream* stream) {
    IN_CONTEXT;
    const Allocation* target = allocation_of(to, bytes);
    const Allocation* source = allocation_of(from, bytes);
    if (!target || !source) return INVALID_VALUE;
    if (target->context != source->context && (target->from_pool || source->from_pool)) return INVALID_VALUE;
    return enqueue(stream, [=] { std::memmove(to, from, bytes); });
}

// Pageable memory is read at once, and pinned memory when the stream gets there.
CALL cuMemcpyHtoDAsync_v2(char* to, const char* from, size_t bytes, Stream* stream) {
    IN_CONTEXT;
    if (!on_device(to, bytes)) return INVALID_VALUE;
    uploaded_bytes += bytes;
    if (allocation_of(from, bytes)) return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
    return enqueue(stream, [=, staged = std::string(from, bytes)] { staged.copy(to, bytes); });
}

CALL cuMemcpyDtoHAsync_v2(char* to, const char* from, size_t bytes, Stream* stream) {
    IN_CONTEXT;
    if (!on_device(from, bytes)) return INVALID_VALUE;
    downloaded_bytes += bytes;
    most_downloads_queued = std::max(most_downloads_queued, ++downloads_queued);
    Result failure = enqueue(stream, [=, context = current] {
        --downloads_queued;
        std::memcpy(to, from, bytes);
        if (bytes > 256 && context->wrong_results) to[0] ^= 1;
    });
    if (failure) return failure;
    // A copy to pageable memory waits for the stream, and one to pinned memory does not.
    bool is_pinned = allocation_of(to, bytes);
    return is_pinned ? SUCCESS : finish(resolve(stream));
}

CALL cuModuleLoadData(Module** module, const char* bytes) {
    IN_CONTEXT;
    UNSAFE_IN_CAPTURE;
    ModuleImage image(bytes);
    if (!image.runs_on(current->capability, setting("VERSION", 12000))) return NO_BINARY_FOR_GPU;
    ptx_compilations += !image.is_cubin();
    return answer(module, new Module{image, {}});
}

CALL cuModuleUnload(Module* module) {
    IN_CONTEXT;
    UNSAFE_IN_CAPTURE;
    ++device_waits;
    current->finish();
    delete module;
    return SUCCESS;
}

// The module's code is not run, but it must have the kernel, with parameters of the same size.
CALL cuModuleGetFunction(Function** function, Module* module, const char* name) {
    IN_CONTEXT;
    const Kernel* kernel = find_kernel(name);
    if (!kernel) return NOT_FOUND;
    if (!module->image.has_kernel(name, kernel->parameter_bytes)) return NOT_FOUND;
    return answer(function, &module->functions.emplace_back(Function{kernel, current}));
}

CALL cuFuncSetAttribute(Function* function, int attribute, int value) {
    IN_CONTEXT;
    constexpr int MAX_DYNAMIC_SHARED = 8, STATIC_SHARED = 256;
    if (attribute != MAX_DYNAMIC_SHARED || size_t(value) + STATIC_SHARED > current->shared) return INVALID_VALUE;
    return answer(&function->shared_limit, value);
}

CALL cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, Function* function, int, size_t shared, unsigned) {
    IN_CONTEXT;
    if (shared > function->shared_limit) return answer(blocks, 0);
    return answer(blocks, 2 * shared < current->shared ? 2 : 1);
}

CALL cuLaunchKernel(Function* function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                    unsigned block_y, unsigned block_z, unsigned shared, Stream* stream, char** arguments, void**) {
    IN_CONTEXT;
    if (function->context != current) return INVALID_HANDLE;
    if (!blocks || !threads || threads > 1024 || threads % 32 || grid_y * grid_z * block_y * block_z != 1 ||
        shared > function->shared_limit) {
        return INVALID_VALUE;
    }
    urgent_launches += resolve(stream).priority < 0;
    std::vector<char*> parameters(function->kernel->parameter_bytes / sizeof(char*));
    std::memcpy(parameters.data(), arguments[0], function->kernel->parameter_bytes);
    return enqueue(stream, [=, context = current, kernel = function->kernel] {
        if (++context->launches == context->fault_at_launch) context->fault = ILLEGAL_ADDRESS;
        // Any word of the parameters that points into memory which is not this device's is a fault.
        for (char* word : parameters) {
            const Allocation* allocation = allocation_of(word, 1);
            if (allocation && allocation->context != context) context->fault = ILLEGAL_ADDRESS;
        }
        if (!context->fault && !run_grid({kernel->run, parameters.data(), blocks, threads, shared})) {
            context->fault = LAUNCH_FAILED;
        }
    });
}
