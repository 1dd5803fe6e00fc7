/* GIFT-COFB. GIFT-128 is bitsliced as in its specification: word i holds bit i of all 32 S-boxes.
 * Blocks are four big-endian words. */
#include <leakbench.h>
#include <stdbool.h>

enum { ROUNDS = 40 };
static struct {
    uint32_t u, v, constant;
} round_keys[ROUNDS];

static uint32_t big_endian(const uint8_t *bytes) {
    return __builtin_bswap32(lb_load32(bytes));
}

void lb_set_key(const uint8_t *key, size_t bytes) {
    uint32_t k0 = big_endian(key), k1 = big_endian(key + 4), k2 = big_endian(key + 8);
    uint32_t k3 = big_endian(key + 12), constant = 0;
    (void)bytes;
    for (int round = 0; round < ROUNDS; round++) {
        constant = (constant << 1 & 63) | ((constant >> 5 ^ constant >> 4 ^ 1) & 1);
        round_keys[round].u = k1, round_keys[round].v = k3;
        round_keys[round].constant = 0x80000000 | constant;
        uint32_t turned =
            (k3 >> 2 & 0x3FFF0000) | (k3 << 14 & 0xC0000000) | (k3 >> 12 & 15) | (k3 << 4 & 0xFFF0);
        k3 = k2, k2 = k1, k1 = k0, k0 = turned;
    }
}

static inline uint32_t swap(uint32_t x, uint32_t mask, int distance) {
    uint32_t t = (x ^ x >> distance) & mask;
    return x ^ t ^ t << distance;
}

/* Bit 4b + j goes to bit b of byte (word - j) mod 4. */
__attribute__((always_inline)) static inline uint32_t permute(uint32_t x, int word) {
    x = swap(swap(x, 0x0A0A0A0A, 3), 0x00CC00CC, 6);
    x = swap(swap(x, 0x0000F0F0, 12), 0x0000FF00, 8);
    return lb_rotate_left(__builtin_bswap32(x), 8 * (word + 1) % 32);
}

__attribute__((noinline)) static void one_round(uint32_t *state, int round) {
    uint32_t s0 = state[0], s1 = state[1], s2 = state[2], s3 = state[3];
    s1 ^= s0 & s2, s0 ^= s1 & s3, s2 ^= s0 | s1, s3 ^= s2, s1 ^= s3, s2 ^= s0 & s1;
    state[0] = permute(~s3, 0);
    state[1] = permute(s1, 1) ^ round_keys[round].v;
    state[2] = permute(s2, 2) ^ round_keys[round].u;
    state[3] = permute(s0, 3) ^ round_keys[round].constant;
}

static void encrypt_block(uint32_t *state) {
    for (int round = 0; round < ROUNDS; round++)
        one_round(state, round);
}

static uint64_t twice(uint64_t offset) {
    return offset << 1 ^ (-(uint32_t)(offset >> 63) & 27);
}

/* Feeds `bytes` of data, in one block or more. With `out`, also encrypts or decrypts them. */
static uint64_t feed(uint32_t *y, uint64_t offset, const uint8_t *in, uint8_t *out, size_t bytes,
                     bool decrypt, int more_triples) {
    for (bool last = false; !last; bytes -= 16) {
        size_t size = (last = bytes <= 16) ? bytes : 16;
        if (!last)
            offset = twice(offset);
        for (int i = last ? 1 + (size < 16) + more_triples : 0; i--;)
            offset ^= twice(offset);
        uint32_t next[4] = {y[2] ^ (uint32_t)(offset >> 32), y[3] ^ (uint32_t)offset,
                            y[0] << 1 | y[1] >> 31, y[1] << 1 | y[0] >> 31};
        for (size_t i = 0; i < size; i++) {
            uint8_t given = *in++, made = given ^ ((uint8_t *)y)[i ^ 3];
            ((uint8_t *)next)[i ^ 3] ^= decrypt ? made : given;
            if (out)
                *out++ = made;
        }
        if (size < 16)
            ((uint8_t *)next)[size ^ 3] ^= 0x80;
        for (int i = 0; i < 4; i++)
            y[i] = next[i];
        encrypt_block(y);
    }
    return offset;
}

static void run(const lb_job *job, bool decrypt) {
    uint32_t y[4];
    for (int i = 0; i < 4; i++)
        y[i] = big_endian(job->nonce + 4 * i);
    encrypt_block(y);
    uint64_t offset = feed(y, (uint64_t)y[0] << 32 | y[1], job->associated, NULL,
                           job->associated_bytes, false, job->data_bytes ? 0 : 2);
    if (job->data_bytes)
        feed(y, offset, job->data, job->data, job->data_bytes, decrypt, 0);
    for (int i = 0; i < 4; i++)
        lb_store32(job->tag + 4 * i, __builtin_bswap32(y[i]));
}

void lb_encrypt(lb_job *job) {
    run(job, false);
}

void lb_decrypt(lb_job *job) {
    run(job, true);
}
