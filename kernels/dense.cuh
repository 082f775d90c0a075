// Every pattern at every start. A thread takes a start, so a warp reads each column once.

extern "C" __global__ void __launch_bounds__(1024, 1) scan_dense(const ScanParameters scan) {
    for (Tile tile(scan, reinterpret_cast<u64*>(dynamic_shared())); tile.exists(); tile.advance()) {
        for (u32 start = tile.first + threadIdx.x; start < tile.end; start += blockDim.x) {
            u32 known = scan.input.known_run(start);
            for (u32 i = 0; known > 0 && i < scan.pattern_count; ++i) {
                const Pattern pattern = scan.patterns[i];
                u32 sum = deficit(scan, pattern.first_column, start, 0, pattern.length);
                if (sum <= pattern.budget && pattern.length <= known) tile.report(pattern, start, sum);
            }
        }
    }
}
