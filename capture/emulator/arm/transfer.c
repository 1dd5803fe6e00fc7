/* Loads and stores. Each register's transfer takes a cycle. */
#include "execute.h"

INLINE void first_address(engine *e, const instruction *op, row *addresses) {
    const row *base = &e->registers[op->n];
    if (op->m > PC) {
        EACH_VECTOR (v, &e->active)
            addresses->vector[v] = base->vector[v] + op->immediate;
    } else {
        const row *index = &e->registers[op->m];
        EACH_VECTOR (v, &e->active)
            addresses->vector[v] = base->vector[v] + (index->vector[v] << op->amount);
    }
}

/* The selected lanes whose address has any of these bits. */
INLINE lane_set lanes_off(const engine *e, const row *addresses, uint32_t bits) {
    return e->active.lanes & ~lanes_matching(&e->active, addresses, bits, 0);
}

INLINE void load_register(engine *e, const instruction *op, int number, const row *addresses,
                          row *target) {
    row values;
    load(e, addresses, op->width / 8, &values);
    if (number == PC) {
        *target = values;
        EACH_VECTOR (v, &e->active)
            values.vector[v] &= ~1u;
    }
    if (e->recorder.wants_cycles) {
        show_on_data_bus(e, &values);
        show_loaded(e, addresses, &values);
    }
    if (number == PC)
        return;
    if (op->options & SIGNED)
        EACH_VECTOR (v, &e->active)
            values.vector[v] = extend_sign(values.vector[v], op->width);
    write_register(e, number, &values);
}

/* STREX stores only in the lanes that hold the reservation, and tells each whether it did. */
static void store_exclusively(engine *e, const instruction *op, const row *addresses,
                              const row *values) {
    lane_set all = e->active.lanes;
    row status;
    EACH_VECTOR (v, &e->active) {
        words reserved = e->registers[EXCLUSIVE].vector[v];
        status.vector[v] = (words)((reserved == 0) | (reserved != addresses->vector[v])) & 1;
    }
    lane_set holders = lanes_equal(&e->active, &status, 0);
    if (holders) {
        select_lanes(&e->active, holders);
        store(e, addresses, op->width / 8, values);
        select_lanes(&e->active, all);
    }
    assign_constant(&e->active, &e->registers[EXCLUSIVE], 0);
    write_register(e, op->d, &status);
}

INLINE void store_register(engine *e, const instruction *op, const row *source,
                           const row *addresses) {
    row values;
    EACH_VECTOR (v, &e->active)
        values.vector[v] = source->vector[v] & low_bits(op->width);
    if (e->recorder.wants_cycles) {
        show_on_data_bus(e, &values);
        show_stored(e, addresses, op->width, &values);
    }
    if (op->options & EXCLUSIVELY)
        store_exclusively(e, op, addresses, &values);
    else
        store(e, addresses, op->width / 8, &values);
}

void transfer(engine *e, const instruction *op, int cycles, row *target) {
    lane_set lanes = e->active.lanes;
    row addresses;
    first_address(e, op, &addresses);
    lane_set unaligned = op->width == 8 ? 0 : lanes_off(e, &addresses, op->width / 8 - 1);
    if (unaligned && op->options & (MUST_BE_ALIGNED | JUMPS)) {
        fail(e, OUTCOME_UNALIGNED);
        return;
    }
    if (op->options & EXCLUSIVELY && op->operation == LOAD)
        assign(&e->active, &e->registers[EXCLUSIVE], &addresses);

    if (op->d == op->n) {
        row moved_base;
        EACH_VECTOR (v, &e->active)
            moved_base.vector[v] = e->registers[op->n].vector[v] + op->write_back;
        write_register(e, op->d, &moved_base);
    }

    int spare_cycles = cycles - op->transfers;
    bool has_own_first_cycle = spare_cycles > 0 && !timing_of(e)->addresses_first;
    if (has_own_first_cycle)
        spend_cycles(e, op->kind, lanes, spare_cycles - 1);
    for (int place = 0; place < op->transfers; place++) {
        if (place > 0 || has_own_first_cycle)
            begin_cycle(e, op->kind, lanes);
        show_address(e, &addresses);
        int number = op->moved[place];
        if (op->operation == LOAD)
            load_register(e, op, number, &addresses, target);
        else if (number == op->d) /* a base that is stored first, from before it was written back */
            store_register(e, op, &addresses, &addresses);
        else
            store_register(e, op, &e->registers[number], &addresses);
        if (place + 1 < op->transfers)
            EACH_VECTOR (v, &e->active)
                addresses.vector[v] += WORD_BYTES;
    }
    if (!has_own_first_cycle)
        spend_cycles(e, op->kind, lanes, spare_cycles);

    /* An unaligned load takes two transfers, and a word at an odd address three. A store's go
     * through the write buffer, and hold nothing up. */
    if (unaligned && op->operation == LOAD) {
        begin_cycle(e, KIND_STALL, unaligned);
        if (op->width == 32)
            begin_cycle(e, KIND_STALL, lanes_off(e, &addresses, 1));
    }
}
