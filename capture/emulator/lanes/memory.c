/* Flash, which all lanes share, and RAM, which each has to itself.
 *
 * An address that all the lanes share is a vector access. Otherwise they go one by one. Every
 * access to RAM is noted, so that engine_join can tell what a lane needed from before its run.
 */
#include "engine.h"

OUT_OF_LINE void first_use(ram *memory, uint32_t number) {
    cell *word = &memory->cells[number];
    if (memory->last_used[number] < memory->fork_epoch) {
        uint32_t start = memory->start[STATE_REGISTERS + number];
        uint32_t drift = memory->drift[STATE_REGISTERS + number];
        for (int v = 0; v < ROW_VECTORS; v++)
            word->value.vector[v] = start + memory->skipped.vector[v] * drift;
    }
    word->at_begin = word->value;
    memset(word->written, 0, sizeof word->written);
    memset(word->needed, 0, sizeof word->needed);
    memory->last_used[number] = memory->epoch;
    memory->used[memory->used_count++] = number;
}

INLINE cell *cell_at(engine *e, uint32_t address) {
    uint32_t number = ram_offset(e, address) / WORD_BYTES;
    if (e->ram.last_used[number] != e->ram.epoch)
        first_use(&e->ram, number);
    return &e->ram.cells[number];
}

/* These two take bytes that lie within one word, and return its cell. */
INLINE cell *cell_to_read(engine *e, uint32_t address, int bytes, lane_set lanes) {
    cell *word = cell_at(e, address);
    int first = address % WORD_BYTES;
    for (int byte = 0; byte < bytes; byte++)
        word->needed[first + byte] |= lanes & ~word->written[first + byte];
    return word;
}

INLINE cell *cell_to_write(engine *e, uint32_t address, int bytes, lane_set lanes) {
    cell *word = cell_at(e, address);
    int first = address % WORD_BYTES;
    for (int byte = 0; byte < bytes; byte++)
        word->written[first + byte] |= lanes;
    return word;
}

INLINE uint32_t read_flash(const engine *e, uint32_t address, int bytes) {
    uint32_t word;
    memcpy(&word, e->device.flash + (address - e->device.flash_start), sizeof word);
    return word & low_bits(8 * bytes);
}

INLINE uint32_t read_within_word(engine *e, int lane, uint32_t address, int bytes) {
    cell *word = cell_to_read(e, address, bytes, only_lane(lane));
    return word->value.lane[lane] >> shift_of(address) & low_bits(8 * bytes);
}

INLINE void write_within_word(engine *e, int lane, uint32_t address, int bytes, uint32_t value) {
    uint32_t *held = &cell_to_write(e, address, bytes, only_lane(lane))->value.lane[lane];
    int shift = shift_of(address);
    *held ^= (*held ^ value << shift) & low_bits(8 * bytes) << shift;
}

INLINE uint32_t read_ram(engine *e, int lane, uint32_t address, int bytes) {
    if (within_a_word(address, bytes))
        return read_within_word(e, lane, address, bytes);
    uint32_t value = 0;
    for (int byte = 0; byte < bytes; byte++)
        value |= read_within_word(e, lane, address + byte, 1) << 8 * byte;
    return value;
}

INLINE void write_ram(engine *e, int lane, uint32_t address, int bytes, uint32_t value) {
    if (within_a_word(address, bytes)) {
        write_within_word(e, lane, address, bytes, value);
        return;
    }
    for (int byte = 0; byte < bytes; byte++)
        write_within_word(e, lane, address + byte, 1, value >> 8 * byte);
}

/* A table look-up. Returns false, having read nothing, unless every address is in flash. */
INLINE bool gather_from_flash(engine *e, const row *addresses, int bytes, row *values) {
    row offsets;
    lane_set outside = 0;
    EACH_VECTOR (v, &e->active) {
        words offset = (addresses->vector[v] - e->device.flash_start) & e->active.mask.vector[v];
        outside |= top_bits((words)(offset > e->device.flash_bytes - bytes));
        offsets.vector[v] = offset;
    }
    if (outside)
        return false;
    EACH_VECTOR (v, &e->active)
        values->vector[v] = words_at(e->device.flash, offsets.vector[v]) & low_bits(8 * bytes);
    return true;
}

INLINE void gather(engine *e, const row *addresses, int bytes, row *values) {
    lane_set elsewhere = 0;
    fill(&e->active, values, 0);
    EACH_LANE (lane, e->active.lanes) {
        uint32_t address = addresses->lane[lane];
        if (in_flash(e, address, bytes))
            values->lane[lane] = read_flash(e, address, bytes);
        else if (in_ram(e, address, bytes))
            values->lane[lane] = read_ram(e, lane, address, bytes);
        else
            elsewhere |= only_lane(lane);
    }
    if (elsewhere)
        read_ports(e, elsewhere, addresses, bytes, values);
}

