"""Key recovery from a set: run an attack blind, verify its key, then score it."""

from collections.abc import Sequence
from dataclasses import replace

from ...ciphers import Cipher
from ...common.arrays import Array, as_row
from ...traces import Source, TraceSet, as_set, judge
from ..attacks import Attack, Guess, ModelChoice
from ..display.result import source_of
from ..preprocessing.steps import held
from .attacker import Answer, Attacker, Run, prepare_attack, run_attack
from .bands import Band, repeat_attack
from .checks import check_enumeration, check_experiments, check_order, read_stored_key
from .cpa_result import CpaResult
from .curves import Point, curve_of, disclosure
from .distinguishers.leaders import Leaders
from .distinguishers.profiled import Profile
from .parts import describe_parts, notes_on_contested, notes_on_ties
from .schedules import band_size_for

_MOST_RANKED_CHECKPOINTS = 200
"""Bounding the key's rank takes a convolution for each part, so longer curves go without it."""
_FEWEST_TRACES_FOR_A_BAND = 4
"""A correlation of fewer traces says nothing, however often it is repeated."""


def cpa(
    source: Source,
    *,
    cipher: str | Cipher | None = None,
    model: ModelChoice = None,
    method: str | Profile = "correlation",
    order: int = 1,
    enumerate_bits: int | None = None,
    steps: int | None = None,
    experiments: int | None = None,
    seed: int = 0,
    decide_at: Sequence[int] = (),
) -> CpaResult:
    """Recover the key by correlation power analysis (CPA) or a related statistic.

    For each guess at each part of the key, a leakage model predicts what the traces should show,
    and a statistic scores that prediction at every sample. The best guesses make a key, which is
    verified against the first stored inputs and outputs.

    The attack is blind: it never sees a stored key or masks. Afterwards the verified key, or else
    the stored one, shows how much was right at each of several trace counts, the checkpoints.
    The set is streamed, so memory does not grow with the number of traces.

    Blank traces are left out, and so are outliers if the attack does better without them. The
    result's `notes` name those rows, and any other fault of the set.

    Args:
        source: A set or its path. It needs one key throughout, and inputs that vary.
        cipher: By default the one that the set records, else `aes128`.
        model: The leakage model: a name from `leakbench list`, a `ByteAttack`, or a function
            `(fields, guess)` that returns the predictions, of shape (n, parts), for a guess from
            0 to 255. A function is much slower. By default it is the cipher's usual model.
        method: The statistic. `correlation` is Pearson's. `regression` fits a weight to each bit of
            the intermediate, and `information` is mutual information. These two are slow, so `crop`
            first, and neither takes a function as the model. It may also be what `profile`
            returned, which brings its own cipher and model.
        order: 1, or 2 against masking. At order 2 it searches for pairs of samples whose centred
            product leaks, nearest first, through at most 1.5e10 products. That needs a model of
            bytes, and no profile.
        enumerate_bits: If the best guess is wrong, try about the `2**enumerate_bits` likeliest
            keys; from 1 to 48. That needs a model of bytes, and a stored input and output. AES-128
            keys are checked in C. Others are checked in NumPy, which suits about 20 bits.
            By default 2^12 are tried, and only where a byte has two guesses that both stand out.
        steps: Score at this many evenly spaced checkpoints, the last being the whole set. By
            default they are a geometric series, or every trace of a small set.
        experiments: How many repeats make the confidence band: 2 or more, or 0 for no band. By
            default 20, or 8 for a slow attack. If fewer but at least 8 fit in the set without
            overlap, only those are run.
        seed: For shuffling the traces, where the repeats have to overlap.
        decide_at: Trace counts at which you need to know whether the key has fallen. Each becomes
            a checkpoint, and every repeat goes on until the key falls or the set is used up.

    Returns:
        The key, whether it is verified, and the curve of key bytes against traces.

    Raises:
        InputError: An argument is wrong, the set lacks a field that the model needs, its inputs
            never vary, or a sample is not finite.

    Example:
        >>> import leakbench as lb
        >>> traces = lb.record("aes32", 300, key="000102030405060708090a0b0c0d0e0f")
        >>> result = lb.cpa(traces, experiments=0)
        >>> result.key, result.verified
        ('000102030405060708090a0b0c0d0e0f', True)
        >>> result.key_bytes, result.traces_to_disclosure < 300
        (16, True)
    """
    traces = held(as_set(source))
    attacker = prepare_attack(traces, cipher=cipher, model=model, method=method)
    attack = attacker.attack
    check_experiments(experiments)
    check_order(order, attack, profiled=isinstance(method, Profile))
    check_enumeration(enumerate_bits, can_check_keys=attacker.check_keys is not None)
    judgement = judge(traces.replace(meta={"cipher": attack.cipher.name}))

    # The attack, without the stored key.
    def attack_without_bad_rows(*, keep_outliers: bool) -> Run:
        usable = judgement.usable(attacker.traces, keep_outliers=keep_outliers)
        return run_attack(replace(attacker, traces=usable), order, steps, enumerate_bits, decide_at)

    run = attack_without_bad_rows(keep_outliers=False)
    keeps_outliers = False
    if len(judgement.outlier_rows):  # they may be harmless, or be where the key leaks
        with_outliers = attack_without_bad_rows(keep_outliers=True)
        keeps_outliers = with_outliers.is_as_good_as(run)
        if keeps_outliers:
            run = with_outliers
    attacker, counts, guesses, answer = run
    last_guess = guesses[-1]

    # Its score, against the true key.
    stored = read_stored_key(traces, attack.cipher)
    truth = _true_attacked_key(attack, answer, stored.key, length=len(last_guess.attacked))
    curve = []
    band = None
    if truth is not None:
        with_rank = len(counts) <= _MOST_RANKED_CHECKPOINTS
        curve = curve_of(guesses, counts, truth, staged=attack.staged, rank=with_rank)
        band = _confidence_band(
            attacker, curve, truth, repeats=experiments, seed=seed, decide_at=decide_at
        )
    parts = describe_parts(last_guess, truth, attacker.pairs)

    part_notes = notes_on_ties(parts)
    if answer.enumeration is not None or not answer.verified:
        part_notes += notes_on_contested(last_guess)
    quality_notes = judgement.notes(keep_outliers=keeps_outliers)
    return CpaResult(
        traces=len(attacker.traces),
        cipher=attack.cipher.name,
        model=attack.name,
        method=attacker.method_name,
        key=answer.key.hex() if answer.key else None,
        verified=answer.verified,
        key_name=attack.key_name,
        attacked_key=last_guess.attacked.tobytes().hex(),
        curve=curve,
        band=band,
        parts=parts,
        notes=attacker.notes + stored.notes + part_notes + quality_notes,
        source=source_of(traces),
        seed=seed,
        enumeration=answer.enumeration,
        _leaders=_leaders_by_sample(attacker, last_guess),
        left_out=judgement.left_out(keep_outliers=keeps_outliers).tolist(),
    )


