"""The public `cpa`: the attacks that know only the cipher, and the one that knows the code."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ...analysis.attacks import ModelChoice, attacks_on
from ...analysis.preprocessing.steps import held
from ...analysis.recovery import cpa as analysis
from ...analysis.recovery.checks import check_experiments
from ...analysis.recovery.cpa_result import CpaResult
from ...analysis.recovery.distinguishers.profiled import Profile
from ...ciphers import CIPHERS, Cipher
from ...common import progress
from ...common.errors import InputError
from ...common.errors.arguments import names_wrong_arguments
from ...common.files import PathLike
from ...common.interrupts import Interrupted, is_interactive
from ...common.spelling import current_interface, option
from ...traces import Source, TraceSet, as_set
from . import MODEL_NAME

if TYPE_CHECKING:
    from ...capture import Setup
    from ...firmware import Variant


@names_wrong_arguments
def cpa(
    source: Source,
    *,
    cipher: str | Cipher | None = None,
    model: ModelChoice = None,
    method: str | Profile = "correlation",
    mode: str | None = None,
    bit: int | None = None,
    order: int = 1,
    enumerate_bits: int | None = None,
    steps: int | None = None,
    experiments: int | None = None,
    seed: int = 0,
    decide_at: Sequence[int] = (),
    firmware: "PathLike | Variant | None" = None,
    setup: "Setup | None" = None,
    operation: str | None = None,
    key_bytes: int | None = None,
) -> CpaResult:
    """Recover the key by correlation power analysis (CPA) or a related statistic.

    For each guess at each part of the key, a leakage model predicts what the traces should show,
    and a statistic scores that prediction at every sample. The best guesses make a key, which is
    verified against the first stored inputs and outputs.

    The attack is blind: it never sees a stored key or masks. Afterwards the verified key, or else
    the stored one, shows how much was right at each of several trace counts, the checkpoints.
    The set is streamed, so memory does not grow with the number of traces.

    A set of AES need not say whether it is of an encryption or a decryption, or of ECB, CBC or CTR.
    If the first attack gives no verified key, each other way to read the set gets one pass over it.
    The result's `model`, `mode` and `notes` say which was taken.

    With the `firmware`, the emulator or a core's netlist is the leakage model. That attack,
    `from-code`, fits any code and needs no known cipher, and it is a worst case: it knows all but
    the key and the masks.

    Blank traces are left out, and so are outliers if the attack does better without them. The
    result's `notes` name those rows, and any other fault of the set. If the key is not recovered,
    other ways to attack are tried on the start of the set, and `next_steps` says what to do.

    In a notebook or at a prompt, Ctrl-C returns the result so far, marked as `interrupted`.

    Args:
        source: A set or its path. It needs one key throughout, and inputs that vary.
        cipher: By default the one that the set records, else `aes128`.
        model: The leakage model: a name from `leakbench list`, or your own as a `LeakageModel`,
            a function `(fields, guess)`, a `TableModel` or a `ByteAttack`. By default it is the
            cipher's usual model, or `from-code` if `firmware` is given.
        method: The statistic. `correlation` is Pearson's. `difference` is the difference of means
            between the traces that are predicted to leak more and less. `regression` fits a weight
            to each bit of the intermediate, and `information` is mutual information. These three
            are slow, so `crop` first, and the last two take no function as the model. It may also
            be what `profile` returned, which brings its own cipher and model.
        mode: A block cipher's mode of operation: `ecb`, `cbc` or `ctr`. The model then sees the
            cipher's own input and output as `plaintext` and `ciphertext`. An IV or a counter block
            is the set's `nonce`. By default it is ECB, and for AES whichever gives the key.
        bit: Predict only this bit of each intermediate byte, from 0 (the lowest) to 7.
        order: 1, or 2 against masking. At order 2 it searches for pairs of samples whose centred
            product leaks, nearest first, through at most 1.5e10 products. That needs a model of
            bytes, and no profile. It searches only once, so state any `mode`. `from-code` takes
            its pairs from the code, with no search.
        enumerate_bits: If the best guess is wrong, try the `2**enumerate_bits` likeliest keys;
            from 1 to 48. That needs a model of bytes, and a stored input and output. AES-128
            keys are checked in C. Others are checked in NumPy, which suits about 20 bits.
            In any case 2^12 are tried first, if a byte has two guesses that both stand out.
        steps: Score at this many evenly spaced checkpoints, the last being the whole set. By
            default they are a geometric series, or every trace of a small set.
        experiments: How many repeats make the confidence band: 2 or more, or 0 for no band. By
            default 20, or 8 for a slow attack. If fewer but at least 8 fit in the set without
            overlap, only those are run.
        seed: For shuffling the traces, where the repeats have to overlap.
        decide_at: Trace counts at which you need to know whether the key has fallen. Each becomes
            a checkpoint, and every repeat goes on until the key falls or the set is used up.
        firmware: For `from-code`: what the target ran, which may be a core. By default it is the
            variant that the set records, if that is one of `leakbench list`.
        setup: For `from-code`: the `board`, `cc`, `opt` and `protocol`, and the `power_model` to
            assume. By default they are those that the set records. For measured traces, give a
            model that was calibrated on the same image. For a core, `liberty` names the cells, if
            they are not the default ones.
        operation: For `from-code`: `encrypt` or `decrypt`, if the set does not record it.
        key_bytes: For `from-code`: the key's length, if neither the set nor the cipher tells it.

    Returns:
        The key, whether it is verified, and the curve of key bytes against traces.

    Raises:
        InputError: An argument is wrong, the set lacks a field that the model needs, its inputs
            never vary, or a sample is not finite; or the set records another image than `firmware`.
        BenchError: The firmware does not build, or fails in the emulator.
        KeyboardInterrupt: On Ctrl-C in a script. Its `result` has whatever had been scored.

    Example:
        >>> import leakbench as lb
        >>> traces = lb.record("aes32", 300, key="000102030405060708090a0b0c0d0e0f")
        >>> result = lb.cpa(traces, experiments=0)
        >>> result.key, result.verified
        ('000102030405060708090a0b0c0d0e0f', True)
        >>> result.key_bytes, result.traces_to_disclosure < 300
        (16, True)
        >>> lb.cpa(traces[:40], firmware="aes32", steps=1, experiments=0).verified
        True
    """
    if model is None and firmware is not None:
        model = MODEL_NAME
    if model is None and cipher is None:
        source = as_set(source)
        if _has_no_other_attack(source):
            model = MODEL_NAME
    if not isinstance(model, str) or model != MODEL_NAME:
        for_the_code = {
            "firmware": firmware,
            "setup": setup,
            "operation": operation,
            "key_bytes": key_bytes,
        }
        _refuse_any(for_the_code, f"is only for {option('model', MODEL_NAME)}")
        return _keeping_what_it_has(
            analysis.cpa,
            source,
            cipher=cipher,
            model=model,
            method=method,
            mode=mode,
            bit=bit,
            order=order,
            enumerate_bits=enumerate_bits,
            steps=steps,
            experiments=experiments,
            seed=seed,
            decide_at=decide_at,
        )

    for_the_others = {
        "method": None if method == "correlation" else method,
        "mode": mode,
        "bit": bit,
        "enumerate_bits": enumerate_bits,
    }
    _refuse_any(for_the_others, f"does not work with {option('model', MODEL_NAME)}")
    check_experiments(experiments)
    from .set_attack import code_attack, run_code_attack  # the emulator is slow to import

    traces = held(as_set(source))
    if operation is not None:
        traces = traces.replace(meta={"operation": operation})
    cipher_name = cipher.name if isinstance(cipher, Cipher) else cipher
    attack = code_attack(
        traces, firmware, setup, order=order, cipher=cipher_name, key_bytes=key_bytes
    )
    return _keeping_what_it_has(
        run_code_attack,
        traces,
        attack,
        steps=steps,
        experiments=experiments,
        seed=seed,
        decide_at=decide_at,
    )


def _has_no_other_attack(traces: TraceSet) -> bool:
    """Whether the set is of a named variant, and no attack that is written suits that."""
    cipher = CIPHERS.get(str(traces.meta.get("cipher")))
    attacks = [] if cipher is None else attacks_on(cipher).values()
    if any(attack.hardware in (None, True) for attack in attacks):  # it suits a core too
        return False
    from ...firmware import VARIANTS

    variant = VARIANTS.get(str(traces.meta.get("variant")))
    if variant is None:
        return False
    return variant.lengths is not None or (variant.hardware and cipher is not None)


def _keeping_what_it_has(run: Callable[..., CpaResult], *given: Any, **options: Any) -> CpaResult:
    """In a notebook, Ctrl-C gives the result so far. A script must stop, so there it is raised."""
    try:
        return run(*given, for_analyst=True, **options)
    except Interrupted as interrupt:
        if not is_interactive() or current_interface() != "python":
            raise
        progress.say("Interrupted. The result has what was found so far.")
        return interrupt.result


def _refuse_any(arguments: dict[str, object], reason: str) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"{option(name)} {reason}. Leave it out.")
