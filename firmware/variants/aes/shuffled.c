/* AES with the 16 S-box look-ups of every round in a random order, drawn for each block. */
#include "aes.h"

static uint8_t order[16];

void lb_prepare(lb_job *job) {
    (void)job;
    for (unsigned i = 0; i < 16; i++) { /* Fisher and Yates, inside out */
        unsigned j = (lb_random() >> 8) * (i + 1) >> 24;
        order[i] = order[j];
        order[j] = i;
    }
}

__attribute__((noinline)) static void substitute(const uint8_t *in, uint8_t *out) {
    _Pragma("GCC unroll 1") for (int turn = 0; turn < 16; turn++) {
        unsigned i = order[turn];
        out[13 * i & 15] = aes_sbox[in[i]]; /* where ShiftRows takes byte i */
    }
}

void aes_encrypt_block(const aes_schedule *schedule, uint8_t *block) {
    const uint32_t *key = schedule->words;
    uint32_t state[4], boxed[4];
    for (int c = 0; c < 4; c++)
        state[c] = lb_load32(block + 4 * c) ^ *key++;
    for (unsigned left = schedule->rounds; left--;) {
        substitute((const uint8_t *)state, (uint8_t *)boxed);
        for (int c = 0; c < 4; c++)
            state[c] = (left ? aes_mix_column(boxed[c]) : boxed[c]) ^ *key++;
    }
    for (int c = 0; c < 4; c++)
        lb_store32(block + 4 * c, state[c]);
}
