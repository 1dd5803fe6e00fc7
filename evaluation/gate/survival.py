"""Judging `survives = N`. That no attack recovered the key in N traces is not enough.

An attack also fails if it looks at the wrong samples, or if its leakage model does not fit the
code. So a pass needs one of three grounds:

- The key does not leak: a test of a fixed against a random key shows nothing in N traces.
- The attack works later, with more than N traces.
- The attack works on a control: the same build with its randomness off.

An attack that hardly fits still works in the end, and so proves too little. The last two grounds
therefore hold only up to a multiple of the traces in which the test sees the key leak.
"""

import math
from dataclasses import dataclass, field, replace

from ...analysis.leakage.verdicts import LEAK, NO_LEAK
from ...capture import Inputs
from ...capture.plans import DECRYPT
from ..assessment import Assessment, assess_inputs, headline_with_groups
from ..attempts import FEWEST_TRACES, AttackLog, Attempts, attack_name
from ..from_code import MODEL_NAME
from ..runs import Runs, traces_to_key
from ..strategies import attack_variant, default_limit
from .suite import Check

_FIRMWARE_LAG = 60
_CORE_LAG = 250
"""An attack that fits needs at most so many times the traces that show the key leaking. In
simulation ours need up to about 40 times as many on firmware. On cores, where the test sees the
whole state at once and an attack a few bits of it, they need about 25 to 110 times as many."""
_SOONEST_LEAK = 5
"""No leak is taken to show in fewer traces. Without noise, t has no bound."""
_OUTSIDE_EVERY_ATTACK = ("the key schedule", "the cycles outside the trigger")
_FEWEST_TESTED = 300
"""So that both groups of the test get the 100 traces that a verdict needs."""


@dataclass(frozen=True)
class Survival:
    """How `survives` came out. It holds if there is no `failure`.

    Attributes:
        failure: How the key fell, or why the check is inconclusive and what to do next.
        grounds: Sentences on why the attacks' failure can be trusted.
        not_covered: What a pass says nothing about.
        test: The leakage test, where it is the reason for a failure.
    """

    failure: str | None = None
    grounds: list[str] = field(default_factory=list)
    not_covered: list[str] = field(default_factory=list)
    test: Assessment | None = None


def judge_survival(
    check: Check, inputs: Inputs, attempts: Attempts, known_test: Assessment | None
) -> Survival:
    """Judge a check's `survives`, and capture whatever more that takes.

    Args:
        check: A check that expects `survives`.
        inputs: Those of the attacks, with their seed.
        attempts: The attacks.
        known_test: The check's own leakage test, if it has one.
    """
    claim = check.expects.survives
    assert claim is not None
    if failure := _how_it_fell(attempts, claim):
        return Survival(failure)
    if attempts.obstacles:
        return Survival(f"Inconclusive: the attacked traces are spoilt. {attempts.obstacles[0]}")

    needed = _traces_needed(attempts)
    if needed and needed <= _lag(check) * _SOONEST_LEAK:  # so soon that no test could doubt it
        return _earned(_works_later(attempts), attempts, claim, known_test)

    test = _test_the_key(check, inputs, known_test, claim)
    if test.verdict == NO_LEAK:
        return _earned(headline_with_groups(test), attempts, claim, test)

    credible = _lag(check) * _traces_to_leak(test)
    if needed and needed <= credible:
        return _earned(_works_later(attempts), attempts, claim)
    if claim < credible:
        ground = _works_on_control(check, inputs, attempts, credible)
        ground = ground or _works_with_more(check, inputs, attempts, credible)
        if ground:
            return _earned(f"{ground} {headline_with_groups(test)}", attempts, claim)
    failure = _why_inconclusive(test, needed, claim, credible)
    if attempts.unreached_bits:
        failure += f" The attack from code cannot reach {attempts.unreached_bits} key bits."
    return Survival(failure, test=test)


def _how_it_fell(attempts: Attempts, claim: int) -> str | None:
    """The sentence for an attack that breaks the claim, if there is one.

    A key that fell in any run breaks it, unless most of that attack's runs are known to outlast it.
    """
    breaking = []
    for result in attempts.results:
        runs = Runs.of(result)
        if runs.falls_within(claim) and not runs.mostly_outlasts(claim):
            breaking.append((-len(runs), runs.typical, str(runs), attack_name(result)))
    if not breaking:
        return None
    *_, needed, name = min(breaking)  # one that was repeated, if there is one
    return f"It must survive {claim:,} traces, and falls to {needed} ({name})."


def _traces_needed(attempts: Attempts) -> int | None:
    """The strongest attack's median, so that no one run decides. If that is unknown, its first."""
    runs = Runs.of(attempts.strongest)
    return runs.typical if runs.mostly_fell else traces_to_key(attempts.strongest)


def _lag(check: Check) -> int:
    return _CORE_LAG if check.variant.hardware else _FIRMWARE_LAG


