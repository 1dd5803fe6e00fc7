/* The interface of a hash in NIST's lightweight format, which is SUPERCOP's. */
#ifndef LEAKBENCH_CRYPTO_HASH_H
#define LEAKBENCH_CRYPTO_HASH_H

int crypto_hash(unsigned char *digest, const unsigned char *message,
                unsigned long long message_bytes);

#endif
