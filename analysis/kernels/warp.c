/* Elastic alignment by Viterbi's algorithm. The state is a trace's offset from the reference; it
 * holds for free, and jumps from the best state at a price, as a random delay makes it do. */
#include "vectors.h"

/* Floats that are not negative order as integers do, whose minimum vectorises. */
typedef int32_t alias __attribute__((may_alias));

/* One sample on for every state. A miss costs at most 8, so a glitch cannot derail the path. */
__attribute__((noinline)) static int32_t advance(float *restrict cost, uint8_t *restrict jumped,
                                                 const float *restrict values, int states,
                                                 int leader, float expected, float weight,
                                                 float price, float per_step) {
    float base = cost[leader];
    int32_t least = INT32_MAX;
    for (int d = 0; d < states; d++) {
        float stay = cost[d] - base, move = price + per_step * abs(d - leader);
        float miss = (values[d] - expected) * (values[d] - expected) * weight;
        jumped[d] = move < stay;
        cost[d] = (move < stay ? move : stay) + (miss < 8 ? miss : 8);
    }
    for (int d = 0; d < states; d++)
        least = ((const alias *)cost)[d] < least ? ((const alias *)cost)[d] : least;
    return least;
}

/* Each trace has samples + states - 1 values, so that reference sample j under state d meets
 * value j + d. Writes the chosen d for each j. Returns 0 without memory. */
int warp(const float *traces, int64_t count, int64_t samples, int64_t states,
         const float *reference, const float *weights, double jump, double slope, int32_t *path) {
    float *cost = malloc(4 * states), price = jump, per_step = slope;
    uint8_t *jumped = malloc(samples * states);
    int32_t *leaders = malloc(4 * samples);
    int ready = cost && jumped && leaders;
    for (; ready && count--; traces += samples + states - 1, path += samples) {
        int32_t leader = states / 2;
        for (int d = 0; d < states; d++)
            cost[d] = per_step * abs(d - leader);
        for (int64_t j = 0; j < samples; j++) {
            int32_t least = advance(cost, jumped + j * states, traces + j, states, leader,
                                    reference[j], weights[j], price, per_step);
            leaders[j] = leader;
            if (((const alias *)cost)[leader] != least)
                for (leader = 0; ((const alias *)cost)[leader] != least;)
                    leader++;
        }
        for (int64_t j = samples; j--;) {
            path[j] = leader;
            leader = jumped[j * states + leader] ? leaders[j] : leader;
        }
    }
    free(cost), free(jumped), free(leaders);
    return ready;
}
