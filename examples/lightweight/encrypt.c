/* Ascon-AEAD128 (NIST SP 800-232) in the format of NIST's lightweight competition, with no
 * countermeasure. Nothing here is written for leakbench. */
#include "api.h"
#include "crypto_aead.h"
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define RATE 16
#define INITIAL_VALUE 0x00001000808c0001

/* The standard's words are little-endian, as these boards' are. */
typedef union {
    uint64_t x[5];
    uint8_t bytes[40];
} state;

static uint64_t rotate(uint64_t word, int by) {
    return word >> by | word << (64 - by);
}

static void permute(state *s, int rounds) {
    for (int round = 12 - rounds; round < 12; round++) {
        uint64_t a = s->x[0] ^ s->x[4];
        uint64_t b = s->x[1];
        uint64_t c = s->x[2] ^ b ^ (uint64_t)(0xf0 - 0x0f * round);
        uint64_t d = s->x[3];
        uint64_t e = s->x[4] ^ d;
        uint64_t y[5] = {a ^ (~b & c), b ^ (~c & d), c ^ (~d & e), d ^ (~e & a), e ^ (~a & b)};
        y[1] ^= y[0];
        y[0] ^= y[4];
        y[3] ^= y[2];
        y[2] = ~y[2];
        s->x[0] = y[0] ^ rotate(y[0], 19) ^ rotate(y[0], 28);
        s->x[1] = y[1] ^ rotate(y[1], 61) ^ rotate(y[1], 39);
        s->x[2] = y[2] ^ rotate(y[2], 1) ^ rotate(y[2], 6);
        s->x[3] = y[3] ^ rotate(y[3], 10) ^ rotate(y[3], 17);
        s->x[4] = y[4] ^ rotate(y[4], 7) ^ rotate(y[4], 41);
    }
}

static void add_key(state *s, int offset, const uint8_t *key) {
    for (int i = 0; i < CRYPTO_KEYBYTES; i++)
        s->bytes[offset + i] ^= key[i];
}

/* Adds plaintext and its padding to the rate. Associated data has no output. */
static void absorb(state *s, uint8_t *out, const uint8_t *in, size_t bytes, bool decrypting) {
    for (size_t i = 0; i < bytes; i++) {
        uint8_t sum = s->bytes[i % RATE] ^ in[i];
        s->bytes[i % RATE] = decrypting ? in[i] : sum;
        if (out)
            out[i] = sum;
        if (i % RATE == RATE - 1)
            permute(s, 8);
    }
    s->bytes[bytes % RATE] ^= 1;
}

static void start(state *s, const uint8_t *key, const uint8_t *nonce, const uint8_t *associated,
                  size_t associated_bytes) {
    s->x[0] = INITIAL_VALUE;
    memcpy(s->bytes + 8, key, CRYPTO_KEYBYTES);
    memcpy(s->bytes + 24, nonce, CRYPTO_NPUBBYTES);
    permute(s, 12);
    add_key(s, 24, key);
    if (associated_bytes) {
        absorb(s, NULL, associated, associated_bytes, false);
        permute(s, 8);
    }
    s->bytes[39] ^= 0x80; /* separates the associated data from the message */
}

/* Returns the tag, which is in the state. */
static const uint8_t *finish(state *s, const uint8_t *key) {
    add_key(s, RATE, key);
    permute(s, 12);
    add_key(s, 24, key);
    return s->bytes + 24;
}

int crypto_aead_encrypt(unsigned char *c, unsigned long long *clen, const unsigned char *m,
                        unsigned long long mlen, const unsigned char *ad, unsigned long long adlen,
                        const unsigned char *nsec, const unsigned char *npub,
                        const unsigned char *k) {
    (void)nsec;
    state s;
    start(&s, k, npub, ad, adlen);
    absorb(&s, c, m, mlen, false);
    memcpy(c + mlen, finish(&s, k), CRYPTO_ABYTES);
    *clen = mlen + CRYPTO_ABYTES;
    return 0;
}

int crypto_aead_decrypt(unsigned char *m, unsigned long long *mlen, unsigned char *nsec,
                        const unsigned char *c, unsigned long long clen, const unsigned char *ad,
                        unsigned long long adlen, const unsigned char *npub,
                        const unsigned char *k) {
    (void)nsec;
    if (clen < CRYPTO_ABYTES)
        return -1;
    *mlen = clen - CRYPTO_ABYTES;
    state s;
    start(&s, k, npub, ad, adlen);
    absorb(&s, m, c, *mlen, true);
    const uint8_t *tag = finish(&s, k);
    unsigned difference = 0;
    for (int i = 0; i < CRYPTO_ABYTES; i++)
        difference |= tag[i] ^ c[*mlen + i];

    /* With a wrong tag the plaintext is wiped, and no branch tells which case it is. */
    unsigned is_right = (difference - 1) >> 8 & 1;
    for (size_t i = 0; i < *mlen; i++)
        m[i] &= (uint8_t)-is_right;
    return (int)is_right - 1;
}
