/* Noise and quantisation for the simulated benches.
 *
 * The noise is a function of (seed, trace, sample), so it does not depend on how a capture is split
 * up. Each trace has its own SplitMix64 sequence. Every 16 bits of it pick one sample's noise from
 * a table of Gaussian quantiles.
 */
#include "adc.h"

#define GOLDEN_GAMMA 0x9E3779B97F4A7C15u /* SplitMix64's step: 2^64 over the golden ratio */

enum {
    PICKS_PER_WORD = sizeof(uint64_t) / sizeof(uint16_t),
    CHUNK = 256, /* samples handled at once: enough to vectorise, and few enough for the stack */
};

/* The random bits of one chunk: drawn as words, and used as places in the table. */
typedef union {
    uint64_t words[CHUNK / PICKS_PER_WORD];
    uint16_t picks[CHUNK];
} random_chunk;

/* The SplitMix64 finaliser. */
static inline uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9u;
    x = (x ^ x >> 27) * 0x94D049BB133111EBu;
    return x ^ x >> 31;
}

static inline void draw_chunk(random_chunk *random, uint64_t trace_seed, int64_t first_word) {
    for (int i = 0; i < CHUNK / PICKS_PER_WORD; i++)
        random->words[i] = mix(trace_seed + (first_word + i) * GOLDEN_GAMMA);
}

static inline float clip(float code, float highest) {
    code = code < 0 ? 0 : code;
    return code > highest ? highest : code;
}

void digitise_part(const adc *settings, int64_t trace, int64_t first_cycle, int64_t cycles,
                   const float *power, int16_t *trace_codes) {
    const float *quantiles = settings->quantiles;
    const float scale = settings->gain;
    const float spread = settings->sigma * settings->gain;
    const float offset = settings->zero + 0.5; /* the half makes the cast to an integer round */
    const float highest = settings->top;
    const int64_t samples_per_cycle = settings->samples_per_cycle;
    const int64_t first_sample = first_cycle * samples_per_cycle;
    const int64_t stop = first_sample + cycles * samples_per_cycle;
    const uint64_t trace_seed = mix(mix(settings->seed + GOLDEN_GAMMA) + trace * GOLDEN_GAMMA);

    for (int64_t start = first_sample; start < stop;) {
        random_chunk random;
        draw_chunk(&random, trace_seed, start / PICKS_PER_WORD);
        int used_picks = start % PICKS_PER_WORD; /* by the samples before these */
        const uint16_t *picks = random.picks + used_picks;
        int count = stop - start < CHUNK - used_picks ? stop - start : CHUNK - used_picks;

        float held[CHUNK]; /* each cycle's power, once for each of its samples */
        const float *levels = held;
        if (samples_per_cycle == 1) {
            levels = power + (start - first_sample);
        } else {
            for (int i = 0; i < count; i++)
                held[i] = power[(start - first_sample + i) / samples_per_cycle];
        }
        for (int i = 0; i < count; i++) {
            float code = levels[i] * scale + offset + spread * quantiles[picks[i]];
            trace_codes[start + i] = (int16_t)clip(code, highest);
        }
        start += count;
    }
}

/* `power` is [traces][cycles], and `codes` is [traces][cycles * samples_per_cycle]. */
void digitise(const adc *settings, int64_t first_trace, int64_t traces, int64_t cycles,
              const float *power, int16_t *codes) {
    const int64_t samples = cycles * settings->samples_per_cycle;
    for (int64_t row = 0; row < traces; row++)
        digitise_part(settings, first_trace + row, 0, cycles, power + row * cycles,
                      codes + row * samples);
}
