/* The core with two Boolean shares of the key, the nonce, the state, the message and the MAC.
 *
 * Products follow domain-oriented masking (Gross, Mangard and Korak, 2016). Their left factors come
 * from the state, and their right factors from a copy of it under independent masks. A pass sees
 * one share of the state, one share of the copy, and sums that each started as a random word of
 * their own. Together those are independent of every secret.
 *
 * A step draws four words. Two mask the feedback and the output, and so all that outlives the step.
 * Two mask the words that enter the copy. The inner products of the terms of degree three and four
 * end with the step, so their masks stay independent of the state, and serve a whole operation. */
#ifdef __thumb2__
#define LB_PASS_STACK_BYTES 80 /* its passes need less than the default on this core */
#endif

#include "grain.h"
#include <countermeasures.h>

#define MESSAGE_LIMIT 1024
#define BOTH(pass, ...)                                                                            \
    do {                                                                                           \
        LB_RUN(pass(&shares[0], ##__VA_ARGS__));                                                   \
        LB_RUN(pass(&shares[1], ##__VA_ARGS__));                                                   \
    } while (0)

/* The sums of a step: the NFSR's feedback, the output, and the inner products. */
enum { NFSR, OUTPUT, B22_24, B70_78, B88_92, B93_95, B12_95, SUMS };

typedef struct {
    grain_state state;
    grain_state copy; /* the same state under other masks */
    uint32_t sums[SUMS];
    uint32_t output;
    uint32_t plaintext; /* the one or two bytes that are being authenticated */
    grain_mac mac;
    uint32_t key[NO_KEY + 1];
    uint32_t nonce[4];
    uint8_t *data;
    _Alignas(4) uint8_t tag[8];
} share;

static share shares[2];
static uint32_t key[4];
static uint32_t message_masks[MESSAGE_LIMIT / 4];

/* Both shares add each of these, so they cancel. */
static struct {
    uint32_t sums[SUMS];
    grain_state copy; /* after the load, only the newest word of each register is used */
} masks;

void lb_set_key(const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size / 4; i++)
        key[i] = lb_load32(bytes + 4 * i);
}

/* Masks or unmasks whole words, since to load a byte moves its neighbours too. The tag's place
 * follows the message, so the last word is always within the buffer. */
static void add_message_masks(lb_job *job) {
    for (size_t at = 0; at < job->data_bytes; at += 4)
        lb_store32(job->data + at, lb_load32(job->data + at) ^ message_masks[at / 4]);
}

/* It handles secrets, so its stack must lie where lb_prepare can wipe it. */
LB_PASS share_inputs(lb_job *job) {
    for (int i = 0; i < 4; i++) {
        uint32_t nonce = i < 3 ? lb_load32(job->nonce + 4 * i) : 0x7FFFFFFF;
        shares[1].key[i] = lb_random();
        shares[0].key[i] = key[i] ^ shares[1].key[i];
        shares[1].nonce[i] = lb_random();
        shares[0].nonce[i] = nonce ^ shares[1].nonce[i];
    }
    for (size_t at = 0; at < job->data_bytes; at += 4)
        message_masks[at / 4] = lb_random();
    add_message_masks(job);
    shares[0].data = job->data;
    shares[1].data = (uint8_t *)message_masks;
}

void lb_prepare(lb_job *job) {
    share_inputs(job);
    LB_WIPE_STACK();
}

void lb_finish(lb_job *job) {
    add_message_masks(job);
    for (int i = 0; i < 8; i++)
        job->tag[i] = shares[0].tag[i] ^ shares[1].tag[i];
}

LB_PASS draw_for_operation(void) {
    for (int i = 0; i < 4; i++) {
        masks.copy.s[i] = lb_random();
        masks.copy.b[i] = lb_random();
    }
    for (int i = B22_24; i < SUMS; i++)
        masks.sums[i] = lb_random();
}

LB_PASS load(share *own) {
    for (int i = 0; i < 4; i++) {
        own->state.s[i] = own->nonce[i];
        own->state.b[i] = own->key[i];
        own->copy.s[i] = own->nonce[i] ^ masks.copy.s[i];
        own->copy.b[i] = own->key[i] ^ masks.copy.b[i];
    }
}

static void grain_load(const lb_job *job) {
    (void)job;
    LB_RUN(draw_for_operation());
    BOTH(load);
}

LB_PASS draw_for_step(void) {
    masks.sums[NFSR] = lb_random();
    masks.sums[OUTPUT] = lb_random();
    masks.copy.s[3] = lb_random();
    masks.copy.b[3] = lb_random();
}

/* sums = start + the products of two taps, one from x and one from y. */
INLINE void multiply_taps(uint32_t *sums, const uint32_t *start, const grain_state *x,
                          const grain_state *y) {
    sums[OUTPUT] = grain_output_quadratic(start[OUTPUT], x, y);
    sums[NFSR] = grain_nfsr_quadratic(start[NFSR], x, y);
    sums[B22_24] = start[B22_24] ^ (B(x, 22) & B(y, 24));
    sums[B70_78] = start[B70_78] ^ (B(x, 70) & B(y, 78));
    sums[B88_92] = start[B88_92] ^ (B(x, 88) & B(y, 92));
    sums[B93_95] = start[B93_95] ^ (B(x, 93) & B(y, 95));
    sums[B12_95] = start[B12_95] ^ (B(x, 12) & B(y, 95));
}

/* Adds the terms of higher degree: the finished inner products, times their last factors. */
INLINE void multiply_products(uint32_t *sums, const grain_state *y, uint32_t b93_95) {
    uint32_t feedback = sums[NFSR];
    feedback ^= sums[B22_24] & B(y, 25);
    feedback ^= sums[B70_78] & B(y, 82);
    feedback ^= sums[B88_92] & b93_95;
    sums[OUTPUT] ^= sums[B12_95] & S(y, 94);
    sums[NFSR] = feedback;
}

LB_PASS multiply_own(share *restrict own) {
    multiply_taps(own->sums, masks.sums, &own->state, &own->copy);
}

LB_PASS multiply_across(share *restrict own, const share *restrict other) {
    multiply_taps(own->sums, own->sums, &own->state, &other->copy);
    multiply_products(own->sums, &other->copy, own->sums[B93_95]);
}

/* Public, and the same for both shares. */
typedef struct {
    uint32_t feed_output;
    unsigned lfsr_key;
    unsigned nfsr_key;
} step_inputs;

LB_PASS end_step(share *restrict own, share *restrict other, const step_inputs *inputs) {
    uint32_t *sums = own->sums;
    multiply_products(sums, &own->copy, other->sums[B93_95]);

    grain_state x = own->state; /* a local, so that it stays in registers */
    own->output = grain_output_linear(sums[OUTPUT], &x);
    uint32_t fed = own->output & inputs->feed_output;
    uint32_t s = grain_lfsr_feedback(fed ^ own->key[inputs->lfsr_key], &x);
    uint32_t b = grain_nfsr_linear(sums[NFSR] ^ fed ^ own->key[inputs->nfsr_key], &x);
    grain_shift(&x, s, b);
    own->state = x;
    grain_shift(&own->copy, s ^ masks.copy.s[3], b ^ masks.copy.b[3]);

    /* The next step's sums have the same masks, and must not overwrite these. Each share clears
     * the words that it has just read, and may touch no other. */
    sums[NFSR] = 0;
    sums[OUTPUT] = 0;
    sums[B22_24] = 0;
    sums[B70_78] = 0;
    sums[B88_92] = 0;
    sums[B12_95] = 0;
    other->sums[B93_95] = 0;

    if (!inputs->feed_output)
        own->mac.waiting = grain_unzip(own->output);
}

static void grain_step(uint32_t feed_output, unsigned lfsr_key, unsigned nfsr_key) {
    step_inputs inputs = {feed_output, lfsr_key, nfsr_key};
    LB_RUN(draw_for_step());
    BOTH(multiply_own);
    LB_RUN(multiply_across(&shares[0], &shares[1]));
    LB_RUN(multiply_across(&shares[1], &shares[0]));
    LB_RUN(end_step(&shares[0], &shares[1], &inputs));
    LB_RUN(end_step(&shares[1], &shares[0], &inputs));
}

/* end_step has done this already, which saves two passes. */
static void grain_take_output(void) {}

LB_PASS fill_mac(share *own, unsigned word) {
    grain_set_mac_word(&own->mac, word, own->output);
}

static void grain_fill_mac(unsigned word) {
    BOTH(fill_mac, word);
}

/* The authenticator multiplies its register by the plaintext, and needs no randomness of its own.
 * Those two have independent masks, and the accumulator's, from the steps that filled it, are used
 * nowhere else. */
INLINE void authenticate(grain_mac *mac, uint32_t bits, int bytes) {
    for (int i = 0; i < bytes; i++) {
        grain_accumulate(mac->accumulator, mac, bits, 8);
        grain_advance(mac, 8);
        bits >>= 8;
    }
}

/* `bits` is public, or the other share of the plaintext. */
LB_PASS absorb_and_advance(share *restrict own, const uint32_t *bits, int bytes) {
    authenticate(&own->mac, *bits, bytes);
}

static void grain_absorb(uint8_t public_byte) {
    uint32_t bits = public_byte;
    BOTH(absorb_and_advance, &bits, 1);
}

/* Also authenticates this share of the plaintext, but leaves the register for the other share. */
LB_PASS crypt_bytes(share *own, size_t index, int bytes, bool decrypt) {
    uint8_t *data = own->data + index;
    uint32_t given = data[0];
    if (bytes == 2)
        given |= data[1] << 8;
    uint32_t made = given ^ own->mac.waiting;
    data[0] = made;
    if (bytes == 2)
        data[1] = made >> 8;

    /* The rest of `made` is bare pre-output, whose other share absorb_and_advance holds. */
    uint32_t plaintext = decrypt ? made : given;
    own->plaintext = plaintext & ((1u << 8 * bytes) - 1);

    grain_mac mac = own->mac;
    authenticate(&mac, own->plaintext, bytes);
    own->mac.accumulator[0] = mac.accumulator[0];
    own->mac.accumulator[1] = mac.accumulator[1];
}

static void grain_crypt(const lb_job *job, size_t index, int bytes, bool decrypt) {
    (void)job;
    BOTH(crypt_bytes, index, bytes, decrypt);
    LB_RUN(absorb_and_advance(&shares[0], &shares[1].plaintext, bytes));
    LB_RUN(absorb_and_advance(&shares[1], &shares[0].plaintext, bytes));
}

LB_PASS write_tag(share *own) {
    grain_finish_mac(&own->mac, own->tag);
}

static void grain_write_tag(const lb_job *job) {
    (void)job;
    BOTH(write_tag);
}

#include "mode.h"
