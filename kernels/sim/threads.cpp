// Runs GPU threads as fibers. This file is compiled without instrumentation, and tells the sanitizers of each switch and barrier itself.

#include "threads.h"

#include <sanitizer/common_interface_defs.h>
#include <sanitizer/tsan_interface.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#ifdef SANITIZE_thread
#define ON_TSAN(call) call
#else
#define ON_TSAN(call)
#endif
#ifdef SANITIZE_address
#define ON_ASAN(call) call
#else
#define ON_ASAN(call)
#endif

namespace {

constexpr unsigned WARP = 32;
constexpr unsigned MAX_THREADS = 1024;
constexpr size_t STACK = 128 << 10;

enum class Stop { Exchange, WarpBarrier, BlockBarrier, End };

struct Fiber {
    void* jump[5];
    const void* stack;
    size_t stack_size;
    void* tsan;
    Stop stop;
};

Fiber host;
Fiber fibers[MAX_THREADS];
unsigned fiber_count;
// The thread that is running, and its block.
unsigned thread, block;
const Launch* running;
void* shared;
// What the lanes of the running warp give in this round, and gave in the last.
uint32_t giving[WARP], given[WARP];
// ThreadSanitizer orders threads that release and acquire the same address, and these are the addresses
// that stand for launches and barriers. Each barrier has two, which are used in turn, so that a
// thread that has run ahead to the next barrier does not order itself before a slower one.
[[maybe_unused]] char launch_order, end_order, block_order[2], warp_order[2][MAX_THREADS / WARP];
[[maybe_unused]] unsigned block_turn, warp_turn[MAX_THREADS / WARP];

// Unlike swapcontext, the built-in jumps make no system call.
[[gnu::noipa]] void jump(Fiber& to) { __builtin_longjmp(to.jump, 1); }

[[gnu::noipa]] void transfer(Fiber& from, Fiber& to) {
    if (!__builtin_setjmp(from.jump)) {
        ON_ASAN(__sanitizer_start_switch_fiber(nullptr, to.stack, to.stack_size));
        ON_TSAN(__tsan_switch_to_fiber(to.tsan, __tsan_switch_to_fiber_no_sync));
        jump(to);
    }
    ON_ASAN(bool left_host = &from != &host);
    ON_ASAN(__sanitizer_finish_switch_fiber(nullptr, left_host ? &host.stack : nullptr,
                                            left_host ? &host.stack_size : nullptr));
}

void stop_at(Stop stop) {
    fibers[thread].stop = stop;
    transfer(fibers[thread], host);
}

void run_fiber() {
    if (!__builtin_setjmp(fibers[fiber_count].jump)) jump(host);
    ON_ASAN(__sanitizer_finish_switch_fiber(nullptr, &host.stack, &host.stack_size));
    for (;;) {
        ON_TSAN(__tsan_acquire(&launch_order));
        running->kernel(running->parameters);
        ON_TSAN(__tsan_release(&end_order));
        stop_at(Stop::End);
    }
}

[[gnu::noipa]] void add_fiber() {
    Fiber& fiber = fibers[fiber_count];
    void* stack = mmap(nullptr, STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fiber.stack = stack;
    fiber.stack_size = STACK;
    ON_TSAN(fiber.tsan = __tsan_create_fiber(0));
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stack, 0, STACK};
    makecontext(&context, run_fiber, 0);
    if (!__builtin_setjmp(host.jump)) setcontext(&context);
    ++fiber_count;
}

bool all_stop_alike(unsigned first, unsigned count) {
    auto alike = [&](const Fiber& fiber) { return fiber.stop == fibers[first].stop; };
    return std::all_of(fibers + first, fibers + first + count, alike);
}

// Runs a warp to the next block barrier. Odd blocks run their threads backwards, so that a missing
// barrier shows even without a sanitizer.
bool run_warp(unsigned warp) {
    do {
        for (unsigned lane = 0; lane < WARP; ++lane) {
            thread = WARP * warp + (block % 2 ? WARP - 1 - lane : lane);
            transfer(host, fibers[thread]);
        }
        if (!all_stop_alike(WARP * warp, WARP)) return false;
        std::copy(giving, giving + WARP, given);
        ON_TSAN(warp_turn[warp] += fibers[thread].stop == Stop::WarpBarrier);
    } while (fibers[thread].stop < Stop::BlockBarrier);
    return true;
}

bool run_block() {
    unsigned warps = running->threads / WARP;
    ON_TSAN(__tsan_release(&launch_order));
    do {
        for (unsigned warp = 0; warp < warps; ++warp) {
            if (!run_warp(block % 2 ? warps - 1 - warp : warp)) return false;
        }
        if (!all_stop_alike(0, running->threads)) return false;
        ON_TSAN(++block_turn);
    } while (fibers[0].stop != Stop::End);
    ON_TSAN(__tsan_acquire(&end_order));
    return true;
}

}  // namespace

bool run_grid(const Launch& launch) {
    running = &launch;
    ON_TSAN(host.tsan = __tsan_get_current_fiber());
    while (fiber_count < launch.threads) add_fiber();
    // Last block first: a GPU promises no order.
    for (block = launch.blocks; block-- > 0;) {
        shared = std::memset(std::malloc(launch.shared_bytes), 0xA5, launch.shared_bytes);
        bool converged = run_block();
        std::free(shared);
        if (!converged) {
            fiber_count = 0;
            return false;
        }
    }
    return true;
}

Dimensions thread_index() { return {thread}; }
Dimensions block_index() { return {block}; }
Dimensions block_size() { return {running->threads}; }
Dimensions grid_size() { return {running->blocks}; }
void* shared_memory() { return shared; }
size_t shared_bytes() { return running->shared_bytes; }

void block_barrier() {
    ON_TSAN(char* order = &block_order[block_turn % 2]);
    ON_TSAN(__tsan_release(order));
    stop_at(Stop::BlockBarrier);
    ON_TSAN(__tsan_acquire(order));
}

void warp_barrier() {
    ON_TSAN(char* order = &warp_order[warp_turn[thread / WARP] % 2][thread / WARP]);
    ON_TSAN(__tsan_release(order));
    stop_at(Stop::WarpBarrier);
    ON_TSAN(__tsan_acquire(order));
}

uint32_t warp_exchange(uint32_t value, unsigned source) {
    giving[thread % WARP] = value;
    stop_at(Stop::Exchange);
    return given[source % WARP];
}

uint32_t warp_vote(bool yes) {
    warp_exchange(yes, 0);
    uint32_t votes = 0;
    for (unsigned lane = 0; lane < WARP; ++lane) votes |= given[lane] << lane;
    return votes;
}
