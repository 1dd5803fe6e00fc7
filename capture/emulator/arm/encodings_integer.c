/* What ARMv7E-M adds for whole numbers: data processing, the DSP instructions, and control.
 *
 * Arm calls most uses of the PC and of SP as a plain operand unpredictable. The PC is refused. SP
 * works as any other register, as hand-written code that runs short of them expects.
 */
#include "encodings.h"

static bool without_pc(const decoding *in) {
    const instruction *op = in->op;
    return op->d != PC && op->d2 != PC && op->n != PC && op->m != PC && op->a != PC;
}

/* Where a register is optional, the PC's number stands for none. */
static void make_optional(uint8_t *number) {
    if (*number == PC)
        *number = NO_REGISTER;
}

static void show_constant_on_bus(instruction *op, uint8_t first_operand, uint32_t constant) {
    op->operand_a = first_operand;
    op->operand_b = IMMEDIATE;
    op->bus_constant = constant;
}

static bool data_processing(const decoding *in) {
    static const uint8_t operations[16] = {
        [0] = AND, [1] = BIC,  [2] = ORR,  [3] = ORN,  [4] = EOR,
        [8] = ADD, [10] = ADC, [11] = SBC, [13] = SUB, [14] = RSB,
    };
    instruction *op = in->op;
    int operation = operations[field(in, 'o')];
    op->operation = operation;
    bool has_test = operation == AND || operation == EOR || operation == ADD || operation == SUB;
    if (has_test && op->flags == SETS_FLAGS)
        make_optional(&op->d);
    if (operation == ORR || operation == ORN)
        make_optional(&op->n);
    return operation != UNDECODED && without_pc(in);
}

static bool with_modified_immediate(const decoding *in) {
    static const uint32_t repeats[4] = {1, 0x00010001, 0x01000100, 0x01010101};
    instruction *op = in->op;
    uint32_t code = op->immediate;
    uint32_t byte = code & 0xFF;
    if (code >> 10 == 0) {
        op->immediate = byte * repeats[code >> 8];
        return (byte != 0 || code == 0) && data_processing(in);
    }
    op->immediate = (byte | 0x80) << (32 - (code >> 7)); /* the rotation is 8 or more */
    op->options |= ROTATED;
    return data_processing(in);
}

/* An amount of 0 stands for something else in all but LSL. */
static void set_shift(instruction *op, int shift) {
    op->shift = shift;
    if (op->amount == 0 && shift == ROR)
        op->shift = RRX;
    else if (op->amount == 0 && shift != LSL)
        op->amount = 32;
}

static bool with_shifted_register(const decoding *in) {
    instruction *op = in->op;
    set_shift(op, field(in, 's'));
    if (!data_processing(in))
        return false;
    bool is_plain_shift = op->operation == ORR && op->n == NO_REGISTER && op->amount != 0;
    if (is_plain_shift)
        show_constant_on_bus(op, op->m, op->amount);
    return true;
}

static bool shift_by_register(const decoding *in) {
    in->op->shift = field(in, 's');
    return without_pc(in);
}

static bool pack(const decoding *in) {
    set_shift(in->op, in->op->shift);
    return without_pc(in);
}

static bool add_wide(const decoding *in) {
    instruction *op = in->op;
    show_constant_on_bus(op, op->n, op->immediate);
    if (op->options & SUBTRACTS)
        op->immediate = -op->immediate;
    op->immediate = offset_from_base(in, op->immediate);
    return op->d != PC;
}

static bool move_wide(const decoding *in) {
    in->op->immediate |= field(in, 'k') << 12;
    return without_pc(in);
}

static bool move_top(const decoding *in) {
    in->op->operand_a = NO_REGISTER;
    return move_wide(in);
}

static bool extract_field(const decoding *in) {
    instruction *op = in->op;
    op->width = field(in, 'k') + 1;
    show_constant_on_bus(op, op->m, op->amount);
    return op->amount + op->width <= 32 && without_pc(in);
}

static bool insert_field(const decoding *in) {
    instruction *op = in->op;
    uint32_t top_bit = field(in, 'k');
    make_optional(&op->m);
    op->width = top_bit - op->amount + 1;
    show_constant_on_bus(op, op->m == NO_REGISTER ? op->n : op->m, op->amount);
    return top_bit >= op->amount && without_pc(in);
}

static bool saturate(const decoding *in) {
    instruction *op = in->op;
    op->width = field(in, 'k');
    if (op->options & SIGNED)
        op->width++;
    op->shift = field(in, 's') ? ASR : LSL;
    show_constant_on_bus(op, op->m, op->width);
    return (op->shift == LSL || op->amount != 0) && without_pc(in);
}

static bool extend(const decoding *in) {
    make_optional(&in->op->n);
    in->op->amount *= 8;
    return without_pc(in);
}

/* These give their one operand twice. */
static bool repeated_operand(const decoding *in) {
    return field(in, 'k') == in->op->m && without_pc(in);
}

