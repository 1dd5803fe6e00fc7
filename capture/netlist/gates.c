/* A bit-sliced gate simulator, which runs a core's operation clock by clock.
 *
 * Two arrays hold every net's settled value, before and after a clock edge. Without delays, a
 * toggle is a difference between them. With delays, delays.c works out what happens in between.
 */
#include "delays.h"
#include "generator.h"
#include "guesses.h"
#include "system.h"
#include "toggles.h"

#include <string.h>

/* Clocks count from the edge at which the core sees `start`. Two come before that. */
enum { RESET_CLOCK = -2, START_CLOCK = -1 };

EXPORTED int64_t lane_count(void) {
    return LANES;
}

/* Evaluates every gate once. Gates of a kind lie together, so each run gets a tight loop. */
static void settle(const job *j, lanes *net) {
    const cell *gate = j->cells;
    const cell *end = gate + j->gates;
    while (gate < end) {
        for (; gate < end && gate->kind == GATE_NOT; gate++)
            net[gate->out] = ~net[gate->a];
        for (; gate < end && gate->kind == GATE_NAND; gate++)
            net[gate->out] = ~(net[gate->a] & net[gate->b]);
        for (; gate < end && gate->kind == GATE_NOR; gate++)
            net[gate->out] = ~(net[gate->a] | net[gate->b]);
        for (; gate < end && gate->kind == GATE_AND; gate++)
            net[gate->out] = net[gate->a] & net[gate->b];
        for (; gate < end && gate->kind == GATE_OR; gate++)
            net[gate->out] = net[gate->a] | net[gate->b];
        for (; gate < end && gate->kind == GATE_XOR; gate++)
            net[gate->out] = net[gate->a] ^ net[gate->b];
        for (; gate < end && gate->kind == GATE_XNOR; gate++)
            net[gate->out] = ~(net[gate->a] ^ net[gate->b]);
        for (; gate < end && gate->kind == GATE_MUX; gate++)
            net[gate->out] = mux(net[gate->select], net[gate->a], net[gate->b]);
    }
}

/* Gives the registers their values after a clock edge. */
static void clock_registers(const job *j, const lanes *before, lanes *after) {
    const cell *registers = j->cells + j->gates;
    for (const cell *reg = registers; reg < registers + j->registers; reg++)
        after[reg->out] = mux(before[reg->select], before[reg->out], before[reg->b]);
}

/* A core at work. */
typedef struct {
    const job *j;
    lanes *memory;
    lanes *before, *after; /* [nets], on either side of the last clock edge */
    lanes *workspace;
    generator random;
    const unaligned_lanes *inputs, *words_of[FEEDS];
    int64_t clock;       /* the one that `after` holds */
    int64_t word[FEEDS]; /* the one that is on offer */
} core;

static void offer_words(core *c) {
    for (int number = 0; number < FEEDS; number++) {
        const feed *f = c->j->feeds + number;
        int64_t word = c->word[number];
        for (int64_t i = 0; i < f->bits; i++)
            c->after[f->nets[i]] =
                word < f->words ? c->words_of[number][word * f->bits + i] : in_every_lane(false);
    }
}

/* Keeps what the core gives back for the word that it is about to take. */
static void collect_word(const core *c, unaligned_lanes *stream) {
    const job *j = c->j;
    int64_t word = c->word[FEED_STREAM];
    if (word >= j->feeds[FEED_STREAM].words)
        return;
    for (int64_t i = 0; i < j->stream_out_bits; i++)
        stream[word * j->stream_out_bits + i] = c->after[j->stream_out[i]];
}

static void apply_inputs(core *c) {
    const job *j = c->j;
    for (int64_t i = 0; i < j->input_bits; i++)
        c->after[j->input_nets[i]] = c->inputs[i];
    for (int64_t i = 0; i < j->mask_bits; i++) {
        lanes mask = next_random(&c->random);
        c->after[j->mask_nets[i]] = mask;
        c->after[j->masked_nets[i]] ^= mask;
    }
}

/* `stimulus` has a vector for each bit of the inputs, then of the seed, and then of each feed.
 * Returns false if memory runs out. */
