/* From finished class sums to one figure for each target and column. */
#include "classes.h"

/* For each target and column: the strongest correlation, whose guess it is, and the runner-up.
 * guess_factors is 1 / the root of each guess's spread. Outputs are [target][padded column]. */
void leaders(const job *j, int64_t first_tile, int64_t stop_tile, const double *guess_factors,
             int64_t padded, float *restrict best, int32_t *restrict guess, float *restrict next) {
    for (int64_t tile = first_tile; tile < stop_tile; tile++) {
        double mean[TILE], factor[TILE];
        standardise(j->totals + tile * 2 * TILE, j->rows_before, j->columns - tile * TILE, mean,
                    factor);
        for (int64_t t = 0; t < j->targets; t++) {
            const double *sums = j->sums + (tile * j->targets + t) * 256 * TILE;
            int64_t at = t * padded + tile * TILE;
            for (int g = 0; g < 256; g++, sums += TILE) {
                double total = j->guess_sums[256 * t + g], own = guess_factors[256 * t + g];
                _Pragma("GCC unroll 1") for (int i = 0; i < TILE; i++) {
                    float r = (sums[i] - total * mean[i]) * factor[i] * own, top = best[at + i];
                    float size = fabsf(r), lead = fabsf(top), loser = size > lead ? lead : size;
                    next[at + i] = loser > next[at + i] ? loser : next[at + i];
                    guess[at + i] = size > lead ? g : guess[at + i];
                    best[at + i] = size > lead ? r : top;
                }
            }
        }
    }
}

/* The sum over classes of (class sum)^2 * weight, as [target][padded column]. */
void explained(const job *j, int64_t first_tile, int64_t stop_tile, const double *weights,
               int64_t padded, double *restrict out) {
    for (int64_t tile = first_tile; tile < stop_tile; tile++)
        for (int64_t t = 0; t < j->targets; t++) {
            const double *sums = j->sums + (tile * j->targets + t) * 256 * TILE;
            for (int c = 0; c < 256; c++, sums += TILE)
                for (int i = 0; i < TILE; i++)
                    out[t * padded + tile * TILE + i] += sums[i] * sums[i] * weights[256 * t + c];
        }
}
