/* The special registers, for one lane. The core is always privileged, and in thread mode. */
#include "execute.h"

/* Their numbers in MRS and MSR. Those below MSP are views of the status register. */
enum {
    WITHOUT_APSR = 4, /* a bit of such a view's number */
    NUMBER_OF_MSP = 8,
    NUMBER_OF_PSP = 9,
    NUMBER_OF_PRIMASK = 16,
    NUMBER_OF_BASEPRI = 17,
    NUMBER_OF_BASEPRI_MAX = 18,
    NUMBER_OF_FAULTMASK = 19,
    NUMBER_OF_CONTROL = 20,
};

enum { UNPRIVILEGED = 1, USES_PSP = 2, USED_FPU = 4 }; /* the bits of CONTROL */
enum { WRITES_GE = 1, WRITES_NZCVQ = 2 };              /* of an MSR's mask */
enum { CHANGES_FAULTMASK = 1, CHANGES_PRIMASK = 2 };   /* of a CPS */
enum { GE_SHIFT = 16 };

void set_nzcv(one_lane at, uint32_t bits) {
    REGISTER(at, FLAG_N) = bits;
    REGISTER(at, FLAG_Z) = !(bits >> 30 & 1);
    REGISTER(at, FLAG_C) = bits << 2;
    REGISTER(at, FLAG_V) = bits << 3;
}

static uint32_t apsr(one_lane at) {
    uint32_t flags = REGISTER(at, FLAG_N) >> 31;
    flags = flags << 1 | (REGISTER(at, FLAG_Z) == 0);
    flags = flags << 1 | REGISTER(at, FLAG_C) >> 31;
    flags = flags << 1 | REGISTER(at, FLAG_V) >> 31;
    flags = flags << 1 | REGISTER(at, FLAG_Q) >> 31;
    return flags << 27 | REGISTER(at, FLAGS_GE) << GE_SHIFT;
}

static void write_apsr(one_lane at, int mask, uint32_t value) {
    if (mask & WRITES_NZCVQ) {
        set_nzcv(at, value);
        if (at.e->device.core != arm_core(ARMV6_M))
            REGISTER(at, FLAG_Q) = value << 4;
    }
    if (mask & WRITES_GE)
        REGISTER(at, FLAGS_GE) = value >> GE_SHIFT & 0xF;
}

/* The row of a special register that is not a view of the status. */
static int row_of(one_lane at, uint32_t number) {
    bool uses_psp = REGISTER(at, CONTROL) & USES_PSP;
    switch (number) {
    case NUMBER_OF_MSP:
        return uses_psp ? OTHER_SP : SP;
    case NUMBER_OF_PSP:
        return uses_psp ? SP : OTHER_SP;
    case NUMBER_OF_PRIMASK:
        return PRIMASK;
    case NUMBER_OF_FAULTMASK:
        return FAULTMASK;
    case NUMBER_OF_CONTROL:
        return CONTROL;
    default:
        return BASEPRI;
    }
}

static void write_control(one_lane at, uint32_t value) {
    bool is_v7 = at.e->device.core != arm_core(ARMV6_M);
    if (is_v7 && value & UNPRIVILEGED) /* the Cortex-M0 has no such mode, and ignores the bit */
        fail(at.e, OUTCOME_UNKNOWN);
    if ((value ^ REGISTER(at, CONTROL)) & USES_PSP) {
        uint32_t in_use = REGISTER(at, SP);
        REGISTER(at, SP) = REGISTER(at, OTHER_SP);
        REGISTER(at, OTHER_SP) = in_use;
    }
    REGISTER(at, CONTROL) = value & (is_v7 ? USES_PSP | USED_FPU : USES_PSP);
}

static void write_special(one_lane at, uint32_t number, uint32_t value) {
    uint32_t *held = &REGISTER(at, row_of(at, number));
    uint8_t priority = value;
    switch (number) {
    case NUMBER_OF_MSP:
    case NUMBER_OF_PSP:
        *held = value & ~3u;
        break;
    case NUMBER_OF_BASEPRI:
        *held = priority;
        break;
    case NUMBER_OF_BASEPRI_MAX:
        if (priority != 0 && (*held == 0 || priority < *held))
            *held = priority;
        break;
    case NUMBER_OF_CONTROL:
        write_control(at, value);
        break;
    default:
        *held = value & 1;
    }
}

uint64_t system_result(one_lane at, const instruction *op) {
    uint32_t number = op->immediate;
    bool is_status = number < NUMBER_OF_MSP;
    switch (op->operation) {
    case MRS:
        if (!is_status)
            return REGISTER(at, row_of(at, number));
        return number & WITHOUT_APSR ? 0 : apsr(at);
    case MSR:
        if (!is_status)
            write_special(at, number, REGISTER(at, op->m));
        else if (!(number & WITHOUT_APSR))
            write_apsr(at, op->amount, REGISTER(at, op->m));
        break;
    case CPS:
        if (op->amount & CHANGES_PRIMASK)
            REGISTER(at, PRIMASK) = op->immediate;
        if (op->amount & CHANGES_FAULTMASK)
            REGISTER(at, FAULTMASK) = op->immediate;
        break;
    default:
        REGISTER(at, EXCLUSIVE) = 0;
    }
    return 0;
}
