// What one lane computes, for the instructions that C++ has no operator for.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i32 = int32_t;
using i64 = int64_t;

inline u64 join(u32 low, u32 high) { return u64(high) << 32 | low; }

// LOP3: for each bit, the three inputs choose one of the eight bits of `table`.
inline u32 logic(u32 a, u32 b, u32 c, u32 table) {
    auto row = [&](u32 index) { return -(table >> index & 1); };
    auto choose = [](u32 bits, u32 where_set, u32 where_clear) { return (bits & where_set) | (~bits & where_clear); };
    auto half = [&](u32 first) {
        return choose(b, choose(c, row(first + 3), row(first + 2)), choose(c, row(first + 1), row(first)));
    };
    return choose(a, half(4), half(0));
}

// PRMT: each nibble of `selector` chooses a byte. Its top bit asks for that byte's sign instead.
inline u32 permute(u32 low, u32 selector, u32 high) {
    u32 result = 0;
    for (u32 i = 0; i < 4; ++i) {
        u32 nibble = selector >> 4 * i;
        u8 byte = join(low, high) >> 8 * (nibble & 7);
        if (nibble & 8) byte = byte & 128 ? 255 : 0;
        result |= u32(byte) << 8 * i;
    }
    return result;
}

// IDP.4A.U8.U8
inline u32 dot_product(u32 a, u32 b) {
    u32 sum = 0;
    for (u32 shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b >> shift & 255);
    return sum;
}

// FLO.U32, and with .SH the distance from the top. Both give all ones for zero.
inline u32 highest_one(u32 value) { return value ? 31 - __builtin_clz(value) : ~0u; }
inline u32 leading_zeros(u32 value) { return value ? __builtin_clz(value) : ~0u; }

// BREV
inline u32 reversed(u32 value) {
    u32 result = 0;
    for (u32 bit = 0; bit < 32; ++bit) result |= (value >> bit & 1) << (31 - bit);
    return result;
}

// The compiler divides integers with the three instructions below, and then corrects the quotient.

inline float as_float(u32 bits) {
    float value;
    std::memcpy(&value, &bits, 4);
    return value;
}

inline u32 as_bits(float value) {
    u32 bits;
    std::memcpy(&bits, &value, 4);
    return bits;
}

// I2F.U32.RP
inline u32 float_above(u32 value) {
    float nearest = value;
    return as_bits(double(nearest) < value ? std::nextafter(nearest, INFINITY) : nearest);
}

// MUFU.RCP
inline u32 reciprocal(u32 bits) { return as_bits(1 / as_float(bits)); }

// F2I.FTZ.U32.TRUNC.NTZ
inline u32 truncated(u32 bits) { return std::clamp<double>(as_float(bits), 0, UINT32_MAX); }