static bool power_on(core *c, const job *j, const unaligned_lanes *stimulus) {
    int64_t vectors = 2 * j->nets + RING_BITS + (j->timing ? workspace_vectors(j->timing) : 0);
    lanes *memory = allocate_aligned(VECTOR_BYTES, vectors * VECTOR_BYTES);
    if (!memory)
        return false;
    const unaligned_lanes *seed = stimulus + j->input_bits;
    *c = (core){
        .j = j,
        .memory = memory,
        .before = memory,
        .after = memory + j->nets,
        .random.ring = memory + 2 * j->nets,
        .workspace = memory + 2 * j->nets + RING_BITS,
        .inputs = stimulus,
        .clock = RESET_CLOCK - 1,
    };
    const unaligned_lanes *words = seed + SEED_BITS;
    for (int number = 0; number < FEEDS; number++) {
        c->words_of[number] = words;
        words += j->feeds[number].words * j->feeds[number].bits;
    }
    for (int64_t number = 0; number < j->nets; number++)
        c->after[number] = in_every_lane(j->initial[number]);
    if (j->mask_bits || j->random_bits)
        seed_generator(&c->random, seed);
    return true;
}

static inline bool takes_a_word(const core *c, int number) {
    return c->clock >= 0 && any(c->after[c->j->feeds[number].take]);
}

/* Goes on to the next clock, and lets it settle. Returns a STATUS_. */
static int advance(core *c) {
    const job *j = c->j;
    for (int number = 0; number < FEEDS; number++) {
        if (!takes_a_word(c, number))
            continue;
        if (any(~c->after[j->feeds[number].take])) /* the lanes share one place in a feed */
            return STATUS_UNEVEN_STREAM;
        c->word[number]++;
        if (number != FEED_STREAM && c->word[number] == j->feeds[number].words)
            c->word[number] = 0;
    }
    lanes *spare = c->before;
    c->before = c->after;
    c->after = spare;
    c->clock++;

    int64_t arrival = j->shows_arrival ? START_CLOCK : RESET_CLOCK;
    if (c->clock <= arrival + 1) /* from then on, both arrays have the inputs */
        memcpy(c->after, c->before, j->nets * VECTOR_BYTES);
    if (c->clock > RESET_CLOCK)
        clock_registers(j, c->before, c->after);
    if (c->clock == arrival)
        apply_inputs(c);
    for (int64_t i = 0; i < j->random_bits; i++)
        c->after[j->random_nets[i]] = next_random(&c->random);
    offer_words(c);
    c->after[j->rst] = in_every_lane((c->clock == RESET_CLOCK) == j->reset_level);
    c->after[j->start] = in_every_lane(c->clock == START_CLOCK);
    settle(j, c->after);
    return c->clock > j->clock_limit ? STATUS_NEVER_DONE : STATUS_FINISHED;
}

/* The present clock's number among the recorded ones. */
static inline int64_t recorded_clock(const core *c) {
    return c->clock + c->j->shows_arrival;
}

static void record_power(const core *c, float *power) {
    const job *j = c->j;
    int64_t clock = recorded_clock(c);
    if (clock < 0 || clock >= j->capacity)
        return;
    if (j->timing)
        count_transitions(j->timing, c->before, c->after, c->workspace,
                          power + clock * j->timing->samples, j->capacity * j->timing->samples);
    else
        count_toggles(j, c->before, c->after, power + clock);
}

/* The lanes in which the result is valid. */
static inline lanes finished(const core *c) {
    if (c->j->length)
        return in_every_lane(recorded_clock(c) + 1 == c->j->length);
    return c->after[c->j->done] & in_every_lane(c->clock >= 0);
}

/* Keeps the result and the length of the operation, for the lanes in `ending`. */
static void finish_lanes(const core *c, lanes ending, unaligned_lanes *results, uint32_t *clocks) {
    for (int64_t i = 0; i < c->j->result_bits; i++)
        results[i] |= ending & c->after[c->j->result_nets[i]];
    for (int lane = 0; lane < LANES; lane++)
        if (ending[lane / WORD_BITS] >> lane % WORD_BITS & 1)
            clocks[lane] = recorded_clock(c) + 1;
}

