// The one translation unit: `scripts/ptx` compiles it for GPUs, and the simulated driver
// compiles it for the host. Every kernel takes one struct, which Rust mirrors field by field.

#include "common.cuh"
#include "scan.cuh"
#include "dense.cuh"
#include "filters.cuh"
#include "seed.cuh"
#include "pieces.cuh"
#include "ids.cuh"
#include "rows.cuh"
