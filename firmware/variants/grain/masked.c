/* The core with two Boolean shares of the key, the nonce, the state, the message and the MAC.
 *
 * Products follow domain-oriented masking (Gross, Mangard and Korak, 2016). Their two factors
 * come from independent sharings, and each pass multiplies one share of the one by one share of
 * the other, into a sum that starts as fresh randomness. So no pass can see a secret. */
#include "grain.h"
#include <countermeasures.h>

#define MESSAGE_LIMIT 1024
#define BOTH(pass, ...)                                                                            \
    do {                                                                                           \
        LB_RUN(pass(&shares[0], ##__VA_ARGS__));                                                   \
        LB_RUN(pass(&shares[1], ##__VA_ARGS__));                                                   \
    } while (0)
#define CROSSED(pass)                                                                              \
    do {                                                                                           \
        BOTH(pass, &shares[0]);                                                                    \
        BOTH(pass, &shares[1]);                                                                    \
    } while (0)

enum { NFSR, OUTPUT, B22_24, B70_78, B88_92, B93_95, B12_95, SUMS };

typedef struct {
    grain_state state, copy; /* the copy is the same state under other masks */
    uint32_t sums[SUMS], output, byte;
    grain_mac mac;
    uint32_t key[NO_KEY + 1], nonce[4];
    uint8_t *data;
    _Alignas(4) uint8_t tag[8];
} share;

static share shares[2];
static uint32_t key[4], fresh[8 + SUMS];
static uint8_t message_masks[MESSAGE_LIMIT];

void lb_set_key(const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size / 4; i++)
        key[i] = lb_load32(bytes + 4 * i);
}

void lb_prepare(lb_job *job) {
    for (int i = 0; i < 4; i++) {
        shares[0].key[i] = key[i] ^ (shares[1].key[i] = lb_random());
        shares[0].nonce[i] = (i < 3 ? lb_load32(job->nonce + 4 * i) : 0x7FFFFFFF) ^
                             (shares[1].nonce[i] = lb_random());
    }
    for (size_t i = 0; i < job->data_bytes; i++)
        job->data[i] ^= message_masks[i] = lb_random();
    shares[0].data = job->data, shares[1].data = message_masks;
}

void lb_finish(lb_job *job) {
    for (size_t i = 0; i < job->data_bytes; i++)
        job->data[i] ^= message_masks[i];
    for (int i = 0; i < 8; i++)
        job->tag[i] = shares[0].tag[i] ^ shares[1].tag[i];
}

LB_PASS draw(unsigned words) {
    for (unsigned i = 0; i < words; i++)
        fresh[i] = lb_random();
}

LB_PASS load(share *own) {
    for (int i = 0; i < 4; i++)
        own->state.b[i] = own->key[i], own->state.s[i] = own->nonce[i];
}

static void grain_load(const lb_job *job) {
    (void)job;
    BOTH(load);
}

LB_PASS start_step(share *own) {
    for (int i = 0; i < 4; i++) {
        own->copy.s[i] = own->state.s[i] ^ fresh[i];
        own->copy.b[i] = own->state.b[i] ^ fresh[4 + i];
    }
    for (int i = 0; i < SUMS; i++)
        own->sums[i] = fresh[8 + i];
}

LB_PASS multiply_taps(share *own, const share *other) {
    const grain_state *x = &own->state, *y = &other->copy;
    uint32_t *restrict sums = own->sums;
    sums[NFSR] = grain_nfsr_quadratic(sums[NFSR], x, y);
    sums[OUTPUT] = grain_output_quadratic(sums[OUTPUT], x, y);
    sums[B22_24] ^= B(x, 22) & B(y, 24);
    sums[B70_78] ^= B(x, 70) & B(y, 78);
    sums[B88_92] ^= B(x, 88) & B(y, 92);
    sums[B93_95] ^= B(x, 93) & B(y, 95);
    sums[B12_95] ^= B(x, 12) & B(y, 95);
}

LB_PASS multiply_products(share *own, const share *other) {
    const grain_state *y = &other->state;
    uint32_t *sums = own->sums;
    sums[NFSR] ^= (sums[B22_24] & B(y, 25)) ^ (sums[B70_78] & B(y, 82)) ^
                  (sums[B88_92] & other->sums[B93_95]);
    sums[OUTPUT] ^= sums[B12_95] & S(y, 94);
}

LB_PASS end_step(share *own, uint32_t feed_output, unsigned lfsr_key, unsigned nfsr_key) {
    grain_state *x = &own->state;
    own->output = grain_output_linear(own->sums[OUTPUT], x);
    uint32_t y = own->output & feed_output;
    grain_shift(x, grain_lfsr_feedback(y ^ own->key[lfsr_key], x),
                grain_nfsr_linear(own->sums[NFSR] ^ y ^ own->key[nfsr_key], x));
}

static void grain_step(uint32_t feed_output, unsigned lfsr_key, unsigned nfsr_key) {
    LB_RUN(draw(8 + SUMS));
    BOTH(start_step);
    CROSSED(multiply_taps);
    CROSSED(multiply_products);
    BOTH(end_step, feed_output, lfsr_key, nfsr_key);
}

LB_PASS fill_mac(share *own, unsigned word) {
    grain_set_mac_word(&own->mac, word, own->output);
}

static void grain_fill_mac(unsigned word) {
    BOTH(fill_mac, word);
}

LB_PASS take_output(share *own) {
    own->mac.waiting = grain_unzip(own->output);
}

static void grain_take_output(void) {
    BOTH(take_output);
}

LB_PASS multiply_byte(share *own, const share *other) {
    grain_accumulate(own->mac.accumulator, &own->mac, other->byte, 8);
}

LB_PASS next_byte(share *own) {
    grain_advance(&own->mac, 8);
}

static void grain_absorb(uint8_t public_byte) {
    shares[0].byte = public_byte;
    BOTH(multiply_byte, &shares[0]);
    BOTH(next_byte);
}

LB_PASS crypt_byte(share *own, size_t index, bool decrypt) {
    uint8_t given = own->data[index], made = given ^ own->mac.waiting;
    own->data[index] = made;
    own->byte = (decrypt ? made : given) ^ fresh[2];
    own->mac.accumulator[0] ^= fresh[0];
    own->mac.accumulator[1] ^= fresh[1];
}

static void grain_crypt(const lb_job *job, size_t index, int bytes, bool decrypt) {
    (void)job;
    for (; bytes--; index++) {
        LB_RUN(draw(3));
        BOTH(crypt_byte, index, decrypt);
        CROSSED(multiply_byte);
        BOTH(next_byte);
    }
}

LB_PASS write_tag(share *own) {
    grain_finish_mac(&own->mac, own->tag);
}

static void grain_write_tag(const lb_job *job) {
    (void)job;
    BOTH(write_tag);
}

#include "mode.h"
