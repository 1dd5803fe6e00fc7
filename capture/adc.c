/* Noise and quantisation for the simulated benches. The noise is a function of
 * (seed, trace, sample), so it does not depend on how a capture is split up. */
#include <stdint.h>

static inline uint64_t mix(uint64_t x) { /* the SplitMix64 finaliser */
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9u;
    x = (x ^ x >> 27) * 0x94D049BB133111EBu;
    return x ^ x >> 31;
}

enum { CHUNK = 256 };

/* Each of the power's cycles gives `repeat` samples; normal has 65,536 Gaussian quantiles. */
void digitise(const float *power, int64_t traces, int64_t cycles, int64_t repeat, int64_t seed,
              int64_t first, const float *normal, double sigma, double gain, double zero,
              int64_t top, int16_t *codes) {
    const uint64_t golden = 0x9E3779B97F4A7C15u;
    const float spread = sigma * gain, scale = gain, offset = zero + 0.5, highest = top;
    int64_t samples = cycles * repeat;
    for (int64_t trace = 0; trace < traces; trace++, power += cycles, codes += samples) {
        uint64_t stream = mix(mix(seed + golden) + (first + trace) * golden);
        for (int64_t start = 0; start < samples; start += CHUNK) {
            int count = samples - start < CHUNK ? samples - start : CHUNK;
            union {
                uint64_t words[CHUNK / 4];
                uint16_t picks[CHUNK];
            } random;
            float held[CHUNK];
            for (int i = 0; i < CHUNK / 4; i++)
                random.words[i] = mix(stream + (start / 4 + i) * golden);
            const float *level = power + start;
            if (repeat > 1) {
                for (int i = 0; i < count; i++)
                    held[i] = power[(start + i) / repeat];
                level = held;
            }
            for (int i = 0; i < count; i++) {
                float code = level[i] * scale + offset + spread * normal[random.picks[i]];
                code = code < 0 ? 0 : code;
                codes[start + i] = (int16_t)(code > highest ? highest : code);
            }
        }
    }
}
