/* AES with the 16 S-boxes and the 4 columns of every round in random orders, drawn for each block.
 */
#include "aes.h"

static uint8_t order[16], column_order[4];

static void shuffle(uint8_t *items, unsigned count) {
    for (unsigned i = 0; i < count; i++) { /* Fisher and Yates, inside out */
        unsigned j = (lb_random() >> 8) * (i + 1) >> 24;
        items[i] = items[j];
        items[j] = i;
    }
}

void lb_prepare(lb_job *job) {
    (void)job;
    shuffle(order, 16);
    shuffle(column_order, 4);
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
        state[c] = lb_load32(block + 4 * c) ^ key[c];
    for (unsigned left = schedule->rounds; left--;) {
        substitute((const uint8_t *)state, (uint8_t *)boxed);
        key += 4;
        _Pragma("GCC unroll 1") for (int turn = 0; turn < 4; turn++) {
            unsigned c = column_order[turn];
            state[c] = (left ? aes_mix_column(boxed[c]) : boxed[c]) ^ key[c];
        }
    }
    for (int c = 0; c < 4; c++)
        lb_store32(block + 4 * c, state[c]);
}

__attribute__((noinline)) static void inverse_substitute(const uint8_t *in, uint8_t *out) {
    _Pragma("GCC unroll 1") for (int turn = 0; turn < 16; turn++) {
        unsigned i = order[turn];
        out[5 * i & 15] = aes_inverse_sbox[in[i]]; /* where InvShiftRows takes byte i */
    }
}

void aes_decrypt_block(const aes_schedule *schedule, uint8_t *block) {
    const uint32_t *key = schedule->words + 4 * schedule->rounds;
    uint32_t state[4], boxed[4];
    for (int c = 0; c < 4; c++)
        state[c] = lb_load32(block + 4 * c) ^ key[c];
    for (unsigned left = schedule->rounds; left--;) {
        inverse_substitute((const uint8_t *)state, (uint8_t *)boxed);
        key -= 4;
        _Pragma("GCC unroll 1") for (int turn = 0; turn < 4; turn++) {
            unsigned c = column_order[turn];
            uint32_t column = boxed[c] ^ key[c];
            state[c] = left ? aes_inverse_mix_column(column) : column;
        }
    }
    for (int c = 0; c < 4; c++)
        lb_store32(block + 4 * c, state[c]);
}
