/* The encodings of ARMv6-M, which ARMv7E-M has too. */
#include "encodings.h"

static bool shift_by_immediate(const decoding *in) {
    instruction *op = in->op;
    if (op->shift != LSL && op->amount == 0)
        op->amount = 32;
    if (op->amount != 0) {
        op->operand_a = op->m;
        op->operand_b = IMMEDIATE;
        op->bus_constant = op->amount;
    }
    return true;
}

static bool negate(const decoding *in) {
    in->op->m = IMMEDIATE;
    return true;
}

static bool multiply(const decoding *in) {
    in->op->m = in->op->d;
    return true;
}

static bool add_high_registers(const decoding *in) {
    instruction *op = in->op;
    if (op->m == SP) { /* which is written add d, sp, d */
        op->m = op->n;
        op->n = SP;
    }
    return op->n != PC || op->m != PC;
}

static bool compare_high_registers(const decoding *in) {
    return in->op->n != PC && in->op->m != PC;
}

static bool call_register(const decoding *in) {
    in->op->d = LR;
    return in->op->n != PC;
}

static bool address_of_label(const decoding *in) {
    instruction *op = in->op;
    op->operand_b = IMMEDIATE;
    op->bus_constant = 4 * op->immediate;
    op->immediate = ((in->address + PC_READ_AHEAD) & ~3u) + op->bus_constant;
    return true;
}

static bool words_from_sp(const decoding *in) {
    in->op->n = SP;
    in->op->immediate *= 4;
    return true;
}

static bool move_sp(const decoding *in) {
    in->op->d = SP;
    return words_from_sp(in);
}

static bool scaled_offset(const decoding *in) {
    in->op->immediate *= in->op->width / 8;
    return true;
}

static bool literal(const decoding *in) {
    instruction *op = in->op;
    op->n = PC;
    op->operand_b = IMMEDIATE;
    op->bus_constant = 4 * op->immediate;
    op->immediate = offset_from_base(in, op->bus_constant);
    return true;
}

static bool push(const decoding *in) {
    instruction *op = in->op;
    op->n = SP;
    register_list(in);
    if (field(in, 'M'))
        op->moved[op->transfers++] = LR;
    index_block(op, true, true);
    return op->transfers > 0;
}

static bool pop(const decoding *in) {
    instruction *op = in->op;
    op->n = SP;
    register_list(in);
    if (field(in, 'P'))
        op->moved[op->transfers++] = PC;
    index_block(op, false, true);
    return op->transfers > 0;
}

static bool short_block(const decoding *in) {
    instruction *op = in->op;
    bool moves_base = field(in, 'r') >> op->n & 1;
    if (!register_list(in))
        return false;
    index_block(op, false, op->operation == STORE || !moves_base);
    return op->operation == LOAD || !moves_base || op->moved[0] == op->n;
}

static bool conditional_branch(const decoding *in) {
    in->op->condition = field(in, 'c');
    in->op->immediate = in->address + PC_READ_AHEAD + 2 * sign_extend(field(in, 'j'), 8);
    return in->op->condition < ALWAYS; /* the others are UDF and SVC */
}

static bool short_branch(const decoding *in) {
    in->op->immediate = in->address + PC_READ_AHEAD + 2 * sign_extend(field(in, 'j'), 11);
    return true;
}

static bool long_branch(const decoding *in) {
    instruction *op = in->op;
    uint32_t sign = field(in, 's');
    uint32_t next_two = field(in, 'J') ^ (sign ? 0 : 3);
    uint32_t halfwords = sign << 23 | next_two << 21 | field(in, 'j');
    op->immediate = in->address + PC_READ_AHEAD + 2 * sign_extend(halfwords, 24);
    if (!field(in, 'L'))
        return in->set != ARMV6_M;
    op->d = LR;
    op->cycles = in->set == ARMV6_M ? 2 : 1;
    return true;
}

/* The Cortex-M0 drains its pipeline for barriers and special registers. */
static bool slow_on_m0(const decoding *in) {
    in->op->cycles = in->set == ARMV6_M ? 4 : 1;
    return true;
}

