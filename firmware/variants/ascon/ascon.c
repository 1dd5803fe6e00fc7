/* Ascon-AEAD128 (NIST SP 800-232) on 64-bit words. Little-endian, so the rate is plain bytes. */
#include <leakbench.h>
#include <stdbool.h>
#include <string.h>

static uint64_t key[2], x[5];

static inline uint64_t diffuse(uint64_t word, int a, int b) {
    return word ^ (word >> a | word << (64 - a)) ^ (word >> b | word << (64 - b));
}

__attribute__((noinline)) static void one_round(uint32_t constant) {
    uint64_t a = x[0] ^ x[4], b = x[1], c = x[2] ^ constant ^ x[1], d = x[3], e = x[4] ^ x[3];
    uint64_t t0 = a ^ (~b & c), t1 = b ^ (~c & d), t2 = c ^ (~d & e), t3 = d ^ (~e & a);
    uint64_t t4 = e ^ (~a & b);
    x[0] = diffuse(t0 ^ t4, 19, 28);
    x[1] = diffuse(t1 ^ t0, 61, 39);
    x[2] = diffuse(~t2, 1, 6);
    x[3] = diffuse(t3 ^ t2, 10, 17);
    x[4] = diffuse(t4, 7, 41);
}

static void permute(int rounds) {
    for (int round = 12 - rounds; round < 12; round++)
        one_round((15 - round) << 4 | round);
}

static uint64_t load64(const uint8_t *bytes) {
    return (uint64_t)lb_load32(bytes + 4) << 32 | lb_load32(bytes);
}

/* Absorbs and pads; with `out`, also encrypts or decrypts. */
static void duplex(const uint8_t *in, uint8_t *out, size_t bytes, bool decrypt) {
    uint8_t *rate = (uint8_t *)x;
    for (size_t i = 0; i < bytes; i++) {
        uint8_t given = in[i], made = given ^ rate[i % 16];
        rate[i % 16] = decrypt ? given : made;
        if (out)
            out[i] = made;
        if (i % 16 == 15)
            permute(8);
    }
    rate[bytes % 16] ^= 1;
}

static void run(const lb_job *job, bool decrypt) {
    x[0] = 0x00001000808C0001, x[1] = key[0], x[2] = key[1];
    x[3] = load64(job->nonce), x[4] = load64(job->nonce + 8);
    permute(12);
    x[3] ^= key[0], x[4] ^= key[1];
    if (job->associated_bytes) {
        duplex(job->associated, NULL, job->associated_bytes, false);
        permute(8);
    }
    x[4] ^= 1ull << 63;
    duplex(job->data, job->data, job->data_bytes, decrypt);
    x[2] ^= key[0], x[3] ^= key[1];
    permute(12);
    x[3] ^= key[0], x[4] ^= key[1];
    memcpy(job->tag, x + 3, 16);
}

void lb_set_key(const uint8_t *bytes, size_t size) {
    memcpy(key, bytes, size);
}

void lb_encrypt(lb_job *job) {
    run(job, false);
}

void lb_decrypt(lb_job *job) {
    run(job, true);
}
