"""Python's copy of the constants and structures of gates.h, which explains each of them."""

import ctypes
import itertools
from collections.abc import Sequence
from ctypes import c_int64, c_void_p
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array

NET_LOW = 0
NET_HIGH = 1
NETS_PER_GROUP = 8
SEED_BITS = 128


class Gate(IntEnum):
    """The kinds of gate, named as in a `Netlist`."""

    NOT = 0
    NAND = 1
    NOR = 2
    AND = 3
    OR = 4
    XOR = 5
    XNOR = 6
    MUX = 7


class StepKind(IntEnum):
    """The kinds of `Step` that are no gates."""

    SOURCE = 8
    PULSE = 9


class Status(IntEnum):
    """How a simulation ended."""

    FINISHED = 0
    NO_MEMORY = 1
    NEVER_DONE = 2
    UNEVEN_STREAM = 3


class FeedKind(IntEnum):
    """The inputs that a core may read a word at a time."""

    KEY = 0
    BLOCK = 1
    STREAM = 2


class Cell(NamedTuple):
    """C's `cell`: a gate or a register. It goes to C as a row of an int32 array."""

    kind: int
    out: int
    a: int
    b: int
    select: int


class Step(NamedTuple):
    """C's `step`, of a clock with delays. It goes to C as a row of an int32 array."""

    kind: int
    out: int
    a: int
    b: int
    select: int
    delay: int
    energy: int


def as_table(rows: Sequence[tuple[int, ...]]) -> Array:
    """Cells or steps as C takes them. `np.array` would do the same, but is slow on named tuples."""
    return np.fromiter(itertools.chain.from_iterable(rows), np.int32)


class Timing(ctypes.Structure):
    """C's `timing`: how to work out a clock with delays."""

    _fields_ = (
        ("step_count", c_int64),
        ("steps", c_void_p),
        ("slots", c_int64),
        ("samples", c_int64),
        ("ticks_per_sample", c_int64),
        ("planes", c_int64),
    )


class Feed(ctypes.Structure):
    """C's `feed`: an input that is read a word at a time."""

    _fields_ = (("take", c_int64), ("bits", c_int64), ("words", c_int64), ("nets", c_void_p))


class Job(ctypes.Structure):
    """C's `job`: a circuit, and the operation to run on it."""

    _fields_ = (
        # The circuit.
        ("nets", c_int64),
        ("gates", c_int64),
        ("registers", c_int64),
        ("cells", c_void_p),
        ("initial", c_void_p),
        # Its ports.
        ("rst", c_int64),
        ("start", c_int64),
        ("done", c_int64),
        ("reset_level", c_int64),
        ("input_bits", c_int64),
        ("result_bits", c_int64),
        ("stream_out_bits", c_int64),
        ("input_nets", c_void_p),
        ("result_nets", c_void_p),
        ("stream_out", c_void_p),
        ("feeds", Feed * len(FeedKind)),
        # Those of a masked core.
        ("mask_bits", c_int64),
        ("random_bits", c_int64),
        ("mask_nets", c_void_p),
        ("masked_nets", c_void_p),
        ("random_nets", c_void_p),
        # Its nets' weights.
        ("weight_bits", c_int64),
        ("counted", c_void_p),
        ("counted_ends", c_void_p),
        ("timing", c_void_p),
        # The operation.
        ("shows_arrival", c_int64),
        ("length", c_int64),
        ("capacity", c_int64),
        ("clock_limit", c_int64),
    )


class Watch(ctypes.Structure):
    """C's `watch`: which settled levels to keep."""

    _fields_ = (
        ("first_clock", c_int64),
        ("clock_count", c_int64),
        ("net_count", c_int64),
        ("nets", c_void_p),
        ("row_bytes", c_int64),
    )
