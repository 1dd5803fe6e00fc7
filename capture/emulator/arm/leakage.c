/* The longer functions of leakage.h. */
#include "leakage.h"

#define WORDS_READ                                                                                 \
    (term_set(TERM_WORD_READ) | term_set(TERM_WORD_READ_LATE) | term_set(TERM_WORD_WRITTEN))

/* This bit is set in the address of every alias of a bit, and in none of RAM. */
enum { ALIAS_ADDRESS_BIT = 25 };

INLINE row *latch(engine *e, int number) {
    return &e->recorder.latches[number];
}

void show_adjacent(engine *e, const row *values) {
    row differences;
    EACH_VECTOR (v, &e->active)
        differences.vector[v] = (values->vector[v] ^ values->vector[v] >> 1) & low_bits(31);
    leak(e, TERM_ADJACENT_BITS, &differences);
    for (int distance = 8; distance <= 16; distance += 8) {
        EACH_VECTOR (v, &e->active) {
            words value = values->vector[v];
            differences.vector[v] = value ^ (value >> distance | value << (32 - distance));
        }
        leak(e, TERM_ADJACENT_BYTES, &differences);
    }
}

void show_loaded(engine *e, const row *addresses, const row *values) {
    drive(e, TERM_LOADED, LATCH_LOADED, values);
    leak(e, TERM_LOADED_WEIGHT, values);
    if (!weighs_any(e, WORDS_READ | ADJACENCIES))
        return;

    row whole = *values; /* which is all that a peripheral gives */
    lane_set in_ram = whole_words(e, addresses, &whole);
    row changed;
    replace(&e->active, latch(e, LATCH_WORD), &whole, &changed);
    leak(e, TERM_WORD_READ, &changed);
    leak(e, TERM_WORD_READ_LATE, &changed);
    if (weighs_any(e, ADJACENCIES))
        show_adjacent(e, &whole);
    if (in_ram == e->active.lanes)
        assign(&e->active, latch(e, LATCH_RAM_WORD), &whole);
    else
        EACH_LANE (lane, in_ram)
            latch(e, LATCH_RAM_WORD)->lane[lane] = whole.lane[lane];
}

/* A store to the alias of a bit changes that bit alone. */
RARE OUT_OF_LINE void narrow_to_banded_bits(const engine *e, lane_set lanes, const row *addresses,
                                            const row *values, const row *whole, row *changed) {
    EACH_LANE (lane, lanes) {
        banded_bit target;
        if (!find_banded_bit(e, addresses->lane[lane], &target))
            continue;
        int shift = shift_of(target.address) + target.bit;
        changed->lane[lane] = (whole->lane[lane] ^ values->lane[lane] << shift) & 1u << shift;
    }
}

void show_stored(engine *e, const row *addresses, int width, const row *values) {
    drive(e, TERM_STORED, LATCH_STORED, values);
    drive(e, TERM_STORE_OPERAND, LATCH_B_WITH_STORES, values);
    if (weighs(e, TERM_STORE_BUS)) {
        uint32_t repeater = UINT32_MAX / low_bits(width);
        row repeated;
        EACH_VECTOR (v, &e->active)
            repeated.vector[v] = values->vector[v] * repeater;
        leak(e, TERM_STORE_BUS, &repeated);
    }
    if (!weighs_any(e, WORDS_READ | ADJACENCIES | term_set(TERM_CELL)))
        return;

    /* Of an unaligned store, only the part in its first word is seen here. */
    row whole;
    row changed;
    fill(&e->active, &whole, 0);
    lane_set in_ram = whole_words(e, addresses, &whole);
    lane_set aliased = 0;
    EACH_VECTOR (v, &e->active) {
        aliased |= top_bits(addresses->vector[v] << (31 - ALIAS_ADDRESS_BIT));
        words shift = 8 * (addresses->vector[v] % WORD_BYTES);
        words bits = in_every_lane(low_bits(width)) << shift;
        changed.vector[v] = (whole.vector[v] ^ values->vector[v] << shift) & bits;
    }
    if (aliased)
        narrow_to_banded_bits(e, in_ram, addresses, values, &whole, &changed);
    EACH_VECTOR (v, &e->active)
        whole.vector[v] ^= changed.vector[v];
    leak(e, TERM_CELL, &changed);
    drive(e, TERM_WORD_WRITTEN, LATCH_RAM_WORD, &whole);
    assign(&e->active, latch(e, LATCH_WORD), &whole);
    if (weighs_any(e, ADJACENCIES))
        show_adjacent(e, &whole);
}

void show_operands_on_other_paths(engine *e, const row *a, const row *b) {
    drive(e, TERM_MISREAD_A, LATCH_A_WITH_MISREAD, latch(e, LATCH_MISREAD_A));
    drive(e, TERM_MISREAD_B, LATCH_B_WITH_MISREAD, latch(e, LATCH_MISREAD_B));
    if (a) {
        drive(e, TERM_DISCARDED, LATCH_A_WITH_DISCARDED, a);
        drive(e, TERM_MISREAD_A, LATCH_A_WITH_MISREAD, a);
    }
    if (b) {
        drive(e, TERM_STORE_OPERAND, LATCH_B_WITH_STORES, b);
        drive(e, TERM_DISCARDED, LATCH_B_WITH_DISCARDED, b);
        drive(e, TERM_MISREAD_B, LATCH_B_WITH_MISREAD, b);
    }
    /* Unless prepare_misreading finds otherwise, the next instruction leaves the buses as they are.
     */
    assign(&e->active, latch(e, LATCH_MISREAD_A), latch(e, LATCH_A_WITH_MISREAD));
    assign(&e->active, latch(e, LATCH_MISREAD_B), latch(e, LATCH_B_WITH_MISREAD));
}

/* The PC's row is not kept up to date, and its value would tell nothing. */
INLINE bool holds_data(int number) {
    return number != PC && number < NO_REGISTER;
}

void prepare_misreading(engine *e, const instruction *op) {
    if (holds_data(op->misread_a))
        assign(&e->active, latch(e, LATCH_MISREAD_A), &e->registers[op->misread_a]);
    if (holds_data(op->misread_b))
        assign(&e->active, latch(e, LATCH_MISREAD_B), &e->registers[op->misread_b]);
}

void show_discarded(engine *e, const instruction *op) {
    if (holds_data(op->operand_a))
        drive(e, TERM_DISCARDED, LATCH_A_WITH_DISCARDED, &e->registers[op->operand_a]);
    if (holds_data(op->operand_b))
        drive(e, TERM_DISCARDED, LATCH_B_WITH_DISCARDED, &e->registers[op->operand_b]);
}
