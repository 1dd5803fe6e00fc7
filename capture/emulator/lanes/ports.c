/* The peripherals. Each lane has a UART and a trigger of its own; the rest is the chip's model. */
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

static void uart_status(engine *e, lane_set lanes, uint32_t bits, row *values) {
    const wiring *wires = e->device.wiring;
    selection readers;
    if (lanes & e->with_input) {
        select_lanes(&readers, lanes & e->with_input);
        assign_constant(&readers, values, wires->status_received & bits);
    }
    EACH_LANE (lane, lanes & ~e->with_input) {
        values->lane[lane] = wires->status_idle & bits;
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

static void set_trigger(engine *e, lane_set lanes, bool is_high) {
    if (is_high)
        e->triggered |= lanes;
    else
        e->triggered &= ~lanes;
    e->has_news = true;
}

/* Hands the chip's model an access of lanes whose triggers are at the same level. */
static uint32_t ask_chip(engine *e, lane_set lanes, uint32_t address, uint32_t value,
                         bool is_write) {
    if (e->outcome != OUTCOME_RUNNING)
        return 0;
    bool trigger = e->triggered & lanes;
    int64_t answer = e->device.peripheral(address, value, is_write, trigger, lanes == e->serving);
    if (answer < 0)
        fail(e, OUTCOME_REFUSED);
    return answer;
}

static void read_port(engine *e, lane_set lanes, uint32_t address, int bytes, row *values) {
    const wiring *wires = e->device.wiring;
    uint32_t bits = low_bits(8 * bytes);
    if (wires->serves_uart && address == wires->uart_status) {
        uart_status(e, lanes, bits, values);
    } else if (wires->serves_uart && address == wires->uart_receive) {
        EACH_LANE (lane, lanes)
            values->lane[lane] = uart_receive(e, lane);
    } else {
        uint32_t value = ask_chip(e, lanes, address, 0, false) & bits;
        EACH_LANE (lane, lanes)
            values->lane[lane] = value;
    }
}

static void write_value(engine *e, lane_set lanes, uint32_t address, uint32_t value) {
    const wiring *wires = e->device.wiring;
    bool may_trigger = wires->serves_trigger;
    if (may_trigger && address == wires->raise_address && value == wires->raise_value)
        set_trigger(e, lanes, true);
    else if (may_trigger && address == wires->lower_address && value == wires->lower_value)
        set_trigger(e, lanes, false);
    else
        set_trigger(e, lanes, ask_chip(e, lanes, address, value, true));
}

static void write_port(engine *e, lane_set lanes, uint32_t address, int bytes, const row *values) {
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
        write_value(e, alike, address, value);
        lanes &= ~alike;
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
