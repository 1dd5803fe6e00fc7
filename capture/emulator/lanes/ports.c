/* The peripherals. Each lane has its own UART, trigger, timers and generator of random numbers.
 * The rest is the chip's model, which all share. */
#include "engine.h"

/* Firmware that polls an empty UART more often than this, with no write to a peripheral between,
 * is waiting for input. It must allow for the status reads that sending a byte takes. */
enum { IDLE_POLLS = 8 };

static void note_poll(engine *e, int lane) {
    if (++e->progress[lane].polls <= IDLE_POLLS)
        return;
    if (e->triggered & only_lane(lane))
        fail(e, OUTCOME_STUCK);
    e->finished |= only_lane(lane);
    e->has_news = true;
}

static void uart_status(engine *e, lane_set lanes, row *values) {
    const wiring *wires = e->device.wiring;
    selection readers;
    if (lanes & e->with_input) {
        select_lanes(&readers, lanes & e->with_input);
        assign_constant(&readers, values, wires->status_received);
    }
    EACH_LANE (lane, lanes & ~e->with_input) {
        values->lane[lane] = wires->status_idle;
        note_poll(e, lane);
    }
}

static uint8_t uart_receive(engine *e, int lane) {
    if (!(e->with_input & only_lane(lane)))
        return 0;
    progress *request = &e->progress[lane];
    uint8_t byte = e->job->requests[request->row * e->job->request_bytes + request->bytes_read++];
    if (request->bytes_read == e->job->request_bytes)
        e->with_input &= ~only_lane(lane);
    return byte;
}

static void uart_transmit(engine *e, int lane, uint8_t byte) {
    progress *request = &e->progress[lane];
    if (request->bytes_sent == e->job->reply_limit) {
        fail(e, OUTCOME_OVERFLOW);
        return;
    }
    if (e->job->replies)
        e->job->replies[request->row * e->job->reply_limit + request->bytes_sent] = byte;
    request->bytes_sent++;
}

/* Word `index` of the SplitMix64 sequence with this seed. */
static uint64_t splitmix(uint64_t seed, uint64_t index) {
    uint64_t x = seed + (index + 1) * 0x9E3779B97F4A7C15u;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9u;
    x = (x ^ x >> 27) * 0x94D049BB133111EBu;
    return x ^ x >> 31;
}

/* It depends only on the key, the request's number and the draws before it in that request. So a
 * lane needs nothing of the requests before its own. */
static uint32_t draw_random_word(engine *e, int lane) {
    progress *request = &e->progress[lane];
    uint64_t draw = request->draws++;
    if (e->device.rng_key == 0)
        return 0;
    uint64_t number = e->job->first_request + request->row;
    uint64_t request_seed = splitmix(e->device.rng_key, number);
    return splitmix(request_seed, draw) >> 32;
}

static void set_trigger(engine *e, lane_set lanes, bool is_high) {
    if (is_high)
        e->triggered |= lanes;
    else
        e->triggered &= ~lanes;
    e->has_news = true;
}

/* Hands the chip's model an access of lanes whose triggers are at the same level. */
static uint32_t ask_chip(engine *e, lane_set lanes, uint32_t address, int bytes, uint32_t value,
                         bool is_write) {
    if (e->outcome != OUTCOME_RUNNING)
        return 0;
    bool trigger = e->triggered & lanes;
    bool by_all = lanes == e->serving;
    int64_t result = e->device.peripheral(address, bytes, value, is_write, trigger, by_all);
    if (result < 0)
        fail(e, OUTCOME_REFUSED);
    return result;
}

/* A call into Python is slow, and firmware that hangs may poll a register millions of times. */
static uint32_t read_chip(engine *e, lane_set lanes, uint32_t address, int bytes) {
    answer *kept = &e->answers[address / WORD_BYTES % KEPT_ANSWERS];
    bool trigger = e->triggered & lanes;
    if (kept->address != address || kept->bytes != bytes || kept->trigger != trigger) {
        uint32_t value = ask_chip(e, lanes, address, bytes, 0, false);
        *kept = (answer){.address = address, .value = value, .bytes = bytes, .trigger = trigger};
    }
    return kept->value;
}

