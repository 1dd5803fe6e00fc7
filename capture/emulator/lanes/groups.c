/* Lanes that part at a branch, and how they meet again.
 *
 * The group that is furthest behind runs, and joins any that it catches up with. Furthest behind
 * means: with the fewest edges of the trigger, then in the deepest call, then at the lowest
 * address. The first rule puts all lanes in step whenever the trigger rises. The order changes only
 * the speed, never a result.
 */
#include "engine.h"

/* The lower, the sooner it runs. Groups of equal rank differ in nothing but their lanes. */
INLINE uint64_t rank(const group *g) {
    uint8_t shallowness = INT8_MAX - g->depth; /* a lane may return more often than it has called */
    uint64_t place = g->pc | g->is_aside;      /* every address of code is even */
    return (uint64_t)g->edges << 56 | (uint64_t)shallowness << 48 | place << 16 | g->context;
}

void part(engine *e, group parting) {
    e->running.lanes &= ~parting.lanes;
    int place = e->waiting_count;
    while (place > 0 && rank(&e->waiting[place - 1]) < rank(&parting))
        place--;
    if (place > 0 && rank(&e->waiting[place - 1]) == rank(&parting)) {
        e->waiting[place - 1].lanes |= parting.lanes;
        return;
    }
    for (int later = e->waiting_count; later > place; later--)
        e->waiting[later] = e->waiting[later - 1];
    e->waiting[place] = parting;
    e->waiting_count++;
}

bool choose_group(engine *e) {
    if (e->waiting_count == 0)
        return e->running.lanes != 0;
    if (e->running.lanes) {
        if (rank(&e->running) < rank(&e->waiting[e->waiting_count - 1]))
            return true;
        part(e, e->running);
    }
    e->running = e->waiting[--e->waiting_count];
    return true;
}
