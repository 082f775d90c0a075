// Runs a block of a translated kernel, and adds what it does to the tallies.
//
// Lanes part at a branch, and meet again only at the compiler's barriers. Each group of lanes issues
// its instructions separately, so divergence is counted as a GPU would pay for it.

#include <fcntl.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>

#include "warp.h"

namespace {

// Where sm_90 keeps things in constant bank 0, and the shared memory that it reserves in each block.
constexpr u32 BLOCK_SIZE_OFFSET = 0x0;
constexpr u32 GRID_SIZE_OFFSET = 0xc;
constexpr u32 PARAMETERS_OFFSET = 0x210;
constexpr u32 RESERVED_SHARED_BYTES = 0x400;

constexpr u32 BANKS = 32;
constexpr u32 SECTOR_BYTES = 32;
constexpr u8 RUBBISH = 0xA5;

[[noreturn]] void fail(const char* why) {
    std::fprintf(stderr, "the kernel's machine code failed: %s\n", why);
    std::abort();
}

// The tallies live in a file, so that they need no saving when the process ends.
Tally* map_tallies() {
    const char* path = std::getenv("MOTIFTOK_SIM_TALLIES");
    int file = path ? open(path, O_RDWR) : -1;
    void* memory = mmap(nullptr, PROGRAM.size() * sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED) fail("MOTIFTOK_SIM_TALLIES names no file");
    return static_cast<Tally*>(memory);
}

// The distinct values of `address / unit` among the lanes, which are written to `units`.
u32 distinct_units(const Warp& warp, u32 lanes, u32 unit, uintptr_t* units) {
    u32 count = 0;
    FOR_LANES(lanes) units[count++] = uintptr_t(warp.touched[lane]) / unit;
    std::sort(units, units + count);
    return std::unique(units, units + count) - units;
}

// Shared memory serves a whole warp at once for words, half of it for 8 bytes, and a quarter for 16.
// Each such group takes as many passes as its busiest bank has distinct addresses.
void tally_shared(const Warp& warp, u32 lanes, u32 bytes, Tally& tally) {
    u32 unit = std::max(bytes, 4u);
    u32 group_size = 4 * BANKS / unit;
    uintptr_t units[WARP];
    for (u32 first = 0; first < WARP; first += group_size) {
        u32 group = lanes & ALL_LANES >> (WARP - group_size) << first;
        u32 count = distinct_units(warp, group, unit, units);
        u32 passes[BANKS] = {};
        for (u32 i = 0; i < count; ++i) ++passes[units[i] % group_size];
        tally.wavefronts += *std::max_element(passes, passes + BANKS);
    }
    tally.least_wavefronts += (distinct_units(warp, lanes, unit, units) + group_size - 1) / group_size;
}

void tally_memory(const Warp& warp, u32 lanes, u32 bytes, Tally& tally) {
    const std::vector<u8>& shared = warp.block->shared;
    if (uintptr_t(warp.touched[__builtin_ctz(lanes)]) - uintptr_t(shared.data()) < shared.size()) {
        tally_shared(warp, lanes, bytes, tally);
    } else {
        uintptr_t sectors[WARP];
        tally.sectors += distinct_units(warp, lanes, SECTOR_BYTES, sectors);
    }
}

void wait(Warp& warp, Branch arriving) {
    for (Branch& branch : warp.waiting) {
        if (branch.next == arriving.next) {
            branch.lanes |= arriving.lanes;
            return;
        }
    }
    warp.waiting.push_back(arriving);
}

// Issues a branch's instructions until it waits or ends.
void run_branch(Warp& warp, Branch branch, Tally* tallies) {
    while (branch.lanes) {
        const Instruction& instruction = PROGRAM.at(branch.next);
        Tally& tally = tallies[branch.next++];
        u32 lanes = branch.lanes & instruction.guard.lanes(warp) & instruction.condition.lanes(warp);
        tally.issued += 1;
        tally.lanes += __builtin_popcount(branch.lanes);
        if (!lanes) continue;
        switch (instruction.flow) {
            case Flow::Next:
                if (instruction.execute) instruction.execute(warp, lanes);
                if (instruction.access_bytes) tally_memory(warp, lanes, instruction.access_bytes, tally);
                break;
            case Flow::Jump:
                if (lanes != branch.lanes) warp.running.push_back({branch.next, branch.lanes & ~lanes});
                branch = {instruction.target, lanes};
                break;
            case Flow::JumpIfDiverged:
                if (branch.lanes != warp.live) branch.next = instruction.target;
                break;
            case Flow::Exit:
                warp.live &= ~lanes;
                branch.lanes &= ~lanes;
                break;
            case Flow::JoinBarrier:
                warp.barriers[instruction.target] = lanes;
                break;
            case Flow::LeaveBarrier:
                warp.barriers[instruction.target] &= ~lanes;
                break;
            case Flow::AwaitBarrier:
            case Flow::AwaitWarp:
            case Flow::AwaitBlock:
                wait(warp, {branch.next, lanes});
                branch.lanes &= ~lanes;
                break;
            case Flow::Collective:
                fail("a warp was diverged at a shuffle or a vote");
        }
    }
}

// Whether every lane that a waiting branch waits for has come. The block's barrier is not for a warp to open.
bool is_complete(const Warp& warp, Branch branch) {
    const Instruction& barrier = PROGRAM[branch.next - 1];
    u32 expected = barrier.flow == Flow::AwaitBarrier ? warp.barriers[barrier.target] : ALL_LANES;
    return barrier.flow != Flow::AwaitBlock && !(expected & warp.live & ~branch.lanes);
}

// Runs a warp until it has ended, or until all its lanes are at the block's barrier.
void run_warp(Warp& warp, Tally* tallies) {
    while (!warp.running.empty()) {
        Branch branch = warp.running.back();
        warp.running.pop_back();
        run_branch(warp, branch, tallies);
        auto still_waits = [&](Branch waiting) { return !is_complete(warp, waiting); };
        auto complete = std::partition(warp.waiting.begin(), warp.waiting.end(), still_waits);
        warp.running.insert(warp.running.end(), complete, warp.waiting.end());
        warp.waiting.erase(complete, warp.waiting.end());
    }
    for (Branch branch : warp.waiting) {
        if (PROGRAM[branch.next - 1].flow != Flow::AwaitBlock) fail("lanes wait for others that never come");
    }
}

}  // namespace

