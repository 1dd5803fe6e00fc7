"""Welch's t-test of orders 1 to 3, from each cell's moments (Schneider and Moradi, 2015)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.arrays import Array
from ...common.errors import InputError
from ..kernels.moments import Moments, merged
from . import verdicts
from .cells import CELL_COUNT, FIXED, GROUPS, HALVES, RANDOM, cell_index
from .verdicts import Estimate, Finding, Rules, TValues

_ROUNDING = 1e-11
"""A variance this small, beside the moment that it was subtracted from, is rounding error."""
_NORMAL_SAVING = 9
"""For normal noise, estimating the mean and the deviation takes this off the variance of z^3. No
more is ever taken off: a few far values make the skewness large and its estimated variance small,
which would pass for a leak."""


@dataclass(frozen=True)
class CellMoments:
    """The moments of each of the four cells; None for a cell that has no traces yet."""

    cells: tuple[Moments | None, ...] = (None,) * CELL_COUNT

    @classmethod
    def of(cls, rows: Array, cells: list[Array], order: int) -> "CellMoments":
        """The moments that a t-test of this order needs: up to twice the order."""
        return cls(tuple(Moments.of(rows, cells, 2 * order)))

    def __add__(self, other: "CellMoments") -> "CellMoments":
        pairs = zip(self.cells, other.cells, strict=True)
        return CellMoments(tuple(merged([ours, theirs]) for ours, theirs in pairs))

    def cell(self, group: int, half: int) -> Moments | None:
        """The moments of one half of one group."""
        return self.cells[cell_index(group, half)]

    @cached_property
    def groups(self) -> list[Moments | None]:
        """The moments of each group, with its halves together."""
        return [merged([self.cell(group, half) for half in HALVES]) for group in GROUPS]

    def count(self, group: int) -> int:
        """How many traces a group has."""
        halves = [self.cell(group, half) for half in HALVES]
        return sum(half.count for half in halves if half is not None)


def findings(moments: CellMoments, highest_order: int, rules: Rules) -> list[Finding]:
    """A finding for each order from 1 on; none if a group has under two traces."""
    fixed, random = moments.groups
    if fixed is None or random is None or min(fixed.count, random.count) < 2:
        return []
    samples = len(fixed.mean)
    limit = rules.threshold(min(fixed.count, random.count))
    results = []
    for order in range(1, highest_order + 1):
        whole = _t_values(fixed, random, order, samples)
        first_half, second_half = (
            _t_values(moments.cell(FIXED, half), moments.cell(RANDOM, half), order, samples).welch
            for half in HALVES
        )
        confirmed = verdicts.confirmed(whole.cautious, (first_half, second_half), limit)
        results.append(Finding.of(order, whole.welch, confirmed, limit, rules.unable_to_see))
    return results


def first_order_peak(moments: CellMoments, rules: Rules) -> tuple[float, float] | None:
    """The largest first-order |t| and its threshold; None if a group has under two traces."""
    fixed, random = moments.groups
    if fixed is None or random is None or min(fixed.count, random.count) < 2:
        return None
    t_values = _t_values(fixed, random, 1, len(fixed.mean))
    return float(np.abs(t_values.welch).max()), rules.threshold(min(fixed.count, random.count))


def _estimate(moments: Moments, order: int) -> Estimate:
    """The mean (order 1), the variance (order 2) or the skewness (order 3) of one group."""
    if order == 1:
        return Estimate(moments.mean, np.maximum(moments.central(2), 0), moments.count)
    # The statistic is the mean of (x - mean)^order, so its variance needs twice that power.
    value = moments.central(order)
    mean_square = moments.central(2 * order)
    variance = mean_square - value**2
    variance[variance <= _ROUNDING * mean_square] = 0
    if order == 2:
        return Estimate(value, variance, moments.count)
    deviation = np.sqrt(np.maximum(moments.central(2), 0))
    deviation[deviation == 0] = 1
    skewness = value / deviation**3
    variance_of_cubes = variance / (deviation**3) ** 2
    variance = np.maximum(
        _variance_of_skewness(moments, deviation), variance_of_cubes - _NORMAL_SAVING
    )
    return Estimate(skewness, variance, moments.count)


def _variance_of_skewness(moments: Moments, deviation: Array) -> Array:
    """What each trace adds to the variance of a skewness g, with mean and deviation estimated too.

    With z standardised, a trace moves g by z^3 - 3z - g(3z^2 - 1)/2. This is the mean of that
    squared, in the standardised moments m. It is 6 for normal noise, where that of z^3 alone is 15.
    For noise of two equally likely levels it is 4, where that of z^3 alone is only 1.
    """
    g, m4, m5, m6 = (moments.central(power) / deviation**power for power in (3, 4, 5, 6))
    variance = m6 - 6 * m4 + 9 - 3 * g * m5 + g**2 * (9 * m4 + 35) / 4
    return np.where(moments.central(2) > 0, variance, 0)


def _t_values(fixed: Moments | None, random: Moments | None, order: int, samples: int) -> TValues:
    if fixed is None or random is None or min(fixed.count, random.count) < 2:
        return TValues(np.zeros(samples), np.zeros(samples))
    with np.errstate(over="ignore", invalid="ignore"):
        of_fixed = _estimate(fixed, order)
        of_random = _estimate(random, order)
    if not np.isfinite(of_fixed.variance + of_random.variance).all():
        raise InputError("The samples are too large for this order's powers. Scale them down.")
    return verdicts.compare(of_fixed, of_random)
