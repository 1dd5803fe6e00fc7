/* SysTick, and the cycle counter of the Cortex-M4's DWT unit. No interrupt is ever raised.
 *
 * Neither is stepped. The cycles that have passed are added up, and a register's value is worked
 * out from them when it is read.
 */
#include "execute.h"

#define SYST_CSR 0xE000E010u
#define SYST_RVR 0xE000E014u
#define SYST_CVR 0xE000E018u
#define DEMCR 0xE000EDFCu
#define DWT_CTRL 0xE0001000u
#define DWT_CYCCNT 0xE0001004u

enum { ENABLE = 1 << 0, TICKINT = 1 << 1, CLKSOURCE = 1 << 2, COUNTFLAG = 1 << 16 }; /* SYST_CSR */
enum { TRCENA = 1 << 24 };                                                           /* DEMCR */
enum { CYCCNTENA = 1 << 0, FOUR_COMPARATORS = 4 << 28 };                             /* DWT_CTRL */
enum { RELOAD_BITS = 24, DWT_CONTROL_BITS = 23 };

/* Without CLKSOURCE, every chip that is modelled gives SysTick this fraction of the clock. */
enum { REFERENCE_DIVIDER = 8 };

/* The engine's counters. SysTick's *start* is the last time that its settings changed. */
enum {
    SYSTICK_CONTROL, /* with a COUNTFLAG that was set before the start */
    SYSTICK_RELOAD,
    SYSTICK_AT_START,
    SYSTICK_CYCLES,     /* since the start */
    SYSTICK_ZEROS_SEEN, /* how often it had reached 0 since then, when COUNTFLAG was last read */
    DEBUG_CONTROL,
    DWT_CONTROL,
    DWT_CYCLES,
    COUNTERS_USED,
};
_Static_assert((int)COUNTERS_USED <= (int)COUNTERS, "the engine has too few counters");

static uint64_t get(one_lane at, int number) {
    return read_counter(at.e, at.lane, number);
}

static void set(one_lane at, int number, uint64_t value) {
    write_counter(at.e, at.lane, number, value);
}

static bool systick_runs(one_lane at) {
    return get(at, SYSTICK_CONTROL) & ENABLE;
}

static bool dwt_runs(one_lane at) {
    return get(at, DWT_CONTROL) & CYCCNTENA && get(at, DEBUG_CONTROL) & TRCENA;
}

void catch_up_timers(engine *e, int lane) {
    one_lane at = {e, lane};
    uint64_t cycles = take_cycles(e, lane);
    if (systick_runs(at))
        add_to_counter(e, lane, SYSTICK_CYCLES, cycles);
    if (dwt_runs(at))
        add_to_counter(e, lane, DWT_CYCLES, cycles);
}

bool has_running_timer(engine *e, int lane) {
    one_lane at = {e, lane};
    return systick_runs(at) || dwt_runs(at);
}

typedef struct {
    uint32_t value;
    uint64_t zeros; /* how often it has gone from 1 to 0 since the start */
} systick;

/* It counts down to 0, and takes the reload value at the tick after that. */
static systick systick_now(one_lane at) {
    uint64_t ticks = get(at, SYSTICK_CYCLES);
    if (!(get(at, SYSTICK_CONTROL) & CLKSOURCE))
        ticks /= REFERENCE_DIVIDER;
    uint32_t first = get(at, SYSTICK_AT_START);
    if (ticks < first)
        return (systick){.value = first - ticks};

    systick now = {.zeros = first > 0};
    uint64_t period = (get(at, SYSTICK_RELOAD) & low_bits(RELOAD_BITS)) + 1;
    if (period > 1) { /* a reload value of 0 stops it */
        now.value = (period - (ticks - first) % period) % period;
        now.zeros += (ticks - first) / period;
    }
    return now;
}

static uint32_t systick_status(one_lane at) {
    bool has_reached_zero = systick_now(at).zeros > get(at, SYSTICK_ZEROS_SEEN);
    return get(at, SYSTICK_CONTROL) | (has_reached_zero ? COUNTFLAG : 0);
}

static void restart_systick(one_lane at, uint32_t status, uint32_t value) {
    set(at, SYSTICK_CONTROL, status);
    set(at, SYSTICK_AT_START, value);
    set(at, SYSTICK_CYCLES, 0);
    set(at, SYSTICK_ZEROS_SEEN, 0);
}

/* Changes some bits of one of SysTick's settings, from this cycle on. */
static void change_systick(one_lane at, int number, uint32_t value, uint32_t bits) {
    if (!((get(at, number) ^ value) & bits))
        return;
    restart_systick(at, systick_status(at), systick_now(at).value);
    set(at, number, (get(at, number) & ~bits) | (value & bits));
}

static void change(one_lane at, int number, uint32_t value, uint32_t bits) {
    /* A whole word's write must not count as a read, or lanes would have to guess the old value. */
    uint32_t others = bits == UINT32_MAX ? 0 : get(at, number) & ~bits;
    set(at, number, others | (value & bits));
}

bool is_timer(const engine *e, uint32_t address) {
    if (address == SYST_CSR || address == SYST_RVR || address == SYST_CVR)
        return true;
    bool is_of_dwt = address == DEMCR || address == DWT_CTRL || address == DWT_CYCCNT;
    return is_of_dwt && e->device.core != arm_core(ARMV6_M);
}

uint32_t read_timer(engine *e, int lane, uint32_t address) {
    one_lane at = {e, lane};
    catch_up_timers(e, lane);
    switch (address) {
    case SYST_CSR: {
        uint32_t status = systick_status(at);
        set(at, SYSTICK_CONTROL, status & ~COUNTFLAG);
        set(at, SYSTICK_ZEROS_SEEN, systick_now(at).zeros);
        return status;
    }
    case SYST_RVR:
        return get(at, SYSTICK_RELOAD);
    case SYST_CVR:
        return systick_now(at).value;
    case DEMCR:
        return get(at, DEBUG_CONTROL);
    case DWT_CTRL:
        return get(at, DWT_CONTROL) | FOUR_COMPARATORS;
    default:
        return get(at, DWT_CYCLES);
    }
}

void write_timer(engine *e, int lane, uint32_t address, uint32_t value, uint32_t bits) {
    one_lane at = {e, lane};
    catch_up_timers(e, lane);
    switch (address) {
    case SYST_CSR:
        change_systick(at, SYSTICK_CONTROL, value, bits & (ENABLE | TICKINT | CLKSOURCE));
        break;
    case SYST_RVR:
        change_systick(at, SYSTICK_RELOAD, value, bits & low_bits(RELOAD_BITS));
        break;
    case SYST_CVR: /* any write clears it */
        restart_systick(at, get(at, SYSTICK_CONTROL) & ~COUNTFLAG, 0);
        break;
    case DEMCR:
        change(at, DEBUG_CONTROL, value, bits);
        break;
    case DWT_CTRL:
        change(at, DWT_CONTROL, value, bits & low_bits(DWT_CONTROL_BITS));
        break;
    default:
        change(at, DWT_CYCLES, value, bits);
    }
    if (has_running_timer(e, lane))
        start_clock(e);
}