/* Gives the instruction those options whose letters are set in it. */
static bool with_options(const decoding *in) {
    static const struct {
        char letter;
        uint32_t option;
    } letters[] = {{'N', TOP_OF_N}, {'M', TOP_OF_M},  {'R', ROUNDS}, {'B', SUBTRACTS},
                   {'D', DOUBLES},  {'Q', SATURATES}, {'H', HALVES}, {'A', ACCUMULATES}};
    for (size_t i = 0; i < sizeof letters / sizeof *letters; i++)
        if (field(in, letters[i].letter))
            in->op->options |= letters[i].option;
    if (has_field(in, 'U') && !field(in, 'U'))
        in->op->options |= SIGNED;
    return without_pc(in) && (in->op->d != in->op->d2);
}

static bool parallel(const decoding *in) {
    return !(field(in, 'Q') && field(in, 'H')) && with_options(in);
}

/* QADD and its relatives name m first. */
static bool saturating_add(const decoding *in) {
    in->op->operand_a = in->op->m;
    in->op->operand_b = in->op->n;
    return with_options(in);
}

static bool optional_addend(const decoding *in) {
    make_optional(&in->op->a);
    return with_options(in);
}

static bool conditional_branch(const decoding *in) {
    uint32_t top = field(in, 's') << 2 | field(in, 'K') << 1 | field(in, 'J');
    uint32_t halfwords = top << 17 | field(in, 'j');
    in->op->condition = field(in, 'c');
    in->op->immediate = in->address + PC_READ_AHEAD + 2 * sign_extend(halfwords, 20);
    return in->op->condition < ALWAYS;
}

static bool compare_branch(const decoding *in) {
    in->op->condition = field(in, 'c');
    in->op->immediate = in->address + PC_READ_AHEAD + 2 * field(in, 'j');
    return true;
}

static bool table_branch(const decoding *in) {
    in->op->width = 8 << in->op->amount;
    return in->op->m != PC;
}

static bool if_then(const decoding *in) {
    uint32_t condition = field(in, 'c');
    uint32_t mask = field(in, 'k');
    in->op->immediate = condition << 4 | mask;
    bool has_no_else = (mask & (mask - 1)) == 0;
    return condition < ALWAYS || (condition == ALWAYS && has_no_else);
}

#define DOES(name) .operation = name
#define TIMES(name) .operation = name, .kind = KIND_MULTIPLY

