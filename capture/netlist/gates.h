/* What Python hands to the gate simulator. native.py mirrors this file, and a test compares the
 * two. Nets go by number. */
#ifndef GATES_H
#define GATES_H

#include <stdint.h>

/* The nets that are always low and always high. */
enum { NET_LOW, NET_HIGH };

enum { GATE_NOT, GATE_NAND, GATE_NOR, GATE_AND, GATE_OR, GATE_XOR, GATE_XNOR, GATE_MUX };

/* How a simulation ended. */
enum { STATUS_FINISHED, STATUS_NO_MEMORY, STATUS_NEVER_DONE, STATUS_UNEVEN_STREAM };

/* The bits of the seed from which a trace's masks and fresh randomness come. */
enum { SEED_BITS = 128 };

/* Toggles are added up this many nets at a time. */
enum { NETS_PER_GROUP = 8 };

/* A gate or a register. A MUX gives `b` while `select` is high, and otherwise `a`. A register takes
 * `b` at a clock edge if `select` is high; its `kind` and `a` are not used. */
typedef struct {
    int32_t kind, out, a, b, select;
} cell;

/* The steps of a clock with delays that are no gates. */
enum { STEP_SOURCE = GATE_MUX + 1, STEP_PULSE };

/* One step in working out a clock with delays. Time is in ticks from the clock's edge.
 *
 * A gate's step makes the wave in the slot `out` from those in `a`, `b` and `select`. A SOURCE is a
 * register or an input: its wave follows the net `a`. Each transition of a wave costs `energy`. A
 * PULSE is an edge of a gated clock: it costs `energy` at the tick `delay`, if the net `a` was high
 * before the clock's edge. */
typedef struct {
    int32_t kind, out, a, b, select, delay, energy;
} step;

typedef struct {
    int64_t step_count;
    const step *steps;
    int64_t slots;            /* the most waves that are needed at one time */
    int64_t samples;          /* in a clock */
    int64_t ticks_per_sample; /* so many that every wave has settled within the clock */
    int64_t planes;           /* the bits of the highest energy that a sample could have */
} timing;

/* An input that the core reads a word at a time. It gets the next word after each clock in which
 * the net `take` is high. After the stream's last word come zeros, and the others start over. */
typedef struct {
    int64_t take, bits, words;
    const int32_t *nets; /* [bits] */
} feed;

enum { FEED_KEY, FEED_BLOCK, FEED_STREAM, FEEDS };

typedef struct {
    /* The circuit. */
    int64_t nets, gates, registers;
    const cell *cells;      /* the gates in order of evaluation, then the registers */
    const uint8_t *initial; /* [nets], each net's level at power-on */

    /* The nets of the ports that docs/hardware.md describes. */
    int64_t rst, start, done;
    int64_t reset_level;
    int64_t input_bits, result_bits, stream_out_bits;
    const int32_t *input_nets;  /* [input_bits], the inputs that hold still during an operation */
    const int32_t *result_nets; /* [result_bits] */
    const int32_t *stream_out;  /* [stream_out_bits], with every share */
    feed feeds[FEEDS];

    /* The ports of a masked core. An input's first share is its value plus all the others. */
    int64_t mask_bits, random_bits;
    const int32_t *mask_nets;   /* [mask_bits], the shares after the first */
    const int32_t *masked_nets; /* [mask_bits], the first share of each of those */
    const int32_t *random_nets; /* [random_bits], fresh in every clock */

    /* The nets' weights, taken apart into bits. `counted` lists the nets whose weight has bit 0
     * set, then those with bit 1, and so on. Each list is padded to whole groups with NET_LOW. */
    int64_t weight_bits;
    const int32_t *counted;
    const int32_t *counted_ends; /* [weight_bits], where each list ends */

    const timing *timing; /* NULL without delays. With them, the weights are not used */

    /* The operation. */
    int64_t shows_arrival; /* 1 if the inputs arrive with `start`, and that clock is recorded too */
    int64_t length;        /* the recorded clocks of a core that has no `done`; otherwise 0 */
    int64_t capacity;      /* the clocks whose power is kept */
    int64_t clock_limit;   /* a core that takes longer is given up on */
} job;

/* Which settled levels to keep. The recorded clocks count from 0, and -1 is the one before. */
typedef struct {
    int64_t first_clock, clock_count;
    int64_t net_count;
    const int32_t *nets;
    int64_t row_bytes; /* from one net's levels to the next's */
} watch;

#endif
