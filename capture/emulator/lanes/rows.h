/* Rows: one 32-bit value for each lane. A lane is one copy of the device, running one trace. */
#ifndef ROWS_H
#define ROWS_H

#include "vectors.h"
#include <stdbool.h>

#if defined(__SSE2__)
#include <immintrin.h>
#endif

/* More lanes would share the cost of an instruction's decoding more widely, but then the registers
 * and the hot words of RAM would not fit the first-level cache. LANES of them fill one vector. */
enum { MOST_LANES = 64, ROW_VECTORS = MOST_LANES / LANES };

/* Bit n stands for lane n. */
typedef uint64_t lane_set;

typedef union {
    words vector[ROW_VECTORS];
    uint32_t lane[MOST_LANES];
} row;

/* A set of lanes in the form that vector code needs. Only the vectors from `first` to before `stop`
 * hold any of them. A row that is computed for a selection has no meaning in its other lanes. */
typedef struct {
    row mask; /* all ones in the lanes of the set, and 0 in the others */
    lane_set lanes;
    int first, stop;
} selection;

/* Four vectors are done sooner without a loop, even if some of them hold no chosen lane. */
#if LANES == 16
#define EACH_VECTOR(v, chosen) UNROLL for (int v = ((void)(chosen), 0); v < ROW_VECTORS; v++)
#else
#define EACH_VECTOR(v, chosen) for (int v = (chosen)->first, stop_ = (chosen)->stop; v < stop_; v++)
#endif

#define EACH_LANE(lane, lanes)                                                                     \
    for (lane_set rest_ = (lanes), lane; rest_ && (lane = first_lane(rest_), true);                \
         rest_ &= rest_ - 1)

INLINE int first_lane(lane_set lanes) {
    return __builtin_ctzll(lanes);
}

INLINE lane_set only_lane(int lane) {
    return (lane_set)1 << lane;
}

INLINE words in_every_lane(uint32_t value) {
    return (words){0} + value;
}

/* `lanes` must not be empty. */
INLINE void select_lanes(selection *chosen, lane_set lanes) {
    words own_bit;
    for (int lane = 0; lane < LANES; lane++)
        own_bit[lane] = 1u << lane;
    chosen->lanes = lanes;
    chosen->first = first_lane(lanes) / LANES;
    chosen->stop = (MOST_LANES - 1 - __builtin_clzll(lanes)) / LANES + 1;
    EACH_VECTOR (v, chosen)
        chosen->mask.vector[v] = (words)((own_bit & (uint32_t)(lanes >> (v * LANES))) != 0);
}

/* Bit n is the top bit of the vector's lane n. */
INLINE lane_set top_bits(words vector) {
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)vector);
#elif defined(__AVX2__)
    return _mm256_movemask_ps((__m256)vector);
#elif defined(__SSE2__)
    return _mm_movemask_ps((__m128)vector);
#else
    lane_set bits = 0;
    for (int lane = 0; lane < LANES; lane++)
        bits |= (lane_set)(vector[lane] >> 31) << lane;
    return bits;
#endif
}

/* The number of set bits in each lane. AVX2 looks up each half of a byte, and adds up the bytes. */
INLINE ints hamming_weights(words vector) {
#if defined(__AVX512VPOPCNTDQ__)
    return (ints)_mm512_popcnt_epi32((__m512i)vector);
#elif defined(__AVX2__) && LANES == 8
    const __m256i table =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    __m256i low = _mm256_shuffle_epi8(table, (__m256i)(vector & 0x0F0F0F0F));
    __m256i high = _mm256_shuffle_epi8(table, (__m256i)(vector >> 4 & 0x0F0F0F0F));
    __m256i halves = _mm256_maddubs_epi16(_mm256_add_epi8(low, high), _mm256_set1_epi8(1));
    return (ints)_mm256_madd_epi16(halves, _mm256_set1_epi16(1));
#else
    words pairs = vector - (vector >> 1 & 0x55555555);
    words nibbles = (pairs & 0x33333333) + (pairs >> 2 & 0x33333333);
    words bytes = (nibbles + (nibbles >> 4)) & 0x0F0F0F0F;
    words halves = bytes + (bytes >> 8);
    return (ints)((halves + (halves >> 16)) & 0x3F);
#endif
}

/* The word at each lane's offset in bytes, which need not be aligned. */
INLINE words words_at(const uint8_t *bytes, words offsets) {
#if defined(__AVX512F__)
    return (words)_mm512_i32gather_epi32((__m512i)offsets, bytes, 1);
#elif defined(__AVX2__)
    return (words)_mm256_i32gather_epi32((const int *)bytes, (__m256i)offsets, 1);
#else
    words values;
    for (int lane = 0; lane < LANES; lane++) {
        uint32_t word;
        memcpy(&word, bytes + offsets[lane], sizeof word);
        values[lane] = word;
    }
    return values;
#endif
}

/* Gives every chosen lane this value, and perhaps other lanes too. It is for scratch rows. */
INLINE void fill(const selection *chosen, row *values, uint32_t value) {
    EACH_VECTOR (v, chosen)
        values->vector[v] = in_every_lane(value);
}

/* Changes the chosen lanes of one vector, and no others. */
INLINE void assign_vector(const selection *chosen, row *held, int v, words value) {
    held->vector[v] ^= (held->vector[v] ^ value) & chosen->mask.vector[v];
}

INLINE void assign(const selection *chosen, row *held, const row *values) {
    EACH_VECTOR (v, chosen)
        assign_vector(chosen, held, v, values->vector[v]);
}

/* The same, and `changed` gets the bits that this changes. It is 0 in the other lanes. */
INLINE void replace(const selection *chosen, row *held, const row *values, row *changed) {
    EACH_VECTOR (v, chosen) {
        changed->vector[v] = (held->vector[v] ^ values->vector[v]) & chosen->mask.vector[v];
        held->vector[v] ^= changed->vector[v];
    }
}

INLINE void assign_constant(const selection *chosen, row *held, uint32_t value) {
    EACH_VECTOR (v, chosen)
        assign_vector(chosen, held, v, in_every_lane(value));
}

/* The chosen lanes whose top bit is set. */
INLINE lane_set lanes_negative(const selection *chosen, const row *values) {
    lane_set lanes = 0;
    EACH_VECTOR (v, chosen)
        lanes |= top_bits(values->vector[v]) << (v * LANES);
    return lanes & chosen->lanes;
}

/* The chosen lanes whose `bits` are those of `value`. */
INLINE lane_set lanes_matching(const selection *chosen, const row *values, uint32_t bits,
                               uint32_t value) {
    lane_set lanes = 0;
    EACH_VECTOR (v, chosen)
        lanes |= top_bits((words)((values->vector[v] & bits) == value)) << (v * LANES);
    return lanes & chosen->lanes;
}

INLINE lane_set lanes_equal(const selection *chosen, const row *values, uint32_t value) {
    return lanes_matching(chosen, values, UINT32_MAX, value);
}

/* The lowest `count` bits, from 1 to 32. */
INLINE uint32_t low_bits(int count) {
    return UINT32_MAX >> (32 - count);
}

#endif
