"""Running a leakage test's first traces again without noise, to see how the groups differ.

A trace's path is the address of the instruction that it executes in each cycle. It is 0 once the
operation has ended.
"""

from dataclasses import dataclass

import numpy as np

from ...capture.emulator.bench import EmulatorBench
from ...capture.emulator.model import PowerModel
from ...capture.emulator.native import delays, terms
from ...capture.emulator.recordings import Keep
from ...common.arrays import Array, hamming_weights

_TRACES = 1024
"""More traces would tell smaller effects from the randomness of the data, and take longer."""
_BATCH = 64
"""The traces that are held at once, each with several values for every cycle."""
_STANDARD_ERRORS = 5
"""How far the groups' paths must differ. It is high because every cycle is tested."""
_CLEAR_DIFFERENCE = 4
"""In standard errors. A heavy term's chance difference must not outweigh a light one's real one."""
_FAINT_SHARE = 0.1
_WORD_BYTES = 4
_FIXED = 0
_RANDOM = 1


@dataclass(frozen=True)
class Replay:
    """How the fixed and the random group differ.

    Attributes:
        cycles: The cycles that were examined, in rising order.
        differences: Shape (cycles, terms): by how many bits the groups' mean words differ.
        is_clear: The same shape: whether that is more than chance.
        reach: Shape (ages, terms): what a bit of a term's word adds to the power so many cycles on.
        path: The path of one trace of the fixed group.
        fork: The first cycle in which the path taken tells the groups apart, if there is one.
        is_measured: Whether the leak may have a cause that no term shows.
        address_changes: For each cycle of the path, the bits of the address bus that change in it.
            None if that is not known.
    """

    cycles: Array
    differences: Array
    is_clear: Array
    reach: Array
    path: Array
    fork: int | None = None
    is_measured: bool = False
    address_changes: Array | None = None

    def origin(self, cycle: int) -> tuple[int, str | None]:
        """The cycle and the term whose word does most to part the groups in a leaking cycle."""
        ages = np.arange(min(len(self.reach), cycle + 1))
        rows = np.searchsorted(self.cycles, cycle - ages)
        effects = np.abs(self.differences[rows] * self.reach[ages])
        clear_effects = effects * self.is_clear[rows]
        if clear_effects.any():
            effects = clear_effects
        elif self.is_measured:
            return cycle, None
        age, term = np.unravel_index(effects.argmax(), effects.shape)
        return cycle - int(age), terms()[term]

    def differs_in(self, cycle: int, term_names: tuple[str, ...]) -> bool:
        """Whether any of these terms clearly parts the groups in a cycle that was examined."""
        places = [terms().index(name) for name in term_names]
        return bool(self.is_clear[np.searchsorted(self.cycles, cycle), places].any())

    def in_same_word_before(self, cycle: int) -> list[tuple[int, int]]:
        """The earlier cycles whose address lies in this cycle's word, the latest first.

        Each comes with the XOR of the two addresses.
        """
        if self.address_changes is None:
            return []
        # Each is off by what the bus held at the trigger, which cancels in the XOR of two.
        addresses = np.bitwise_xor.accumulate(self.address_changes[: cycle + 1])
        differences = addresses[:cycle] ^ addresses[cycle]
        cycles = np.flatnonzero(differences < _WORD_BYTES)[::-1]
        return list(zip(cycles.tolist(), differences[cycles].tolist(), strict=True))


class GroupSums:
    """Sums of counts of bits, of some shape, over each group's traces."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.counts = np.zeros(2)
        self._sums = np.zeros((2, *shape))
        self._squares = np.zeros((2, *shape))

    def add(self, bits: Array, groups: Array) -> None:
        """Add traces, which lie along the first axis."""
        for group in (_FIXED, _RANDOM):
            own_bits = bits[groups == group]
            self.counts[group] += len(own_bits)
            self._sums[group] += own_bits.sum(axis=0, dtype=np.uint32)
            self._squares[group] += np.square(own_bits, dtype=np.uint16).sum(0, dtype=np.uint32)

    def compare(self) -> tuple[Array, Array]:
        """By how much the groups' means differ, and whether that is more than chance."""
        sizes = np.maximum(self.counts, 1)[:, None, None]
        means = self._sums / sizes
        differences = means[_FIXED] - means[_RANDOM]
        variances = (self._squares / sizes - means**2).clip(0)
        standard_errors = np.sqrt((variances / sizes).sum(axis=0))
        return differences, np.abs(differences) > _CLEAR_DIFFERENCE * standard_errors


def replay_traces(bench: EmulatorBench, leaking_cycles: Array) -> Replay:
    """Compare the groups of the bench's plan: what reaches into these cycles, and their paths."""
    reach = reach_of(bench.power_model)
    cycles = np.unique(np.maximum(leaking_cycles[:, None] - np.arange(len(reach)), 0))
    group_sums = GroupSums((len(cycles), len(terms())))
    on_path = np.zeros((2, bench.window))
    path = None
    address_changes = None
    keep = Keep(bench.window, addresses=True, words_at=cycles)
    for first in range(0, _TRACES, _BATCH):
        inputs = bench.plan.inputs(first, _BATCH)
        recording = bench.record(first, _BATCH, keep)
        group_sums.add(hamming_weights(recording.words), inputs["group"])
        if path is None:
            first_fixed_trace = inputs["group"].argmin()
            path = recording.addresses[first_fixed_trace]
            address_changes = _address_changes(bench, first + int(first_fixed_trace))
        for group in (_FIXED, _RANDOM):
            rows = inputs["group"] == group
            on_path[group] += (recording.addresses[rows] == path).sum(axis=0)
    assert path is not None
    differences, is_clear = group_sums.compare()
    fork = _first_fork(on_path, group_sums.counts)
    return Replay(cycles, differences, is_clear, reach, path, fork, address_changes=address_changes)


def _address_changes(bench: EmulatorBench, trace: int) -> Array | None:
    """See `Replay.address_changes`, which only the term `cell` needs."""
    model = bench.power_model
    # Only a weighed term has words. A store that ends with its address begins with another's.
    shows_addresses = model.weights.get("address") and model.timing.addresses_first
    if not (shows_addresses and model.weights.get("cell")):
        return None
    recording = bench.record(trace, 1, Keep(bench.window, words_at=np.arange(bench.window)))
    return recording.words[0, :, terms().index("address")].copy()


def reach_of(model: PowerModel) -> Array:
    """See `Replay.reach`. The faint end of a pulse is left out."""
    pulse = model.pulse_at(1)[:, 0]
    strong = np.flatnonzero(np.abs(pulse) >= _FAINT_SHARE * np.abs(pulse).max())
    pulse = pulse[: strong.max() + 1]
    latest = max(delays(term)[-1] for term, weight in model.weights.items() if weight)
    reach = np.zeros((latest + len(pulse), len(terms())))
    for term, weight in model.weights.items():
        for delay in delays(term) if weight else ():
            reach[delay : delay + len(pulse), terms().index(term)] += weight * pulse
    return reach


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