static bool special_register(const decoding *in) {
    instruction *op = in->op;
    uint32_t number = field(in, 'y');
    op->immediate = number;
    op->amount = field(in, 'k');
    bool is_status = number <= 7 && number != 4;
    bool is_in_both_sets = is_status || number == 8 || number == 9 || number == 16 || number == 20;
    bool is_in_v7 = number >= 17 && number <= 19;
    bool sets_ge = op->amount & 1;
    if (op->d == PC || op->m == PC || (op->operation == MSR && op->amount == 0))
        return false;
    if (sets_ge && (in->set == ARMV6_M || number > 3))
        return false;
    return slow_on_m0(in) && (is_in_both_sets || (is_in_v7 && in->set != ARMV6_M));
}

static bool change_interrupts(const decoding *in) {
    in->op->immediate = field(in, 'v');
    bool changes_faults = in->op->amount & 1;
    return in->op->amount != 0 && !(changes_faults && in->set == ARMV6_M);
}

#define SHORT(name) .operation = name, .flags = SETS_FLAGS_OUTSIDE_IT
#define TEST(name) .operation = name, .flags = SETS_FLAGS
#define DOES(name) .operation = name

// clang-format off
const encoding SHARED_ENCODINGS[] = {
    {"0001100 mmm nnn ddd",     NULL,                   {SHORT(ADD)}},
    {"0001101 mmm nnn ddd",     NULL,                   {SHORT(SUB)}},
    {"0001110 iii nnn ddd",     NULL,                   {SHORT(ADD)}},
    {"0001111 iii nnn ddd",     NULL,                   {SHORT(SUB)}},
    {"00000 wwwww mmm ddd",     shift_by_immediate,     {SHORT(ORR), .shift = LSL}},
    {"00001 wwwww mmm ddd",     shift_by_immediate,     {SHORT(ORR), .shift = LSR}},
    {"00010 wwwww mmm ddd",     shift_by_immediate,     {SHORT(ORR), .shift = ASR}},
    {"00100 ddd iiiiiiii",      NULL,                   {SHORT(ORR)}},
    {"00101 nnn iiiiiiii",      NULL,                   {TEST(SUB)}},
    {"00110 xxx iiiiiiii",      NULL,                   {SHORT(ADD)}},
    {"00111 xxx iiiiiiii",      NULL,                   {SHORT(SUB)}},

    {"010000 0000 mmm xxx",     NULL,                   {SHORT(AND)}},
    {"010000 0001 mmm xxx",     NULL,                   {SHORT(EOR)}},
    {"010000 0010 mmm xxx",     NULL,                   {SHORT(SHIFT), .shift = LSL}},
    {"010000 0011 mmm xxx",     NULL,                   {SHORT(SHIFT), .shift = LSR}},
    {"010000 0100 mmm xxx",     NULL,                   {SHORT(SHIFT), .shift = ASR}},
    {"010000 0101 mmm xxx",     NULL,                   {SHORT(ADC)}},
    {"010000 0110 mmm xxx",     NULL,                   {SHORT(SBC)}},
    {"010000 0111 mmm xxx",     NULL,                   {SHORT(SHIFT), .shift = ROR}},
    {"010000 1000 mmm nnn",     NULL,                   {TEST(AND)}},
    {"010000 1001 nnn ddd",     negate,                 {SHORT(RSB)}},
    {"010000 1010 mmm nnn",     NULL,                   {TEST(SUB)}},
    {"010000 1011 mmm nnn",     NULL,                   {TEST(ADD)}},
    {"010000 1100 mmm xxx",     NULL,                   {SHORT(ORR)}},
    {"010000 1101 nnn ddd",     multiply,               {SHORT(MULTIPLY), .kind = KIND_MULTIPLY}},
    {"010000 1110 mmm xxx",     NULL,                   {SHORT(BIC)}},
    {"010000 1111 mmm ddd",     NULL,                   {SHORT(ORN)}},

    {"01000100 x mmmm xxx",     add_high_registers,     {DOES(ADD)}},
    {"01000101 n mmmm nnn",     compare_high_registers, {TEST(SUB)}},
    {"01000110 d mmmm ddd",     NULL,                   {DOES(ORR)}},
    {"01000111 0 nnnn 000",     NULL,                   {DOES(JUMP)}},
    {"01000111 1 nnnn 000",     call_register,          {DOES(JUMP)}},

    {"01001 ttt iiiiiiii",      literal,                {DOES(LOAD), .width = 32}},
    {"0101000 mmm nnn ttt",     NULL,                   {DOES(STORE), .width = 32}},
    {"0101001 mmm nnn ttt",     NULL,                   {DOES(STORE), .width = 16}},
    {"0101010 mmm nnn ttt",     NULL,                   {DOES(STORE), .width = 8}},
    {"0101011 mmm nnn ttt",     NULL,                   {DOES(LOAD), .width = 8, .options = SIGNED}},
    {"0101100 mmm nnn ttt",     NULL,                   {DOES(LOAD), .width = 32}},
    {"0101101 mmm nnn ttt",     NULL,                   {DOES(LOAD), .width = 16}},
    {"0101110 mmm nnn ttt",     NULL,                   {DOES(LOAD), .width = 8}},
    {"0101111 mmm nnn ttt",     NULL,                   {DOES(LOAD), .width = 16, .options = SIGNED}},
    {"01100 iiiii nnn ttt",     scaled_offset,          {DOES(STORE), .width = 32}},
    {"01101 iiiii nnn ttt",     scaled_offset,          {DOES(LOAD), .width = 32}},
    {"01110 iiiii nnn ttt",     scaled_offset,          {DOES(STORE), .width = 8}},
    {"01111 iiiii nnn ttt",     scaled_offset,          {DOES(LOAD), .width = 8}},
    {"10000 iiiii nnn ttt",     scaled_offset,          {DOES(STORE), .width = 16}},
    {"10001 iiiii nnn ttt",     scaled_offset,          {DOES(LOAD), .width = 16}},
    {"10010 ttt iiiiiiii",      words_from_sp,          {DOES(STORE), .width = 32}},
    {"10011 ttt iiiiiiii",      words_from_sp,          {DOES(LOAD), .width = 32}},
    {"1011010 M rrrrrrrr",      push,                   {DOES(STORE)}},
    {"1011110 P rrrrrrrr",      pop,                    {DOES(LOAD)}},
    {"11000 nnn rrrrrrrr",      short_block,            {DOES(STORE)}},
    {"11001 nnn rrrrrrrr",      short_block,            {DOES(LOAD)}},

    {"10100 ddd iiiiiiii",      address_of_label,       {DOES(ORR)}},
    {"10101 ddd iiiiiiii",      words_from_sp,          {DOES(ADD)}},
    {"101100000 iiiiiii",       move_sp,                {DOES(ADD)}},
    {"101100001 iiiiiii",       move_sp,                {DOES(SUB)}},
    {"1011001000 mmm ddd",      NULL,                   {DOES(EXTRACT), .width = 16, .options = SIGNED}},
    {"1011001001 mmm ddd",      NULL,                   {DOES(EXTRACT), .width = 8, .options = SIGNED}},
    {"1011001010 mmm ddd",      NULL,                   {DOES(EXTRACT), .width = 16}},
    {"1011001011 mmm ddd",      NULL,                   {DOES(EXTRACT), .width = 8}},
    {"1011101000 mmm ddd",      NULL,                   {DOES(REV)}},
    {"1011101001 mmm ddd",      NULL,                   {DOES(REV16)}},
    {"1011101011 mmm ddd",      NULL,                   {DOES(REVSH)}},

    {"10110110011 v 00 ww",     change_interrupts,      {DOES(CPS)}},
    {"10111111 001. 0000",      NULL,                   {DOES(SLEEP)}},   /* WFE and WFI */
    {"10111111 .... 0000",      NULL,                   {DOES(NOTHING)}}, /* the other hints */
    {"1101 cccc jjjjjjjj",      conditional_branch,     {DOES(BRANCH)}},
    {"11100 jjjjjjjjjjj",       short_branch,           {DOES(BRANCH), .condition = ALWAYS}},

    {"11110 s jjjjjjjjjj 1 L J 1 J jjjjjjjjjjj", long_branch,      {DOES(BRANCH), .condition = ALWAYS}},
    {"111100111000 mmmm 1000 kk 00 yyyyyyyy",    special_register, {DOES(MSR)}},
    {"1111001111101111 1000 dddd yyyyyyyy",      special_register, {DOES(MRS)}},
    {"1111001110111111 10001111 010. ....",      slow_on_m0,       {DOES(NOTHING)}}, /* DSB, DMB */
    {"1111001110111111 10001111 0110 ....",      slow_on_m0,       {DOES(NOTHING)}}, /* ISB */
    {0},
};
// clang-format on
