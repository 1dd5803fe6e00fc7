/* The moments of a Hamming-distance model's own predictions, which need no traces. */
#include "classes.h"

typedef int16_t shorts __attribute__((vector_size(4 * LANES), aligned(2)));

/* Adds up h and h^2 for each guess, where h = weight(shifted[class][guess] ^ other) - 4. */
void distance_moments(const shorts *shifted, const uint8_t *classes, const uint8_t *others,
                      const int64_t *ends, int64_t segments, double *out) {
    enum { VECTORS = 256 / TILE };
    for (int64_t segment = 0, r = 0; segment < segments; segment++, out += 512)
        while (r < ends[segment]) {
            shorts sums[VECTORS] = {0}, squares[VECTORS] = {0};
            for (int64_t stop = r + 2000; r < stop && r < ends[segment]; r++)
                UNROLL for (int i = 0; i < VECTORS; i++) {
                    shorts v = shifted[VECTORS * classes[r] + i] ^ (int16_t)others[r];
                    v -= v >> 1 & 0x55;
                    v = (v & 0x33) + (v >> 2 & 0x33);
                    v = ((v + (v >> 4)) & 15) - 4;
                    sums[i] += v, squares[i] += v * v;
                }
            for (int g = 0; g < 256; g++)
                out[g] += sums[g / TILE][g % TILE], out[256 + g] += squares[g / TILE][g % TILE];
        }
}
