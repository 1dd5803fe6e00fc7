/* Bit-banding: addresses at which each word stands for one bit of RAM or of a peripheral. */
#include "engine.h"

enum { ALIAS_BYTES_PER_BYTE = 8 * WORD_BYTES };

bool find_banded_bit(const engine *e, uint32_t address, banded_bit *found) {
    for (int place = 0; place < BIT_BANDS; place++) {
        const bit_band *band = &e->device.bit_bands[place];
        uint32_t offset = address - band->alias_start;
        if (offset / ALIAS_BYTES_PER_BYTE < band->bytes) {
            found->address = band->start + offset / ALIAS_BYTES_PER_BYTE;
            found->bit = offset / WORD_BYTES % 8;
            return true;
        }
    }
    return false;
}

/* The bus reads as many bytes as the instruction asks for. Returns the bit's place in them. */
static int read_around(engine *e, banded_bit target, int bytes, row *addresses, row *around) {
    fill(&e->active, addresses, target.address & -bytes);
    load(e, addresses, bytes, around);
    return 8 * (target.address % bytes) + target.bit;
}

void read_banded_bit(engine *e, lane_set lanes, banded_bit target, int bytes, row *values) {
    lane_set all = e->active.lanes;
    select_lanes(&e->active, lanes);
    row addresses;
    row around;
    int shift = read_around(e, target, bytes, &addresses, &around);
    EACH_VECTOR (v, &e->active)
        assign_vector(&e->active, values, v, around.vector[v] >> shift & 1);
    select_lanes(&e->active, all);
}

void write_banded_bit(engine *e, lane_set lanes, banded_bit target, int bytes, const row *values) {
    lane_set all = e->active.lanes;
    select_lanes(&e->active, lanes);
    row addresses;
    row around;
    int shift = read_around(e, target, bytes, &addresses, &around);
    EACH_VECTOR (v, &e->active)
        around.vector[v] = (around.vector[v] & ~(1u << shift)) | (values->vector[v] & 1) << shift;
    store(e, &addresses, bytes, &around);
    select_lanes(&e->active, all);
}