u32 Warp::constant(u32 offset) const {
    u32 value;
    std::memcpy(&value, &block->constants.at(offset), 4);
    return value;
}

u8* Warp::global(u32 lane, u64 address, u32 bytes) {
    if (address % bytes) fail("a global address is not aligned");
    u8* place = reinterpret_cast<u8*>(address);
    touched[lane] = place;
    return place;
}

u8* Warp::shared(u32 lane, u32 offset, u32 bytes) {
    if (offset < RESERVED_SHARED_BYTES || u64(offset) + bytes > block->shared.size() || offset % bytes) {
        fail("a shared address is out of bounds, or not aligned");
    }
    u8* place = &block->shared[offset];
    touched[lane] = place;
    return place;
}

void Warp::load(u32 lane, u32 first_register, const u8* from, u32 bytes) {
    u32 words[4] = {};
    std::memcpy(words, from, bytes);
    for (u32 i = 0; 4 * i < bytes; ++i) registers[first_register + i][lane] = words[i];
}

void Warp::store(u32 lane, u32 first_register, u8* to, u32 bytes) const {
    // RZ stands for zeros of any width.
    constexpr u32 RZ = 255;
    u32 words[4] = {};
    for (u32 i = 0; 4 * i < bytes && first_register != RZ; ++i) words[i] = registers[first_register + i][lane];
    std::memcpy(to, words, bytes);
}

// `MachineCode` in kernels/sim/kernels.cpp.
extern "C" void run_block(const void* parameters, size_t parameter_bytes, u32 index, u32 blocks, u32 threads,
                          size_t dynamic_shared_bytes) {
    static Tally* const tallies = map_tallies();

    Block block{index, std::vector<u8>(PARAMETERS_OFFSET + parameter_bytes), {}};
    std::memcpy(&block.constants[BLOCK_SIZE_OFFSET], &threads, 4);
    std::memcpy(&block.constants[GRID_SIZE_OFFSET], &blocks, 4);
    std::memcpy(&block.constants[PARAMETERS_OFFSET], parameters, parameter_bytes);
    block.shared.assign(RESERVED_SHARED_BYTES + STATIC_SHARED_BYTES + dynamic_shared_bytes, RUBBISH);

    std::vector<Warp> warps(threads / WARP);
    for (u32 i = 0; i < warps.size(); ++i) {
        warps[i].block = &block;
        warps[i].first_thread = WARP * i;
        std::memset(warps[i].registers, RUBBISH, sizeof warps[i].registers);
    }
    auto is_live = [](const Warp& warp) { return warp.live != 0; };
    while (std::any_of(warps.begin(), warps.end(), is_live)) {
        for (Warp& warp : warps) run_warp(warp, tallies);
        for (Warp& warp : warps) std::swap(warp.running, warp.waiting);
    }
}
