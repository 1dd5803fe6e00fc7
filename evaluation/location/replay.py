"""Running a leakage test's first traces again without noise, to see how the groups differ.

A trace's path is the address of the instruction that it executes in each cycle. It is 0 once the
operation has ended.
"""

from dataclasses import dataclass

import numpy as np

from ...capture.emulator.bench import EmulatorBench
from ...capture.emulator.native import terms
from ...capture.emulator.recordings import Keep
from ...common.arrays import Array, hamming_weights

_TRACES = 1024
"""More traces would tell smaller effects from the randomness of the data, and take longer."""
_BATCH = 128
"""The traces that are held at once, each with several values for every cycle."""
_STANDARD_ERRORS = 5
"""How far the groups' paths must differ. It is high because every cycle is tested."""
_FIXED = 0
_RANDOM = 1


@dataclass(frozen=True)
class Replay:
    """How the fixed and the random group differ.

    Attributes:
        cycles: The cycles that were examined, in rising order.
        effects: Shape (cycles, terms): what each term of the power model adds to the difference
            between the groups' mean power.
        path: The path of one trace of the fixed group.
        fork: The first cycle in which the path taken tells the groups apart, if there is one.
    """

    cycles: Array
    effects: Array
    path: Array
    fork: int | None

    def strongest_term(self, cycle: int) -> str:
        """The term of the power model that parts the groups most in one of the examined cycles."""
        effects = self.effects[np.searchsorted(self.cycles, cycle)]
        return terms()[int(np.abs(effects).argmax())]


def replay_traces(bench: EmulatorBench, cycles: Array) -> Replay:
    """Compare the groups of the bench's plan: their power in these cycles, and their paths."""
    # Each of these has a row for each group.
    counts = np.zeros(2)
    term_sums = np.zeros((2, len(cycles), len(terms())))
    on_path = np.zeros((2, bench.window))
    path = None
    keep = Keep(bench.window, addresses=True, words_at=cycles)
    for first in range(0, _TRACES, _BATCH):
        inputs = bench.plan.inputs(first, _BATCH)
        recording = bench.record(first, _BATCH, keep)
        set_bits = hamming_weights(recording.words)
        if path is None:
            first_fixed_trace = inputs["group"].argmin()
            path = recording.addresses[first_fixed_trace]
        for group in (_FIXED, _RANDOM):
            rows = inputs["group"] == group
            counts[group] += rows.sum()
            term_sums[group] += set_bits[rows].sum(axis=0)
            on_path[group] += (recording.addresses[rows] == path).sum(axis=0)
    assert path is not None
    differences = term_sums[_FIXED] / counts[_FIXED] - term_sums[_RANDOM] / counts[_RANDOM]
    weights, _ = bench.power_model.in_c()
    effects = differences * weights
    return Replay(cycles=cycles, effects=effects, path=path, fork=_first_fork(on_path, counts))


def _first_fork(on_path: Array, counts: Array) -> int | None:
    """The first cycle in which the groups differ in their share of traces that follow one path.

    Random delays take both groups off the path alike, so the shares go through a z-test for two
    proportions. But if the fixed group never leaves the path, one random trace that does is proof.

    Args:
        on_path: Shape (2, cycles): how many traces of each group are at the path's address.
        counts: The traces in each group.
    """
    shares = on_path / counts[:, None]
    pooled = on_path.sum(axis=0) / counts.sum()
    standard_error = np.sqrt(pooled * (1 - pooled) * (1 / counts).sum())
    apart = np.abs(shares[_FIXED] - shares[_RANDOM]) > _STANDARD_ERRORS * standard_error
    if (shares[_FIXED] == 1).all():
        apart |= shares[_RANDOM] < 1
    return int(apart.argmax()) if apart.any() else None


def fixed_group_takes_one_path(bench: EmulatorBench) -> bool:
    """Whether equal inputs always take the same path, so that no randomness steers the code."""
    inputs = bench.plan.inputs(0, _BATCH)
    paths = bench.record(0, _BATCH, Keep(bench.window, addresses=True)).addresses
    fixed_paths = paths[inputs["group"] == _FIXED]
    return bool((fixed_paths == fixed_paths[0]).all())
