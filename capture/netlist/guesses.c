/* How well the toggles that each guess at a key predicts fit some traces. */
#include "guesses.h"
#include "slices.h"
#include "system.h"

typedef int32_t integers __attribute__((vector_size(VECTOR_BYTES)));
typedef float reals __attribute__((vector_size(VECTOR_BYTES)));

/* A number for each lane: that of lane 32 w + b is `at[b][w]`. */
typedef struct {
    reals at[WORD_BITS];
} numbers;

/* Lanes from `count` on get 0. */
static void gather(numbers *gathered, const float *values, int64_t stride, int64_t count) {
    for (int lane = 0; lane < LANES; lane++)
        gathered->at[lane % WORD_BITS][lane / WORD_BITS] = lane < count ? values[lane * stride] : 0;
}

static inline double total(reals x) {
    float sum = 0;
    for (int word = 0; word < WORDS; word++)
        sum += x[word];
    return sum;
}

static void weigh(numbers *power, const tap *taps, const unaligned_lanes *toggles, int64_t count,
                  lanes in_use) {
    integers sums[WORD_BITS] = {0};
    for (int64_t i = 0; i < count; i++) {
        integers toggled = (integers)(toggles[i] & in_use);
        for (int bit = 0; bit < WORD_BITS; bit++)
            sums[bit] += (integers)((lanes)toggled << (WORD_BITS - 1 - bit)) >> (WORD_BITS - 1) &
                         taps[i].weight;
    }
    for (int bit = 0; bit < WORD_BITS; bit++)
        power->at[bit] = __builtin_convertvector(sums[bit], reals);
}

static void add_fit(fit *f, const numbers *power, const numbers *mean, const numbers *observed) {
    reals excesses = {0};
    reals squares = {0};
    reals products = {0};
    for (int bit = 0; bit < WORD_BITS; bit++) {
        reals excess = power->at[bit] - mean->at[bit];
        excesses += excess;
        squares += excess * excess;
        products += excess * observed->at[bit];
    }
    f->excess += total(excesses);
    f->squares += total(squares);
    f->products += total(products);
}

/* Adds to `fits`, which is [bins][guesses]. `toggles` is [guesses][taps], and `observed` is
 * [traces][clocks], with a trace for each of the first lanes. Returns false if memory runs out. */
EXPORTED int fit_guesses(const tap *taps, const bin *bins, int64_t bin_count,
                         const unaligned_lanes *toggles, int64_t guesses, const float *observed,
                         int64_t traces, int64_t clocks, fit *fits) {
    numbers *powers = allocate_aligned(VECTOR_BYTES, guesses * sizeof(numbers));
    if (!powers)
        return false;
    lanes in_use = {0};
    for (int lane = 0; lane < traces; lane++)
        in_use[lane / WORD_BITS] |= UINT32_C(1) << lane % WORD_BITS;
    int64_t tap_count = bins[bin_count - 1].end;
    int64_t first = 0;
    numbers in_clock;
    for (int64_t number = 0; number < bin_count; number++) {
        const bin *b = bins + number;
        if (number == 0 || b->clock != b[-1].clock)
            gather(&in_clock, observed + b->clock, clocks, traces);
        numbers mean = {0};
        for (int64_t guess = 0; guess < guesses; guess++) {
            const unaligned_lanes *own = toggles + guess * tap_count + first;
            weigh(powers + guess, taps + first, own, b->end - first, in_use);
            for (int bit = 0; bit < WORD_BITS; bit++)
                mean.at[bit] += powers[guess].at[bit] * (1.0f / guesses);
        }
        for (int64_t guess = 0; guess < guesses; guess++)
            add_fit(fits + number * guesses + guess, powers + guess, &mean, &in_clock);
        first = b->end;
    }
    free_aligned(powers);
    return true;
}
