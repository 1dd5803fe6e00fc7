/* AES a byte at a time, one step of the specification after another, as on an 8-bit part. */
#include "aes.h"

/* Each step passes over the state in memory; inlining would merge them into word operations. */
#define STEP __attribute__((noinline)) static void

static uint8_t double_byte(uint8_t value) {
    return (uint8_t)(value << 1 ^ (value >> 7) * 0x1B);
}

STEP add_round_key(volatile uint8_t *state, const uint32_t *key) {
    for (int i = 0; i < 16; i++)
        state[i] ^= ((const uint8_t *)key)[i];
}

STEP sub_bytes(volatile uint8_t *state) {
    for (int i = 0; i < 16; i++)
        state[i] = aes_sbox[state[i]];
}

STEP shift_rows(volatile uint8_t *state) {
    for (int row = 1; row < 4; row++) {
        uint8_t cells[4] = {state[row], state[row + 4], state[row + 8], state[row + 12]};
        for (int column = 0; column < 4; column++)
            state[row + 4 * column] = cells[(column + row) & 3];
    }
}

STEP mix_columns(volatile uint8_t *state) {
    for (volatile uint8_t *column = state; column < state + 16; column += 4) {
        uint8_t a = column[0], b = column[1], c = column[2], d = column[3], all = a ^ b ^ c ^ d;
        column[0] = a ^ all ^ double_byte(a ^ b);
        column[1] = b ^ all ^ double_byte(b ^ c);
        column[2] = c ^ all ^ double_byte(c ^ d);
        column[3] = d ^ all ^ double_byte(d ^ a);
    }
}

void aes_encrypt_block(const aes_schedule *schedule, uint8_t *block) {
    add_round_key(block, schedule->words);
    for (unsigned round = 1; round <= schedule->rounds; round++) {
        sub_bytes(block);
        shift_rows(block);
        if (round < schedule->rounds)
            mix_columns(block);
        add_round_key(block, schedule->words + 4 * round);
    }
}
