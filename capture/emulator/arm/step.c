/* One instruction of a Cortex-M: fetching it, the IT block around it, and where the lanes go next.
 * There are no exceptions or interrupts, so whatever would raise one is a failure. */
#include "execute.h"

enum { REFILL_CYCLES = 2 }; /* to fill the pipeline again after a jump */

static lane_set lanes_where(const engine *e, int condition) {
    const selection *active = &e->active;
    const row *rows = e->registers;
    lane_set all = active->lanes;
    lane_set holds;
    switch (condition >> 1) {
    case 0: /* EQ */
        holds = lanes_equal(active, &rows[FLAG_Z], 0);
        break;
    case 1: /* CS */
        holds = lanes_negative(active, &rows[FLAG_C]);
        break;
    case 2: /* MI */
        holds = lanes_negative(active, &rows[FLAG_N]);
        break;
    case 3: /* VS */
        holds = lanes_negative(active, &rows[FLAG_V]);
        break;
    case 4: /* HI */
        holds = lanes_negative(active, &rows[FLAG_C]) & ~lanes_equal(active, &rows[FLAG_Z], 0);
        break;
    case 5: /* GE */
        holds = all ^ lanes_negative(active, &rows[FLAG_N]) ^ lanes_negative(active, &rows[FLAG_V]);
        break;
    case 6: /* GT */
        holds = all ^ lanes_negative(active, &rows[FLAG_N]) ^ lanes_negative(active, &rows[FLAG_V]);
        holds &= ~lanes_equal(active, &rows[FLAG_Z], 0);
        break;
    default:
        return all;
    }
    return condition & 1 ? all ^ holds : holds; /* an odd condition is the opposite of the last */
}

/* Sends some of the running lanes to an address. */
INLINE void send_lanes(engine *e, const instruction *op, lane_set lanes, uint32_t address) {
    spend_cycles(e, KIND_STALL, lanes, REFILL_CYCLES);
    group *running = &e->running;
    uint8_t depth = running->depth;
    if (op->d == LR)
        depth++;
    else if (op->options & RETURNS)
        depth--;
    if (lanes == running->lanes) {
        running->pc = address;
        running->depth = depth;
    } else {
        part(e, (group){lanes, address, running->context, depth, running->edges});
    }
}

/* Sends each lane to its own target. Bit 0 of that must be set, to say that the code is Thumb. */
static void jump(engine *e, const instruction *op, const row *targets) {
    for (lane_set rest = e->active.lanes; rest;) {
        uint32_t target = targets->lane[first_lane(rest)];
        lane_set alike = lanes_equal(&e->active, targets, target);
        if (target % 2 == 0)
            fail(e, OUTCOME_NO_CODE);
        send_lanes(e, op, alike, target - 1);
        rest &= ~alike;
    }
}

/* The same, for the instructions that ignore bit 0. */
static void jump_within_thumb(engine *e, const instruction *op, row *targets) {
    EACH_VECTOR (v, &e->active)
        targets->vector[v] |= 1;
    jump(e, op, targets);
}

INLINE void link(engine *e, const instruction *op) {
    if (op->d != LR)
        return;
    row return_address;
    fill(&e->active, &return_address, e->running.pc | 1);
    write_register(e, LR, &return_address);
}

static void table_branch(engine *e, const instruction *op) {
    row addresses;
    row targets;
    EACH_VECTOR (v, &e->active)
        addresses.vector[v] =
            e->registers[op->n].vector[v] + (e->registers[op->m].vector[v] << op->amount);
    load(e, &addresses, op->width / 8, &targets);
    EACH_VECTOR (v, &e->active)
        targets.vector[v] = e->address + PC_READ_AHEAD + 2 * targets.vector[v];
    jump_within_thumb(e, op, &targets);
}

