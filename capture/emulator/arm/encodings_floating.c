/* The encodings of FPv4-SP, but for its conversions to and from half precision.
 *
 * A single's number has its lowest bit apart from the others, under the capital of its letter.
 */
#include "encodings.h"

enum { SINGLES = 32 };

static uint8_t single_in(const decoding *in, char upper_bits, char lowest_bit) {
    return S0 + 2 * field(in, upper_bits) + field(in, lowest_bit);
}

static bool singles(const decoding *in) {
    instruction *op = in->op;
    if (has_field(in, 'D'))
        op->d = single_in(in, 'd', 'D');
    if (has_field(in, 'N'))
        op->n = single_in(in, 'n', 'N');
    if (has_field(in, 'M'))
        op->m = single_in(in, 'm', 'M');
    if (field(in, 'B'))
        op->options |= SUBTRACTS;
    return op->d != PC && op->m != PC;
}

/* The eight bits are a sign, an exponent from -3 to 4, and a fraction. */
static bool move_constant(const decoding *in) {
    uint32_t code = in->op->immediate;
    uint32_t exponent_top = code & 0x40 ? 0x3E000000 : 0x40000000;
    in->op->immediate = (code & 0x80) << 24 | exponent_top | (code & 0x3F) << 19;
    return singles(in);
}

/* VABS and VNEG are logic on the sign bit. */
static bool change_sign(const decoding *in) {
    instruction *op = in->op;
    singles(in);
    op->n = op->m;
    op->m = IMMEDIATE;
    op->immediate = 1u << 31;
    op->operand_a = NO_REGISTER;
    op->operand_b = op->n;
    return true;
}

static bool move_pair(const decoding *in) {
    instruction *op = in->op;
    uint8_t first = single_in(in, 'm', 'M');
    uint8_t low = field(in, 'l');
    uint8_t high = field(in, 'k');
    bool to_core = field(in, 'L');
    op->d = to_core ? low : first;
    op->d2 = to_core ? high : first + 1;
    op->n = to_core ? first : low;
    op->m = to_core ? first + 1 : high;
    return first + 1 < S0 + SINGLES && low != PC && high != PC && op->d != op->d2;
}

static bool read_status(const decoding *in) {
    if (in->op->d == PC) { /* which stands for the flags */
        in->op->d = NO_REGISTER;
        in->op->flags = SETS_FLAGS;
    }
    return true;
}

static bool compare(const decoding *in) {
    instruction *op = in->op;
    singles(in);
    op->n = op->d;
    op->d = NO_REGISTER;
    if (field(in, 'E'))
        op->options |= SIGNALS;
    return true;
}

static bool convert(const decoding *in) {
    instruction *op = in->op;
    op->width = 32;
    if (field(in, 's'))
        op->options |= SIGNED;
    if (has_field(in, 'z') && !field(in, 'z'))
        op->options |= ROUNDS;
    return singles(in);
}

/* Fixed point, in place. The amount becomes the bits of the fraction. */
static bool convert_fixed(const decoding *in) {
    instruction *op = in->op;
    singles(in);
    uint32_t whole_bits = 2 * field(in, 'k') + field(in, 'K');
    op->m = op->d;
    op->width = field(in, 'z') ? 32 : 16;
    op->amount = op->width - whole_bits;
    if (!field(in, 'U'))
        op->options |= SIGNED;
    return whole_bits <= op->width;
}

/* Lists `count` singles from the instruction's own. A double is two of them. */
static bool list_singles(const decoding *in, uint32_t count) {
    instruction *op = in->op;
    bool is_double = field(in, 'z');
    uint32_t first = single_in(in, 'v', 'V');
    if (count == 0 || first + count > S0 + SINGLES || (is_double && (field(in, 'V') || count % 2)))
        return false;
    op->operation = field(in, 'L') ? LOAD : STORE;
    while (op->transfers < count)
        op->moved[op->transfers++] = first++;
    return true;
}

static bool one_register(const decoding *in) {
    instruction *op = in->op;
    op->width = 32;
    op->options |= MUST_BE_ALIGNED;
    index_by(in, 4 * op->immediate);
    return list_singles(in, field(in, 'z') ? 2 : 1) && (op->n != PC || op->operation == LOAD);
}