// clang-format off
const encoding INTEGER_ENCODINGS[] = {
    {"1011 c 0 j 1 jjjjj nnn",                     compare_branch,     {DOES(COMPARE_BRANCH)}},
    {"10111111 cccc kkkk",                         if_then,            {DOES(IF_THEN)}},
    {"1111001110101111 10000000 0000001.",         NULL,               {DOES(SLEEP)}},
    {"1111001110101111 10000000 ........",         NULL,               {DOES(NOTHING)}},
    {"1111001110111111 10001111 00101111",         NULL,               {DOES(CLREX)}},
    {"11110 s cccc jjjjjj 10 J 0 K jjjjjjjjjjj",   conditional_branch, {DOES(BRANCH)}},
    {"111010001101 nnnn 11110000 000 w mmmm",      table_branch,       {DOES(TABLE_BRANCH), .cycles = 4}},

    {"111010101100 nnnn 0 www dddd ww 00 mmmm",    pack,               {DOES(PACK), .shift = LSL}},
    {"111010101100 nnnn 0 www dddd ww 10 mmmm",    pack,               {DOES(PACK), .shift = ASR}},
    {"1110101 oooo S nnnn 0 www dddd ww ss mmmm",  with_shifted_register,   {0}},
    {"11110 i 0 oooo S nnnn 0 iii dddd iiiiiiii",  with_modified_immediate, {0}},
    {"11110 i 100000 nnnn 0 iii dddd iiiiiiii",    add_wide,           {DOES(ADD)}},
    {"11110 i 101010 nnnn 0 iii dddd iiiiiiii",    add_wide,           {DOES(ADD), .options = SUBTRACTS}},
    {"11110 i 100100 kkkk 0 iii dddd iiiiiiii",    move_wide,          {DOES(ORR)}},
    {"11110 i 101100 kkkk 0 iii xxxx iiiiiiii",    move_top,           {DOES(INSERT), .amount = 16, .width = 16}},
    {"111100110010 mmmm 0000 dddd 0000 kkkk",      saturate,           {DOES(SATURATE16), .options = SIGNED}},
    {"111100111010 mmmm 0000 dddd 0000 kkkk",      saturate,           {DOES(SATURATE16)}},
    {"1111001100 s 0 mmmm 0 www dddd ww 0 kkkkk",  saturate,           {DOES(SATURATE), .options = SIGNED}},
    {"1111001110 s 0 mmmm 0 www dddd ww 0 kkkkk",  saturate,           {DOES(SATURATE)}},
    {"111100110100 mmmm 0 www dddd ww 0 kkkkk",    extract_field,      {DOES(EXTRACT), .options = SIGNED}},
    {"111100111100 mmmm 0 www dddd ww 0 kkkkk",    extract_field,      {DOES(EXTRACT)}},
    {"111100110110 mmmm 0 www xxxx ww 0 kkkkk",    insert_field,       {DOES(INSERT)}},

    {"111110100 ss S nnnn 1111 dddd 0000 mmmm",    shift_by_register,  {DOES(SHIFT)}},
    {"111110100000 nnnn 1111 dddd 10 ww mmmm",     extend,             {DOES(EXTRACT), .width = 16, .options = SIGNED}},
    {"111110100001 nnnn 1111 dddd 10 ww mmmm",     extend,             {DOES(EXTRACT), .width = 16}},
    {"111110100010 nnnn 1111 dddd 10 ww mmmm",     extend,             {DOES(EXTEND16), .options = SIGNED}},
    {"111110100011 nnnn 1111 dddd 10 ww mmmm",     extend,             {DOES(EXTEND16)}},
    {"111110100100 nnnn 1111 dddd 10 ww mmmm",     extend,             {DOES(EXTRACT), .width = 8, .options = SIGNED}},
    {"111110100101 nnnn 1111 dddd 10 ww mmmm",     extend,             {DOES(EXTRACT), .width = 8}},
    {"111110101 B 00 nnnn 1111 dddd 0 UHQ mmmm",   parallel,           {DOES(PARALLEL), .width = 8}},
    {"111110101 B 01 nnnn 1111 dddd 0 UHQ mmmm",   parallel,           {DOES(PARALLEL), .width = 16}},
    {"111110101 B 10 nnnn 1111 dddd 0 UHQ mmmm",   parallel,           {DOES(PARALLEL), .width = 16, .options = TOP_OF_M}},
    {"111110101000 nnnn 1111 dddd 10 BD mmmm",     saturating_add,     {DOES(SATURATING_ADD)}},
    {"111110101001 kkkk 1111 dddd 1000 mmmm",      repeated_operand,   {DOES(REV)}},
    {"111110101001 kkkk 1111 dddd 1001 mmmm",      repeated_operand,   {DOES(REV16)}},
    {"111110101001 kkkk 1111 dddd 1010 mmmm",      repeated_operand,   {DOES(RBIT)}},
    {"111110101001 kkkk 1111 dddd 1011 mmmm",      repeated_operand,   {DOES(REVSH)}},
    {"111110101010 nnnn 1111 dddd 1000 mmmm",      without_pc,         {DOES(SEL)}},
    {"111110101011 kkkk 1111 dddd 1000 mmmm",      repeated_operand,   {DOES(CLZ)}},

    {"111110110000 nnnn aaaa dddd 0000 mmmm",      optional_addend,    {TIMES(MULTIPLY)}},
    {"111110110000 nnnn aaaa dddd 0001 mmmm",      without_pc,         {TIMES(MULTIPLY), .options = SUBTRACTS}},
    {"111110110001 nnnn aaaa dddd 00 NM mmmm",     optional_addend,    {TIMES(MULTIPLY_HALVES)}},
    {"111110110010 nnnn aaaa dddd 000 M mmmm",     optional_addend,    {TIMES(MULTIPLY_DUAL)}},
    {"111110110011 nnnn aaaa dddd 000 M mmmm",     optional_addend,    {TIMES(MULTIPLY_WORD_BY_HALF)}},
    {"111110110100 nnnn aaaa dddd 000 M mmmm",     optional_addend,    {TIMES(MULTIPLY_DUAL), .options = SUBTRACTS}},
    {"111110110101 nnnn aaaa dddd 000 R mmmm",     optional_addend,    {TIMES(MULTIPLY_TOP_WORD)}},
    {"111110110110 nnnn aaaa dddd 000 R mmmm",     with_options,       {TIMES(MULTIPLY_TOP_WORD), .options = SUBTRACTS}},
    {"111110110111 nnnn aaaa dddd 0000 mmmm",      optional_addend,    {DOES(USAD8)}},
    {"111110111 A U 0 nnnn dddd hhhh 0000 mmmm",   with_options,       {TIMES(MULTIPLY_LONG)}},
    {"111110111100 nnnn dddd hhhh 10 NM mmmm",     with_options,       {TIMES(MULTIPLY_HALVES), .options = ACCUMULATES}},
    {"11111011110 B nnnn dddd hhhh 110 M mmmm",    with_options,       {TIMES(MULTIPLY_DUAL), .options = ACCUMULATES}},
    {"111110111110 nnnn dddd hhhh 0110 mmmm",      with_options,       {TIMES(UMAAL)}},
    {"1111101110 U 1 nnnn 1111 dddd 1111 mmmm",    with_options,       {DOES(DIVIDE), .kind = KIND_DIVIDE, .cycles = 2}},
    {0},
};
// clang-format on
