/* What the attack from code hands to the gate simulator. Each goes as a row of an array. */
#ifndef GUESSES_H
#define GUESSES_H

#include <stdint.h>

/* A net in one recorded clock, and the power of its toggle. */
typedef struct {
    int32_t clock, net, weight;
} tap;

/* Taps of one clock whose power is added up. They follow the last bin's, and stop before `end`. */
typedef struct {
    int32_t clock, end;
} bin;

/* For one bin and one guess, sums over the traces. A guess's `excess` is its power less the mean
 * over all guesses. */
typedef struct {
    double excess, squares, products;
} fit;

#endif
