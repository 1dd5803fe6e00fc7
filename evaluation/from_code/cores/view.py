"""Bringing the survey of a core and the set's traces together, and laying out each stage."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ....analysis.attacks.methods.stages import assignments
from ....common import progress
from ....common.arrays import Array, ranks_among_equals
from ....traces import TraceSet
from ..guessing.groups import MOST_KEY_BITS, Group, choose_groups
from ..viewing import out_of_reach
from .glitches import weights_with_glitches
from .reading import CoreReading, reading_of
from .runs import CoreRuns
from .scoring import LEAST_VARIANCE, Stage, log_likelihoods
from .survey import Taps, find_taps

_GROUP_BITS = 4
"""Toggles that need so few key bits abound in a netlist. Groups of 8 bits gave the AES cores' keys
from about as many traces, and took five times as long."""
_MOST_TAPS = 16384
"""In a stage, shared evenly among its groups."""
_MOST_TOGGLES = 1 << 21
"""Taps times guesses. With 512 lanes they take 128 MiB in each thread."""
_ROWS_TO_FIT = 2048


@dataclass(frozen=True)
class CoreTargets:
    """The targets, as `choose_groups` takes them."""

    key_bits: Array
    strengths: Array

    considered: ClassVar[int] = 20_000
    most_in_a_group: ClassVar[int] = 1000


@dataclass(frozen=True)
class CoreView:
    """What the attack knows before it has seen any guess.

    Attributes:
        runs: The core.
        reading: Where its clocks lie in the traces.
        taps: What it can predict.
        tap_weights: What each tap's toggle draws.
        tap_strengths: About the log-likelihood ratio that one trace gives for a tap's sign.
        targets: The taps, by the key bits that they depend on.
    """

    runs: CoreRuns
    reading: CoreReading
    taps: Taps
    tap_weights: Array
    tap_strengths: Array
    targets: CoreTargets

    has_pairs = False
    is_cautious = True

    def groups(self, unknown: Array, usable: Array, traces: int) -> list[Group]:
        """What to guess next."""
        return choose_groups(self.targets, unknown, usable, _GROUP_BITS)

    def scores(
        self, groups: list[Group], key: Array, unknown: Array, traces: TraceSet
    ) -> list[Array]:
        """For each group, the log-likelihood of each guess."""
        stage = self.stage(groups, key, unknown)
        by_bin = log_likelihoods(stage, traces)
        return [
            by_bin[stage.group_of_bin == number, : 1 << len(group.key_bits)].sum(axis=0)
            for number, group in enumerate(groups)
        ]

    def stage(self, groups: list[Group], key: Array, unknown: Array) -> Stage:
        """The keys that try every guess of these groups, and each group's strongest taps."""
        guesses = assignments(max(len(group.key_bits) for group in groups))
        keys = np.tile(key, (len(guesses), 1))
        group_of_target = np.full(len(self.targets.strengths), -1)
        for number, group in enumerate(groups):
            keys[:, group.key_bits] = guesses[:, : len(group.key_bits)]
            group_of_target[group.targets] = number
        owners = group_of_target[self.taps.targets]

        chosen = np.flatnonzero(owners >= 0)
        chosen = chosen[np.lexsort((-self.tap_strengths[chosen], owners[chosen]))]
        most_for_a_group = max(min(_MOST_TAPS, _MOST_TOGGLES // len(keys)) // len(groups), 1)
        chosen = chosen[ranks_among_equals(owners[chosen]) < most_for_a_group]
        chosen = chosen[np.lexsort((owners[chosen], self.taps.clocks[chosen]))]

        clocks = self.taps.clocks[chosen]
        taps = np.column_stack([clocks, self.taps.nets[chosen], self.tap_weights[chosen]])
        lasts = np.flatnonzero(np.diff(clocks * len(groups) + owners[chosen], append=-1))
        bins = np.column_stack([clocks[lasts], lasts + 1])
        return Stage(
            runs=self.runs,
            reading=self.reading,
            keys=keys,
            unknown=unknown,
            taps=taps.astype(np.int32),
            bins=bins.astype(np.int32),
            group_of_bin=owners[chosen[lasts]],
        )


def core_view_of(runs: CoreRuns, traces: TraceSet) -> tuple[CoreView | None, list[str]]:
    """Find what the core leaks and where that lies in the traces. Also returns notes on it.

    There is no view if nothing that it leaks can be predicted.
    """
    with progress.task("Surveying the netlist", 2, "steps") as task:
        reading = reading_of(runs, traces)
        task.advance()
        view = _view_in(runs, reading, traces)
        task.advance()
    notes = list(reading.notes)
    if runs.scrambling.steps:
        notes.append(
            f"{runs.name} scrambles its key before the input meets it. The attack finds what the "
            "key has become, and works back from that."
        )
    unreached = out_of_reach(view, runs)
    if unreached:
        notes.append(
            f"{unreached} of the key's {runs.key_bits} bits are out of this attack's reach, with "
            "any number of traces. They are unused or masked; or they meet the input outside the "
            f"traces, or too late for the survey; or over {MOST_KEY_BITS} of them meet it at once. "
            "That is no evidence that the key does not leak: `assess` tests that."
        )
    return view, notes


def _view_in(runs: CoreRuns, reading: CoreReading, traces: TraceSet) -> CoreView | None:
    held = reading.clocks_in(traces.samples)
    taps = find_taps(runs, range(held.start, min(held.stop, runs.clocks)))
    if len(taps.nets) == 0:
        return None
    if runs.library is None:
        weights = runs.simulator.weights[taps.nets].astype(float)
    else:
        weights = weights_with_glitches(runs, taps)
    rows = traces.read(0, _ROWS_TO_FIT, ["traces"])["traces"]
    variances = reading.columns(rows, int(taps.clocks[-1]) + 1).var(axis=0)
    strengths = 2 * taps.variances * weights**2 / np.maximum(variances, LEAST_VARIANCE)[taps.clocks]
    targets = CoreTargets(taps.key_bits, np.bincount(taps.targets, strengths))
    return CoreView(runs, reading, taps, weights, strengths, targets)
