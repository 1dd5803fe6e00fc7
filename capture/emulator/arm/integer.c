/* The rarer operations on whole numbers, for one lane: long products, division and the DSP set. */
#include "execute.h"

static bool has(const instruction *op, uint32_t option) {
    return op->options & option;
}

/* Piece number `place` of a word that is cut into pieces of `width` bits. */
static int64_t piece(uint32_t word, int width, int place, bool is_signed) {
    uint32_t at_top = word << (32 - width * (place + 1));
    if (is_signed)
        return (int32_t)at_top >> (32 - width);
    return at_top >> (32 - width);
}

static int64_t signed_half(uint32_t word, bool top) {
    return piece(word, 16, top, true);
}

static int64_t whole(uint32_t word, bool is_signed) {
    return piece(word, 32, 0, is_signed);
}

static int64_t clamp(int64_t value, int width, bool is_signed) {
    int64_t highest = ((int64_t)1 << (is_signed ? width - 1 : width)) - 1;
    int64_t lowest = is_signed ? -highest - 1 : 0;
    if (value > highest)
        return highest;
    return value < lowest ? lowest : value;
}

/* The same, and Q is set if the value did not fit. */
static int64_t saturate(one_lane at, int64_t value, int width, bool is_signed) {
    int64_t clamped = clamp(value, width, is_signed);
    if (clamped != value)
        REGISTER(at, FLAG_Q) = 1u << 31;
    return clamped;
}

/* Adds a product to d and d2, or else to a. A sum that overflows a word sets Q, and wraps. */
static uint64_t accumulate(one_lane at, const instruction *op, int64_t product) {
    if (has(op, ACCUMULATES))
        return ((uint64_t)REGISTER(at, op->d2) << 32 | REGISTER(at, op->d)) + product;
    int64_t sum = product + (int32_t)REGISTER(at, op->a);
    saturate(at, sum, 32, true);
    return sum;
}

static uint64_t multiply_long(one_lane at, const instruction *op, uint32_t n, uint32_t m) {
    uint64_t product = (uint64_t)whole(n, has(op, SIGNED)) * (uint64_t)whole(m, has(op, SIGNED));
    return has(op, ACCUMULATES) ? accumulate(at, op, product) : product;
}

static uint64_t multiply_dual(one_lane at, const instruction *op, uint32_t n, uint32_t m) {
    bool exchanges = has(op, TOP_OF_M);
    int64_t low = signed_half(n, false) * signed_half(m, exchanges);
    int64_t high = signed_half(n, true) * signed_half(m, !exchanges);
    return accumulate(at, op, has(op, SUBTRACTS) ? low - high : low + high);
}

static uint32_t multiply_top_word(one_lane at, const instruction *op, uint32_t n, uint32_t m) {
    uint64_t product = whole(n, true) * whole(m, true);
    uint64_t sum =
        ((uint64_t)REGISTER(at, op->a) << 32) + (has(op, SUBTRACTS) ? -product : product);
    if (has(op, ROUNDS))
        sum += 1u << 31;
    return sum >> 32;
}

static uint32_t sum_of_distances(uint32_t n, uint32_t m) {
    uint32_t sum = 0;
    for (int place = 0; place < 4; place++)
        sum += llabs(piece(n, 8, place, false) - piece(m, 8, place, false));
    return sum;
}

static uint32_t saturate_word(one_lane at, const instruction *op, uint32_t m) {
    int32_t shifted = op->shift == ASR ? (int32_t)m >> op->amount : (int32_t)(m << op->amount);
    return saturate(at, shifted, op->width, has(op, SIGNED));
}

static uint32_t saturate_halves(one_lane at, const instruction *op, uint32_t m) {
    uint16_t low = saturate(at, signed_half(m, false), op->width, has(op, SIGNED));
    uint16_t high = saturate(at, signed_half(m, true), op->width, has(op, SIGNED));
    return (uint32_t)high << 16 | low;
}

static uint32_t saturating_add(one_lane at, const instruction *op, uint32_t n, uint32_t m) {
    int64_t addend = whole(n, true);
    if (has(op, DOUBLES))
        addend = saturate(at, 2 * addend, 32, true);
    return saturate(at, whole(m, true) + (has(op, SUBTRACTS) ? -addend : addend), 32, true);
}

