/* leakbench.h for an authenticated cipher in NIST's lightweight format. Under the trigger it only
 * makes the call. Inputs and outputs never overlap, as CRYPTO_NOOVERLAP asks. */
#include <leakbench.h>
#include <leakbench_stop.h>
#include <stdbool.h>

#include <api.h>

#if LB_HAS_TABLE
#include <lwc_crypto_aead.h>
#define ENCRYPT lwc_aead_cipher.encrypt
#define DECRYPT lwc_aead_cipher.decrypt
#else
#include <crypto_aead.h>
#define ENCRYPT crypto_aead_encrypt
#define DECRYPT crypto_aead_decrypt
#endif

_Static_assert(CRYPTO_KEYBYTES == LB_KEY_BYTES && CRYPTO_NPUBBYTES == LB_NONCE_BYTES &&
                   CRYPTO_ABYTES == LB_TAG_BYTES,
               "These flags change the sizes in api.h. Give them in the variant's own TOML file.");

#define LONGEST_MESSAGE 1024 /* DATA_LIMIT in the harness */

static const uint8_t *session_key;
static _Alignas(8) uint8_t output[LONGEST_MESSAGE + LB_TAG_BYTES];
static unsigned long long output_bytes;
static int status;
static bool has_decrypted;

void lb_set_key(const uint8_t *key, size_t bytes) {
    (void)bytes;
    session_key = key;
}

/* Otherwise the call would leak the last trace's output, by overwriting it. */
void lb_prepare(lb_job *job) {
    __builtin_memset(output, 0, job->data_bytes + LB_TAG_BYTES);
    output_bytes = 0;
    status = 0;
    has_decrypted = false;
}

void lb_encrypt(lb_job *job) {
    status = ENCRYPT(output, &output_bytes, job->data, job->data_bytes, job->associated,
                     job->associated_bytes, NULL, job->nonce, session_key);
}

#if LB_HAS_DECRYPT
void lb_decrypt(lb_job *job) {
    has_decrypted = true;
    status = DECRYPT(output, &output_bytes, NULL, job->data, job->data_bytes + LB_TAG_BYTES,
                     job->associated, job->associated_bytes, job->nonce, session_key);
}
#endif

static void finish_encryption(lb_job *job) {
    if (status != 0)
        LB_STOP(LB_CALL_FAILED);
    if (output_bytes != job->data_bytes + LB_TAG_BYTES)
        LB_STOP(LB_WRONG_LENGTH);
    __builtin_memcpy(job->tag, output + job->data_bytes, LB_TAG_BYTES);
}

/* The harness compares job->tag with the given tag, so it reaches the code's own verdict. */
static void finish_decryption(lb_job *job) {
    if (status == 0 && output_bytes != job->data_bytes)
        LB_STOP(LB_WRONG_LENGTH);
    __builtin_memcpy(job->tag, job->data + job->data_bytes, LB_TAG_BYTES);
    job->tag[0] ^= status != 0;
}

void lb_finish(lb_job *job) {
    if (has_decrypted)
        finish_decryption(job);
    else
        finish_encryption(job);
    __builtin_memcpy(job->data, output, job->data_bytes);
}