def _test_the_key(check: Check, inputs: Inputs, known: Assessment | None, claim: int) -> Assessment:
    if known is not None and known.plan == "tvla-key":
        if known.verdict == LEAK or known.worst.traces >= claim:
            return known
    return assess_inputs(
        check.variant,
        max(claim, _FEWEST_TESTED),
        check.setup,
        replace(inputs, plan="tvla-key", set_aside=check.ignored),
        fixed_values=check.fixed_values,
        judged_order=check.order,
        window=check.window,
    )


def _traces_to_leak(test: Assessment) -> int:
    """The traces at which the first-order t meets its threshold. It grows with their root."""
    finding = test.worst.orders[0]
    traces = test.worst.traces
    if finding.max_t <= finding.threshold:
        return traces
    return max(_SOONEST_LEAK, math.ceil(traces * (finding.threshold / finding.max_t) ** 2))


def _works_later(attempts: Attempts) -> str:
    return f"The attack works: with more traces, the key falls ({attack_name(attempts.strongest)})."


def _works_on_control(
    check: Check, inputs: Inputs, attempts: Attempts, credible: int
) -> str | None:
    """Attack the build with its randomness off. Code that uses none gives the same traces again."""
    if not (check.variant.randomised and inputs.rng):
        return None
    limit = min(credible, attempts.traces)
    if success := _success_within(
        limit, _credible_attacks(check, attempts), replace(inputs, rng=False)
    ):
        return f"The attack works: with the randomness off, the key falls to {success}."
    return None


def _works_with_more(check: Check, inputs: Inputs, attempts: Attempts, credible: int) -> str | None:
    limit = min(credible, default_limit(check.variant))
    if limit <= attempts.traces:
        return None
    if success := _success_within(limit, _credible_attacks(check, attempts), inputs):
        return f"The attack works: with more traces, the key falls to {success}."
    return None


def _credible_attacks(check: Check, attempts: Attempts) -> Check:
    """Without the attack from code, if that was bound to fail. A control would prove nothing."""
    return replace(check, from_code=False) if attempts.unreached_bits else check


def _success_within(limit: int, check: Check, inputs: Inputs) -> str | None:
    """The count and name of an attack that gets the key from so many traces, if one does."""
    attempts = attack_variant(
        check.variant,
        max(limit, FEWEST_TRACES),
        check.setup,
        inputs,
        band=False,
        templates=False,
        from_code=check.from_code,
        log=AttackLog(f"{check.name}, control"),
    )
    if attempts is None:
        return None
    strongest = attempts.as_one().strongest
    needed = traces_to_key(strongest)
    if needed is None:
        return None
    return f"{needed:,} ({attack_name(strongest)})"


def _earned(
    ground: str, attempts: Attempts, claim: int, test: Assessment | None = None
) -> Survival:
    grounds = [ground]
    not_covered = _attacks_not_tried(attempts)
    if test is not None and test.verdict == NO_LEAK:  # it knows more exactly what lies outside
        grounds.extend(test.controls)
        not_covered.extend(test.not_covered)
    else:
        decrypts = attempts.strongest.source.get("operation") == DECRYPT
        not_covered.append("encryption" if decrypts else "decryption")
        not_covered.extend(_OUTSIDE_EVERY_ATTACK)
        if attempts.strongest.source.get("simulated"):
            not_covered.append("a real device, as this is simulation")
    for result in attempts.results:
        runs = Runs.of(result)
        if lucky := runs.falls_within(claim):
            grounds.append(
                f"Most runs outlast {claim:,} traces, but {lucky} of {len(runs)} fell within them "
                f"({attack_name(result)})."
            )
    return Survival(grounds=grounds, not_covered=not_covered)


def _attacks_not_tried(attempts: Attempts) -> list[str]:
    models = ", ".join(dict.fromkeys(result.model for result in attempts.results))
    methods = {result.method for result in attempts.results}
    lowest_untried = 3 if any(method.startswith("second-order") for method in methods) else 2
    gaps = [f"leakage models other than {models}", f"attacks of order {lowest_untried} or higher"]
    if "templates" not in methods:
        gaps.append("profiled attacks")
    if all(result.model != MODEL_NAME for result in attempts.results):
        gaps.append("attacks that know the code")
    elif attempts.unreached_bits:
        gaps.append(f"the {attempts.unreached_bits} key bits that {MODEL_NAME} cannot reach")
    return [*gaps, "key enumeration"]


def _why_inconclusive(test: Assessment, needed: int | None, claim: int, credible: int) -> str:
    opening = f"Inconclusive: the key stood for {claim:,} traces, but"
    if test.verdict != LEAK:
        return (
            f"{opening} no attack was seen to work, and the leakage test cannot stand in for one. "
            f"{headline_with_groups(test)}"
        )
    if needed:
        doubt = f"The best attack took {needed:,}, so its leakage model hardly fits this code."
    elif claim >= credible:
        doubt = f"An attack that fits such a leak should need at most {credible:,}."
    else:
        doubt = (
            "No attack was seen to work, with more traces or with the randomness off, so their "
            "leakage models may not fit this code."
        )
    return (
        f"{opening} it leaks in about {_traces_to_leak(test):,}. {doubt} Remove the leak, or add "
        "an attack that fits, with `plugins` or, if it is not set yet, `from_code`."
    )
