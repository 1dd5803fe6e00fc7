"""The gate's third step: whether a check is worse than in the baseline, or asks less.

Two things fail a check: a leak where the baseline detected none, and a fall in the traces to
disclosure. A check has *drifted* if it is new, if it asks less than it did, or if its cycles fell
so far that part of the operation may have left the trigger. That fails only a strict run. Another
toolchain and a smaller change in cycles are only noted.

Traces to disclosure vary from run to run, in proportion to their size. So they are compared by
their logarithms, in which a ratio is a difference. Each side has several runs, and gives the mean
of their logarithms and the variance of that mean. Then

    fall           = baseline's mean - current mean
    standard error = sqrt(baseline's variance + current variance)

as in Welch's test. A fall counts only if it is both large (over log 2, so that the geometric mean
has more than halved) and significant (over three standard errors). Neither would do alone. The runs
of one side share a key, so their scatter leaves out what another seed would change; and a few
widely scattered runs can halve their mean by chance.

A run that was stopped before the key fell needs more than its horizon. In the baseline it counts as
just over that, which is all that is known. In the current measurement that would overstate the
fall, so it is left out, together with as large a share of the baseline's highest runs.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from ...analysis.leakage.verdicts import LEAK, NO_LEAK
from ...common.spelling import option
from ..runs import Runs
from .matching import Match
from .measurement import Measurement
from .terms import Change

_LEAST_FALL_FACTOR = 2.0
"""The factor by which traces to disclosure must fall. Keys and seeds alone move them less."""
_STANDARD_ERRORS = 3.0
"""How significant the fall must be. More would mean fewer false alarms, and more missed falls."""
_CYCLES_NOTED = 0.02
"""The relative change in cycles that earns a note. Less would remark on every small edit."""
_CYCLES_LOST = 0.25
"""Losing more than this share of the cycles is drift. A new compiler seldom gains so much."""
_ASIDE_GROWTH = 1.25
"""Likewise for the instructions that are set aside, which a marker in the source can add to."""


class Comparison(NamedTuple):
    """The differences from a baseline, as sentences. `drift` fails only a strict run."""

    failures: list[str]
    drift: list[str]
    notes: list[str]


class _LogMean(NamedTuple):
    """The mean of some logarithms, and the variance of that mean: its standard error squared."""

    mean: float
    variance: float


def compare_with_match(current: Measurement, match: Match | None) -> Comparison:
    """How a check differs from its entry in the baseline, in what it asks and what was measured."""
    if match is None:
        new = f"It is not in the baseline yet. Add it with {option('update', True)}."
        return Comparison(failures=[], drift=[new], notes=[])
    comparison = compare(current, match.measurement, match.changes)
    drift = list(comparison.drift)
    if weakened := [str(change) for change in match.changes if change.weaker]:
        drift.append(f"It may be weaker than in the baseline: {'; '.join(weakened)}.")
    if drift:
        drift[-1] += f" If that is meant, accept it with {option('update', True)}."
    return comparison._replace(drift=drift)


def compare(
    current: Measurement, baseline: Measurement, changes: Sequence[Change] = ()
) -> Comparison:
    """How a measurement differs from the baseline's, given how the check's terms have changed."""
    comparison = Comparison(failures=[], drift=[], notes=[])
    _compare_leakage(current, baseline, comparison)
    _compare_constant_time(current, baseline, comparison)
    _compare_attacks(current, baseline, changes, comparison)
    _compare_builds(current, baseline, comparison)
    return comparison


def _compare_leakage(current: Measurement, baseline: Measurement, into: Comparison) -> None:
    looks_higher = current.asked.get("order", 1) > baseline.asked.get("order", 1)
    if baseline.leak == NO_LEAK and current.leak == LEAK and not looks_higher:
        into.failures.append(f"The baseline showed no leak in {baseline.leak_traces:,} traces.")
    aside_before = baseline.instructions_aside or 0
    if (current.instructions_aside or 0) > _ASIDE_GROWTH * aside_before and baseline.leak:
        into.drift.append(
            f"More is set aside: {current.instructions_aside:,} instructions that compute the "
            f"output, and {aside_before:,} in the baseline. Check that all of them are public."
        )


def _compare_constant_time(current: Measurement, baseline: Measurement, into: Comparison) -> None:
    if not baseline.constant_time:
        return
    pieces = current.pieces_aside or 0
    pieces_before = baseline.pieces_aside or 0
    untimed = current.untimed_instructions or 0
    untimed_before = baseline.untimed_instructions or 0
    if pieces > pieces_before:
        growth = f"{pieces} pieces of code, and {pieces_before}"
    elif untimed > _ASIDE_GROWTH * untimed_before:
        growth = f"{untimed:,} instructions, and {untimed_before:,}"
    else:
        return
    into.drift.append(
        f"More is set aside from the constant-time check: {growth} in the baseline. Check that "
        "all of them are public."
    )


def _compare_attacks(
    current: Measurement, baseline: Measurement, changes: Sequence[Change], into: Comparison
) -> None:
    if not _needs_far_fewer_traces(current.runs, baseline.runs):
        return
    # The decision rests on means of logarithms. The message quotes medians, as the table does.
    fall = f"Traces to disclosure fell from {baseline.runs} in the baseline to {current.runs}"
    if excuses := [str(change) for change in changes if change.helps_attacks]:
        into.drift.append(f"{fall}, perhaps only because {'; '.join(excuses)}.")
    else:
        into.failures.append(f"{fall}.")


def _compare_builds(current: Measurement, baseline: Measurement, into: Comparison) -> None:
    if current.toolchain != baseline.toolchain:
        into.notes.append(
            f"The toolchain differs from the baseline's: {current.toolchain}, and was "
            f"{baseline.toolchain}."
        )
    if baseline.power_model not in (None, current.power_model):
        into.drift.append(
            f"The power model is {current.power_model}, and the baseline's was "
            f"{baseline.power_model}."
        )
    if current.secret_bytes is not None and current.secret_bytes < (baseline.secret_bytes or 0):
        into.drift.append(
            f"Less is secret: {current.secret_bytes} bytes, and {baseline.secret_bytes} in the "
            "baseline."
        )
    if current.timed_bytes != baseline.timed_bytes:
        into.notes.append("Cycles are not compared: the baseline's are of another message length.")
    elif current.cycles < (1 - _CYCLES_LOST) * baseline.cycles:
        into.drift.append(
            f"Cycles fell by over a quarter, from {baseline.cycles:,} in the baseline to "
            f"{current.cycles:,}. Check that no work was dropped or moved outside the trigger."
        )
    elif abs(current.cycles - baseline.cycles) > _CYCLES_NOTED * baseline.cycles:
        into.notes.append(f"Cycles went from {baseline.cycles:,} to {current.cycles:,}.")


def _needs_far_fewer_traces(current: Runs, baseline: Runs) -> bool:
    """Whether the traces to disclosure fell by an amount that is both large and significant."""
    if not current.fell or not baseline.disclosures:
        return False
    kept = math.ceil(len(baseline) * len(current.fell) / len(current))
    after = _log_mean(current.fell)
    before = _log_mean(baseline.at_least[:kept])
    fall = before.mean - after.mean
    standard_error = math.sqrt(after.variance + before.variance)
    is_large = fall > math.log(_LEAST_FALL_FACTOR)
    is_significant = fall > _STANDARD_ERRORS * standard_error
    return is_large and is_significant


def _log_mean(counts: list[int]) -> _LogMean:
    logarithms = [math.log(count) for count in counts]
    # The variance of a mean of n runs is their sample variance over n. That equals the population
    # variance over n - 1, which is used because it also exists for a single run, where it is 0.
    variance = statistics.pvariance(logarithms) / max(len(logarithms) - 1, 1)
    return _LogMean(mean=statistics.fmean(logarithms), variance=variance)