static bool block(const decoding *in) {
    instruction *op = in->op;
    if (!list_singles(in, field(in, 'k')))
        return false;
    bool goes_down = op->options & SUBTRACTS;
    index_block(op, goes_down, goes_down || field(in, 'W'));
    return op->n != PC;
}

#define DOES(name) .operation = name
#define ACCUMULATE(name) .operation = name, .kind = KIND_MULTIPLY, .cycles = 3
#define ITERATE(name) .operation = name, .kind = KIND_DIVIDE, .cycles = 14

// clang-format off
const encoding FLOATING_ENCODINGS[] = {
    {"111011100 D 00 nnnn dddd 1010 NBM 0 mmmm",   singles,       {ACCUMULATE(VMLA)}},
    {"111011100 D 01 nnnn dddd 1010 NBM 0 mmmm",   singles,       {ACCUMULATE(VMLA), .options = NEGATES_ADDEND}},
    {"111011101 D 10 nnnn dddd 1010 NBM 0 mmmm",   singles,       {ACCUMULATE(VFMA)}},
    {"111011101 D 01 nnnn dddd 1010 NBM 0 mmmm",   singles,       {ACCUMULATE(VFMA), .options = NEGATES_ADDEND}},
    {"111011100 D 10 nnnn dddd 1010 NBM 0 mmmm",   singles,       {DOES(VMUL), .kind = KIND_MULTIPLY}},
    {"111011100 D 11 nnnn dddd 1010 NBM 0 mmmm",   singles,       {DOES(VADD)}},
    {"111011101 D 00 nnnn dddd 1010 N0M 0 mmmm",   singles,       {ITERATE(VDIV)}},
    {"111011101 D 11 0001 dddd 1010 11M 0 mmmm",   singles,       {ITERATE(VSQRT)}},
    {"111011101 D 11 iiii dddd 1010 0000 iiii",    move_constant, {DOES(ORR)}},
    {"111011101 D 11 0000 dddd 1010 01M 0 mmmm",   singles,       {DOES(ORR)}},
    {"111011101 D 11 0000 dddd 1010 11M 0 mmmm",   change_sign,   {DOES(BIC)}},
    {"111011101 D 11 0001 dddd 1010 01M 0 mmmm",   change_sign,   {DOES(EOR)}},
    {"111011101 D 11 0100 dddd 1010 E1M 0 mmmm",   compare,       {DOES(VCMP)}},
    {"111011101 D 11 0101 dddd 1010 E10 0 0000",   compare,       {DOES(VCMP)}},
    {"111011101 D 11 1000 dddd 1010 s1M 0 mmmm",   convert,       {DOES(VCVT_FROM_INTEGER), .options = ROUNDS}},
    {"111011101 D 11 110s dddd 1010 z1M 0 mmmm",   convert,       {DOES(VCVT_TO_INTEGER)}},
    {"111011101 D 11 101U dddd 1010 z1K 0 kkkk",   convert_fixed, {DOES(VCVT_FROM_INTEGER)}},
    {"111011101 D 11 111U dddd 1010 z1K 0 kkkk",   convert_fixed, {DOES(VCVT_TO_INTEGER)}},

    {"111011100000 dddd mmmm 1010 D 001 0000",     singles,       {DOES(ORR)}},
    {"111011100001 mmmm dddd 1010 M 001 0000",     singles,       {DOES(ORR)}},
    {"1110111000 D 0 dddd mmmm 1011 0001 0000",    singles,       {DOES(ORR)}},
    {"1110111000 M 1 mmmm dddd 1011 0001 0000",    singles,       {DOES(ORR)}},
    {"11101100010 L kkkk llll 1010 00 M 1 mmmm",   move_pair,     {DOES(VMOV_PAIR), .cycles = 2}},
    {"11101100010 L kkkk llll 1011 0001 mmmm",     move_pair,     {DOES(VMOV_PAIR), .cycles = 2}},
    {"1110111011110001 dddd 1010 0001 0000",       read_status,   {DOES(VMRS)}},
    {"1110111011100001 mmmm 1010 0001 0000",       singles,       {DOES(VMSR)}},

    {"11101101 U V 0 L nnnn vvvv 101 z iiiiiiii",  one_register,  {0}},
    {"111011001 V W L nnnn vvvv 101 z kkkkkkkk",   block,         {0}},
    {"111011010 V 1 L nnnn vvvv 101 z kkkkkkkk",   block,         {.options = SUBTRACTS}},
    {0},
};
// clang-format on
