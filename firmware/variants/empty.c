/* Computes nothing. Its image is the harness alone, which `cost` subtracts. */
#include <leakbench.h>

void lb_set_key(const uint8_t *key, size_t bytes) {
    (void)key, (void)bytes;
}

void lb_encrypt(lb_job *job) {
    (void)job;
}
