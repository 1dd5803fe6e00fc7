/* The passing of time, and the values in which a core keeps its counters.
 *
 * A counter that runs freely differs from one request to the next, so a lane cannot guess it. It
 * need not, as long as the firmware does not read it: engine_join adds up what each lane has added.
 */
#include "engine.h"

uint64_t read_counter(engine *e, int lane, int number) {
    counter *kept = &e->counters[number];
    kept->needed |= only_lane(lane) & ~kept->written;
    return kept->value[lane];
}

void write_counter(engine *e, int lane, int number, uint64_t value) {
    e->counters[number].written |= only_lane(lane);
    e->counters[number].value[lane] = value;
}

void add_to_counter(engine *e, int lane, int number, uint64_t amount) {
    e->counters[number].value[lane] += amount;
}

static uint64_t counter_in(const uint32_t *words, int number) {
    return words[2 * number] | (uint64_t)words[2 * number + 1] << 32;
}

void fork_counters(engine *e, const uint32_t *start, const uint32_t *drift) {
    for (int number = 0; number < COUNTERS; number++) {
        uint64_t first = counter_in(start, number);
        uint64_t step = counter_in(drift, number);
        for (int lane = 0; lane < MOST_LANES; lane++)
            e->counters[number].value[lane] = first + e->ram.skipped.lane[lane] * step;
    }
}

void begin_counters(engine *e) {
    for (counter *kept = e->counters; kept < e->counters + COUNTERS; kept++) {
        memcpy(kept->at_begin, kept->value, sizeof kept->at_begin);
        kept->written = 0;
        kept->needed = 0;
    }
}

bool join_counters(const engine *e, int lanes, uint32_t *words) {
    for (int number = 0; number < COUNTERS; number++) {
        const counter *kept = &e->counters[number];
        uint64_t held = counter_in(words, number);
        for (int lane = 0; lane < lanes; lane++) {
            if (kept->needed & only_lane(lane) && held != kept->at_begin[lane])
                return false;
            if (kept->written & only_lane(lane))
                held = kept->value[lane];
            else
                held += kept->value[lane] - kept->at_begin[lane];
        }
        words[2 * number] = held;
        words[2 * number + 1] = held >> 32;
    }
    return true;
}

void start_clock(engine *e) {
    e->clock.is_running = true;
    e->recorder.wants_cycles = true; /* for the rest of this instruction */
}

static void end_streak(lane_clock *clock) {
    EACH_LANE (lane, clock->streak_lanes)
        clock->cycles[lane] += clock->streak;
    clock->streak_lanes = 0;
    clock->streak = 0;
}

void count_cycle(engine *e, lane_set lanes) {
    lane_clock *clock = &e->clock;
    if (lanes != clock->streak_lanes) {
        end_streak(clock);
        clock->streak_lanes = lanes;
    }
    clock->streak++;
}

uint64_t take_cycles(engine *e, int lane) {
    end_streak(&e->clock);
    uint64_t cycles = e->clock.cycles[lane];
    e->clock.cycles[lane] = 0;
    return cycles;
}
