/* Your own code as a variant: include leakbench.h and define two functions.
 * Try it with: leakbench evaluate examples/own-aes */
#include <leakbench.h>

static uint8_t sbox[256], round_keys[176];

static uint8_t twice(uint8_t x) {
    return x << 1 ^ (x >> 7) * 0x1B;
}

static void make_sbox(void) {
    uint8_t powers[255] = {1};
    for (int i = 1; i < 255; i++)
        powers[i] = powers[i - 1] ^ twice(powers[i - 1]);
    sbox[0] = 0x63;
    for (int i = 0; i < 255; i++) {
        unsigned inverse = powers[i ? 255 - i : 0];
        unsigned spread = inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4;
        sbox[powers[i]] = spread ^ spread >> 8 ^ 0x63;
    }
}

void lb_set_key(const uint8_t *key, size_t bytes) {
    if (!sbox[0])
        make_sbox();
    uint8_t constant = 1;
    for (size_t i = 0; i < sizeof round_keys; i++) {
        if (i < bytes)
            round_keys[i] = key[i];
        else if (i % 16 < 4)
            round_keys[i] = round_keys[i - 16] ^ sbox[round_keys[i - i % 4 - 4 + (i + 1) % 4]];
        else
            round_keys[i] = round_keys[i - 16] ^ round_keys[i - 4];
        if (i >= bytes && i % 16 == 0)
            round_keys[i] ^= constant, constant = twice(constant);
    }
}

void lb_encrypt(lb_job *job) {
    uint8_t *state = job->data, boxed[16];
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 16; i++)
            boxed[13 * i % 16] = sbox[state[i] ^ round_keys[16 * round + i]];
        for (int i = 0; i < 16; i++) {
            const uint8_t *c = boxed + (i & 12);
            uint8_t mixed = c[0] ^ c[1] ^ c[2] ^ c[3] ^ twice(boxed[i] ^ c[(i + 1) % 4]);
            state[i] = boxed[i] ^ (round < 9 ? mixed : round_keys[160 + i]);
        }
    }
}
