/* The common operations on whole numbers, a vector of lanes at a time. */
#include "execute.h"

INLINE words rotate_right(words value, int amount) {
    return value >> (amount & 31) | value << (-amount & 31);
}

INLINE words choose(ints condition, words if_so, words if_not) {
    return (if_so & (words)condition) | (if_not & ~(words)condition);
}

/* The operand m after a shift by a constant. `scratch` holds it, unless there is no shift. */
INLINE const row *shifted(engine *e, const instruction *op, const row *m, row *scratch) {
    int amount = op->amount;
    words *out = scratch->vector;
    switch (op->shift) {
    case LSL:
        if (amount == 0)
            return m;
        EACH_VECTOR (v, &e->active)
            out[v] = m->vector[v] << amount;
        break;
    case LSR: /* in two steps, since C cannot shift by 32 */
        EACH_VECTOR (v, &e->active)
            out[v] = m->vector[v] >> (amount - 1) >> 1;
        break;
    case ASR:
        EACH_VECTOR (v, &e->active)
            out[v] = (words)((ints)m->vector[v] >> (amount - 1) >> 1);
        break;
    case ROR:
        EACH_VECTOR (v, &e->active)
            out[v] = rotate_right(m->vector[v], amount);
        break;
    default:
        EACH_VECTOR (v, &e->active)
            out[v] = m->vector[v] >> 1 | e->registers[FLAG_C].vector[v] >> 31 << 31;
    }
    show_shifted(e, scratch);
    return scratch;
}

/* The carry is the last bit that was shifted out. Without a shift it stays. */
INLINE void carry_from_shift(engine *e, const instruction *op, const row *m) {
    int places_to_top;
    if (op->options & ROTATED)
        places_to_top = 0;
    else if (op->shift == RRX)
        places_to_top = 31;
    else if (op->shift != LSL)
        places_to_top = 32 - op->amount;
    else if (op->amount != 0)
        places_to_top = op->amount - 1;
    else
        return;
    EACH_VECTOR (v, &e->active)
        assign_vector(&e->active, &e->registers[FLAG_C], v, m->vector[v] << places_to_top);
}

INLINE void logic(engine *e, const instruction *op, const row *n, const row *m, row *result) {
    words *out = result->vector;
    switch (op->operation) {
    case AND:
        EACH_VECTOR (v, &e->active)
            out[v] = n->vector[v] & m->vector[v];
        break;
    case BIC:
        EACH_VECTOR (v, &e->active)
            out[v] = n->vector[v] & ~m->vector[v];
        break;
    case ORR:
        EACH_VECTOR (v, &e->active)
            out[v] = n->vector[v] | m->vector[v];
        break;
    case ORN:
        EACH_VECTOR (v, &e->active)
            out[v] = n->vector[v] | ~m->vector[v];
        break;
    default:
        EACH_VECTOR (v, &e->active)
            out[v] = n->vector[v] ^ m->vector[v];
    }
}

/* Every addition and subtraction is left + right + carry, with one side inverted or not. */
INLINE void arithmetic(engine *e, const instruction *op, const row *n, const row *m,
                       bool sets_flags, row *result) {
    int operation = op->operation;
    uint32_t n_inverter = operation == RSB ? UINT32_MAX : 0;
    uint32_t m_inverter = operation == SUB || operation == SBC ? UINT32_MAX : 0;
    uint32_t constant_carry = operation == SUB || operation == RSB;
    bool takes_carry = operation == ADC || operation == SBC;
    const row *carry = &e->registers[takes_carry ? FLAG_C : NO_REGISTER];
    EACH_VECTOR (v, &e->active) {
        words left = n->vector[v] ^ n_inverter;
        words right = m->vector[v] ^ m_inverter;
        words sum = left + right + (carry->vector[v] >> 31) + constant_carry;
        result->vector[v] = sum;
        if (sets_flags) {
            words carries = (left & right) | ((left | right) & ~sum);
            assign_vector(&e->active, &e->registers[FLAG_C], v, carries);
            assign_vector(&e->active, &e->registers[FLAG_V], v, (left ^ sum) & (right ^ sum));
        }
    }
}

