#include "session.h"

#include "board.h"
#include "serial.h"
#include <string.h>

/* Optional in a variant. */
void lb_decrypt(lb_job *job) __attribute__((weak));
void lb_prepare(lb_job *job) __attribute__((weak));
void lb_finish(lb_job *job) __attribute__((weak));

session_state session;

uint8_t session_set_key(const uint8_t *key, size_t bytes) {
    /* Bit n - 1 of LB_KEY_SIZES is set when keys of n bytes are allowed. */
    if (bytes - 1 >= sizeof session.key || !(LB_KEY_SIZES >> (bytes - 1) & 1))
        return STATUS_LENGTH;
    memmove(session.key, key, bytes);
    session.key_bytes = bytes;
    lb_set_key(session.key, bytes);
    return STATUS_OK;
}

static void set_key_again(void *unused) {
    (void)unused;
    lb_set_key(session.key, session.key_bytes);
}

void session_measure_key(void) {
    board_measure(set_key_again, NULL);
}

/* Takes the same time wherever the tags differ. */
__attribute__((noinline)) static bool tags_equal(const uint8_t *left, const uint8_t *right) {
    volatile uint8_t difference = 0;
    for (int i = 0; i < LB_TAG_BYTES; i++)
        difference |= left[i] ^ right[i];
    return !difference;
}

uint8_t session_run(bool decrypt) {
    size_t bytes = session.queued_bytes - (decrypt ? LB_TAG_BYTES : 0);
    session.queued_bytes = session.output_bytes = 0;
    if (LB_TAG_BYTES ? bytes > DATA_LIMIT : bytes != LB_DATA_BYTES)
        return STATUS_LENGTH;
    void (*operation)(lb_job *) = decrypt ? lb_decrypt : lb_encrypt;
    if (!operation)
        return STATUS_UNSUPPORTED;

    _Alignas(4) uint8_t tag[16];
    lb_job job = {session.data, bytes, session.nonce, session.associated, session.associated_bytes,
                  tag};
    if (lb_prepare)
        lb_prepare(&job);
    /* Lets the supply recover from loading the inputs, which would look like leakage. */
    for (uint32_t loops = session.settle_loops; loops; loops--)
        __asm__ volatile("nop");
    board_measure((void (*)(void *))operation, &job);
    if (lb_finish)
        lb_finish(&job);

    if (!decrypt) {
        memcpy(session.data + bytes, tag, LB_TAG_BYTES);
        bytes += LB_TAG_BYTES;
    } else if (!tags_equal(session.data + bytes, tag)) {
        memset(session.data, 0, bytes);
        return STATUS_TAG;
    }
    session.output_bytes = bytes;
    return STATUS_OK;
}
