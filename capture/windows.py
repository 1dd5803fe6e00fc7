"""Choosing how many samples a trace has, and flagging the traces that did not fit."""

import math

import numpy as np

from ..common.arrays import Array
from ..traces import CLIPPED, CUT

_DEVIATIONS_OF_ROOM = 7
"""Random delays add up to a nearly normal length, which exceeds this about once in 10^12."""


def window_for(lengths: Array) -> int:
    """Room for every trace, judging by the lengths of a few trial runs."""
    if lengths.min() == lengths.max():
        return int(lengths[0])
    past_the_longest = lengths.max() + lengths.std()
    past_the_tail = lengths.mean() + _DEVIATIONS_OF_ROOM * lengths.std()
    return int(max(past_the_longest, past_the_tail)) + 1


def window_and_samples(
    trial_cycles: Array, asked_samples: int | None, samples_per_cycle: int
) -> tuple[int, int]:
    """The cycles that a simulator records, and the samples of each trace.

    Unless a number of samples is asked for, there is room for the whole operation.
    """
    if asked_samples:
        return math.ceil(asked_samples / samples_per_cycle), asked_samples
    window = window_for(trial_cycles)
    return window, window * samples_per_cycle


def flag_traces(traces: Array, lengths: Array, top: int) -> Array:
    """Each trace's `flags`: whether it touches the ADC's codes 0 or `top`, or is cut short."""
    is_clipped = (traces.min(axis=1) == 0) | (traces.max(axis=1) == top)
    return flags_for(is_clipped=is_clipped, is_cut=lengths > traces.shape[1])


def flags_for(*, is_clipped: Array, is_cut: Array) -> Array:
    """The same, for a bench that knows both already."""
    flags = np.zeros(len(is_clipped), np.uint8)
    flags[is_clipped] |= CLIPPED
    flags[is_cut] |= CUT
    return flags
