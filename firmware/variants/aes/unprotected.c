/* Connects aes_encrypt_block and aes_decrypt_block to the harness. */
#include "aes.h"

static aes_schedule schedule;

void lb_set_key(const uint8_t *key, size_t bytes) {
    aes_expand_key(&schedule, key, bytes);
}

void lb_encrypt(lb_job *job) {
    aes_encrypt_block(&schedule, job->data);
}

void lb_decrypt(lb_job *job) {
    aes_decrypt_block(&schedule, job->data);
}
