/* Key enumeration. Each list holds the values of two key bytes, sorted by a whole-number cost;
 * a call visits every choice of one entry from each list whose costs add up to `level`.
 * AES-128 candidates are checked here, and others handed back. enumeration.py mirrors the job. */
#include "vectors.h"
#ifdef __AES__
#include <immintrin.h>
#endif

enum { BATCH = 2048, WAYS = 8 };
enum { CALL_BACK, FIRST_ROUND_KEY, LAST_ROUND_KEY };

typedef uint64_t half __attribute__((vector_size(16), aligned(1)));
typedef struct {
    half low, high;
} key;

typedef struct {
    int64_t lists, levels, check, limit;
    const key *entries;       /* zero but for their own two bytes */
    const int64_t *starts;    /* [list][levels + 1], into the entries */
    const uint8_t *reachable; /* [list][levels]: whether the lists from here on can cost this */
    const uint8_t *sbox, *plaintext, *ciphertext;
    int64_t (*call_back)(const key *, int64_t); /* the index of the right key, or -1 */
    int64_t tried, stop, found;                 /* shared between threads */
    uint8_t answer[32];
} job;

typedef struct {
    job *job;
    int64_t thread, threads, turn, used;
    key batch[BATCH];
} walker;

static const uint8_t constants[10] = {1, 2, 4, 8, 16, 32, 64, 128, 27, 54};

#ifdef __AES__
/* With all four columns equal ShiftRows does nothing, so AESENCLAST gives the schedule's term. */
INLINE __m128i schedule_term(__m128i round_key, int round) {
    __m128i rotated = _mm_shuffle_epi8(round_key, _mm_set1_epi32(0x0C0F0E0D));
    return _mm_aesenclast_si128(rotated, _mm_set1_epi32(constants[round]));
}

static int64_t check_aes(const job *j, const key *keys, int64_t count) {
    __m128i in = _mm_loadu_si128((const void *)j->plaintext);
    __m128i out = _mm_loadu_si128((const void *)j->ciphertext);
    for (int64_t first = 0; first < count; first += WAYS) {
        __m128i k[WAYS], x[WAYS];
        int backwards = j->check == LAST_ROUND_KEY;
        UNROLL for (int w = 0; w < WAYS; w++) {
            k[w] = (__m128i)keys[first + w].low, x[w] = k[w] ^ (backwards ? out : in);
        }
        if (backwards)
            UNROLL for (int round = 9; round >= 0; round--) UNROLL for (int w = 0; w < WAYS; w++) {
                k[w] ^= _mm_slli_si128(k[w], 4);
                k[w] ^= _mm_srli_si128(schedule_term(k[w], round), 12);
                x[w] = round ? _mm_aesdec_si128(x[w], _mm_aesimc_si128(k[w]))
                             : _mm_aesdeclast_si128(x[w], k[w]);
            }
        else
            UNROLL for (int round = 0; round < 10; round++) UNROLL for (int w = 0; w < WAYS; w++) {
                __m128i term = schedule_term(k[w], round);
                k[w] ^= _mm_slli_si128(k[w], 4);
                k[w] ^= _mm_slli_si128(k[w], 8) ^ term;
                x[w] = round < 9 ? _mm_aesenc_si128(x[w], k[w]) : _mm_aesenclast_si128(x[w], k[w]);
            }
        UNROLL for (int w = 0; w < WAYS; w++) {
            __m128i difference = x[w] ^ (backwards ? in : out);
            if (_mm_testz_si128(difference, difference) && first + w < count)
                return first + w;
        }
    }
    return -1;
}
#else
static void add_schedule_term(uint8_t *k, const uint8_t *sbox, int round) {
    for (int i = 0; i < 4; i++)
        k[i] ^= sbox[k[12 + (i + 1) % 4]] ^ (i ? 0 : constants[round]);
}

static int64_t check_aes(const job *j, const key *keys, int64_t count) {
    for (int64_t index = 0; index < count; index++) {
        uint8_t k[16], x[16], y[16];
        memcpy(k, keys + index, 16);
        for (int round = 9; j->check == LAST_ROUND_KEY && round >= 0; round--) {
            for (int i = 15; i >= 4; i--)
                k[i] ^= k[i - 4];
            add_schedule_term(k, j->sbox, round);
        }
        for (int i = 0; i < 16; i++)
            x[i] = j->plaintext[i] ^ k[i];
        for (int round = 0; round < 10; round++) {
            add_schedule_term(k, j->sbox, round);
            UNROLL for (int i = 0; i < 16; i++) {
                k[i] ^= i < 4 ? 0 : k[i - 4], y[i] = j->sbox[x[5 * i % 16]];
            }
            UNROLL for (int i = 0; i < 16; i++) {
                uint8_t *c = y + (i & 12), pair = y[i] ^ c[(i + 1) % 4];
                uint8_t mixed = c[0] ^ c[1] ^ c[2] ^ c[3] ^ pair << 1 ^ (pair >> 7) * 27;
                x[i] = y[i] ^ k[i] ^ (round < 9 ? mixed : 0);
            }
        }
        if (!memcmp(x, j->ciphertext, 16))
            return index;
    }
    return -1;
}
#endif

static void flush(walker *w) {
    job *j = w->job;
    int64_t hit = j->check ? check_aes(j, w->batch, w->used) : j->call_back(w->batch, w->used);
    int64_t tried = __atomic_add_fetch(&j->tried, hit < 0 ? w->used : hit + 1, __ATOMIC_RELAXED);
    if (hit >= 0)
        memcpy(j->answer, w->batch + hit, 32), j->found = 1;
    if (hit >= 0 || tried >= j->limit)
        __atomic_store_n(&j->stop, 1, __ATOMIC_RELAXED);
    w->used = 0;
}

static void visit(walker *w, int64_t list, int64_t level, key so_far) {
    const job *j = w->job;
    const int64_t *starts = j->starts + list * (j->levels + 1);
    int last = list == j->lists - 1;
    if (last && w->turn++ % w->threads != w->thread)
        return;
    for (int64_t own = last ? level : 0; own <= level; own++) {
        if (!last && !j->reachable[(list + 1) * j->levels + level - own])
            continue;
        for (const key *e = j->entries + starts[own]; e < j->entries + starts[own + 1]; e++) {
            key next = {so_far.low | e->low, so_far.high | e->high};
            if (!last)
                visit(w, list + 1, level - own, next);
            else if (w->batch[w->used++] = next, w->used < BATCH)
                continue;
            else
                flush(w);
            if (__atomic_load_n(&j->stop, __ATOMIC_RELAXED))
                return;
        }
    }
}

void enumerate_level(job *j, int64_t level, int64_t thread, int64_t threads) {
    walker w = {.job = j, .thread = thread, .threads = threads};
    visit(&w, 0, level, (key){0});
    if (w.used && !j->found)
        flush(&w);
}
