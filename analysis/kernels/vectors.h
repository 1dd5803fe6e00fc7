/* Vectors as wide as the instruction set's, and the sample types that the kernels read. */
#ifndef VECTORS_H
#define VECTORS_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));

/* In the order of native_types in samples.py. */
enum { INT8, UINT8, INT16, UINT16, FLOAT32, FLOAT64 };

/* Samples inside other people's files need not be aligned. */
typedef int16_t any_int16 __attribute__((aligned(1)));
typedef uint16_t any_uint16 __attribute__((aligned(1)));
typedef float any_float __attribute__((aligned(1)));
typedef double any_double __attribute__((aligned(1)));

INLINE int32_t integer_at(const char *row, int kind, int64_t column) {
    return kind == INT8    ? ((const int8_t *)row)[column]
           : kind == UINT8 ? ((const uint8_t *)row)[column]
           : kind == INT16 ? ((const any_int16 *)row)[column]
                           : ((const any_uint16 *)row)[column];
}

INLINE double sample_at(const char *row, int kind, int64_t column) {
    return kind == FLOAT32   ? ((const any_float *)row)[column]
           : kind == FLOAT64 ? ((const any_double *)row)[column]
                             : integer_at(row, kind, column);
}

/* Compiles the statement once for each sample type, with KIND as a constant. */
#define CASE_OF_KIND(value, statement)                                                             \
    case value: {                                                                                  \
        enum { KIND = value };                                                                     \
        statement;                                                                                 \
    } break;
#define FOR_KIND(kind, statement)                                                                  \
    switch (kind) {                                                                                \
        CASE_OF_KIND(INT8, statement)                                                              \
        CASE_OF_KIND(UINT8, statement)                                                             \
        CASE_OF_KIND(INT16, statement)                                                             \
        CASE_OF_KIND(UINT16, statement)                                                            \
        CASE_OF_KIND(FLOAT32, statement)                                                           \
        CASE_OF_KIND(FLOAT64, statement)                                                           \
    }

#endif
