"""What to try next, when an attack has not given the key.

`remedies.py` tries other ways to attack, on the start of the set, and names one that works. Failing
that, the advice comes from what the attack and the set's quality showed. The stored key has no part
in the trials.
"""

import math
from typing import Protocol, runtime_checkable

import numpy as np

from ....common.arrays import Array
from ....common.spelling import either, option
from ....traces import TraceSet
from ....traces.quality import Judgement
from ...attacks.methods.attack import Enumerable
from ...models import GUESSES
from ..attacker import Run
from ..curves import Point
from .remedies import find_remedy
from .trials import Trials

_MOST_BITS_TO_SUGGEST = 40
"""AES-128 keys are checked in C, and 2^40 take hours on two cores."""
_MOST_BITS_IN_NUMPY = 24
_FEWEST_TRACES_FOR_A_TIE = 20
"""In fewer, guesses tie by chance."""
_FEWEST_TRACES_TO_SEE_A_FIELD = 8
"""In fewer, some sample follows any field perfectly."""
_GAP = 1.2
"""If the weakest clear part scores so many times a usual other one, the two differ."""
_MARGIN_BITS = 6
"""The right key is seldom more than 2^6 times further down the list than the entropy suggests."""


@runtime_checkable
class _HasAdvice(Protocol):
    """An attack that knows best what to try when it fails."""

    def advice_after(self, count: int) -> str: ...


def next_steps(
    run: Run, stored: TraceSet, judgement: Judgement, last_point: Point | None
) -> list[str]:
    """The advice, the most promising first.

    Args:
        run: The attack that failed.
        stored: The set as the user gave it, without its secrets and its unusable rows.
        judgement: Its quality.
        last_point: The end of the attack's curve, if the true key is known.
    """
    trials = Trials(run, stored)
    remedy = find_remedy(trials, judgement)
    if remedy is not None and remedy.trial.works:
        return [remedy.text]
    steps = [] if remedy is None else [remedy.text]
    steps += _on_ties(run)
    steps += _on_enumeration(run, last_point)
    steps += _on_clear_failure(run)
    steps += _on_faults(judgement)
    return steps or [_on_too_little_leakage(trials)]


def _on_ties(run: Run) -> list[str]:
    """More traces of the same kind never part guesses that predict the same."""
    parts = run.describe_parts()
    tied = [str(number) for number, part in enumerate(parts) if part.ties]
    if (
        not tied
        or run.counts[-1] < _FEWEST_TRACES_FOR_A_TIE
        or not any(part.score for part in parts)
    ):
        return []
    scores = run.guesses[-1].scores
    assert scores is not None
    which = f"{'part' if len(tied) == 1 else 'parts'} {', '.join(tied)}"
    if all(len(part.ties) <= 1 for part in parts):
        return [
            f"Two guesses tie for {which}, as when a model is linear in the guess. Choose by the "
            "sign of their `correlation`, or predict a value after an S-box."
        ]
    if all(len(part.ties) == scores.shape[1] - 1 for part in parts):
        return ["All guesses tie. Check that the inputs vary, and that the model uses its guess."]
    return [f"Several guesses tie for {which}. Capture with inputs that take many values there."]


def _on_enumeration(run: Run, last_point: Point | None) -> list[str]:
    attack = run.attacker.attack
    guess = run.guesses[-1]
    if run.answer.verified is not False or not isinstance(attack, Enumerable):
        return []
    if guess.scores is None or guess.detail is None or guess.scores.shape[1] != GUESSES:
        return []
    if last_point is not None and last_point.security_bits is not None:
        bits = math.ceil(last_point.security_bits[1])
        reason = f"By the stored key, the right one is among the likeliest 2^{bits}"
    else:
        entropy = _entropy(guess.detail.log_likelihood(guess.scores, run.counts[-1]))
        if entropy < 1:  # the attack is sure, and wrong
            return []
        bits = math.ceil(entropy) + _MARGIN_BITS
        reason = f"The doubtful bytes leave about {entropy:.0f} bits open"
    tried = 0 if run.answer.enumeration is None else run.answer.enumeration.candidates
    most_bits = _MOST_BITS_TO_SUGGEST if attack.cipher.name == "aes128" else _MOST_BITS_IN_NUMPY
    if bits > most_bits or 2**bits <= tried:
        return []
    return [f"{reason}. Try them with {option('enumerate_bits', max(bits, 1))}."]


def _entropy(log_likelihood: Array) -> float:
    """The bits that the scores leave open, summed over the parts."""
    weights = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
    shares = weights / weights.sum(axis=1, keepdims=True)
    return float(-(shares * np.log2(np.maximum(shares, np.finfo(float).tiny))).sum())


def _on_clear_failure(run: Run) -> list[str]:
    if run.answer.verified is not False or not run.is_clear:
        return []
    return [
        "Every byte stands out, and yet the key fails. It may be the start of a longer key: try "
        f"another {option('cipher')}. Or the inputs and outputs do not belong together, as in CBC "
        f"with rows missing: check them, and state the {option('mode')}."
    ]


def _on_faults(judgement: Judgement) -> list[str]:
    return [f"Mend this first, as it can hide a leak. {text}" for text in judgement.obstacles]


def _on_too_little_leakage(trials: Trials) -> str:
    run = trials.failed
    guess = run.guesses[-1]
    count = run.counts[-1]
    if guess.scores is not None and run.shows_a_leak:
        finding = (
            f"{run.clear_parts} of the {len(guess.scores)} parts stand out, so the model fits."
        )
        parts = run.describe_parts()
        clear = [part.score for part in parts if part.stands_out]
        others = [part.score for part in parts if not part.stands_out]
        if others and min(clear) > _GAP * np.median(others):
            return (
                f"{finding} The others show far less, so they may lie outside these samples. "
                "Widen the window; if that does not help, capture more."
            )
        return f"{finding} Capture more: try {4 * count:,} traces."
    if isinstance(run.attacker.attack, _HasAdvice):
        return run.attacker.attack.advice_after(count)
    second_order = "" if run.attacker.pairs is not None else f"{option('order', 2)}, or "
    if_masked = f"if the code is masked, try {second_order}{option('firmware')}"
    leaking = trials.leaking_fields() if count >= _FEWEST_TRACES_TO_SEE_A_FIELD else []
    if leaking:
        return (
            f"The {' and the '.join(leaking)} can be seen in the traces, so they belong together, "
            "but no guess stands out. Check that they reach to the attacked round; capture more "
            f"than {count:,}; or, {if_masked}."
        )
    looking = either(python="plot_traces and correlate", command_line="`plot` and `correlate`")
    return (
        f"No guess stands out. Capture more than {count:,} traces; check with {looking} that they "
        f"show the cipher and belong to these inputs; or, {if_masked}."
    )
