/* Splitting values into Boolean shares before the trigger, and recombining them after it. The glue
 * for a described function is made of these. */
#ifndef LEAKBENCH_SHARES_H
#define LEAKBENCH_SHARES_H

#include <leakbench.h>
#include <string.h>

/* Each of the `shares` has `bytes` bytes. They take turns in pieces of `piece` bytes. */
typedef struct {
    size_t bytes, shares, piece;
} lb_layout;

static inline size_t lb_place(lb_layout layout, size_t share, size_t byte) {
    return (byte / layout.piece * layout.shares + share) * layout.piece + byte % layout.piece;
}

static inline void lb_fill_randomly(void *buffer, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        ((uint8_t *)buffer)[i] = (uint8_t)(lb_random() >> 24);
}

/* The first share is the value XOR all the others, which are random. */
static inline void lb_share(void *shares, const uint8_t *value, lb_layout layout) {
    uint8_t *bytes = shares;
    for (size_t i = 0; i < layout.bytes; i++) {
        uint8_t masked = value[i];
        for (size_t share = 1; share < layout.shares; share++) {
            uint8_t mask = (uint8_t)(lb_random() >> 24);
            bytes[lb_place(layout, share, i)] = mask;
            masked ^= mask;
        }
        bytes[lb_place(layout, 0, i)] = masked;
    }
}

static inline void lb_recombine(uint8_t *value, const void *shares, lb_layout layout) {
    const uint8_t *bytes = shares;
    for (size_t i = 0; i < layout.bytes; i++) {
        uint8_t sum = 0;
        for (size_t share = 0; share < layout.shares; share++)
            sum ^= bytes[lb_place(layout, share, i)];
        value[i] = sum;
    }
}

/* Sharing leaves unmasked values on the stack, and the operation would leak them by overwriting
 * them. This clears more than sharing can have used. */
__attribute__((noinline, unused)) static void lb_wipe_free_stack(void) {
    enum { WORDS = 64 };
    uint32_t stack[WORDS];
    volatile uint32_t *words = stack;
    for (int i = 0; i < WORDS; i++)
        words[i] = 0;
}

#endif
