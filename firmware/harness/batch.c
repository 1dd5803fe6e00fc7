/* The twin of capture/plans/drawing.py: both must derive the same bytes. */
#include "batch.h"

#include "serial.h"
#include "session.h"
#include <string.h>

enum { KEY, PLAINTEXT, NONCE, MASKS, GROUP };

/* The request: this header, little-endian, then the fixed key, nonce and plaintext. */
typedef struct {
    uint32_t seed[2], first, count;
    uint8_t varied;  /* bit n: stream n is random */
    uint8_t grouped; /* whether group 0 gets the fixed inputs instead */
    uint8_t key_bytes, data_bytes;
} header;

/* Threefry-2x32-20 (Salmon et al., 2011), keyed by the seed, of (trace, stream and block). */
static void derive(const header *batch, uint32_t trace, uint32_t stream, uint8_t *out,
                   size_t bytes) {
    static const uint8_t rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
    for (uint32_t block = 0; 8 * block < bytes; block++) {
        uint32_t k0 = batch->seed[0], k1 = batch->seed[1], k2 = k0 ^ k1 ^ 0x1BD11BDA;
        uint32_t x[2] = {trace + k0, (stream << 16 | block) + k1};
        for (uint32_t round = 0; round < 20; round++) {
            x[0] += x[1];
            x[1] = lb_rotate_left(x[1], rotations[round & 7]) ^ x[0];
            if ((round & 3) == 3) {
                uint32_t oldest = k0;
                k0 = k1, k1 = k2, k2 = oldest;
                x[0] += k0;
                x[1] += k1 + round / 4 + 1;
            }
        }
        size_t left = bytes - 8 * block;
        memcpy(out + 8 * block, x, left < 8 ? left : 8);
    }
}

/* Both groups do the same work, so that timing before the trigger does not tell them apart. */
static void choose(const header *batch, uint32_t trace, uint32_t stream, uint8_t random_group,
                   const uint8_t *fixed, uint8_t *out, size_t bytes) {
    uint8_t keep = (uint8_t)-(batch->varied >> stream & random_group);
    if (batch->varied >> stream & 1)
        derive(batch, trace, stream, out, bytes);
    for (size_t i = 0; i < bytes; i++)
        out[i] = (out[i] & keep) | (fixed[i] & ~keep);
}

static uint32_t crc32(uint32_t crc, const uint8_t *data, size_t bytes) {
    crc = ~crc;
    while (bytes--) {
        crc ^= *data++;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (0xEDB88320 & -(crc & 1));
    }
    return ~crc;
}

uint8_t batch_run(const uint8_t *request, size_t bytes, uint32_t *digest) {
    static const uint8_t no_masks[SEED_BYTES];
    header batch;
    if (bytes < sizeof batch)
        return STATUS_LENGTH;
    memcpy(&batch, request, sizeof batch);
    size_t data_bytes = batch.data_bytes;
    if (bytes != sizeof batch + batch.key_bytes + LB_NONCE_BYTES + data_bytes ||
        batch.key_bytes > sizeof session.key || data_bytes > DATA_LIMIT)
        return STATUS_LENGTH;
    const uint8_t *key = request + sizeof batch, *nonce = key + batch.key_bytes;

    *digest = 0;
    for (uint32_t trace = batch.first; trace != batch.first + batch.count; trace++) {
        uint8_t group = 1, status = STATUS_OK, masks[SEED_BYTES];
        if (batch.grouped)
            derive(&batch, trace, GROUP, &group, 1);
        group &= 1;
        if (trace == batch.first || batch.varied >> KEY & 1) {
            choose(&batch, trace, KEY, group, key, session.key, batch.key_bytes);
            status = session_set_key(session.key, batch.key_bytes);
        }
        choose(&batch, trace, NONCE, group, nonce, session.nonce, LB_NONCE_BYTES);
        choose(&batch, trace, PLAINTEXT, group, nonce + LB_NONCE_BYTES, session.data, data_bytes);
        choose(&batch, trace, MASKS, 1, no_masks, masks, SEED_BYTES);
        random_seed(masks, SEED_BYTES);
        session.queued_bytes = data_bytes;
        if (status || (status = session_run(ENCRYPT)))
            return status;
        *digest = crc32(*digest, session.data, session.output_bytes);
    }
    return STATUS_OK;
}
