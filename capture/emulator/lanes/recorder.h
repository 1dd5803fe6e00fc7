/* How a core tells of its cycles and of what leaks in them. docs/simulation.md has the model.
 *
 * A core begins a cycle, and then reports the word of each term that leaks in it. None of this
 * costs anything while the trigger is low.
 */
#ifndef RECORDER_H
#define RECORDER_H

#include "engine.h"

#pragma GCC visibility push(hidden)

/* Sorts the tile's cycles into the traces of their lanes, and empties it. */
void deliver_tile(engine *e);

/* Fills the rest of each lane's trace with idle power. */
void pad_traces(engine *e);

void open_window(engine *e, lane_set lanes);
void close_window(engine *e, lane_set lanes);

void explain_cycle(engine *e, lane_set lanes);
void explain_word(engine *e, int term, const row *word);

#pragma GCC visibility pop

/* Begins a cycle for some of the selected lanes. */
INLINE void begin_cycle(engine *e, int kind, lane_set lanes) {
    recorder *r = &e->recorder;
    if (!r->is_on)
        return;
    if (r->used == TILE_CYCLES)
        deliver_tile(e);
    floats *power = r->tile[r->used];
    r->owners[r->used++] = lanes;
    float constant = r->constants[kind];
    EACH_VECTOR (v, &e->active)
        power[v] = (floats){0} + constant;
    if (r->explains)
        explain_cycle(e, lanes);
}

/* Cycles in which nothing leaks. */
INLINE void spend_cycles(engine *e, int kind, lane_set lanes, int count) {
    for (int cycle = 0; cycle < count; cycle++)
        begin_cycle(e, kind, lanes);
}

/* The set bits of `word` draw power in the present cycle. */
INLINE void leak(engine *e, int term, const row *word) {
    recorder *r = &e->recorder;
    if (!r->is_on)
        return;
    floats *power = r->tile[r->used - 1];
    float weight = r->weights[term];
    EACH_VECTOR (v, &e->active)
        power[v] += weight * __builtin_convertvector(hamming_weights(word->vector[v]), floats);
    if (r->explains)
        explain_word(e, term, word);
}

/* Replaces what the selected lanes hold. The bits that change are the term's word. */
INLINE void overwrite(engine *e, int term, row *held, const row *values) {
    row changed;
    EACH_VECTOR (v, &e->active) {
        changed.vector[v] = (held->vector[v] ^ values->vector[v]) & e->active.mask.vector[v];
        held->vector[v] ^= changed.vector[v];
    }
    leak(e, term, &changed);
}

/* Puts values on a term's bus, which keeps them until the next ones come. */
INLINE void drive(engine *e, int term, const row *values) {
    if (e->recorder.is_on)
        overwrite(e, term, &e->recorder.latches[term], values);
}

#endif