INLINE void scatter(engine *e, const row *addresses, int bytes, const row *values) {
    lane_set elsewhere = 0;
    EACH_LANE (lane, e->active.lanes) {
        uint32_t address = addresses->lane[lane];
        if (in_ram(e, address, bytes))
            write_ram(e, lane, address, bytes, values->lane[lane]);
        else
            elsewhere |= only_lane(lane);
    }
    if (elsewhere)
        write_ports(e, elsewhere, addresses, bytes, values);
}

INLINE void load_bytes(engine *e, const row *addresses, int bytes, row *values) {
    const selection *active = &e->active;
    uint32_t address = addresses->lane[first_lane(active->lanes)];
    bool is_shared = lanes_equal(active, addresses, address) == active->lanes;
    if (is_shared && in_ram(e, address, bytes) && within_a_word(address, bytes)) {
        const cell *word = cell_to_read(e, address, bytes, active->lanes);
        EACH_VECTOR (v, active)
            values->vector[v] = word->value.vector[v] >> shift_of(address) & low_bits(8 * bytes);
    } else if (is_shared && in_flash(e, address, bytes)) {
        fill(active, values, read_flash(e, address, bytes));
    } else if (is_shared && !in_ram(e, address, bytes)) {
        fill(active, values, 0);
        read_ports(e, active->lanes, addresses, bytes, values);
    } else if (!gather_from_flash(e, addresses, bytes, values)) {
        gather(e, addresses, bytes, values);
    }
}

INLINE void store_bytes(engine *e, const row *addresses, int bytes, const row *values) {
    const selection *active = &e->active;
    uint32_t address = addresses->lane[first_lane(active->lanes)];
    bool is_shared = lanes_equal(active, addresses, address) == active->lanes;
    if (is_shared && !in_ram(e, address, bytes)) {
        write_ports(e, active->lanes, addresses, bytes, values);
        return;
    }
    if (!is_shared || !within_a_word(address, bytes)) {
        scatter(e, addresses, bytes, values);
        return;
    }
    row *held = &cell_to_write(e, address, bytes, active->lanes)->value;
    int shift = shift_of(address);
    uint32_t others = ~(low_bits(8 * bytes) << shift);
    EACH_VECTOR (v, active) {
        words placed = values->vector[v] << shift & ~others;
        assign_vector(active, held, v, (held->vector[v] & others) | placed);
    }
}

/* A constant width gives each of these a loop of its own. */
void load(engine *e, const row *addresses, int bytes, row *values) {
    if (bytes == 4)
        load_bytes(e, addresses, 4, values);
    else if (bytes == 2)
        load_bytes(e, addresses, 2, values);
    else
        load_bytes(e, addresses, 1, values);
}

void store(engine *e, const row *addresses, int bytes, const row *values) {
    if (bytes == 4)
        store_bytes(e, addresses, 4, values);
    else if (bytes == 2)
        store_bytes(e, addresses, 2, values);
    else
        store_bytes(e, addresses, 1, values);
}

lane_set whole_words(engine *e, const row *addresses, row *values) {
    const selection *active = &e->active;
    row aligned;
    EACH_VECTOR (v, active)
        aligned.vector[v] = addresses->vector[v] & -WORD_BYTES;
    uint32_t address = addresses->lane[first_lane(active->lanes)] & -WORD_BYTES;
    if (in_ram(e, address, WORD_BYTES) && lanes_equal(active, &aligned, address) == active->lanes) {
        *values = cell_to_read(e, address, WORD_BYTES, active->lanes)->value;
        return active->lanes;
    }
    if (gather_from_flash(e, &aligned, WORD_BYTES, values))
        return 0;

    lane_set with_ram = 0;
    EACH_LANE (lane, active->lanes) {
        address = aligned.lane[lane];
        banded_bit target;
        if (find_banded_bit(e, address, &target))
            address = target.address & -WORD_BYTES;
        if (in_ram(e, address, WORD_BYTES)) {
            values->lane[lane] = read_within_word(e, lane, address, WORD_BYTES);
            with_ram |= only_lane(lane);
        } else if (in_flash(e, address, WORD_BYTES)) {
            values->lane[lane] = read_flash(e, address, WORD_BYTES);
        }
    }
    return with_ram;
}

uint64_t fetch_from_ram(engine *e, uint32_t address, lane_set *lanes) {
    uint64_t code = 0;
    for (int place = 0; place < 4 && in_ram_for_code(e, address, 2); place++, address += 2) {
        const row *word = &cell_to_read(e, address, 2, *lanes)->value;
        uint32_t bits = low_bits(16) << shift_of(address);
        uint32_t halfword = word->lane[first_lane(*lanes)] & bits;
        *lanes &= lanes_matching(&e->active, word, bits, halfword);
        code |= (uint64_t)(halfword >> shift_of(address)) << 16 * place;
    }
    return code;
}
