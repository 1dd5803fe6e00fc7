"""At which cycle of the traces an operation begins, found without its key.

Two things about a cycle do not depend on the key: how much its power varies from trace to trace,
and the part of its power that follows from the input alone. Both are compared with the traces at
every offset.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ..calibration.searching import Clock

_INPUT_CYCLES = 128
"""The most cycles whose power is correlated with the samples."""
_LEAST_INPUT_SHARE = 0.15
"""Of a cycle's variance. A mean over 16 keys keeps 1/16 of it by chance."""
_CLEAR_EVIDENCE = 7.0
"""In standard errors. The best of some 100,000 wrong places reaches about 5."""
_DOUBTFUL_CORRELATION = 0.5
"""Of the variances. Code that is in its place passes this, unless noise drowns it."""


class Expected(NamedTuple):
    """What the code should show in each cycle of the chip.

    Attributes:
        mean: The mean over the traces.
        variance: The variance over the traces.
        input_cycles: The cycles in which much of that comes from the input alone.
        of_input: (rows, input cycles): that part, less its mean, and over the cycle's deviation.
    """

    mean: Array
    variance: Array
    input_cycles: Array
    of_input: Array


class Offset(NamedTuple):
    """A place for the operation.

    Attributes:
        score: The higher, the likelier.
        input_evidence: That of the input alone, in standard errors.
        correlation: That of the variances.
        cycle: The traces' cycle in which the operation's first lies. It may be negative.
        polarity: 1 if more power gives a higher sample, and else -1.
    """

    score: float
    input_evidence: float
    correlation: float
    cycle: int
    polarity: int

    @property
    def shows_the_input(self) -> bool:
        """Whether the input's own power is clearly there."""
        return self.input_evidence >= _CLEAR_EVIDENCE

    @property
    def shows_the_variances(self) -> bool:
        """Whether those are as expected. Over a few cycles, they may be so by chance."""
        return self.correlation >= _DOUBTFUL_CORRELATION


def expected_of(mean_power: Array, variance: Array) -> Expected:
    """From each row's mean power under some keys, and each cycle's variance under one."""
    mean = mean_power.mean(axis=0)
    of_input = mean_power - mean
    deviations = np.sqrt(variance + variance.mean())
    input_variance = of_input.var(axis=0)
    clear = np.flatnonzero(input_variance > _LEAST_INPUT_SHARE * (variance + variance.mean()))
    input_cycles = clear[np.argsort(-input_variance[clear])[:_INPUT_CYCLES]]
    of_input = (of_input / deviations)[:, input_cycles].astype(np.float32)
    return Expected(mean, variance, input_cycles, of_input)


def cycles_by_phase(
    samples: Array, clock: Clock, most_samples: int, fewest_cycles: int
) -> Iterator[tuple[int, Array]]:
    """Each phase that leaves enough whole cycles, with those as (rows, cycles, `clock.rate`).

    `most_samples` counts at the clock's own rate.
    """
    in_step = clock.in_step(samples[:, : int(most_samples * clock.stride)])
    for phase in range(clock.rate):
        count = (in_step.shape[1] - phase) // clock.rate
        if count >= fewest_cycles:
            whole_cycles = in_step[:, phase : phase + count * clock.rate]
            yield phase, whole_cycles.reshape(len(samples), count, clock.rate)


def best_offset(expected: Expected, by_cycle: Array) -> Offset:
    """The best for traces with one sample for each cycle."""
    # Entry i of each array here is for the code's last cycle lying in the traces' cycle i.
    length = len(expected.variance)
    mean = by_cycle.mean(axis=0)
    variance = by_cycle.var(axis=0)
    standardised = (by_cycle - mean) / np.sqrt(np.where(variance > 0, variance, np.inf))

    products = expected.of_input.T @ standardised
    of_input = np.zeros(length + len(variance) - 1)
    for cycle, row in zip(expected.input_cycles, products, strict=True):
        of_input[length - 1 - cycle :][: len(row)] += row
    of_input /= max(float(np.linalg.norm(expected.of_input)), np.finfo(float).tiny)

    correlations, overlaps = _sliding_correlations(variance, expected.variance)
    scores = np.abs(of_input) + correlations * np.sqrt(overlaps)
    best = int(scores.argmax())
    polarity = of_input[best]
    if abs(polarity) < _CLEAR_EVIDENCE:  # masked code shows nothing of the input alone
        polarity = _sliding_correlations(mean, expected.mean)[0][best]
    return Offset(
        score=scores[best],
        input_evidence=abs(of_input[best]),
        correlation=correlations[best],
        cycle=best - length + 1,
        polarity=1 if polarity >= 0 else -1,
    )


def _sliding_correlations(measured: Array, expected: Array) -> tuple[Array, Array]:
    """At each offset, Pearson's correlation over the cycles that overlap, and their number."""
    from scipy.signal import correlate  # which is slow to import, and most sets need no search

    def sums(left: Array, right: Array) -> Array:
        return correlate(left, right, method="fft")

    def standardised(values: Array) -> Array:
        return (values - values.mean(dtype=float)) / (values.std(dtype=float) or 1)

    x = standardised(measured.astype(float))
    y = standardised(expected.astype(float))
    x_ones = np.ones(len(x))
    y_ones = np.ones(len(y))
    overlaps = sums(x_ones, y_ones).round()
    x_sums = sums(x, y_ones)
    y_sums = sums(x_ones, y)
    covariance = sums(x, y) - x_sums * y_sums / overlaps
    x_spread = sums(x * x, y_ones) - x_sums**2 / overlaps
    y_spread = sums(x_ones, y * y) - y_sums**2 / overlaps
    # The floor keeps a flat stretch from correlating by rounding alone.
    return covariance / np.sqrt(np.maximum(x_spread * y_spread, 1)), overlaps
