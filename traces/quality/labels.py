"""Checks of the TVLA groups: whether they are interleaved, and whether they fit the inputs."""

from typing import Self

import numpy as np

from ...common.arrays import Array
from ..traceset import TraceSet
from .judgement import Fault

_WINDOW = 32
_MOST_WINDOWS = 1 << 16
"""The groups are counted in windows of so many rows. In a very long set, the windows double."""
_TOLERATED_DISPERSION = 1.5
_UNLIKELY = 1e-6
"""The groups are not interleaved if those counts vary so many times as much as a random order's
would, and if chance would do that less often than this."""

_INPUT_FIELDS = ("key", "nonce", "plaintext")
_FIXED_SHARES = (0.03, 0.97)
_LEAST_DISTINCT_SHARE = 0.9
"""A set is one of a fixed against random inputs if one input has such a share of the rows, and if
the other rows' inputs are nearly all different."""
_CHANCE_MARGIN = 4
_WIDE_INPUT_BYTES = 8
_TOLERATED_MISLABELLED = 0.1
"""This share of wrong labels shrinks a t-value by a fifth."""


class GroupOrder:
    """An accumulator of how the groups are spread over the set."""

    def __init__(self) -> None:
        self._window = _WINDOW
        self._counts = np.zeros((2, 0))

    def add(self, groups: Array, first: int) -> None:
        """Count the groups, each 0 or 1, of the rows from `first` on."""
        while first + len(groups) > _MOST_WINDOWS * self._window:
            self._double_windows()
        windows = (first + np.arange(len(groups))) // self._window
        size = (first + len(groups)) // self._window + 1
        counts = [np.bincount(windows[groups == group], minlength=size) for group in (0, 1)]
        self._add_counts(np.array(counts))

    def merge(self, other: Self) -> None:
        """Add what another has counted."""
        while self._window < other._window:
            self._double_windows()
        self._add_counts(_in_larger_windows(other._counts, self._window // other._window))

    def faults(self) -> list[Fault]:
        """A fault if some stretches of the set have more of one group than chance would give."""
        counts = self._counts[:, self._counts.any(axis=0)]
        degrees_of_freedom = counts.shape[1] - 1
        if degrees_of_freedom < 1 or not counts.any(axis=1).all():
            return []
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        chi_squared = ((counts - expected) ** 2 / expected).sum()
        if chi_squared <= _TOLERATED_DISPERSION * degrees_of_freedom:
            return []
        from scipy.special import chdtrc

        if chdtrc(degrees_of_freedom, chi_squared) >= _UNLIKELY:
            return []
        text = (
            "The groups are not interleaved: they come in blocks, so drift can pass for leakage. "
            "Capture again, and choose each trace's group at random."
        )
        return [Fault(text)]

    def _double_windows(self) -> None:
        self._counts = _in_larger_windows(self._counts, 2)
        self._window *= 2

    def _add_counts(self, counts: Array) -> None:
        total = np.zeros((2, max(counts.shape[1], self._counts.shape[1])))
        total[:, : counts.shape[1]] += counts
        total[:, : self._counts.shape[1]] += self._counts
        self._counts = total


def _in_larger_windows(counts: Array, factor: int) -> Array:
    if counts.size == 0:
        return counts
    return np.add.reduceat(counts, np.arange(0, counts.shape[1], factor), axis=1)


def fixed_input_of(inputs: Array) -> Array | None:
    """The fixed one, if these rows are of a fixed against random inputs."""
    values, counts = np.unique(inputs, axis=0, return_counts=True)
    fixed_count = counts.max()
    least_share, most_share = _FIXED_SHARES
    has_fixed = fixed_count > 2 and least_share <= fixed_count / len(inputs) <= most_share
    has_random = len(values) - 1 >= _LEAST_DISTINCT_SHARE * (len(inputs) - fixed_count)
    return values[counts.argmax()] if has_fixed and has_random else None


def mislabelling_faults(some_rows: TraceSet) -> list[Fault]:
    """A fault if these rows have a fixed and random inputs, and their groups say otherwise."""
    names = [name for name in _INPUT_FIELDS if name in some_rows]
    user_chose_the_split = "groups" in some_rows.meta
    if not names or "group" not in some_rows or user_chose_the_split:
        return []
    inputs = np.hstack([some_rows[name] for name in names])
    fixed_input = fixed_input_of(inputs)
    if fixed_input is None:
        return []
    is_random = (inputs != fixed_input).any(axis=1)
    mismatch = float(np.mean(is_random != (some_rows["group"] != 0)))
    mismatch = min(mismatch, 1 - mismatch)  # other tools may call the fixed group 1
    # A random input of a byte or two is sometimes the fixed one.
    varying_bytes = int((inputs != inputs[0]).any(axis=0).sum())
    by_chance = _CHANCE_MARGIN / 256.0 ** min(varying_bytes, _WIDE_INPUT_BYTES)
    if mismatch <= by_chance:
        return []
    text = (
        f"The groups do not fit the inputs: about {mismatch:.0%} of the traces have the fixed "
        "input and the random group's label, or the reverse. Check the order of the rows."
    )
    # Beside the smaller group, whose mean the wrong labels dilute.
    smaller_share = min(is_random.mean(), 1 - is_random.mean())
    return [
        Fault(text, can_hide_a_leak=bool(mismatch > 2 * _TOLERATED_MISLABELLED * smaller_share))
    ]