def _true_attacked_key(
    attack: Attack, answer: Answer, stored_key: Array | None, length: int
) -> Array | None:
    """The `length` bytes that the attack should find, by a verified key or else the stored one."""
    cipher_key = stored_key
    if answer.verified:
        assert answer.key is not None
        cipher_key = as_row(answer.key)[0]
    if cipher_key is None:
        return None
    truth = attack.attacked_key(cipher_key)
    if truth is None:
        return None
    return truth[:length]  # a user's model may cover only the first bytes


def _confidence_band(
    attacker: Attacker,
    curve: list[Point],
    truth: Array,
    *,
    repeats: int | None,
    seed: int,
    decide_at: Sequence[int],
) -> Band | None:
    """Repeat the attack, as far as its curve in file order suggests."""
    traces = attacker.traces
    if repeats == 0 or len(traces) < _FEWEST_TRACES_FOR_A_BAND:
        return None
    traces_to_disclosure = disclosure(curve, len(truth))
    traces_needed = traces_to_disclosure or len(traces)
    size = band_size_for(attacker.schedule, samples_needed=traces_needed * traces.samples)
    if repeats is not None:
        size = replace(size, repeats=repeats)

    def attack_again(repeat_traces: TraceSet, counts: Sequence[int]) -> list[Point]:
        guesses = attacker.attack.run(repeat_traces, counts, attacker.scorer)
        return curve_of(guesses, counts, truth, staged=attacker.attack.staged)

    return repeat_attack(
        attack_again,
        traces,
        traces_to_disclosure=traces_to_disclosure,
        key_length=len(truth),
        size=size,
        seed=seed,
        decide_at=decide_at,
    )


def _leaders_by_sample(attacker: Attacker, guess: Guess) -> Leaders | None:
    """The strongest guesses at each sample. At second order, the columns are not samples."""
    if guess.detail is None or attacker.pairs is not None:
        return None
    return guess.detail.leaders