/* Runs one operation from reset in every lane, until all have finished. Returns a STATUS_.
 *
 * `results` and `stream_out` have a vector for each bit; `results` must start as zeros. `power` is
 * [LANES][capacity], with `samples` for each clock if there are delays, and `clocks` is [LANES]. A
 * lane that ends early goes on toggling, so its power means nothing past its own clocks.
 * `words_taken` gets those of the stream when the first lane ended, or else when the run did.
 */
EXPORTED int simulate(const job *j, const unaligned_lanes *stimulus, unaligned_lanes *results,
                      unaligned_lanes *stream_out, float *power, uint32_t *clocks,
                      int64_t *words_taken) {
    core c;
    if (!power_on(&c, j, stimulus))
        return STATUS_NO_MEMORY;
    int status = STATUS_FINISHED;
    lanes running = in_every_lane(true);
    while (status == STATUS_FINISHED && any(running)) {
        if (takes_a_word(&c, FEED_STREAM))
            collect_word(&c, stream_out);
        status = advance(&c);
        record_power(&c, power);
        if (!any(~running))
            *words_taken = c.word[FEED_STREAM];
        lanes ending = running & finished(&c);
        if (any(ending))
            finish_lanes(&c, ending, results, clocks);
        running &= ~ending;
    }
    free_aligned(c.memory);
    return status;
}

/* Runs up to a recorded clock, whether or not the operation has finished by then. */
static int run_to(core *c, int64_t clock) {
    int status = STATUS_FINISHED;
    while (status == STATUS_FINISHED && recorded_clock(c) < clock)
        status = advance(c);
    return status;
}

/* Stores a vector for each watched clock and net. Returns a STATUS_. */
EXPORTED int watch_levels(const job *j, const unaligned_lanes *stimulus, const watch *w,
                          uint8_t *levels) {
    core c;
    if (!power_on(&c, j, stimulus))
        return STATUS_NO_MEMORY;
    int status = STATUS_FINISHED;
    for (int64_t clock = 0; clock < w->clock_count && status == STATUS_FINISHED; clock++) {
        status = run_to(&c, w->first_clock + clock);
        for (int64_t i = 0; i < w->net_count; i++, levels += w->row_bytes)
            memcpy(levels, &c.after[w->nets[i]], VECTOR_BYTES);
    }
    free_aligned(c.memory);
    return status;
}

/* Stores each tap's toggles. The taps come in order of their clocks. Returns a STATUS_. */
EXPORTED int watch_toggles(const job *j, const unaligned_lanes *stimulus, const tap *taps,
                           int64_t tap_count, unaligned_lanes *toggles) {
    core c;
    if (!power_on(&c, j, stimulus))
        return STATUS_NO_MEMORY;
    int status = STATUS_FINISHED;
    for (int64_t i = 0; i < tap_count && status == STATUS_FINISHED; i++) {
        status = run_to(&c, taps[i].clock);
        toggles[i] = c.before[taps[i].net] ^ c.after[taps[i].net];
    }
    free_aligned(c.memory);
    return status;
}

/* Stores the power of `capacity` clocks as `simulate` does, and stops. Returns a STATUS_. */
EXPORTED int simulate_first_clocks(const job *j, const unaligned_lanes *stimulus, float *power) {
    core c;
    if (!power_on(&c, j, stimulus))
        return STATUS_NO_MEMORY;
    int status = STATUS_FINISHED;
    for (int64_t clock = 0; clock < j->capacity && status == STATUS_FINISHED; clock++) {
        status = run_to(&c, clock);
        record_power(&c, power);
    }
    free_aligned(c.memory);
    return status;
}

/* Tallies the transitions of one recorded clock, as delays.h or toggles.h says. */
EXPORTED int tally_clock(const job *j, const unaligned_lanes *stimulus, int64_t clock,
                         tally *tallies) {
    core c;
    if (!power_on(&c, j, stimulus))
        return STATUS_NO_MEMORY;
    int status = run_to(&c, clock);
    if (j->timing)
        tally_transitions(j->timing, c.before, c.after, c.workspace, tallies);
    else
        tally_toggles(j, c.before, c.after, tallies);
    free_aligned(c.memory);
    return status;
}