/* Adds or subtracts piece by piece. With m's halves exchanged, the lower half does the opposite. */
static uint32_t parallel(one_lane at, const instruction *op, uint32_t n, uint32_t m) {
    int width = op->width;
    bool is_signed = has(op, SIGNED);
    bool exchanges = has(op, TOP_OF_M);
    uint32_t result = 0;
    uint32_t ge_flags = 0;
    for (int place = 0; place < 32 / width; place++) {
        bool subtracts = has(op, SUBTRACTS) != (exchanges && place == 0);
        int64_t left = piece(n, width, place, is_signed);
        int64_t right = piece(m, width, exchanges ? 1 - place : place, is_signed);
        int64_t sum = subtracts ? left - right : left + right;

        bool is_ge = is_signed || subtracts ? sum >= 0 : sum > low_bits(width);
        if (is_ge)
            ge_flags |= low_bits(width / 8) << (place * width / 8);
        if (has(op, SATURATES))
            sum = clamp(sum, width, is_signed);
        if (has(op, HALVES))
            sum >>= 1;
        result |= ((uint32_t)sum & low_bits(width)) << (place * width);
    }
    if (!has(op, SATURATES | HALVES))
        REGISTER(at, FLAGS_GE) = ge_flags;
    return result;
}

static uint32_t select_bytes(uint32_t ge_flags, uint32_t n, uint32_t m) {
    uint32_t from_n = 0;
    for (int place = 0; place < 4; place++)
        if (ge_flags >> place & 1)
            from_n |= 0xFFu << 8 * place;
    return (n & from_n) | (m & ~from_n);
}

static uint32_t extend_two_bytes(const instruction *op, uint32_t n, uint32_t m) {
    uint32_t rotated = m >> op->amount | m << (-op->amount & 31);
    uint16_t low = n + piece(rotated, 8, 0, has(op, SIGNED));
    uint16_t high = (n >> 16) + piece(rotated, 8, 2, has(op, SIGNED));
    return (uint32_t)high << 16 | low;
}

uint64_t integer_result(one_lane at, const instruction *op) {
    uint32_t n = REGISTER(at, op->n);
    uint32_t m = REGISTER(at, op->m);
    switch (op->operation) {
    case CLZ:
        return m == 0 ? 32 : __builtin_clz(m);
    case DIVIDE:
        return m == 0 ? 0 : whole(n, has(op, SIGNED)) / whole(m, has(op, SIGNED));
    case MULTIPLY_LONG:
        return multiply_long(at, op, n, m);
    case UMAAL:
        return (uint64_t)n * m + REGISTER(at, op->d) + REGISTER(at, op->d2);
    case MULTIPLY_HALVES:
        return accumulate(at, op,
                          signed_half(n, has(op, TOP_OF_N)) * signed_half(m, has(op, TOP_OF_M)));
    case MULTIPLY_DUAL:
        return multiply_dual(at, op, n, m);
    case MULTIPLY_WORD_BY_HALF:
        return accumulate(at, op, whole(n, true) * signed_half(m, has(op, TOP_OF_M)) >> 16);
    case MULTIPLY_TOP_WORD:
        return multiply_top_word(at, op, n, m);
    case USAD8:
        return REGISTER(at, op->a) + sum_of_distances(n, m);
    case SATURATE:
        return saturate_word(at, op, m);
    case SATURATE16:
        return saturate_halves(at, op, m);
    case SATURATING_ADD:
        return saturating_add(at, op, n, m);
    case PARALLEL:
        return parallel(at, op, n, m);
    case SEL:
        return select_bytes(REGISTER(at, FLAGS_GE), n, m);
    default:
        return extend_two_bytes(op, n, m);
    }
}

/* The divider stops early. Arm gives only the range, 2 to 12 cycles, so this is an estimate by the
 * length of the quotient. */
int division_cycles(one_lane at, const instruction *op) {
    uint32_t dividend = llabs(whole(REGISTER(at, op->n), has(op, SIGNED)));
    uint32_t divisor = llabs(whole(REGISTER(at, op->m), has(op, SIGNED)));
    /* Setting bit 0 avoids counting the leading zeros of 0, which is undefined. */
    int extra_bits = __builtin_clz(divisor | 1) - __builtin_clz(dividend | 1);
    if (extra_bits < 0)
        return 2;
    return 4 + (extra_bits + 1) / 4;
}
