/* Simon64/96. The block stays in memory, and two rounds are a function: words y, then x. */
#include <leakbench.h>

enum { ROUNDS = 42 };
static uint32_t round_keys[ROUNDS];

static inline uint32_t mix(uint32_t x) {
    return (lb_rotate_left(x, 1) & lb_rotate_left(x, 8)) ^ lb_rotate_left(x, 2);
}

__attribute__((noinline)) static void two_rounds(uint32_t *y, uint32_t *x, uint32_t first,
                                                 uint32_t second) {
    *y ^= mix(*x) ^ first;
    *x ^= mix(*y) ^ second;
}

void lb_set_key(const uint8_t *key, size_t bytes) {
    uint64_t z2 = 0x3369F885192C0EF5; /* first bit lowest */
    for (size_t i = 0; i < bytes / 4; i++)
        round_keys[i] = lb_load32(key + 4 * i);
    for (uint32_t *k = round_keys + 3; k < round_keys + ROUNDS; k++, z2 >>= 1)
        *k = ~k[-3] ^ lb_rotate_right(k[-1], 3) ^ lb_rotate_right(k[-1], 4) ^ 3 ^ (z2 & 1);
}

void lb_encrypt(lb_job *job) {
    uint32_t *block = (uint32_t *)job->data;
    for (int round = 0; round < ROUNDS; round += 2)
        two_rounds(block, block + 1, round_keys[round], round_keys[round + 1]);
}

void lb_decrypt(lb_job *job) {
    uint32_t *block = (uint32_t *)job->data;
    for (int round = ROUNDS; round; round -= 2)
        two_rounds(block + 1, block, round_keys[round - 1], round_keys[round - 2]);
}