/* Reads the whole of a register that each lane has to itself. Returns false if it is no such. */
static bool read_own_register(engine *e, lane_set lanes, uint32_t address, row *values) {
    const wiring *wires = e->device.wiring;
    if (wires->serves_uart && address == wires->uart_status) {
        uart_status(e, lanes, values);
    } else if (wires->serves_uart && address == wires->uart_receive) {
        EACH_LANE (lane, lanes)
            values->lane[lane] = uart_receive(e, lane);
    } else if (wires->serves_rng && address == wires->rng_status) {
        EACH_LANE (lane, lanes)
            values->lane[lane] = wires->rng_ready;
    } else if (wires->serves_rng && address == wires->rng_data) {
        EACH_LANE (lane, lanes)
            values->lane[lane] = draw_random_word(e, lane);
    } else if (e->device.core->is_timer(e, address)) {
        EACH_LANE (lane, lanes)
            values->lane[lane] = e->device.core->read_timer(e, lane, address);
    } else {
        return false;
    }
    return true;
}

static void read_port(engine *e, lane_set lanes, uint32_t address, int bytes, row *values) {
    uint32_t bits = low_bits(8 * bytes);
    bool is_aligned = (address & (bytes - 1)) == 0;
    banded_bit target;
    if (is_aligned && read_own_register(e, lanes, address & -WORD_BYTES, values)) {
        if (bytes < WORD_BYTES)
            EACH_LANE (lane, lanes)
                values->lane[lane] = values->lane[lane] >> shift_of(address) & bits;
    } else if (is_aligned && find_banded_bit(e, address, &target)) {
        read_banded_bit(e, lanes, target, bytes, values);
    } else {
        uint32_t value = read_chip(e, lanes, address, bytes) & bits;
        EACH_LANE (lane, lanes)
            values->lane[lane] = value;
    }
}

static void write_value(engine *e, lane_set lanes, uint32_t address, int bytes, uint32_t value) {
    const wiring *wires = e->device.wiring;
    bool may_trigger = wires->serves_trigger && within_a_word(address, bytes);
    uint32_t word_address = address & -WORD_BYTES;
    uint32_t word = value << shift_of(address);
    if (may_trigger && word_address == wires->raise_address && word == wires->raise_value) {
        set_trigger(e, lanes, true);
    } else if (may_trigger && word_address == wires->lower_address && word == wires->lower_value) {
        set_trigger(e, lanes, false);
    } else {
        memset(e->answers, 0, sizeof e->answers);
        set_trigger(e, lanes, ask_chip(e, lanes, address, bytes, value, true));
    }
}

static void write_peripheral(engine *e, lane_set lanes, uint32_t address, int bytes,
                             const row *values) {
    const wiring *wires = e->device.wiring;
    EACH_LANE (lane, lanes)
        e->progress[lane].polls = 0;
    if (wires->serves_uart && address == wires->uart_transmit) {
        EACH_LANE (lane, lanes)
            uart_transmit(e, lane, values->lane[lane]);
        return;
    }
    uint32_t bits = low_bits(8 * bytes);
    while (lanes) {
        uint32_t value = values->lane[first_lane(lanes)] & bits;
        lane_set alike = lanes & lanes_matching(&e->active, values, bits, value);
        write_value(e, alike, address, bytes, value);
        lanes &= ~alike;
    }
}

static void write_port(engine *e, lane_set lanes, uint32_t address, int bytes, const row *values) {
    const core *core = e->device.core;
    bool is_aligned = (address & (bytes - 1)) == 0;
    uint32_t word_address = address & -WORD_BYTES;
    banded_bit target;
    if (is_aligned && core->is_timer(e, word_address)) {
        int shift = shift_of(address);
        uint32_t bits = low_bits(8 * bytes) << shift;
        EACH_LANE (lane, lanes)
            core->write_timer(e, lane, word_address, values->lane[lane] << shift, bits);
    } else if (is_aligned && find_banded_bit(e, address, &target)) {
        write_banded_bit(e, lanes, target, bytes, values);
    } else {
        write_peripheral(e, lanes, address, bytes, values);
    }
}

void read_ports(engine *e, lane_set lanes, const row *addresses, int bytes, row *values) {
    while (lanes) {
        uint32_t address = addresses->lane[first_lane(lanes)];
        lane_set alike = lanes & lanes_equal(&e->active, addresses, address);
        read_port(e, alike, address, bytes, values);
        lanes &= ~alike;
    }
}

void write_ports(engine *e, lane_set lanes, const row *addresses, int bytes, const row *values) {
    while (lanes) {
        uint32_t address = addresses->lane[first_lane(lanes)];
        lane_set alike = lanes & lanes_equal(&e->active, addresses, address);
        write_port(e, alike, address, bytes, values);
        lanes &= ~alike;
    }
}
