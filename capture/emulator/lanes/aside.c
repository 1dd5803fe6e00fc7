/* Code that is set aside. It runs as any other, but as if the trigger were low. */
#include "recorder.h"

static int mark_at(const engine *e, uint32_t address) {
    int found = MARK_NONE;
    for (uint32_t place = 0; place < e->device.mark_count; place++) {
        const mark *each = &e->device.marks[place];
        if (address >= each->start && address < each->stop && each->kind > (uint32_t)found)
            found = each->kind;
    }
    return found;
}

/* Whether an address is that of the instruction which follows another in memory. */
static bool follows(uint32_t address, uint32_t earlier) {
    return address - earlier == 2 || address - earlier == 4;
}

/* Why a lane is aside at this instruction, given why it was at the last: a MARK_. */
static int next_reason(engine *e, int lane, int reason, int found) {
    uint32_t pc = e->running.pc;
    uint32_t *noted = &e->aside_address[lane];
    if (reason == MARK_BEGIN && found != MARK_END)
        return reason;
    if (reason == MARK_ENTRY && pc != *noted)
        return reason;

    uint32_t return_address = e->device.core->return_address(e, lane);
    bool was_called =
        reason == MARK_INLINED && !follows(pc, *noted) && follows(return_address, *noted);
    if (was_called || found == MARK_ENTRY) {
        *noted = return_address;
        return MARK_ENTRY;
    }
    *noted = pc;
    return found == MARK_END ? MARK_NONE : found;
}

static void note_registers(engine *e, int lane) {
    for (int number = 0; number < WORKING_REGISTERS; number++)
        e->before_aside[number].lane[lane] = e->registers[number].lane[lane];
}

/* A register that was only saved and restored still holds the caller's value, which may leak. */
static void note_values_left(engine *e, int lane) {
    for (int number = 0; number < WORKING_REGISTERS; number++)
        if (e->registers[number].lane[lane] != e->before_aside[number].lane[lane])
            e->left_by_aside[number] |= only_lane(lane);
    e->is_any_left_by_aside = true;
}

void hide_value_left_by_aside(engine *e, int number, const row *values, row *changed) {
    if (number >= WORKING_REGISTERS)
        return;
    EACH_LANE (lane, e->left_by_aside[number] & e->active.lanes)
        changed->lane[lane] = values->lane[lane];
    e->left_by_aside[number] &= ~e->active.lanes;
}

void follow_marks(engine *e) {
    group *running = &e->running;
    int found = mark_at(e, running->pc);
    if (found == MARK_NONE && e->aside_count == 0)
        return;
    lane_set aside = 0;
    lane_set returning = 0;
    EACH_LANE (lane, running->lanes) {
        int before = e->aside_reason[lane];
        int after = next_reason(e, lane, before, found);
        e->aside_reason[lane] = after;
        e->aside_count += (after != MARK_NONE) - (before != MARK_NONE);
        if (after != MARK_NONE) {
            aside |= only_lane(lane);
            if (before == MARK_NONE)
                note_registers(e, lane);
        } else if (before != MARK_NONE) {
            returning |= only_lane(lane);
            note_values_left(e, lane);
        }
    }
    if (returning) /* what the buses held before is long gone */
        clear_buses(e, returning);

    running->is_aside = aside == running->lanes;
    if (aside && !running->is_aside) {
        group parting = *running;
        parting.lanes = aside;
        parting.is_aside = true;
        part(e, parting);
    }
}
