"""What a toggle draws with gate delays: its own energy, and that of the glitches that it sets off.

Behind an S-box that feeds many XORs, the glitches draw far more than the toggle does. So the
weights are fitted to the simulator's own power, under keys of the attack's choosing.
"""

import numpy as np
from scipy import linalg

from ....capture.netlist.simulator import MOST_LANES
from ....common import interrupts, native
from ....common.arrays import Array, Batch, ranks_among_equals, to_bits
from .runs import CoreRuns
from .survey import Taps

_MOST_KEY_BITS = 8
"""Of a tap that is fitted. Those that need more are guessed late, when less can mislead."""
_MOST_TAPS_IN_A_CLOCK = 2048
_MOST_TAPS = 16384
_TRIALS = 16 * MOST_LANES
_SIGNS = (1, -1, -1, 1)
"""A trial is two keys with two inputs. What needs only one of those cancels in this sum."""
_PRIOR_SPREAD = 2.0
"""Beforehand, the glitches of a toggle are thought to draw about so many times a mean toggle."""


def weights_with_glitches(runs: CoreRuns, taps: Taps) -> Array:
    """A whole number for each tap, by ridge regression in each clock."""
    weights = runs.simulator.weights[taps.nets].astype(float)
    fitted = _taps_to_fit(taps)
    if len(fitted) == 0:
        return weights
    clocks = taps.clocks[fitted]
    rows = np.column_stack([clocks, taps.nets[fitted], weights[fitted]]).astype(np.int32)
    random = np.random.default_rng(10)
    first = runs.draw(random, _TRIALS)
    second = runs.draw(random, _TRIALS)
    trials = (first, first | {"key": second["key"]}, second | {"key": first["key"]}, second)
    powers, toggles = zip(*(_run(runs, inputs, rows) for inputs in trials), strict=True)
    power = np.tensordot(_SIGNS, powers, axes=1)

    prior_variance = (_PRIOR_SPREAD * weights[fitted].mean()) ** 2
    for clock in np.unique(clocks):
        interrupts.stop_if_asked()
        places = np.flatnonzero(clocks == clock)
        changes = np.zeros((len(places), _TRIALS), np.float32)
        for sign, each in zip(_SIGNS, toggles, strict=True):
            changes += np.float32(sign) * to_bits(each[places])
        own = fitted[places]
        glitches = power[:, clock] - weights[own] @ changes
        ridge = max(glitches.var() / prior_variance, 1) * np.eye(len(own))
        weights[own] += linalg.solve(
            changes @ changes.T + ridge, changes @ glitches, assume_a="pos"
        )
    return weights.round()


def _taps_to_fit(taps: Taps) -> Array:
    """Those that need the fewest key bits, in order of clock."""
    needed = taps.key_bits.sum(axis=1)[taps.targets]
    narrow = np.flatnonzero(needed <= _MOST_KEY_BITS)
    narrow = narrow[np.argsort(needed[narrow], kind="stable")][:_MOST_TAPS]
    narrow = narrow[np.argsort(taps.clocks[narrow], kind="stable")]
    return narrow[ranks_among_equals(taps.clocks[narrow]) < _MOST_TAPS_IN_A_CLOCK]


def _run(runs: CoreRuns, inputs: Batch, tap_rows: Array) -> tuple[Array, Array]:
    """The power, (trials, clocks), and the toggles, (taps, trials / 8)."""
    simulator = runs.simulator
    stimulus = simulator.stimulus(inputs)
    clocks = int(tap_rows[-1, 0]) + 1

    def run_pass(vectors: Array) -> tuple[Array, Array]:
        toggles = np.empty((len(tap_rows), simulator.lanes // 8), np.uint8)
        simulator.watch_toggles(vectors, stimulus.words, tap_rows, toggles)
        return simulator.first_power(vectors, stimulus.words, clocks), toggles

    powers, toggles = zip(*native.in_parallel(run_pass, stimulus.passes), strict=True)
    return np.vstack(powers), np.hstack(toggles)
