/* The loads and stores that ARMv7E-M adds, and the addressing that all transfers share. */
#include "encodings.h"

bool register_list(const decoding *in) {
    instruction *op = in->op;
    uint32_t list = field(in, 'r');
    for (int number = 0; number <= PC; number++)
        if (list >> number & 1)
            op->moved[op->transfers++] = number;
    return op->transfers > 0;
}

void index_block(instruction *op, bool goes_down, bool writes_back) {
    uint32_t bytes = 4 * op->transfers;
    op->width = 32;
    op->options |= MUST_BE_ALIGNED;
    op->m = NO_REGISTER;
    op->immediate = goes_down ? -bytes : 0;
    if (writes_back) {
        op->d = op->n;
        op->write_back = goes_down ? -bytes : bytes;
    }
}

void index_by(const decoding *in, uint32_t offset) {
    instruction *op = in->op;
    bool is_before = !has_field(in, 'P') || field(in, 'P');
    bool goes_up = !has_field(in, 'U') || field(in, 'U');
    uint32_t signed_offset = goes_up ? offset : -offset;
    op->m = IMMEDIATE;
    op->immediate = offset_from_base(in, is_before ? signed_offset : 0);
    op->operand_b = IMMEDIATE;
    op->bus_constant = is_before ? offset : 0;
    if (field(in, 'W')) {
        op->d = op->n;
        op->write_back = signed_offset;
    }
}

static bool moves(const instruction *op, int number) {
    return memchr(op->moved, number, op->transfers) != NULL;
}

/* Only a load may use the PC as its base. No transfer may write back a base that it moves. */
static bool has_usable_base(const instruction *op) {
    bool writes_back = op->d == op->n;
    if (op->n == PC)
        return op->operation == LOAD && !writes_back;
    return !writes_back || !moves(op, op->n);
}

static void set_direction(const decoding *in) {
    in->op->operation = field(in, 'L') ? LOAD : STORE;
}

static bool block(const decoding *in) {
    instruction *op = in->op;
    set_direction(in);
    register_list(in);
    index_block(op, op->options & SUBTRACTS, field(in, 'W'));
    bool has_bad_pc = moves(op, PC) && (op->operation == STORE || moves(op, LR));
    bool is_usable_list = op->transfers > 0 && !moves(op, SP) && !has_bad_pc;
    return is_usable_list && op->n != PC && has_usable_base(op);
}

static bool pair(const decoding *in) {
    instruction *op = in->op;
    set_direction(in);
    index_by(in, 4 * op->immediate);
    bool loads_twice = op->operation == LOAD && op->moved[0] == op->moved[1];
    return !moves(op, PC) && !loads_twice && has_usable_base(op);
}

static bool exclusive(const decoding *in) {
    instruction *op = in->op;
    op->options |= EXCLUSIVELY | MUST_BE_ALIGNED;
    index_by(in, 4 * op->immediate);
    bool has_bad_status = op->d == PC || op->d == op->n || moves(op, op->d);
    return op->n != PC && !moves(op, PC) && !has_bad_status;
}

static bool single(const decoding *in) {
    instruction *op = in->op;
    set_direction(in);
    op->width = 8 << field(in, 'z');
    if (field(in, 's'))
        op->options |= SIGNED;
    if (op->m == IMMEDIATE)
        index_by(in, op->immediate);

    bool can_be_signed = op->operation == LOAD && op->width < 32;
    if (op->width > 32 || (op->options & SIGNED && !can_be_signed))
        return false;
    if (op->m == PC || !has_usable_base(op))
        return false;
    if (!moves(op, PC))
        return true;
    if (op->operation == STORE)
        return false;
    if (op->width == 32)
        return true;

    /* A narrow load into the PC is a hint to preload, which this core has no cache for. */
    op->operation = NOTHING;
    op->transfers = 0;
    op->operand_a = NO_REGISTER;
    op->operand_b = NO_REGISTER;
    return op->d == NO_REGISTER;
}

static bool literal(const decoding *in) {
    in->op->n = PC;
    return single(in);
}

// clang-format off
const encoding TRANSFER_ENCODINGS[] = {
    {"1110100010 W L nnnn rrrrrrrrrrrrrrrr",       block,     {0}},
    {"1110100100 W L nnnn rrrrrrrrrrrrrrrr",       block,     {.options = SUBTRACTS}},

    {"111010000100 nnnn tttt dddd iiiiiiii",       exclusive, {.operation = STORE, .width = 32}},
    {"111010000101 nnnn tttt 1111 iiiiiiii",       exclusive, {.operation = LOAD, .width = 32}},
    {"111010001100 nnnn tttt 1111 0100 dddd",      exclusive, {.operation = STORE, .width = 8}},
    {"111010001100 nnnn tttt 1111 0101 dddd",      exclusive, {.operation = STORE, .width = 16}},
    {"111010001101 nnnn tttt 1111 0100 1111",      exclusive, {.operation = LOAD, .width = 8}},
    {"111010001101 nnnn tttt 1111 0101 1111",      exclusive, {.operation = LOAD, .width = 16}},
    {"1110100 0 . 1 0 . .... ................",    refuse,    {0}},
    {"1110100 P U 1 W L nnnn tttt uuuu iiiiiiii",  pair,      {.width = 32, .options = MUST_BE_ALIGNED}},

    {"1111100 s U zz L 1111 tttt iiiiiiiiiiii",    literal,   {0}},
    {"1111100 s 1 zz L nnnn tttt iiiiiiiiiiii",    single,    {0}},
    {"1111100 . 0 .. . .... .... 1 0.0 ........",  refuse,    {0}},
    {"1111100 . 0 .. . .... 1111 1 110 ........",  refuse,    {0}}, /* LDRT into the PC */
    {"1111100 s 0 zz L nnnn tttt 1 PUW iiiiiiii",  single,    {0}},
    {"1111100 s 0 zz L nnnn tttt 000000 ww mmmm",  single,    {0}},
    {0},
};
// clang-format on
