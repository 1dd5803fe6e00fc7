/* Reading and rounding numbers. */
#include "library.h"
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#define OF_NUMBER(type, name, result)                                                              \
    WEAK type name(type x) {                                                                       \
        return result;                                                                             \
    }

OF_NUMBER(int, abs, x < 0 ? -x : x)
OF_NUMBER(long, labs, x < 0 ? -x : x)
OF_NUMBER(long long, llabs, x < 0 ? -x : x)

/* From 2^52 on, every double is a whole number. */
OF_NUMBER(double, fabs, __builtin_fabs(x))
OF_NUMBER(double, trunc, fabs(x) < 0x1p52 ? __builtin_copysign((double)(long long)x, x) : x)
OF_NUMBER(double, floor, trunc(x) > x ? trunc(x) - 1 : trunc(x))
OF_NUMBER(double, ceil, -floor(-x))
OF_NUMBER(double, round, fabs(x - trunc(x)) >= 0.5 ? trunc(x) + __builtin_copysign(1, x) : trunc(x))
OF_NUMBER(float, fabsf, __builtin_fabsf(x))
OF_NUMBER(float, truncf, (float)trunc(x))
OF_NUMBER(float, floorf, (float)floor(x))
OF_NUMBER(float, ceilf, (float)ceil(x))
OF_NUMBER(float, roundf, (float)round(x))

enum { LARGEST_BASE = 36 };

typedef struct {
    unsigned long magnitude;
    bool is_negative, overflows;
} number;

static int digit_of(char letter) {
    if (isdigit(letter))
        return letter - '0';
    return isalpha(letter) ? tolower(letter) - 'a' + 10 : LARGEST_BASE;
}

static number read_number(const char *text, char **end, int base) {
    const char *next = text;
    while (isspace(*next))
        next++;
    number read = {.is_negative = *next == '-'};
    if (*next == '-' || *next == '+')
        next++;
    bool has_prefix = next[0] == '0' && tolower(next[1]) == 'x' && isxdigit(next[2]);
    if (has_prefix && (base == 0 || base == 16)) {
        next += 2;
        base = 16;
    }
    if (base == 0)
        base = *next == '0' ? 8 : 10;

    const char *first_digit = next;
    for (; digit_of(*next) < base; next++) {
        read.overflows |= __builtin_mul_overflow(read.magnitude, (unsigned)base, &read.magnitude);
        read.overflows |= __builtin_add_overflow(read.magnitude, digit_of(*next), &read.magnitude);
    }
    if (end)
        *end = (char *)(next == first_digit ? text : next);
    return read;
}

WEAK unsigned long strtoul(const char *text, char **end, int base) {
    number read = read_number(text, end, base);
    if (read.overflows) {
        errno = ERANGE;
        return ULONG_MAX;
    }
    return read.is_negative ? -read.magnitude : read.magnitude;
}

WEAK long strtol(const char *text, char **end, int base) {
    number read = read_number(text, end, base);
    if (read.overflows || read.magnitude > (unsigned long)LONG_MAX + read.is_negative) {
        errno = ERANGE;
        return read.is_negative ? LONG_MIN : LONG_MAX;
    }
    return (long)(read.is_negative ? -read.magnitude : read.magnitude);
}

WEAK int atoi(const char *text) {
    return (int)strtol(text, NULL, 10);
}
