/* leakbench.h for a hash in NIST's lightweight format. Its digest is the tag. Under the trigger it
 * only makes the call. */
#include <leakbench.h>
#include <leakbench_stop.h>

#include <api.h>

#if LB_HAS_TABLE
#include <lwc_crypto_hash.h>
#define HASH lwc_hash_ctx.hash
#else
#include <crypto_hash.h>
#define HASH crypto_hash
#endif

_Static_assert(CRYPTO_BYTES == LB_TAG_BYTES,
               "These flags change the size in api.h. Give them in the variant's own TOML file.");

static _Alignas(8) uint8_t digest[LB_TAG_BYTES];
static int status;

void lb_set_key(const uint8_t *key, size_t bytes) {
    (void)key, (void)bytes;
}

/* Otherwise the call would leak the last trace's digest, by overwriting it. */
void lb_prepare(lb_job *job) {
    (void)job;
    __builtin_memset(digest, 0, sizeof digest);
}

void lb_encrypt(lb_job *job) {
    status = HASH(digest, job->data, job->data_bytes);
}

void lb_finish(lb_job *job) {
    if (status != 0)
        LB_STOP(LB_CALL_FAILED);
    __builtin_memcpy(job->tag, digest, sizeof digest);
}
