/* The interface of an authenticated cipher in NIST's lightweight format, which is SUPERCOP's. */
#ifndef LEAKBENCH_CRYPTO_AEAD_H
#define LEAKBENCH_CRYPTO_AEAD_H

/* The ciphertext ends with the tag. Both return 0, except that a wrong tag gives -1. */
int crypto_aead_encrypt(unsigned char *ciphertext, unsigned long long *ciphertext_bytes,
                        const unsigned char *message, unsigned long long message_bytes,
                        const unsigned char *associated, unsigned long long associated_bytes,
                        const unsigned char *secret_nonce, const unsigned char *nonce,
                        const unsigned char *key);

int crypto_aead_decrypt(unsigned char *message, unsigned long long *message_bytes,
                        unsigned char *secret_nonce, const unsigned char *ciphertext,
                        unsigned long long ciphertext_bytes, const unsigned char *associated,
                        unsigned long long associated_bytes, const unsigned char *nonce,
                        const unsigned char *key);

#endif
