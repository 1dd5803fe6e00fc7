/* AES with two Boolean shares of the state and of the round keys.
 *
 * The linear layers run on one share at a time. For the S-boxes the state's masks are swapped for
 * one byte `in`, under which a table was recomputed: table[x ^ in] = S(x) ^ out. The result gets a
 * fresh mask for each byte at once. Only the hardened variant masks the key schedule itself.
 */
#define LB_PASS_STACK_BYTES 80 /* its passes need less than the default */

#include "aes.h"
#include <countermeasures.h>

#define EVERY_BYTE 0x01010101u

typedef struct {
    uint32_t state[4], keys[AES_MAX_KEY_WORDS];
} share;

/* A load moves a whole word. Entries in one word would share the mask `out`, and what they differ
 * by would tell x. So the hardened table gives each entry a word of its own. */
#ifdef LB_HARDENED
typedef uint32_t table_entry;
#else
typedef uint8_t table_entry;
#endif

static share shares[2];
static uint32_t table[256 * sizeof(table_entry) / 4], fresh[4];
static table_entry mask_in, mask_out; /* when hardened, no other variable shares their words */

/* For each of 16 bytes: data = table[data ^ offsets] ^ masks. */
#ifdef LB_HARDENED
void aes_look_up(uint8_t *data, const uint8_t *offsets, const uint8_t *masks,
                 const table_entry *box);
#else
LB_PASS aes_look_up(uint8_t *data, const uint8_t *offsets, const uint8_t *masks,
                    const table_entry *box) {
    for (int i = 0; i < 16; i++)
        data[i] = box[data[i] ^ offsets[i]] ^ masks[i];
}
#endif

LB_PASS recompute_table(void) {
    uint32_t random = lb_random();
    uint8_t in = random, out = random >> 8;
    mask_in = in, mask_out = out;
    for (unsigned x = 0; x < 256; x++)
        ((table_entry *)table)[x ^ in] = aes_sbox[x] ^ out;
}

/* The inverse S-box takes S(x) to x, so its table needs no second list in flash. */
LB_PASS recompute_inverse_table(void) {
    uint32_t random = lb_random();
    uint8_t in = random, out = random >> 8;
    mask_in = in, mask_out = out;
    for (unsigned x = 0; x < 256; x++)
        ((table_entry *)table)[aes_sbox[x] ^ in] = x ^ out;
}

/* Either branch has lb_set_key, schedule.rounds, and share_round_keys to fill shares[].keys. */
#ifdef LB_HARDENED
#include "masked_schedule.h"
#else
static aes_schedule schedule;

void lb_set_key(const uint8_t *key, size_t bytes) {
    aes_expand_key(&schedule, key, bytes);
}

static void share_round_keys(void) {
    for (unsigned i = 0; i < 4 * (schedule.rounds + 1); i++)
        shares[0].keys[i] = schedule.words[i] ^ (shares[1].keys[i] = lb_random());
}
#endif

/* It handles unmasked data, so its stack must lie where lb_prepare can wipe it. */
LB_PASS share_block(const lb_job *job) {
    for (int i = 0; i < 4; i++)
        shares[0].state[i] = lb_load32(job->data + 4 * i) ^ (shares[1].state[i] = lb_random());
}

void lb_prepare(lb_job *job) {
    share_round_keys();
    share_block(job);
    LB_WIPE_STACK();
}

void lb_finish(lb_job *job) {
    for (int i = 0; i < 4; i++)
        lb_store32(job->data + 4 * i, shares[0].state[i] ^ shares[1].state[i]);
}

LB_PASS add_first_key(share *own) {
    for (int c = 0; c < 4; c++)
        own->state[c] ^= own->keys[c];
}

LB_PASS before_look_up(share *masks) {
    for (int c = 0; c < 4; c++) {
        masks->state[c] ^= mask_in * EVERY_BYTE;
        fresh[c] = lb_random();
    }
}

LB_PASS after_look_up(share *masks) {
    for (int c = 0; c < 4; c++)
        masks->state[c] = fresh[c] ^ mask_out * EVERY_BYTE;
}

static inline uint32_t shifted(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    return (a & 0xFF) | (b & 0xFF00) | (c & 0xFF0000) | (d & 0xFF000000);
}

/* At -Os, gcc would otherwise call aes_double for each column. */
__attribute__((flatten)) LB_PASS linear_layer(share *own, unsigned round) {
    uint32_t *s = own->state;
    uint32_t columns[4] = {shifted(s[0], s[1], s[2], s[3]), shifted(s[1], s[2], s[3], s[0]),
                           shifted(s[2], s[3], s[0], s[1]), shifted(s[3], s[0], s[1], s[2])};
    for (int c = 0; c < 4; c++)
        s[c] = (round < schedule.rounds ? aes_mix_column(columns[c]) : columns[c]) ^
               own->keys[4 * round + c];
}

void lb_encrypt(lb_job *job) {
    (void)job;
    LB_RUN(recompute_table());
    LB_RUN(add_first_key(&shares[0]));
    LB_RUN(add_first_key(&shares[1]));
    for (unsigned round = 1; round <= schedule.rounds; round++) {
        LB_RUN(before_look_up(&shares[1]));
        LB_RUN(aes_look_up((uint8_t *)shares[0].state, (uint8_t *)shares[1].state, (uint8_t *)fresh,
                           (table_entry *)table));
        LB_RUN(after_look_up(&shares[1]));
        LB_RUN(linear_layer(&shares[0], round));
        LB_RUN(linear_layer(&shares[1], round));
    }
}

LB_PASS add_last_key(share *own) {
    for (int c = 0; c < 4; c++)
        own->state[c] ^= own->keys[4 * schedule.rounds + c];
}

__attribute__((flatten)) LB_PASS inverse_linear_layer(share *own, unsigned round) {
    uint32_t *s = own->state;
    uint32_t columns[4] = {shifted(s[0], s[3], s[2], s[1]), shifted(s[1], s[0], s[3], s[2]),
                           shifted(s[2], s[1], s[0], s[3]), shifted(s[3], s[2], s[1], s[0])};
    for (int c = 0; c < 4; c++) {
        uint32_t column = columns[c] ^ own->keys[4 * round + c];
        s[c] = round ? aes_inverse_mix_column(column) : column;
    }
}

/* InvShiftRows commutes with the S-boxes, so the passes come in the same order as above. */
void lb_decrypt(lb_job *job) {
    (void)job;
    LB_RUN(recompute_inverse_table());
    LB_RUN(add_last_key(&shares[0]));
    LB_RUN(add_last_key(&shares[1]));
    for (unsigned round = schedule.rounds; round--;) {
        LB_RUN(before_look_up(&shares[1]));
        LB_RUN(aes_look_up((uint8_t *)shares[0].state, (uint8_t *)shares[1].state, (uint8_t *)fresh,
                           (table_entry *)table));
        LB_RUN(after_look_up(&shares[1]));
        LB_RUN(inverse_linear_layer(&shares[0], round));
        LB_RUN(inverse_linear_layer(&shares[1], round));
    }
}
