/* Sums of powers of (sample - reference) over some of a batch's rows, in float64. */
#include "vectors.h"

enum { TOGETHER = 8, MOST_POWERS = 6 };

/* Several rows for each visit to the sums, so that reading the traces sets the pace. */
INLINE void add_rows(const char *const *rows, int count, int kind, int powers,
                     const double *restrict reference, double *restrict sums, int64_t columns) {
    _Pragma("GCC ivdep") for (int64_t c = 0; c < columns; c++) {
        double added[MOST_POWERS] = {0};
        UNROLL for (int r = 0; r < count; r++) {
            double x = sample_at(rows[r], kind, c) - reference[c], square = x * x,
                   cube = x * square;
            double terms[MOST_POWERS] = {x,          square, cube, square * square, square * cube,
                                         cube * cube};
            UNROLL for (int p = 0; p < powers; p++) added[p] += terms[p];
        }
        UNROLL for (int p = 0; p < powers; p++) sums[p * columns + c] += added[p];
    }
}

INLINE void add_all(const char *traces, int kind, int64_t stride, const int64_t *picked,
                    int64_t count, int powers, const double *reference, double *sums,
                    int64_t columns) {
    for (int64_t done = 0; done < count;) {
        const char *rows[TOGETHER];
        int now = count - done < TOGETHER ? 1 : TOGETHER;
        for (int r = 0; r < now; r++)
            rows[r] = traces + picked[done++] * stride;
        if (now == 1)
            add_rows(rows, 1, kind, powers, reference, sums, columns);
        else
            add_rows(rows, TOGETHER, kind, powers, reference, sums, columns);
    }
}

/* sums is [powers][columns], with 2, 4 or 6 powers. */
void power_sums(const char *traces, int64_t kind, int64_t stride, int64_t columns,
                const int64_t *picked, int64_t count, int64_t powers, const double *reference,
                double *sums) {
#define ADD(n) add_all(traces, KIND, stride, picked, count, n, reference, sums, columns)
    FOR_KIND(kind, powers == 2 ? ADD(2) : powers == 4 ? ADD(4) : ADD(6));
}