INLINE void control(engine *e, const instruction *op) {
    lane_set lanes = e->active.lanes;
    row targets;
    if (op->operation == JUMP)
        targets = e->registers[op->n]; /* which may be LR itself */
    link(e, op);
    spend_cycles(e, op->kind, lanes, op->cycles - 1);

    lane_set taken = 0;
    switch (op->operation) {
    case BRANCH:
        taken = lanes_where(e, op->condition);
        break;
    case COMPARE_BRANCH:
        taken = lanes_equal(&e->active, &e->registers[op->n], 0);
        if (op->condition == NE)
            taken ^= lanes;
        break;
    case JUMP:
        jump(e, op, &targets);
        break;
    case TABLE_BRANCH:
        table_branch(e, op);
        break;
    case IF_THEN:
        e->running.context = op->immediate;
        break;
    case SLEEP:
        fail(e, OUTCOME_ASLEEP);
        break;
    }
    if (taken)
        send_lanes(e, op, taken, op->immediate);
}

static void finish_division(engine *e, const instruction *op, const uint8_t cycles[MOST_LANES]) {
    lane_set dividing = e->active.lanes;
    for (int done = op->cycles; dividing; done++) {
        EACH_LANE (lane, dividing)
            if (cycles[lane] <= done)
                dividing &= ~only_lane(lane);
        if (dividing)
            begin_cycle(e, KIND_DIVIDE, dividing);
    }
}

/* The rarer instructions, which are simplest to carry out a lane at a time. */
OUT_OF_LINE void lane_by_lane(engine *e, const instruction *op) {
    uint64_t (*result_of)(one_lane, const instruction *) = integer_result;
    if (op->operation >= VMOV_PAIR)
        result_of = floating_result;
    else if (op->operation >= MRS)
        result_of = system_result;

    row low = {0};
    row high = {0};
    uint8_t cycles[MOST_LANES];
    EACH_LANE (lane, e->active.lanes) {
        one_lane at = {e, lane};
        if (op->operation == DIVIDE)
            cycles[lane] = division_cycles(at, op);
        uint64_t result = result_of(at, op);
        low.lane[lane] = result;
        high.lane[lane] = result >> 32;
    }
    if (op->d != NO_REGISTER)
        write_register(e, op->d, &low);
    if (op->d2 != NO_REGISTER)
        write_register(e, op->d2, &high);
    spend_cycles(e, op->kind, e->active.lanes, op->cycles - 1);
    if (op->operation == DIVIDE)
        finish_division(e, op, cycles);
}

/* A single load or store overlaps a load before it, unless its address needs the loaded value. */
INLINE bool overlaps(const instruction *op, uint16_t context) {
    int just_loaded = (context >> JUST_LOADED_SHIFT) - 1;
    return op->options & OVERLAPS && just_loaded >= 0 && op->n != just_loaded &&
           op->m != just_loaded;
}

/* `context` is the one from before the instruction. The running group is already past it. */
INLINE void execute(engine *e, const instruction *op, uint16_t context) {
    if (op->options & READS_PC)
        assign_constant(&e->active, &e->registers[PC], e->address + PC_READ_AHEAD);
    if (e->recorder.is_on) {
        begin_cycle(e, op->kind, e->active.lanes);
        if (op->operand_a != NO_REGISTER)
            drive(e, TERM_OPERAND_A, &e->registers[op->operand_a]);
        if (op->operand_b != NO_REGISTER)
            drive(e, TERM_OPERAND_B, operand(e, op->operand_b, op->bus_constant));
    }

    row result;
    if (op->operation < LOAD) {
        bool in_block = context & IT_STATE;
        bool sets_flags = op->flags == SETS_FLAGS || (op->flags != KEEPS_FLAGS && !in_block);
        compute(e, op, sets_flags, &result);
        if (op->d == PC)
            jump_within_thumb(e, op, &result);
        else if (op->d != NO_REGISTER)
            write_register(e, op->d, &result);
    } else if (op->operation <= STORE) {
        transfer(e, op, overlaps(op, context) ? 1 : op->cycles, &result);
        if (op->options & JUMPS && e->outcome == OUTCOME_RUNNING)
            jump(e, op, &result);
        else if (op->options & OVERLAPS && op->operation == LOAD)
            e->running.context |= (op->moved[0] + 1) << JUST_LOADED_SHIFT;
    } else if (op->operation <= SLEEP) {
        control(e, op);
    } else {
        lane_by_lane(e, op);
    }
}

