"""From stage to stage: accepting the key bits that are clear, so that more come within reach."""

from typing import NamedTuple, Protocol

import numpy as np

from ....analysis.attacks.methods.stages import assignments
from ....common.arrays import Array
from ....traces import TraceSet
from .groups import Group, Targets

CLEAR_MARGIN = 12.0
"""By the model, a bit with this margin is wrong once in 160,000 times."""
_TIE = 1e-3
_TIE_SHARE = 1e-5
"""A margin is a tie if it is below the first, plus this share of the best score, for float32."""
_MOST_FRUITLESS_STAGES = 4
"""In a row. By then it is the traces that decide nothing, as when they are all alike."""
_LEAST_SHARE = 0.25
"""Of the stage's largest margin. A bit with less shows only faintly so far. Unknown signals that
resemble its targets, as a sum resembles its terms, may then outvote it in any number of traces."""
_LEAST_SHARE_WITH_CAUTION = 0.5
_SUREST_SHARE = 0.25
_FEWEST_ACCEPTED = 8
"""Stages take time, so in noise each accepts this many bits or half of its own anyway."""
_ACCEPTED_WITH_CAUTION = 4
_HOPELESS_MARGIN = 3.0
"""If no bit has more, the key will not come out, and caution would only take time."""


class Evidence(Protocol):
    """What the traces of firmware or of a core say about guesses."""

    @property
    def targets(self) -> Targets:
        """What can be predicted."""
        ...

    @property
    def has_pairs(self) -> bool:
        """Whether any target is of the second order."""
        ...

    @property
    def is_cautious(self) -> bool:
        """Whether stages are so cheap that each may accept only a few bits."""
        ...

    def groups(self, unknown: Array, usable: Array, traces: int) -> list[Group]:
        """What to guess next, from these key bits and these targets, with so many traces."""
        ...

    def scores(
        self, groups: list[Group], key: Array, unknown: Array, traces: TraceSet
    ) -> list[Array]:
        """For each group, the log-likelihood of each guess. Only the key's known bits count."""
        ...


class Solution(NamedTuple):
    """A value for each key bit, and its *margin*.

    That is by how much the log-likelihood of the best guess with this value passed that of the best
    with the other. It is 0 for a bit that was not decided.
    """

    bits: Array
    margins: Array

    @property
    def seems_right(self) -> bool:
        """Whether every bit is decided, and most of them clearly."""
        return bool(self.margins.all() and np.median(self.margins) >= CLEAR_MARGIN)

    def surest(self) -> "Solution":
        """The same values, of which only the clearest count as decided."""
        least = np.quantile(self.margins, 1 - _SUREST_SHARE)
        return Solution(self.bits, np.where(self.margins > least, self.margins, 0))


def solve(view: Evidence, traces: TraceSet, start: Solution | None = None) -> Solution:
    """Run stages until no target is left within reach.

    A target may depend on an unknown bit too seldom for the survey to have seen it, as through a
    long carry. That bit then has its value in `start`, or else 0.
    """
    target_count, key_bits = view.targets.key_bits.shape
    bits = np.zeros(key_bits, np.uint8) if start is None else start.bits.copy()
    margins = np.zeros(len(bits)) if start is None else start.margins.copy()
    usable = np.ones(target_count, bool)
    fruitless_stages = 0
    while fruitless_stages < _MOST_FRUITLESS_STAGES:
        groups = view.groups(margins == 0, usable, len(traces))
        if not groups:
            break
        scores = view.scores(groups, bits, margins == 0, traces)
        findings = [_best_of(each) for each in scores]
        accepted = _accepted(findings, view.is_cautious)
        for group, finding, is_accepted in zip(groups, findings, accepted, strict=True):
            places = np.array(group.key_bits)[is_accepted]
            bits[places] = finding.bits[is_accepted]
            margins[places] = finding.margins[is_accepted]
        if any(each.any() for each in accepted):
            usable[:] = True
            fruitless_stages = 0
        else:  # these targets cannot tell the guesses apart, but others may
            usable[np.concatenate([group.targets for group in groups])] = False
            fruitless_stages += 1
    return Solution(bits, margins)


def _best_of(scores: Array) -> Solution:
    """The best of one group's guesses."""
    guesses = assignments(len(scores).bit_length() - 1)
    best = int(scores.argmax())
    differs = (guesses != guesses[best]).T
    margins = scores[best] - np.where(differs, scores, -np.inf).max(axis=1)
    is_tie = ~(margins > _TIE + _TIE_SHARE * np.abs(scores).max())
    return Solution(guesses[best], np.where(is_tie, 0, margins))


def _accepted(findings: list[Solution], is_cautious: bool) -> list[Array]:
    """For each group's bits, whether to accept them: the clear ones, or else the clearest."""
    ranked = np.sort(np.concatenate([finding.margins for finding in findings]))[::-1]
    share = _LEAST_SHARE_WITH_CAUTION if is_cautious else _LEAST_SHARE
    least = max(CLEAR_MARGIN, share * ranked[0])
    decided = np.count_nonzero(ranked)
    if least == CLEAR_MARGIN and decided:  # it is noise that holds the others back
        wanted = max(_FEWEST_ACCEPTED, decided // 2)
        if is_cautious and ranked[0] > _HOPELESS_MARGIN:
            wanted = _ACCEPTED_WITH_CAUTION
        wanted = min(wanted, decided)
        least = min(least, ranked[wanted - 1])
    return [finding.margins >= least for finding in findings]
