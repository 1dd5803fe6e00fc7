/* Single-precision floating point, for one lane, with every mode and flag of FPSCR.
 *
 * Each result is worked out in double precision, and then rounded here. A product of two singles is
 * exact as a double. A quotient or a root is so close that it rounds as the exact one does. A sum
 * that is not exact is made odd, which has the same effect.
 */
#include "execute.h"
#include <math.h>

#define SIGN 0x80000000u

enum {
    /* The bits of a single. */
    INFINITE = 0x7F800000,
    LARGEST = INFINITE - 1,
    QUIET = 0x00400000,
    DEFAULT_NAN = INFINITE | QUIET,
    FRACTION_BITS = 23,
    LOWEST_EXPONENT = -126, /* of a normal number */

    /* Those of FPSCR. */
    INVALID = 1 << 0,
    DIVIDED_BY_ZERO = 1 << 1,
    OVERFLOWED = 1 << 2,
    UNDERFLOWED = 1 << 3,
    INEXACT = 1 << 4,
    INPUT_FLUSHED = 1 << 7,
    ROUNDING_SHIFT = 22,
    FLUSHES_TO_ZERO = 1 << 24,
    USES_DEFAULT_NAN = 1 << 25,
    NZCV_SHIFT = 28,
};
#define FPSCR_BITS 0xF7C0009Fu

enum { TO_NEAREST, UPWARDS, DOWNWARDS, TO_ZERO };

/* N, Z, C and V after a comparison. */
enum { LESS = 0x8, EQUAL = 0x6, GREATER = 0x2, UNORDERED = 0x3 };

static int rounding_of(const uint32_t *fpscr) {
    return *fpscr >> ROUNDING_SHIFT & 3;
}

static bool is_nan(uint32_t bits) {
    return (bits & ~SIGN) > INFINITE;
}

static bool is_signalling(uint32_t bits) {
    return is_nan(bits) && !(bits & QUIET);
}

static double unpack(uint32_t *fpscr, uint32_t bits) {
    bool is_subnormal = (bits & INFINITE) == 0 && (bits & ~SIGN) != 0;
    if (is_subnormal && *fpscr & FLUSHES_TO_ZERO) {
        *fpscr |= INPUT_FLUSHED;
        bits &= SIGN;
    }
    return float_of_bits(bits);
}

static double to_whole_number(double value, int rounding) {
    switch (rounding) {
    case TO_NEAREST:
        return nearbyint(value);
    case UPWARDS:
        return ceil(value);
    case DOWNWARDS:
        return floor(value);
    default:
        return trunc(value);
    }
}

/* The single for a result. A NaN here comes from an operation that has no answer, such as 0 / 0. */
static uint32_t pack(uint32_t *fpscr, double value, int rounding) {
    if (isnan(value)) {
        *fpscr |= INVALID;
        return DEFAULT_NAN;
    }
    if (value == 0 || isinf(value))
        return bits_of_float(value);

    uint32_t sign = value < 0 ? SIGN : 0;
    bool is_tiny = ilogb(value) < LOWEST_EXPONENT;
    if (is_tiny && *fpscr & FLUSHES_TO_ZERO) {
        *fpscr |= UNDERFLOWED;
        return sign;
    }
    int last_place = (is_tiny ? LOWEST_EXPONENT : ilogb(value)) - FRACTION_BITS;
    double rounded = ldexp(to_whole_number(ldexp(value, -last_place), rounding), last_place);
    if (rounded != value)
        *fpscr |= is_tiny ? INEXACT | UNDERFLOWED : INEXACT;
    if (fabs(rounded) <= float_of_bits(LARGEST))
        return sign | bits_of_float(rounded);

    *fpscr |= OVERFLOWED | INEXACT;
    bool rounds_outwards = rounding == TO_NEAREST || rounding == (sign ? DOWNWARDS : UPWARDS);
    return sign | (rounds_outwards ? INFINITE : LARGEST);
}

/* The result of an operation on these operands, which is `value` unless one of them is a NaN. The
 * first signalling NaN wins, and else the first quiet one. */
static uint32_t result_from(uint32_t *fpscr, double value, const uint32_t *operands, int count) {
    int winner = -1;
    for (int i = count - 1; i >= 0; i--)
        if (is_signalling(operands[i]) ||
            (is_nan(operands[i]) && (winner < 0 || !is_signalling(operands[winner]))))
            winner = i;
    if (winner < 0)
        return pack(fpscr, value, rounding_of(fpscr));
    if (is_signalling(operands[winner]))
        *fpscr |= INVALID;
    return *fpscr & USES_DEFAULT_NAN ? DEFAULT_NAN : operands[winner] | QUIET;
}

static double sum_of(const uint32_t *fpscr, double left, double right) {
    double sum = left + right;
    if (sum == 0 && rounding_of(fpscr) == DOWNWARDS)
        return signbit(left) || signbit(right) ? -0.0 : 0.0;
    if (!isfinite(sum))
        return sum;
    double right_in_sum = sum - left;
    double lost = (left - (sum - right_in_sum)) + (right - right_in_sum); /* Knuth's TwoSum */
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    if (lost != 0 && bits % 2 == 0)
        return nextafter(sum, lost > 0 ? INFINITY : -INFINITY);
    return sum;
}

