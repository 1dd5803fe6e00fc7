/* In NIST's benchmarks, each folder's lwc_crypto_hash.c names its function in this table. */
#ifndef LEAKBENCH_LWC_CRYPTO_HASH_H
#define LEAKBENCH_LWC_CRYPTO_HASH_H

#include "crypto_hash.h"

typedef struct {
    const char *member, *implementation;
    int digest_bytes;
    __typeof__(crypto_hash) *hash;
} hash_ctx;

extern hash_ctx lwc_hash_ctx;

#endif
