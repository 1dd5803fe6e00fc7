"""The numbers of arm/instruction.h that tell an instruction's effect. A test compares them."""

from enum import IntEnum


class Row(IntEnum):
    """The registers beyond the numbered ones."""

    FLAG_N = 48
    FLAG_Z = 49
    FLAG_C = 50
    FLAG_V = 51
    FLAG_Q = 52
    FLAGS_GE = 53
    FPSCR = 54
    PRIMASK = 55
    BASEPRI = 56
    FAULTMASK = 57
    CONTROL = 58
    OTHER_SP = 59


class Operation(IntEnum):
    """The operations that need a rule of their own, or that bound a run of like ones."""

    ORR = 3
    EOR = 5
    ADD = 6
    ADC = 7
    SUB = 8
    SBC = 9
    RSB = 10
    SHIFT = 11
    LOAD = 20
    STORE = 21
    BRANCH = 22
    COMPARE_BRANCH = 23
    JUMP = 24
    TABLE_BRANCH = 25
    IF_THEN = 26
    DIVIDE = 30
    UMAAL = 32
    MULTIPLY_HALVES = 33
    MULTIPLY_DUAL = 34
    MULTIPLY_WORD_BY_HALF = 35
    SATURATE = 38
    SATURATE16 = 39
    SATURATING_ADD = 40
    PARALLEL = 41
    SEL = 42
    MRS = 44
    MSR = 45
    VMOV_PAIR = 48
    VMRS = 49
    VMSR = 50
    VMLA = 53
    VFMA = 54
    VDIV = 55
    VSQRT = 56


class Option(IntEnum):
    """Bits of an instruction's `options`."""

    ACCUMULATES = 1 << 3
    SATURATES = 1 << 8
    HALVES = 1 << 9
    ROTATED = 1 << 11
    EXCLUSIVELY = 1 << 12
    JUMPS = 1 << 16


RRX = 4
"""The shift that takes in the carry."""
ALWAYS = 14
SETS_FLAGS = 1
SETS_FLAGS_OUTSIDE_IT = 2
PC_READ_AHEAD = 4
