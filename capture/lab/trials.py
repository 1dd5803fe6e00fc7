"""Trial runs: traces that are not stored, from which the bench finds its window and its gain."""

import math
from dataclasses import dataclass

import numpy as np

from ...common.arrays import Array
from ..plans import PILOT, Plan
from ..windows import window_for
from .scopes.kinds import DEFAULT_GAIN_DB, DEFAULT_SAMPLES
from .scopes.scope import Scope
from .singles import SingleCapture, TimedTrace
from .targets.interface import LabTarget

_GUESSED_CYCLES = 5000
"""The operation's length when it can be neither timed nor emulated. A longer guess would cut fewer
operations short, and make every trace larger."""
_FEWEST_SAMPLES = 8
"""The shortest window that is chosen, however short the trigger is."""

# A trace's swing is its largest distance from the middle of the ADC's range: 1 at either end.
_WANTED_SWING = 0.7
"""What the gain aims at. It leaves 3 dB for traces that swing further than the trial's did."""
_HIGHEST_ACCEPTED_SWING = 0.9
"""The search does not end early above this, where the next trace could well clip."""
_CLIPPED_SWING = 0.99
"""Above this the traces clip, so that their true swing is unknown."""
_STEP_WHEN_CLIPPED_DB = -6
"""Halves the signal."""
_CLOSE_ENOUGH_DB = 1
"""The gain moves in whole decibels, so a change this small may be rounding alone."""
_MOST_GAIN_STEPS = 8
"""Enough for steps of 6 dB to get from the default gain to any scope's lowest."""


@dataclass(frozen=True)
class Timing:
    """How long the operation takes.

    Attributes:
        lengths: The sample at which each trial's trigger fell, or else one estimate of that.
        longest: The largest of `lengths`; 0 if it is only a guess, so that no trace counts as cut.
        mean_cycles: The mean length in the target's clocks, if the scope measured it.
    """

    lengths: Array
    longest: int
    mean_cycles: float | None


class Trials:
    """Runs the same `count` inputs as often as is needed to set the scope up."""

    def __init__(self, scope: Scope, singles: SingleCapture, plan: Plan, count: int) -> None:
        self._scope = scope
        self._singles = singles
        self._plan = plan
        self._count = count

    def traces(self) -> list[Array]:
        """The traces of a new trial run, with the window and the gain that the scope has."""
        return [timed.trace for timed in self._run()]

    def first_window(self) -> int:
        """The samples to take until the operation is timed. Timing does not depend on them."""
        return min(DEFAULT_SAMPLES, self._scope.most_samples)

    def time_operation(self, target: LabTarget) -> Timing:
        """Time a trial run. If the scope cannot, take the target's estimate, or else guess."""
        cycle_counts = [timed.cycles for timed in self._run() if timed.cycles is not None]
        if cycle_counts:
            lengths = np.array([self._scope.window_end(cycles) for cycles in cycle_counts])
            return Timing(lengths, int(lengths.max()), mean_cycles=float(np.mean(cycle_counts)))
        estimate = target.estimate_cycles()
        length = self._scope.window_end(estimate or _GUESSED_CYCLES)
        return Timing(np.array([length]), longest=length if estimate else 0, mean_cycles=None)

    def window(self, timing: Timing) -> int:
        """The samples that hold the whole operation, as far as the scope's memory allows."""
        return int(
            np.clip(window_for(timing.lengths), _FEWEST_SAMPLES, self._scope.most_samples - 1)
        )

    def find_gain(self) -> None:
        """Step the gain until traces fill most of the ADC's range. A fixed gain is left alone."""
        gain_range = self._scope.kind.gain_range
        if gain_range is None:
            return
        lowest, highest = gain_range
        gain = float(DEFAULT_GAIN_DB)
        self._scope.set_gain(gain)
        for _ in range(_MOST_GAIN_STEPS):
            swing = self._largest_swing()
            next_gain = float(np.clip(gain + _gain_step_db(swing), lowest, highest))
            if abs(next_gain - gain) <= _CLOSE_ENOUGH_DB and swing < _HIGHEST_ACCEPTED_SWING:
                return
            gain = next_gain
            self._scope.set_gain(gain)

    def _largest_swing(self) -> float:
        half_range = 1 << (self._scope.bits - 1)
        middle = half_range - 0.5
        return max(np.abs(trace - middle).max() for trace in self.traces()) / half_range

    def _run(self) -> list[TimedTrace]:
        timed_traces = []
        for number in range(PILOT, PILOT + self._count):
            inputs = self._plan.inputs(number, 1)
            expected = self._singles.expected_outputs(inputs)
            timed_traces.append(self._singles.capture(inputs, expected))
        return timed_traces


def _gain_step_db(swing: float) -> int:
    """The change of gain that brings this swing to the wanted one, or just under it."""
    if swing > _CLIPPED_SWING:
        return _STEP_WHEN_CLIPPED_DB
    return math.floor(20 * math.log10(_WANTED_SWING / swing))
