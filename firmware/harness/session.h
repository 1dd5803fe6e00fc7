/* The state between requests, and the one path by which the variant is run. */
#ifndef SESSION_H
#define SESSION_H

#include <leakbench.h>
#include <stdbool.h>

#define DATA_LIMIT (LB_TAG_BYTES ? 1024 : LB_DATA_BYTES)
#define ASSOCIATED_LIMIT (LB_TAG_BYTES ? 320 : 0)
#define SEED_BYTES 16

typedef struct {
    _Alignas(4) uint8_t key[32];
    _Alignas(4) uint8_t nonce[16];
    _Alignas(4) uint8_t associated[ASSOCIATED_LIMIT + 4];
    _Alignas(4) uint8_t data[DATA_LIMIT + LB_TAG_BYTES]; /* the tag follows the message */
    size_t key_bytes, associated_bytes;
    size_t queued_bytes, output_bytes; /* data holds input or output, never both */
    uint32_t settle_loops;
} session_state;

extern session_state session;

/* Each returns a SimpleSerial status. */
uint8_t session_set_key(const uint8_t *key, size_t bytes);
uint8_t session_run(bool decrypt);

/* Sets the current key again under the trigger, so that its cycles can be counted. */
void session_measure_key(void);

void random_seed(const uint8_t *seed, size_t bytes);

#endif
