"""The blind half of key recovery: preparing an attack, running it, and settling on a key."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...ciphers import Cipher
from ...common.arrays import Array, as_row
from ...common.errors import choose
from ...traces import TraceSet
from ...traces.quality import NEARLY_AS_STRONG
from ..attacks import Attack, ByteAttack, Guess, ModelChoice, get_attack, key_checker
from ..attacks.methods.attack import WHOLE_BYTE, KeyCheck
from ..models import SECRET_FIELDS
from ..preprocessing.steps import held
from ..values import cipher_of
from .bands import with_checkpoints
from .checks import check_inputs
from .distinguishers.methods import METHODS
from .distinguishers.profiled import Profile
from .distinguishers.scoring import Scorer
from .enumeration import Enumeration, enumerate_keys
from .pairs import second_order
from .parts import contested_parts
from .schedules import Schedule, schedule_for

_BITS_FOR_CONTESTED_PARTS = 12
"""So many keys are tried at once, and cover a dozen parts with two guesses each."""


@dataclass(frozen=True)
class Attacker:
    """An attack that is ready to run, with all that it may see. The stored key is not here.

    Attributes:
        traces: The set without its secret fields; at second order, the products of `pairs`.
        attack: The leakage model, and how its parts make a key.
        scorer: The statistic that scores each guess.
        method_name: What the result calls that statistic.
        schedule: Where the checkpoints are.
        check_keys: Tests (n, bytes) keys against stored inputs and outputs, if the set has any.
        notes: For the result.
        pairs: At second order, the two samples behind each column of `traces`.
    """

    traces: TraceSet
    attack: Attack
    scorer: Scorer
    method_name: str
    schedule: Schedule
    check_keys: KeyCheck | None
    notes: list[str]
    pairs: Array | None = None


class Answer(NamedTuple):
    """The cipher key that the attacker settles on. The fields are those of `CpaResult`."""

    key: bytes | None
    verified: bool | None
    enumeration: Enumeration | None = None


class Run(NamedTuple):
    """An attack that has been run: its guess at each checkpoint, and its answer."""

    attacker: Attacker
    counts: list[int]
    guesses: list[Guess]
    answer: Answer

    @property
    def lead(self) -> float:
        """How far the best guesses lead in the end; 0 for an attack that does not score parts."""
        scores = self.guesses[-1].scores
        if scores is None:
            return 0.0
        ordered = np.sort(scores, axis=1)
        return float(np.mean(ordered[:, -1] - ordered[:, -2]))

    def is_as_good_as(self, other: "Run") -> bool:
        """Judged blindly: by whether the key verifies, and then by the lead."""
        if self.answer.verified != other.answer.verified:
            return bool(self.answer.verified)
        if self.answer.verified:
            return self.lead >= NEARLY_AS_STRONG * other.lead
        return self.lead > other.lead


def prepare_attack(
    traces: TraceSet, *, cipher: str | Cipher | None, model: ModelChoice, method: str | Profile
) -> Attacker:
    """Choose the attack and its statistic, check that the set suits them, and hide its secrets."""
    if isinstance(method, Profile):
        attack = method.attack
        scorer = method
        method_name = method.method
        method_notes = _notes_on_profile(method)
    else:
        attack = get_attack(cipher_of(traces, cipher), model)
        scorer = choose("method", method, METHODS)
        method_name = method
        method_notes = []
    input_notes = check_inputs(traces, attack)
    blind = traces.replace(**dict.fromkeys(SECRET_FIELDS))
    return Attacker(
        traces=blind,
        attack=attack,
        scorer=scorer,
        method_name=method_name,
        schedule=schedule_for(attack, method),
        check_keys=key_checker(attack.cipher, blind),
        notes=input_notes + method_notes,
    )


def run_attack(
    attacker: Attacker,
    order: int,
    steps: int | None,
    enumerate_bits: int | None,
    decide_at: Sequence[int],
) -> Run:
    """Attack at each checkpoint, and settle on a key. The arguments are those of `cpa`."""
    if order == 2:
        attacker = _at_second_order(attacker)
    counts = attacker.schedule.checkpoints(len(attacker.traces), steps)
    counts = with_checkpoints(counts, decide_at)
    guesses = attacker.attack.run(attacker.traces, counts, attacker.scorer)
    return Run(attacker, counts, guesses, _settle_on_key(attacker, guesses[-1], enumerate_bits))


def _notes_on_profile(profile: Profile) -> list[str]:
    bits = float(np.mean(profile.perceived_information))
    return [
        f"Profiled on {profile.traces:,} traces; perceived information {bits:.2f} bits a byte.",
        *profile.notes,
    ]


def _at_second_order(attacker: Attacker) -> Attacker:
    """The same attack, on the products of the pairs of samples that leak most."""
    assert isinstance(attacker.attack, ByteAttack)
    search = second_order(attacker.traces, attacker.attack, attacker.check_keys)
    return replace(
        attacker,
        traces=held(search.products),
        method_name=f"second-order {attacker.method_name}",
        notes=[*attacker.notes, search.note],
        pairs=search.pairs,
    )


def _settle_on_key(attacker: Attacker, guess: Guess, enumerate_bits: int | None) -> Answer:
    """Verify the guess. If it is wrong, enumerate: when asked to, or if parts are contested."""
    # Without proof, a key is given only if none of its bits rests on a tie.
    unproven_key = guess.key if (guess.decided == WHOLE_BYTE).all() else None
    check_keys = attacker.check_keys
    if check_keys is None:
        return Answer(unproven_key, verified=None)
    if guess.key is not None and check_keys(as_row(guess.key))[0]:
        return Answer(guess.key, verified=True)
    if enumerate_bits is None and guess.key is not None and contested_parts(guess):
        enumerate_bits = _BITS_FOR_CONTESTED_PARTS
    if enumerate_bits is None or not isinstance(attacker.attack, ByteAttack):
        return Answer(unproven_key, verified=False)

    assert guess.detail is not None and guess.scores is not None
    key, enumeration = enumerate_keys(
        attacker.attack,
        log_likelihood=guess.detail.log_likelihood(guess.scores, len(attacker.traces)),
        bits=enumerate_bits,
        check=check_keys,
        pair=attacker.traces.read(0, 1),
    )
    if key is None:
        return Answer(unproven_key, verified=False, enumeration=enumeration)
    return Answer(key, verified=True, enumeration=enumeration)
