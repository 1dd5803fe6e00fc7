"""The gate's second step: judging a check's evidence by the limits that its suite states."""

from collections.abc import Iterator

from ...analysis.leakage.verdicts import LEAK, NO_LEAK
from ..assessment import Assessment, headline_with_groups
from ..constant_time import CONSTANT_TIME, NOT_CONSTANT_TIME, ConstantTime
from ..runs import Runs
from .measurement import Evidence
from .suite import Expectations


def broken_expectations(expects: Expectations, evidence: Evidence) -> list[str]:
    """A sentence for each way in which the evidence falls short of the expectations."""
    failures = list(_judge_cycles(expects, evidence.cost.cycles))
    if evidence.assessment is not None:
        failures.extend(_judge_leakage(expects, evidence.assessment))
    if evidence.constant_time is not None:
        failures.extend(_judge_constant_time(expects, evidence.constant_time))
    if evidence.survival is not None and evidence.survival.failure:
        failures.append(evidence.survival.failure)
    failures.extend(_judge_fall(expects, evidence.measurement.runs))
    return failures


def _judge_cycles(expects: Expectations, cycles: int) -> Iterator[str]:
    if expects.max_cycles and cycles > expects.max_cycles:
        yield f"It takes {cycles:,} cycles, and the budget is {expects.max_cycles:,}."


def _judge_leakage(expects: Expectations, assessment: Assessment) -> Iterator[str]:
    """Each expectation needs its own verdict, so an inconclusive test breaks either."""
    if expects.no_leak_in and assessment.verdict != NO_LEAK:
        yield headline_with_groups(assessment)
    if expects.must_leak_in and assessment.verdict != LEAK:
        yield f"This control must leak. {headline_with_groups(assessment)}"


def _judge_constant_time(expects: Expectations, found: ConstantTime) -> Iterator[str]:
    if expects.constant_time and found.verdict != CONSTANT_TIME:
        yield found.headline
    if not expects.constant_time and found.verdict != NOT_CONSTANT_TIME:
        yield (
            f"With constant_time = false, this is a control that must not be constant in time. "
            f"{found.headline}"
        )


def _judge_fall(expects: Expectations, runs: Runs) -> Iterator[str]:
    """The median over the strongest attack's runs decides, since any one run may be lucky."""
    if expects.falls_in and not runs.mostly_falls_within(expects.falls_in):
        yield f"This control must fall within {expects.falls_in:,} traces, and takes {runs}."
