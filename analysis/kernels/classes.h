/* The job that the kernels on class sums share. classes.py mirrors it. */
#ifndef CLASSES_H
#define CLASSES_H

#include "vectors.h"
#include <math.h>

enum { TILE = 2 * LANES };

typedef struct {
    const char *traces;
    int64_t kind, stride, columns;
    const double *reference; /* subtracted from each column; whole numbers for integer traces */
    double scale;            /* then applied to float traces, to keep them in float32's range */
    int64_t rows, targets;
    const uint8_t *classes; /* [target][row] */
    const uint8_t *others;  /* [target][row]: their bits sign BITS planes of sums; or null */
    const float *spectra;   /* [target][plane][256]; null keeps the sums by class */
    const int64_t *ends;    /* the row at which each segment ends */
    int64_t segments, rows_before;
    const double *guess_sums; /* [segment][target][256], of the model so far; null: no scoring */
    double *sums;             /* [tile][target][256][TILE] */
    double *totals;           /* [tile][2][TILE]: of the samples, and of their squares */
} job;

/* Each column's mean, and the factor that turns a covariance sum into a correlation but for the
 * model's own spread. Constant columns and padding get 0. */
static inline void standardise(const double *totals, double count, int64_t live, double *mean,
                               double *factor) {
    for (int i = 0; i < TILE; i++) {
        mean[i] = totals[i] / count;
        double spread = totals[TILE + i] - totals[i] * mean[i];
        factor[i] = i < live && spread > 1e-6 * totals[TILE + i] ? 1 / sqrt(spread) : 0;
    }
}

#endif
