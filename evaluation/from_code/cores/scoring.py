"""One stage of the attack on a core: the log-likelihood of every guess of some groups.

From each column, the power is subtracted that the known key bits and the input lead one to expect.
That leaves r, which counts as Gaussian, with its own variance v in each clock. A guess predicts the
power of its group's taps. If that passes the mean over all guesses by d, its log-likelihood is

    sum over the traces and the clocks of  (r d - d d / 2) / v

with r and d less their means over the traces.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....capture.netlist.simulator import MOST_LANES
from ....common import cluster, interrupts, native
from ....common.arrays import Array, from_bits, to_bits
from ....traces import TraceSet
from .reading import CoreReading
from .runs import CoreRuns

LEAST_VARIANCE = 1.0
"""Of a clock, however clean the traces are: that of the faintest toggle."""

_MOST_ROWS = 16 * MOST_LANES


@dataclass(frozen=True)
class Stage:
    """All that it takes to score a batch of traces, here or on a worker.

    Attributes:
        runs: The core.
        reading: Where its clocks lie in the traces.
        keys: (guesses, key bits). Each has a guess of every group.
        unknown: For each key bit, whether it is still to be found.
        taps: Rows of `tap` in guesses.h.
        bins: Rows of `bin` there: one for each group in each clock.
        group_of_bin: The number of each bin's group.
    """

    runs: CoreRuns
    reading: CoreReading
    keys: Array
    unknown: Array
    taps: Array
    bins: Array
    group_of_bin: Array


class _Sums(NamedTuple):
    """Over some traces: each clock's r and its square, and the `fit`s of guesses.h."""

    total: Array
    squares: Array
    fits: Array

    def joined(self, other: "_Sums") -> "_Sums":
        return _Sums(*(own + more for own, more in zip(self, other, strict=True)))


def log_likelihoods(stage: Stage, traces: TraceSet) -> Array:
    """(bins, guesses): the formula at the top."""
    count = len(traces)
    spans = native.shares(count, step=MOST_LANES, parts=math.ceil(count / _MOST_ROWS))
    results = cluster.spread(functools.partial(_sums_of_batch, stage, traces), spans)
    sums = functools.reduce(_Sums.joined, results)

    means = sums.total / count
    variances = np.maximum(sums.squares / count - means**2, LEAST_VARIANCE)
    clocks = stage.bins[:, :1]
    excess, squares, products = np.moveaxis(sums.fits, 2, 0)
    centred_squares = squares - excess**2 / count
    centred_products = products - excess * means[clocks]
    return (centred_products - centred_squares / 2) / variances[clocks]


def _sums_of_batch(stage: Stage, traces: TraceSet, span: tuple[int, int]) -> _Sums:
    runs = stage.runs
    simulator = runs.simulator
    lanes = simulator.lanes
    batch = traces.read(*span)
    clocks = int(stage.bins[-1, 0]) + 1
    columns = stage.reading.columns(batch["traces"], clocks)
    # A scope's offset would drown the differences in float32. The first trace has it too.
    columns -= stage.reading.columns(traces.read(0, 1, ["traces"])["traces"], clocks)
    stimulus = simulator.stimulus(runs.with_no_key(batch))
    guessed_keys = _in_every_lane(to_bits(runs.scrambling.keys_behind(from_bits(stage.keys))))
    fillings = _with_unknown_bits_drawn(stage, span)

    def fits_of(passes: tuple[int, int]) -> Array:
        fits = np.zeros((len(stage.bins), len(stage.keys), 3))
        toggles = np.empty((len(stage.keys), len(stage.taps), lanes // 8), np.uint8)
        for number in range(*passes):
            interrupts.stop_if_asked()
            vectors = stimulus.passes[number]
            for key, own_toggles in zip(guessed_keys, toggles, strict=True):
                vectors[runs.key_places] = key
                simulator.watch_toggles(vectors, stimulus.words, stage.taps, own_toggles)
            observed = columns[number * lanes :][:lanes]
            for filling in fillings:
                vectors[runs.key_places] = filling[:, number * lanes // 8 :][:, : lanes // 8]
                power = simulator.first_power(vectors, stimulus.words, clocks)
                observed -= power[: len(observed)] / len(fillings)
            simulator.add_fits(stage.taps, stage.bins, toggles, observed, fits)
        return fits

    fits = np.sum(native.in_parallel(fits_of, native.shares(len(stimulus.passes))), axis=0)
    return _Sums(columns.sum(axis=0), np.square(columns).sum(axis=0), fits)


def _in_every_lane(bits: Array) -> Array:
    return (bits * 0xFF).astype(np.uint8)[..., None]


def _with_unknown_bits_drawn(stage: Stage, span: tuple[int, int]) -> list[Array]:
    """Two keys for each row, as slices. Their unknown bits are random, and each other's inverse.

    The mean of their power is so exact for all that depends on only one unknown bit.
    """
    first, stop = span
    row_bytes = math.ceil((stop - first) / MOST_LANES) * MOST_LANES // 8
    drawn = np.random.default_rng(first).integers(0, 256, (len(stage.unknown), row_bytes), np.uint8)
    known = _in_every_lane(stage.keys[0])
    fillings = [np.where(stage.unknown[:, None], each, known) for each in (drawn, ~drawn)]
    return [stage.runs.scrambling.slices_behind(each) for each in fillings]
