// The simulated driver's model of the order of work: contexts, streams, events and graph capture.
// Only driver.cpp includes this.

#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <thread>
#include <utility>

#include "settings.h"

namespace {

enum Result {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    DEVICE_UNAVAILABLE = 46,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    NO_BINARY_FOR_GPU = 209,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    LAUNCH_FAILED = 719,
    NOT_SUPPORTED = 801,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901,
    CAPTURE_ISOLATION = 905,
};

struct Context;

using Work = std::deque<std::function<void()>>;

// A stream only queues its work, and runs it when something waits for it.
struct Stream {
    Context* context;
    Work work;
    // Lower is more urgent. Urgent launches are counted, but they run in the same order as others.
    int priority = 0;
    // The steps that have run so far.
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

// A device, and its primary context. By default it has an H100's shape, with less memory.
struct Context {
    explicit Context(int device) : device(device) {}

    const int device;
    const long capability = device_setting("CAPABILITY", device, 90);
    const long multiprocessors = device_setting("MULTIPROCESSORS", device, 132);
    const size_t memory = device_setting("MEMORY_MIB", device, 8192) << 20;
    const size_t shared = device_setting("SHARED_KIB", device, 227) << 10;
    const bool has_pools = device_setting("POOLS", device, 1);
    // Another process has the device to itself.
    const bool busy = device_setting("BUSY", device, 0);
    const long fault_at_launch = device_setting("FAULT_AT_LAUNCH", device, 0);
    const bool wrong_results = device_setting("WRONG_RESULTS", device, 0);

    bool ever_retained = false;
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
    // The event has happened once its stream has run this many steps.
    uint64_t place = 0;
    std::shared_ptr<Time> time;
};

enum CaptureMode { GLOBAL, THREAD_LOCAL, RELAXED };

// A graph that is being captured. There is at most one, and it has one stream.
struct Capture {
    Stream* stream;
    CaptureMode mode;
    std::thread::id thread;
    Work work;
    bool ruined;
};

Capture* capture;
thread_local CaptureMode capture_mode = GLOBAL;
thread_local Context* current;

// The handles 0, 1 and 2 all stand for the default stream.
Stream& resolve(Stream* stream) { return uintptr_t(stream) <= 2 ? current->legacy : *stream; }

bool is_capturing(Stream* stream) { return capture && capture->stream == &resolve(stream); }

Result ruin_capture(Result why) {
    capture->ruined = true;
    return why;
}

// Whether a capture forbids this thread the calls that CUDA calls potentially unsafe. It publishes
// no list of them, so here they are all that wait, query, allocate, free, load or unload.
bool capture_forbids() {
    if (!capture || capture_mode == RELAXED || capture->mode == RELAXED) return false;
    return capture->thread == std::this_thread::get_id() || (capture_mode == GLOBAL && capture->mode == GLOBAL);
}

Result enqueue(Stream* stream, std::function<void()> work) {
    if (resolve(stream).context != current) return INVALID_HANDLE;
    (is_capturing(stream) ? capture->work : resolve(stream).work).push_back(std::move(work));
    return SUCCESS;
}

Result finish(Stream& stream) {
    stream.run_to(stream.queued());
    return stream.context->fault;
}

}  // namespace
