"""Reading one stage's unknowns from the traces, with no knowledge of the code's timing.

`stages.py` defines stage, unknown, candidate and reading. The steps are:

1. Correlate every candidate of every bit with every column: each sample, and sums of neighbouring
   samples (`correlator.py`).
2. Find which bits leak together, and the columns where they do (`grouping.py`).
3. At each such column, subtract the other bits' share from each bit's correlations (`readings.py`).
4. Turn what is left into a few readings, the likeliest first (`readings.py`).
"""

from dataclasses import dataclass

from ....common.arrays import Array
from ....traces import TraceSet
from .correlator import Correlations, Correlator
from .grouping import Grouping, find_groupings
from .readings import cancel_interference, in_order_of_trial, read_grouping, shortlist_candidates
from .stages import Stage

_FEWEST_TRACES = 16
"""With fewer, nothing is read: the steps take correlations to be normal, which needs many."""


@dataclass(frozen=True)
class Evidence:
    """What the traces say of one stage.

    Attributes:
        strength: How far the word's leakage passes chance, as a log-likelihood ratio for each bit.
            It falls when the leakage model or an earlier stage is wrong.
        readings: The possible answers, the likeliest first. There are none if the strength is 0.
            Those of a sign stage take power to rise with weight.
    """

    strength: float
    readings: list[Array]


class Probe:
    """Examines stages on one set of traces.

    Attributes:
        predictions_tried: How many predictions it has correlated with the set: its work so far.
    """

    def __init__(self, traces: TraceSet) -> None:
        self.predictions_tried = 0
        self._count = len(traces)
        self._correlator = Correlator(traces)

    def examine(self, stage: Stage) -> Evidence:
        """Find where a stage's word leaks, and read its unknowns there."""
        if self._count < _FEWEST_TRACES:
            return Evidence(strength=0, readings=[])
        correlations = self._correlator.correlate(stage)
        bits, candidates, _ = correlations.values.shape
        self.predictions_tried += bits * candidates

        strength, groupings = find_groupings(correlations.values, self._count)
        if not groupings:
            return Evidence(strength=0, readings=[])

        z_at = self._z_scores(stage, correlations, _columns_of(groupings))
        readings = []
        for grouping in groupings:
            readings += read_grouping(stage, grouping, z_at)
        return Evidence(strength=strength / bits, readings=in_order_of_trial(stage, readings))

    def _z_scores(
        self, stage: Stage, correlations: Correlations, columns: list[int]
    ) -> dict[int, Array]:
        """For each column, (bits, candidates) z-scores with the other bits' share subtracted."""
        at_columns = correlations.values[:, :, columns].astype(float)
        shortlist = shortlist_candidates(at_columns)
        between = self._correlator.between_predictions(stage, correlations, shortlist)
        return {
            column: cancel_interference(at_columns[:, :, index], shortlist, between, self._count)
            for index, column in enumerate(columns)
        }


def _columns_of(groupings: list[Grouping]) -> list[int]:
    columns: set[int] = set()
    for grouping in groupings:
        for group in grouping:
            columns.update(group.columns)
    return sorted(columns)