/* Code in RAM may differ between the lanes, and from one time to the next. Returns a halfword of
 * the first lane, and leaves the lanes that have another to wait. */
static uint16_t halfword_from_ram(engine *e, uint32_t address) {
    row addresses;
    row halfwords;
    fill(&e->active, &addresses, address);
    load(e, &addresses, 2, &halfwords);
    uint16_t halfword = halfwords.lane[first_lane(e->active.lanes)];
    group others = e->running;
    others.lanes &= ~lanes_equal(&e->active, &halfwords, halfword);
    if (others.lanes) {
        part(e, others);
        select_lanes(&e->active, e->running.lanes);
    }
    return halfword;
}

static uint32_t halfword_at(engine *e, uint32_t address) {
    if (in_ram(e, address, 2))
        return halfword_from_ram(e, address);
    uint16_t halfword = 0;
    if (in_flash(e, address, 2))
        memcpy(&halfword, e->device.flash + (address - e->device.flash_start), sizeof halfword);
    else
        fail(e, OUTCOME_NO_CODE);
    return halfword;
}

OUT_OF_LINE bool fetch_and_decode(engine *e, int set, instruction *op) {
    uint32_t halfwords = halfword_at(e, e->address);
    if (halfwords >= FIRST_OF_TWO_HALFWORDS)
        halfwords |= halfword_at(e, e->address + 2) << 16;
    if (e->outcome == OUTCOME_RUNNING && !arm_decode(set, e->address, halfwords, op))
        fail(e, OUTCOME_UNKNOWN);
    return e->outcome == OUTCOME_RUNNING;
}

/* The state of an IT block is its condition, and below that a mask that moves up at each step. */
INLINE uint16_t next_it_state(uint8_t state) {
    bool is_last = (state & 7) == 0;
    return is_last ? 0 : (state & 0xE0) | (state << 1 & 0x1F);
}

/* Parts the lanes that skip an instruction of an IT block. Returns whether any lane is left. */
OUT_OF_LINE bool apply_it_block(engine *e, const instruction *op, uint8_t state) {
    bool has_own_condition = op->operation == IF_THEN || op->operation == COMPARE_BRANCH ||
                             (op->operation == BRANCH && op->condition != ALWAYS);
    if (has_own_condition || (op->options & JUMPS && next_it_state(state) != 0)) {
        fail(e, OUTCOME_UNKNOWN);
        return false;
    }
    lane_set passing = lanes_where(e, state >> 4);
    group skipping = e->running;
    skipping.lanes &= ~passing;
    if (skipping.lanes)
        begin_cycle(e, KIND_STALL, skipping.lanes);
    if (skipping.lanes && passing) {
        part(e, skipping);
        select_lanes(&e->active, passing);
    }
    return passing != 0;
}

INLINE void step(engine *e, int set) {
    instruction from_ram;
    instruction *op = &from_ram;
    bool is_known = false;
    if (in_flash(e, e->address, 2)) {
        op = (instruction *)e->decoded + (e->address - e->device.flash_start) / 2;
        is_known = op->operation != UNDECODED;
    }
    if (!is_known && !fetch_and_decode(e, set, op))
        return;

    uint16_t context = e->running.context;
    e->running.pc += op->size;
    e->running.context = next_it_state(context & IT_STATE);
    if (!(context & IT_STATE) || apply_it_block(e, op, context & IT_STATE))
        execute(e, op, context);
}

static void step_v6(engine *e) {
    step(e, ARMV6_M);
}

static void step_v7(engine *e) {
    step(e, ARMV7E_M);
}

const core *arm_core(int64_t set) {
    static const core cores[] = {
        [ARMV6_M] = {PC, SP, CONTEXT, sizeof(instruction), step_v6},
        [ARMV7E_M] = {PC, SP, CONTEXT, sizeof(instruction), step_v7},
    };
    return &cores[set];
}
