/* In NIST's benchmarks, each folder's lwc_crypto_aead.c names its functions in this table. */
#ifndef LEAKBENCH_LWC_CRYPTO_AEAD_H
#define LEAKBENCH_LWC_CRYPTO_AEAD_H

#include "crypto_aead.h"

typedef struct {
    const char *member, *implementation;
    int key_bytes, nonce_bytes, tag_bytes;
    __typeof__(crypto_aead_encrypt) *encrypt;
    __typeof__(crypto_aead_decrypt) *decrypt;
} aead_ctx;

extern aead_ctx lwc_aead_cipher;

#endif
