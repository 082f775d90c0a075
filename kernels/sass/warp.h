// A warp of an sm_90 GPU, for running a kernel's machine code on the host and counting what it does.
//
// scripts/sass.py turns each instruction into a function of a `Warp`. block.cpp decides which lanes
// run which instruction next.

#pragma once

#include <vector>

#include "operations.h"

constexpr u32 WARP = 32;
constexpr u32 ALL_LANES = ~0u;

// Runs the next statement for each `lane` of a mask, the lowest first.
#define FOR_LANES(mask) for (u32 rest = mask, lane; rest && (lane = __builtin_ctz(rest), true); rest &= rest - 1)

// What all warps have spent on one instruction. scripts/count_instructions.py reads these fields.
struct Tally {
    u64 issued;
    // The lanes that took part, summed over the issues.
    u64 lanes;
    // The passes through shared memory's 32 banks, and the fewest that could have moved as many bytes.
    u64 wavefronts;
    u64 least_wavefronts;
    // The 32-byte sectors of global memory that were asked for.
    u64 sectors;
};

struct Block {
    u32 index;
    // Constant bank 0, which holds the launch's shape and the kernel's parameters.
    std::vector<u8> constants;
    std::vector<u8> shared;
};

// Lanes that are at the same instruction, and issue it together.
struct Branch {
    u32 next;
    u32 lanes;
};

struct Warp {
    Block* block;
    u32 first_thread;

    // Uniform registers and predicates come after the ordinary ones, and have a copy in every lane.
    u32 registers[256 + 64][WARP];
    // A bit for each lane. The eighth is PT, which is always true.
    u32 predicates[8 + 8] = {0, 0, 0, 0, 0, 0, 0, ALL_LANES};
    // The lanes that each convergence barrier waits for.
    u32 barriers[16];
    u32 live = ALL_LANES;
    // Those that can run, and those that have issued a barrier and wait at it.
    std::vector<Branch> running{{0, ALL_LANES}};
    std::vector<Branch> waiting;

    // Where each lane of the current instruction has touched memory.
    const u8* touched[WARP];

    void set_predicate(u32 index, u32 lane, bool value) {
        predicates[index] = (predicates[index] & ~(1u << lane)) | u32(value) << lane;
    }

    u32 constant(u32 offset) const;

    // The simulated driver's device addresses are the host's own.
    u8* global(u32 lane, u64 address, u32 bytes);
    u8* shared(u32 lane, u32 offset, u32 bytes);

    // Copy between memory and consecutive registers. Fewer than four bytes are extended with zeros.
    void load(u32 lane, u32 first_register, const u8* from, u32 bytes);
    void store(u32 lane, u32 first_register, u8* to, u32 bytes) const;
};

enum class Flow {
    Next,
    Jump,
    // BRA.DIV, which jumps if the warp is not converged.
    JumpIfDiverged,
    Exit,
    // BSSY, BREAK and BSYNC.
    JoinBarrier,
    LeaveBarrier,
    AwaitBarrier,
    AwaitWarp,
    AwaitBlock,
    // The compiler's way to shuffle in a diverged warp, which these kernels should never need.
    Collective,
};

struct Guard {
    u32 predicate;
    bool negated;

    u32 lanes(const Warp& warp) const { return negated ? ~warp.predicates[predicate] : warp.predicates[predicate]; }
};

struct Instruction {
    // The instruction acts in the lanes where both hold. Only a jump has a condition of its own.
    Guard guard;
    Guard condition;
    // Null if the instruction only steers.
    void (*execute)(Warp&, u32 lanes);
    Flow flow;
    // The instruction to jump to, or the number of the convergence barrier.
    u32 target;
    // The bytes of memory that each lane reads or writes.
    u32 access_bytes;
};

// The translated kernel defines these.
extern const std::vector<Instruction> PROGRAM;
extern const u32 STATIC_SHARED_BYTES;
