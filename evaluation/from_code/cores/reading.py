"""Reading a set's traces as a core's power: one *column* for each clock, in the model's units."""

from dataclasses import dataclass, replace

import numpy as np

from ....analysis.kernels.samples import require_finite
from ....capture.netlist.bench import NetlistBench
from ....common import memory
from ....common.arrays import Array, Batch
from ....common.errors import InputError
from ....traces import TraceSet
from ....traces.axes import Axes
from ...calibration.searching import Clock, likely_clocks
from ..offsets import Expected, Offset, best_offset, cycles_by_phase, expected_of
from .runs import CoreRuns

_MOST_ROWS = 4096
_BYTES_PER_SAMPLE = 24
"""During the search, the samples are held a few times over as floats."""
_KEYS = 16
_MOST_CLOCKS = 512
_MOST_SAMPLES = 8192
"""At the clock's own rate. The operation must begin within them."""
_FEWEST_CLOCKS_IN_TRACE = 4
_CUTTING_STEPS = ("crop", "reject")
"""The preprocessing that leaves each sample as it was, so that what the set records still holds."""
_LACKS_THE_START = (
    "The traces lack the operation's start, where the key is easiest to guess. Crop less."
)


@dataclass(frozen=True)
class CoreReading:
    """Where a core's clocks lie in the traces.

    Attributes:
        clock: The samples for each clock.
        first_sample: Where clock 0 begins, after `clock.in_step`. It may be negative.
        gain: What a unit of power adds to the sum of a clock's samples. It may be negative.
        notes: How that was found, and any doubt about it.
    """

    clock: Clock
    first_sample: int
    gain: float
    notes: tuple[str, ...] = ()

    def clocks_in(self, samples: int) -> range:
        """Those that lie whole within traces of this length."""
        first = max(0, -(self.first_sample // self.clock.rate))
        samples_in_step = int(samples / self.clock.stride)
        return range(first, (samples_in_step - self.first_sample) // self.clock.rate)

    def columns(self, traces: Array, clocks: int) -> Array:
        """(rows, clocks). Those before the traces begin are 0."""
        require_finite(traces)
        rate = self.clock.rate
        first = self.clocks_in(traces.shape[1]).start
        start = self.first_sample + first * rate
        samples = self.clock.in_step(traces)[:, start : self.first_sample + clocks * rate]
        sums = samples.reshape(len(traces), -1, rate).sum(axis=2, dtype=float)
        return np.pad(sums / self.gain, ((0, 0), (first, 0)))


def reading_of(runs: CoreRuns, traces: TraceSet) -> CoreReading:
    """The reading that the set records, or else the best that a search finds."""
    meta = traces.meta
    axes = Axes.of(meta)
    steps = meta.get("preprocessing", ())
    is_only_cut = axes.sample_step == 1 and all(step.startswith(_CUTTING_STEPS) for step in steps)
    if meta.get("bench") != NetlistBench.name or not is_only_cut:
        return _searched(runs, traces)
    rate = meta["samples_per_cycle"]
    model = meta["power_model"]
    if runs.library is None:  # each sample repeats its clock's power
        gain = rate * model["codes_per_toggle"]
    else:
        gain = runs.simulator.picojoules / model["picojoules_per_code"]
    notes = (_LACKS_THE_START,) if axes.first_sample else ()
    return CoreReading(Clock(rate), -int(axes.first_sample), gain, notes)


def _searched(runs: CoreRuns, traces: TraceSet) -> CoreReading:
    if traces.samples < _FEWEST_CLOCKS_IN_TRACE:
        raise InputError(
            f"Finding a core in traces takes at least {_FEWEST_CLOCKS_IN_TRACE} samples, and "
            f"{traces.samples} of {traces.name} are left. Keep more of them."
        )
    row_count = min(_MOST_ROWS, memory.budget() // _BYTES_PER_SAMPLE // traces.samples)
    batch = traces.read(0, max(row_count, 2))
    require_finite(batch["traces"])
    samples = batch["traces"].astype(np.float32)
    mean_power, variance = _power_over_keys(runs, batch)
    expected = expected_of(mean_power, variance)
    matches = [
        match
        for clock in likely_clocks(samples.mean(axis=0), traces.meta)
        for match in _best_of_each_phase(clock, expected, samples)
    ]
    offset, reading = max(matches, key=lambda match: match[0].score)
    clocks = min(reading.clocks_in(traces.samples).stop, len(variance))
    columns = reading.columns(samples, clocks)
    gain = _gain(columns, mean_power[:, :clocks], variance[:clocks])
    return replace(reading, gain=reading.gain * gain, notes=(_note_on(runs, reading, offset),))


def _note_on(runs: CoreRuns, reading: CoreReading, offset: Offset) -> str:
    if not offset.shows_the_input:
        return (
            f"{runs.name} was not clearly found in the traces, so a failure says little, and so "
            "does a key that is not verified. Check that they hold the operation's first clocks, "
            "and are aligned with each other."
        )
    note = (
        f"The operation was found to begin at sample "
        f"{round(reading.first_sample * reading.clock.stride):,}. The samples for each clock are "
        f"{reading.clock.period:.4g}."
    )
    if reading.first_sample < 0:
        note += f" {_LACKS_THE_START}"
    return note


def _power_over_keys(runs: CoreRuns, batch: Batch) -> tuple[Array, Array]:
    """Each row's mean power under some keys, and each clock's variance under one."""
    simulator = runs.simulator
    random = np.random.default_rng(6)
    count = len(batch["traces"])
    clocks = min(runs.clocks, _MOST_CLOCKS)
    stimulus = simulator.stimulus(runs.with_no_key(batch))
    mean = np.zeros((count, clocks), np.float32)
    variance = np.zeros(clocks)
    for key in random.choice(np.array([0, 0xFF], np.uint8), (_KEYS, runs.key_bits, 1)):
        powers = []
        for vectors in stimulus.passes:
            vectors[runs.key_places] = key
            powers.append(simulator.first_power(vectors, stimulus.words, clocks))
        power = np.vstack(powers)[:count]
        mean += power / _KEYS
        variance += power.var(axis=0) / _KEYS
    return mean, variance


def _best_of_each_phase(
    clock: Clock, expected: Expected, samples: Array
) -> list[tuple[Offset, CoreReading]]:
    matches = []
    for phase, by_phase in cycles_by_phase(samples, clock, _MOST_SAMPLES, _FEWEST_CLOCKS_IN_TRACE):
        offset = best_offset(expected, by_phase.sum(axis=2))
        reading = CoreReading(clock, phase + offset.cycle * clock.rate, offset.polarity)
        matches.append((offset, reading))
    return matches


def _gain(columns: Array, mean_power: Array, variance: Array) -> float:
    """The slope of the columns against what the input alone decides; 1 if there is none."""
    known = mean_power - mean_power.mean(axis=0)
    # The mean over the keys keeps some of what depends on them, which would flatten the slope.
    by_chance = (variance - known.var(axis=0)) / (_KEYS - 1)
    spread = columns.var(axis=0)
    is_clear = (known.var(axis=0) > 2 * by_chance) & (spread > 0)
    weights = is_clear / np.where(is_clear, spread, 1)
    information = (known.var(axis=0) - by_chance) @ weights
    product = (known * columns).mean(axis=0) @ weights
    return float(product / information) if min(product, information) > 0 else 1.0
