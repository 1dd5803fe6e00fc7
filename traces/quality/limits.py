"""Where a usual trace ends and a suspect one begins, learnt from a pilot's rows.

The measures are medians, so that over a third of the rows may be bad. Bad rows still widen the
scale somewhat, so they are set aside and the rest are measured again.
"""

from dataclasses import dataclass

import numpy as np

from ...common.arrays import Array
from .scores import UsualTrace

FEWEST_TO_COMPARE = 8
"""Among fewer rows than this, none can be called unusual."""
_FEWEST_IN_GROUP = 16
"""A group with fewer rows in the pilot has too uncertain a scale to go by."""
_MOST_ROUNDS = 3
_MOST_SUSPECTS = 0.45
"""A round that would make more of the rows suspects has begun to peel away sound ones."""

_DISTANCE_RATIO = 3
_DISTANCE_SPREADS = 35
"""A suspect's distance is so many times the median's, and above it by so many times the gap from
the lower quartile to the median. The second matters for short traces, whose distances scatter: for
a single sample of normal noise it makes 3.6 deviations."""
_PEAK_RATIO = 1.7
_LEAST_PEAK = 6
"""Or its peak is so many times the usual peak, and at least so many standard deviations. Normal
noise passes 6 once in 500 million samples."""
_HALF_DEVIATIONS = 3
_HIGHEST_PEAK_QUANTILE = 0.75
"""A mask bit that is spread over a word gives some samples two levels, each in half of the rows.
By chance one level may fill the pilot's core, and the other then has a high peak. So the usual peak
is taken above the median, by so many standard errors of a share of a half, up to this quantile."""


@dataclass(frozen=True)
class Limits:
    """The usual trace, and the distance and the peak over which a row is a suspect."""

    usual: UsualTrace
    distance: float
    peak: float

    @classmethod
    def of(cls, rows: Array, groups: Array, usual: UsualTrace, screened: slice) -> "Limits":
        """From rows that are not blank, their groups and usual trace, and the samples to heed."""
        limits = _measured(rows, groups, usual.heeding_only(screened))
        is_sound = np.ones(len(rows), bool)
        for _ in range(_MOST_ROUNDS - 1):
            is_suspect = limits.are_exceeded_by(limits.usual.score(rows))
            if not is_suspect[is_sound].any():
                break
            is_sound &= ~is_suspect
            sound_rows = rows[is_sound]
            tighter = _measured(
                sound_rows, groups[is_sound], UsualTrace.of(sound_rows).heeding_only(screened)
            )
            if tighter.are_exceeded_by(tighter.usual.score(rows)).mean() > _MOST_SUSPECTS:
                break
            limits = tighter
        return limits

    def are_exceeded_by(self, scores: Array) -> Array:
        """For each row's score, whether the row is a suspect."""
        return (scores["distance"] > self.distance) | (scores["peak"] > self.peak)


def _measured(rows: Array, groups: Array, usual: UsualTrace) -> Limits:
    """Wide enough for either group, and one for both, so that screening cannot make them differ."""
    if len(rows) < FEWEST_TO_COMPARE:
        return Limits(usual, distance=np.inf, peak=np.inf)
    members = [np.ones(len(rows), bool)]
    for group in (0, 1):
        in_group = groups == group
        if _FEWEST_IN_GROUP <= np.count_nonzero(in_group) < len(rows):
            members.append(in_group)
            usual = usual.at_least_as_wide_as(rows[in_group])
    scores = usual.score(rows)
    distance = max(_distance_limit(scores["distance"][chosen]) for chosen in members)
    quantile = min(0.5 + _HALF_DEVIATIONS * 0.5 / np.sqrt(len(rows)), _HIGHEST_PEAK_QUANTILE)
    usual_peak = max(
        float(np.quantile(scores["peak"][chosen], quantile, method="lower")) for chosen in members
    )
    # Where most rows equal the usual trace, their distances say nothing of how far is too far.
    return Limits(usual, distance or np.inf, max(_PEAK_RATIO * usual_peak, _LEAST_PEAK))


def _distance_limit(distances: Array) -> float:
    lower, median = np.quantile(distances.astype(float), [0.25, 0.5], method="lower")
    return float(max(_DISTANCE_RATIO * median, median + _DISTANCE_SPREADS * (median - lower)))
