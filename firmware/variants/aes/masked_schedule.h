/* The key schedule on two shares. It is part of masked.c, whose table and shares it uses.
 *
 * The schedule is made in runs of 4 or 6 words. A run takes the word before it through the S-boxes,
 * and is linear from there on. That word comes out under a fresh mask, so all of one share is a
 * linear function of uniform words, and a pass may handle as much of it as it likes.
 */
#ifndef MASKED_SCHEDULE_H
#define MASKED_SCHEDULE_H

static struct {
    uint32_t shares[2][AES_MAX_KEY_WORDS];
    unsigned rounds;
} schedule;

/* The word that a run takes through the S-boxes, and what aes_look_up_word needs for that. */
static uint32_t boxed[2], boxed_offsets;

/* Words `start` to `stop` - 1 of the schedule. All of this is public. */
typedef struct {
    unsigned key_words, start, stop;
    unsigned rotation; /* RotWord, in bits. It commutes with the S-boxes, and is done after them. */
} key_run;

void aes_look_up_word(uint32_t *data, const uint32_t *offsets, const uint32_t *masks,
                      const table_entry *box);

/* It handles the unmasked key, so its stack must lie where lb_share_key can wipe it. */
LB_PASS split_key(const uint8_t *key, unsigned key_words) {
    for (unsigned i = 0; i < key_words; i++) {
        uint32_t mask = lb_random();
        schedule.shares[0][i] = lb_load32(key + 4 * i) ^ mask;
        schedule.shares[1][i] = mask;
    }
}

void lb_share_key(const uint8_t *key, size_t bytes) {
    LB_RUN(split_key(key, bytes / 4));
    LB_WIPE_STACK();
}

LB_PASS fetch_word(unsigned index) {
    boxed[0] = schedule.shares[0][index];
}

LB_PASS fetch_word_masks(unsigned index) {
    boxed_offsets = schedule.shares[1][index] ^ mask_in * EVERY_BYTE;
    fresh[0] = lb_random();
    boxed[1] = fresh[0] ^ mask_out * EVERY_BYTE;
}

LB_PASS extend_share(unsigned which, const key_run *run, uint32_t constant) {
    uint32_t *words = schedule.shares[which];
    uint32_t word = lb_rotate_right(boxed[which], run->rotation) ^ constant;
    for (unsigned i = run->start; i < run->stop; i++) {
        word ^= words[i - run->key_words];
        words[i] = word;
    }
}

static void make_run(const key_run *run, uint32_t constant) {
    LB_RUN(fetch_word(run->start - 1));
    LB_RUN(fetch_word_masks(run->start - 1));
    LB_RUN(aes_look_up_word(&boxed[0], &boxed_offsets, fresh, table));
    LB_RUN(extend_share(0, run, constant));
    LB_RUN(extend_share(1, run, 0));
}

void lb_set_key(const uint8_t *key, size_t bytes) {
    (void)key; /* lb_share_key has taken it */
    unsigned key_words = bytes / 4;
    schedule.rounds = key_words + 6;
    unsigned all_words = 4 * (schedule.rounds + 1);
    unsigned run_words = key_words == 8 ? 4 : key_words;
    uint32_t constant = 1;

    LB_RUN(recompute_table());
    for (unsigned start = key_words; start < all_words; start += run_words) {
        unsigned stop = start + run_words < all_words ? start + run_words : all_words;
        key_run run = {.key_words = key_words, .start = start, .stop = stop, .rotation = 0};
        if (key_words == 8 && start % 8 == 4) { /* AES-256's extra SubWord */
            make_run(&run, 0);
        } else {
            run.rotation = 8;
            make_run(&run, constant);
            constant = aes_double(constant);
        }
    }
}

LB_PASS draw_key_masks(void) {
    for (unsigned i = 0; i < 4 * (schedule.rounds + 1); i++)
        shares[1].keys[i] = lb_random();
}

LB_PASS remask_keys(unsigned which) {
    for (unsigned i = 0; i < 4 * (schedule.rounds + 1); i++)
        shares[which].keys[i] = schedule.shares[which][i] ^ shares[1].keys[i];
}

/* Adds the same fresh mask to both stored shares, for one block. The stored shares stay as they
 * are, so that no block depends on those before it. Share 1 holds the masks, and so goes last. */
static void share_round_keys(void) {
    LB_RUN(draw_key_masks());
    LB_RUN(remask_keys(0));
    LB_RUN(remask_keys(1));
}

#endif
