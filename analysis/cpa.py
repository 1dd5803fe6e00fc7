"""Key recovery from a set: run an attack blind, verify its key, then score it."""

from collections.abc import Sequence

import numpy as np

from ..ciphers import Cipher
from ..common.arrays import Array, as_row
from ..common.errors import InputError
from ..traces import Quality, Source, TraceSet, as_set
from . import curves, samples
from .attacks import Attack, Guess, ModelChoice, get_attack, key_checker
from .attacks.bytewise import TIE, rivals
from .cpa_result import CpaResult, KeyByte
from .models import SECRET_FIELDS
from .result import source_of
from .scoring import correlate
from .values import cipher_of, require_widths

_MOST_RANKED = 200
_HEAVY_SAMPLES = 30_000_000


def cpa(
    source: Source,
    *,
    cipher: str | Cipher | None = None,
    model: ModelChoice = None,
    steps: int | None = None,
    experiments: int | None = None,
    seed: int = 0,
) -> CpaResult:
    """Recover the key. A stored key is never used for that, only to score the attack afterwards.

    cipher: by default the one that the set records, else aes128.
    model: a model's name, or a function `(fields, guess)` that predicts (n, key bytes) leakages.
    steps: score at this many evenly spaced trace counts, in place of a geometric series.
    experiments: how many repeats make the confidence band; 0 for none. `seed` shuffles them.
    """
    traces = as_set(source)
    attack = get_attack(cipher_of(traces, cipher), model)
    if experiments is not None and (experiments < 0 or experiments == 1):
        raise InputError(f"--experiments is {experiments}. Ask for 2 or more, or 0 for no band.")
    notes = _check_inputs(traces, attack) + Quality.of_set(traces).warnings()
    blind = traces.replace(**dict.fromkeys(SECRET_FIELDS))
    scorer = correlate
    counts = samples.checkpoints(len(traces), steps, *((16, 16) if attack.staged else (40, 4)))
    guesses = attack.run(blind, counts, scorer)
    last, check = guesses[-1], key_checker(attack.cipher, blind)
    key, verified = last.key, None
    if check is not None:
        verified = key is not None and bool(check(as_row(key))[0])
    if not verified and (last.decided != 255).any():
        key = None

    truth = _true_key(traces, attack, key if verified else None, notes)
    curve, band = [], None
    if truth is not None:
        truth = truth[: len(last.attacked)]
        ranked = len(counts) <= _MOST_RANKED
        pairs = zip(guesses, counts, strict=True)
        curve = [curves.score(guess, n, truth, attack.staged, ranked) for guess, n in pairs]

        def again(own: TraceSet, stops: Sequence[int]) -> list[curves.Point]:
            pairs = zip(attack.run(own, stops, scorer), stops, strict=True)
            return [curves.score(guess, n, truth, attack.staged) for guess, n in pairs]

        needed = curves.disclosure(curve, len(truth))
        heavy = attack.staged or (needed or len(traces)) * traces.samples > _HEAVY_SAMPLES
        if experiments != 0 and len(traces) >= 4:
            repeats, points = (8, 8) if heavy else (20, 16)
            band = curves.repeat(again, blind, needed, len(truth), experiments or repeats, points, seed)
    parts = _parts(last, truth)
    return CpaResult(
        len(traces), attack.cipher.name, attack.name, "correlation", key and key.hex(), verified,  # pyright: ignore[reportArgumentType]
        attack.key_name, last.attacked.tobytes().hex(), curve, band, parts, notes + _tie_notes(parts),
        source_of(traces), seed, None, last.detail.leaders if last.detail else None,
    )  # fmt: skip


def _varies(traces: TraceSet, name: str) -> Array:
    """For each byte of a field, whether it changes anywhere in the set."""
    first = traces.read(0, 1, [name])[name]
    changes = np.zeros(first.shape[1], bool)
    edges = [0, *range(64, len(traces), 1 << 18), len(traces)]
    for start, stop in zip(edges, edges[1:], strict=False):
        rows = traces.read(start, stop, [name])[name]
        if rows.tobytes() != first.tobytes() * len(rows):
            changes |= (rows != first).any(axis=0)
        if changes.all():
            break
    return changes


def _check_inputs(traces: TraceSet, attack: Attack) -> list[str]:
    require_widths(traces, attack.cipher, *attack.needs)
    if not attack.needs:
        return []
    name = attack.needs[0]
    changes = _varies(traces, name)
    if not changes.any():
        raise InputError(
            f"CPA cannot work: every trace of {traces.name} has the same {name}. Capture with "
            "random inputs (--plan random)."
        )
    constant = ", ".join(map(str, np.flatnonzero(~changes)))
    return [f"These bytes of the {name} never change: {constant}."] if constant else []


def _true_key(traces: TraceSet, attack: Attack, verified: bytes | None, notes: list[str]) -> Array | None:
    stored = None
    if "key" in traces:
        stored = traces.read(0, 1, ["key"])["key"][0]
        if len(stored) != attack.cipher.key_bytes:
            notes.append(f"The stored key has {len(stored)} bytes. Is {attack.cipher.name} right?")
            stored = None
        elif _varies(traces, "key").any():
            notes.append("The key changes within the set, and an attack needs one key throughout.")
            stored = None
        elif (check := key_checker(attack.cipher, traces)) and not check(stored[None])[0]:
            notes.append("The stored key does not explain the stored inputs and outputs.")
    key = stored if verified is None else as_row(verified)[0]
    return None if key is None else attack.attacked_key(key)


def _parts(guess: Guess, truth: Array | None) -> list[KeyByte]:
    if guess.scores is None:
        return []
    ranks = None if truth is None else 1 + rivals(guess.scores, truth)
    leaders, parts = guess.detail and guess.detail.leaders, []
    for index, (scores, best) in enumerate(zip(guess.scores, guess.attacked.tolist(), strict=True)):
        top = float(scores[best])
        ties = [g for g in np.flatnonzero(scores >= top - TIE * abs(top)).tolist() if g != best]
        sample = int(np.abs(leaders[0][index]).argmax()) if leaders and index < len(leaders[0]) else None
        rank = None if ranks is None else int(ranks[index])
        parts.append(KeyByte(best, top, float(np.sort(scores)[-2]), sample, rank, ties))
    return parts


def _tie_notes(parts: list[KeyByte]) -> list[str]:
    causes: dict[str, list[str]] = {}
    for index, part in enumerate(parts):
        if part.ties == [part.guess ^ 255]:
            cause = "each ties with its complement, as the model is symmetric"
        elif len(part.ties) == 255:
            cause = "all guesses tie, as the samples or the inputs are constant"
        else:
            cause = "several guesses tie, as these inputs or this model cannot tell them apart"
        if part.ties:
            causes.setdefault(cause, []).append(str(index))
    return [f"Undecided bytes {', '.join(which)}: {cause}." for cause, which in causes.items()]