static uint32_t add(uint32_t *fpscr, uint32_t n, uint32_t m, bool subtracts) {
    double right = unpack(fpscr, m);
    double sum = sum_of(fpscr, unpack(fpscr, n), subtracts ? -right : right);
    return result_from(fpscr, sum, (uint32_t[]){n, m}, 2);
}

static uint32_t multiply(uint32_t *fpscr, uint32_t n, uint32_t m) {
    return result_from(fpscr, unpack(fpscr, n) * unpack(fpscr, m), (uint32_t[]){n, m}, 2);
}

static uint32_t fused_multiply_add(uint32_t *fpscr, uint32_t addend, uint32_t n, uint32_t m) {
    double product = unpack(fpscr, n) * unpack(fpscr, m);
    double sum = sum_of(fpscr, unpack(fpscr, addend), product);
    bool is_zero_by_infinity = isnan(product) && !is_nan(n) && !is_nan(m);
    if (is_zero_by_infinity && !is_signalling(addend))
        return pack(fpscr, product, TO_NEAREST);
    return result_from(fpscr, sum, (uint32_t[]){addend, n, m}, 3);
}

static uint32_t divide(uint32_t *fpscr, uint32_t n, uint32_t m) {
    double dividend = unpack(fpscr, n);
    double divisor = unpack(fpscr, m);
    if (divisor == 0 && isfinite(dividend) && dividend != 0)
        *fpscr |= DIVIDED_BY_ZERO;
    return result_from(fpscr, dividend / divisor, (uint32_t[]){n, m}, 2);
}

static void compare(uint32_t *fpscr, const instruction *op, uint32_t n, uint32_t m) {
    double left = unpack(fpscr, n);
    double right = unpack(fpscr, m);
    uint32_t nzcv = UNORDERED;
    if (left < right)
        nzcv = LESS;
    else if (left == right)
        nzcv = EQUAL;
    else if (left > right)
        nzcv = GREATER;
    else if (op->options & SIGNALS || is_signalling(n) || is_signalling(m))
        *fpscr |= INVALID;
    *fpscr = (*fpscr & low_bits(NZCV_SHIFT)) | nzcv << NZCV_SHIFT;
}

/* The integer has `width` bits, of which `amount` are a fraction. */
static uint32_t to_integer(uint32_t *fpscr, const instruction *op, uint32_t m) {
    bool is_signed = op->options & SIGNED;
    double highest = ldexp(1, is_signed ? op->width - 1 : op->width) - 1;
    double lowest = is_signed ? -highest - 1 : 0;
    double value = ldexp(unpack(fpscr, m), op->amount);
    double rounded = to_whole_number(value, op->options & ROUNDS ? rounding_of(fpscr) : TO_ZERO);
    if (isnan(value) || rounded < lowest || rounded > highest) {
        *fpscr |= INVALID;
        return isnan(value) ? 0 : (int64_t)(rounded < lowest ? lowest : highest);
    }
    if (rounded != value)
        *fpscr |= INEXACT;
    return (int64_t)rounded;
}

static uint32_t from_integer(uint32_t *fpscr, const instruction *op, uint32_t m) {
    uint32_t at_top = m << (32 - op->width);
    double value = op->options & SIGNED ? (double)(int32_t)at_top : (double)at_top;
    value = ldexp(value, op->width - 32 - op->amount);
    return pack(fpscr, value, op->options & ROUNDS ? rounding_of(fpscr) : TO_NEAREST);
}

uint64_t floating_result(one_lane at, const instruction *op) {
    uint32_t *fpscr = &REGISTER(at, FPSCR);
    uint32_t n = REGISTER(at, op->n);
    uint32_t m = REGISTER(at, op->m);
    uint32_t addend = REGISTER(at, op->d) ^ (op->options & NEGATES_ADDEND ? SIGN : 0);
    uint32_t product_sign = op->options & SUBTRACTS ? SIGN : 0;
    switch (op->operation) {
    case VMOV_PAIR:
        return (uint64_t)m << 32 | n;
    case VMRS:
        if (op->flags == SETS_FLAGS)
            set_nzcv(at, *fpscr);
        return *fpscr;
    case VMSR:
        *fpscr = m & FPSCR_BITS;
        return 0;
    case VADD:
        return add(fpscr, n, m, op->options & SUBTRACTS);
    case VMUL:
        return multiply(fpscr, n, m) ^ product_sign;
    case VMLA:
        return add(fpscr, addend, multiply(fpscr, n, m) ^ product_sign, false);
    case VFMA:
        return fused_multiply_add(fpscr, addend, n ^ product_sign, m);
    case VDIV:
        return divide(fpscr, n, m);
    case VSQRT:
        return result_from(fpscr, sqrt(unpack(fpscr, m)), &m, 1);
    case VCMP:
        compare(fpscr, op, n, m);
        return 0;
    case VCVT_TO_INTEGER:
        return to_integer(fpscr, op, m);
    default:
        return from_integer(fpscr, op, m);
    }
}
