/* Grain-128AEAD, 32 clocks a step. Bit i of a register is bit i % 32 of word i / 32, and bit 0 is
 * the oldest. mode.h runs the algorithm on a core: core.c, or masked.c. */
#ifndef GRAIN_H
#define GRAIN_H

#include <leakbench.h>
#include <stdbool.h>

#define INLINE __attribute__((always_inline)) static inline

typedef struct {
    uint32_t s[4], b[4]; /* the LFSR and the NFSR */
} grain_state;

typedef struct {
    uint32_t accumulator[2], shift[2];
    uint32_t waiting; /* unused pre-output: keystream bits low, authenticator bits high */
} grain_mac;

/* Key words are named by number; NO_KEY adds nothing. */
enum { NO_KEY = 4 };

/* Fixes the order of evaluation. Left alone, compilers make all the taps first, and spill. */
INLINE uint32_t grain_now(uint32_t value) {
    __asm__ volatile("" : "+r"(value));
    return value;
}

/* Adds 32 bits of a register, from bit `at` on: two instructions with a barrel shifter. */
INLINE uint32_t grain_add_tap(uint32_t sum, const uint32_t *words, unsigned at) {
    unsigned word = at / 32, shift = at % 32;
    if (!shift)
        return sum ^ words[word];
#if defined(__thumb2__) && defined(__OPTIMIZE__)
    if (__builtin_constant_p(shift)) {
        if (__builtin_constant_p(sum) && !sum)
            __asm__ volatile("lsr %0, %1, %2" : "=r"(sum) : "r"(words[word]), "n"(shift));
        else
            __asm__ volatile("eor %0, %0, %1, lsr %2" : "+r"(sum) : "r"(words[word]), "n"(shift));
        __asm__ volatile("eor %0, %0, %1, lsl %2"
                         : "+r"(sum)
                         : "r"(words[word + 1]), "n"(32 - shift));
        return sum;
    }
#endif
    return sum ^ words[word] >> shift ^ words[word + 1] << (32 - shift);
}

#define S(state, at) grain_add_tap(0, (state)->s, at)
#define B(state, at) grain_add_tap(0, (state)->b, at)
#define ADD_S(at) sum = grain_add_tap(sum, x->s, at)
#define ADD_B(at) sum = grain_add_tap(sum, x->b, at)
#define ADD(product) sum = grain_now(sum ^ (product))

/* Each of these adds its terms to `sum`. */
INLINE uint32_t grain_lfsr_feedback(uint32_t sum, const grain_state *x) {
    ADD_S(0), ADD_S(7), ADD_S(38), ADD_S(70), ADD_S(81), ADD_S(96);
    return sum;
}

INLINE uint32_t grain_nfsr_linear(uint32_t sum, const grain_state *x) {
    ADD_B(0), ADD_B(26), ADD_B(56), ADD_B(91), ADD_B(96), ADD_S(0);
    return sum;
}

INLINE uint32_t grain_output_linear(uint32_t sum, const grain_state *x) {
    ADD_S(93), ADD_B(2), ADD_B(15), ADD_B(36), ADD_B(45), ADD_B(64), ADD_B(73), ADD_B(89);
    return sum;
}

/* The terms of degree two, with the left factors from x and the right ones from y. */
INLINE uint32_t grain_nfsr_quadratic(uint32_t sum, const grain_state *x, const grain_state *y) {
    ADD(B(x, 3) & B(y, 67)), ADD(B(x, 11) & B(y, 13)), ADD(B(x, 17) & B(y, 18));
    ADD(B(x, 27) & B(y, 59)), ADD(B(x, 40) & B(y, 48)), ADD(B(x, 61) & B(y, 65));
    return ADD(B(x, 68) & B(y, 84));
}

INLINE uint32_t grain_output_quadratic(uint32_t sum, const grain_state *x, const grain_state *y) {
    ADD(B(x, 12) & S(y, 8)), ADD(S(x, 13) & S(y, 20)), ADD(B(x, 95) & S(y, 42));
    return ADD(S(x, 60) & S(y, 79));
}

INLINE void grain_shift(grain_state *x, uint32_t s, uint32_t b) {
    x->s[0] = x->s[1], x->s[1] = x->s[2], x->s[2] = x->s[3], x->s[3] = s;
    x->b[0] = x->b[1], x->b[1] = x->b[2], x->b[2] = x->b[3], x->b[3] = b;
}

/* Even bits to the low half, odd bits to the high half. */
INLINE uint32_t grain_unzip(uint32_t x) {
    uint32_t t;
    t = (x ^ x >> 1) & 0x22222222, x ^= t ^ t << 1;
    t = (x ^ x >> 2) & 0x0C0C0C0C, x ^= t ^ t << 2;
    t = (x ^ x >> 4) & 0x00F000F0, x ^= t ^ t << 4;
    t = (x ^ x >> 8) & 0x0000FF00, x ^= t ^ t << 8;
    return x;
}

/* Adds the shift register, as it stands at each of 8 or 16 bits, where that bit is 1. */
INLINE void grain_accumulate(uint32_t *sum, const grain_mac *mac, uint32_t bits, int count) {
    uint32_t low = sum[0], high = sum[1], r0 = mac->shift[0], r1 = mac->shift[1];
    uint32_t r2 = mac->waiting >> 16;
    _Pragma("GCC unroll 16") for (int i = 0; i < count; i++) {
        /* Hidden from the compiler, which might turn a mask into a branch. */
        uint32_t mask = grain_now((uint32_t)((int32_t)(bits << (31 - i)) >> 31));
        uint32_t masked[3] = {r0 & mask, r1 & mask, r2 & mask};
        low = grain_add_tap(low, masked, i);
        high = grain_add_tap(high, masked, 32 + i);
    }
    sum[0] = low, sum[1] = high;
}

INLINE void grain_advance(grain_mac *mac, int count) {
    mac->shift[0] = mac->shift[0] >> count | mac->shift[1] << (32 - count);
    mac->shift[1] = mac->shift[1] >> count | mac->waiting >> 16 << (32 - count);
    mac->waiting >>= count;
}

INLINE void grain_set_mac_word(grain_mac *mac, unsigned word, uint32_t value) {
    (word < 2 ? mac->accumulator : mac->shift)[word & 1] = value;
}

/* The padding is a single 1, which adds the register once more. */
INLINE void grain_finish_mac(const grain_mac *mac, uint8_t *tag) {
    lb_store32(tag, mac->accumulator[0] ^ mac->shift[0]);
    lb_store32(tag + 4, mac->accumulator[1] ^ mac->shift[1]);
}

#endif
