/* Decryption, a column at a time. */
#include "aes.h"
#include <countermeasures.h>

void aes_decrypt_block(const aes_schedule *schedule, uint8_t *block) {
    const uint32_t *key = schedule->words + 4 * schedule->rounds;
    uint32_t state[4], next[4];
    for (int c = 0; c < 4; c++)
        state[c] = lb_load32(block + 4 * c) ^ key[c];
    while (key != schedule->words) {
        key -= 4;
        for (int c = 0; c < 4; c++) {
            lb_jitter();
            next[c] = key[c] ^ aes_substitute(aes_inverse_sbox, state[c], state[(c + 3) & 3],
                                              state[(c + 2) & 3], state[(c + 1) & 3]);
        }
        for (int c = 0; c < 4; c++)
            state[c] = key == schedule->words ? next[c] : aes_inverse_mix_column(next[c]);
    }
    for (int c = 0; c < 4; c++)
        lb_store32(block + 4 * c, state[c]);
}