/* A shift by 1 or more, up to 255, less its last step. That step drops the carry. */
INLINE words all_but_last_step(int shift, words value, words amount) {
    words steps = amount - 1;
    ints is_within_word = steps < 32;
    switch (shift) {
    case LSL:
        return value << (steps & 31) & (words)is_within_word;
    case LSR:
        return value >> (steps & 31) & (words)is_within_word;
    case ASR:
        return (words)((ints)value >> (ints)choose(is_within_word, steps, in_every_lane(31)));
    default:
        return value >> (steps & 31) | value << (-steps & 31);
    }
}

INLINE void shift_by_register(engine *e, const instruction *op, const row *n, const row *m,
                              bool sets_flags, row *result) {
    row *carry = &e->registers[FLAG_C];
    EACH_VECTOR (v, &e->active) {
        words amount = m->vector[v] & 0xFF;
        words nearly = all_but_last_step(op->shift, n->vector[v], amount);
        words dropped = op->shift == LSL ? nearly : nearly << 31;
        words moved;
        if (op->shift == LSL)
            moved = nearly << 1;
        else if (op->shift == LSR)
            moved = nearly >> 1;
        else if (op->shift == ASR)
            moved = (words)((ints)nearly >> 1);
        else
            moved = rotate_right(nearly, 1);
        result->vector[v] = choose(amount == 0, n->vector[v], moved);
        if (sets_flags)
            assign_vector(&e->active, carry, v, choose(amount == 0, carry->vector[v], dropped));
    }
}

/* Swaps each run of `width` bits under `lower` with the run above it. */
INLINE words swap_runs(words value, uint32_t lower, int width) {
    return (value & lower) << width | (value >> width & lower);
}

INLINE words reversed(int operation, words value) {
    value = swap_runs(value, 0x00FF00FF, 8);
    if (operation == REV16)
        return value;
    if (operation == REVSH)
        return extend_sign(value, 16);
    value = rotate_right(value, 16);
    if (operation == REV)
        return value;
    value = swap_runs(value, 0x0F0F0F0F, 4);
    value = swap_runs(value, 0x33333333, 2);
    return swap_runs(value, 0x55555555, 1);
}

INLINE void extract(engine *e, const instruction *op, const row *n, const row *m, row *result) {
    uint32_t bits = low_bits(op->width);
    EACH_VECTOR (v, &e->active) {
        words field = rotate_right(m->vector[v], op->amount) & bits;
        if (op->options & SIGNED)
            field = extend_sign(field, op->width);
        result->vector[v] = n->vector[v] + field;
    }
}

/* These bits come from m, moved up by `places`, and the others from n. */
INLINE void merge(engine *e, const row *n, const row *m, uint32_t bits, int places, row *result) {
    EACH_VECTOR (v, &e->active)
        result->vector[v] = (n->vector[v] & ~bits) | (m->vector[v] << places & bits);
}

INLINE void multiply(engine *e, const instruction *op, const row *n, const row *m, row *result) {
    const row *addend = &e->registers[op->a];
    EACH_VECTOR (v, &e->active) {
        words product = n->vector[v] * m->vector[v];
        result->vector[v] = addend->vector[v] + (op->options & SUBTRACTS ? -product : product);
    }
}

void compute(engine *e, const instruction *op, bool sets_flags, row *result) {
    const row *n = &e->registers[op->n];
    const row *m = operand(e, op->m, op->immediate);
    row scratch;
    switch (op->operation) {
    case AND ... EOR:
        logic(e, op, n, shifted(e, op, m, &scratch), result);
        if (sets_flags)
            carry_from_shift(e, op, m);
        break;
    case ADD ... RSB:
        arithmetic(e, op, n, shifted(e, op, m, &scratch), sets_flags, result);
        break;
    case SHIFT:
        shift_by_register(e, op, n, m, sets_flags, result);
        show_shifted(e, result);
        break;
    case EXTRACT:
        extract(e, op, n, m, result);
        break;
    case INSERT:
        merge(e, n, m, low_bits(op->width) << op->amount, op->amount, result);
        break;
    case PACK:
        merge(e, n, shifted(e, op, m, &scratch), op->shift == LSL ? 0xFFFF0000 : 0xFFFF, 0, result);
        break;
    case MULTIPLY:
        multiply(e, op, n, m, result);
        break;
    default:
        EACH_VECTOR (v, &e->active)
            result->vector[v] = reversed(op->operation, m->vector[v]);
    }
    show_result(e, result);
    if (sets_flags) {
        assign(&e->active, &e->registers[FLAG_N], result);
        assign(&e->active, &e->registers[FLAG_Z], result);
    }
}
