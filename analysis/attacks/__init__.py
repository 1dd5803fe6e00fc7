"""The attacks on each cipher, by the name of their leakage model.

Each cipher has a module here with a list `ATTACKS`, its usual attack first. They are built from the
two methods in `methods/`.

`lb.cpa` picks one with `get_attack`, and calls its `run` on traces from which the stored key has
been removed. `run` returns a `Guess` for each checkpoint, which is a number of traces at which the
attack is scored. `lb.cpa` then verifies the last guess against a stored input and output.
`approaches.py` says what else it tries if the set may be of a decryption, or of CBC or CTR.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeGuard

from ...ciphers import NO_CIPHER, Cipher
from ...common.arrays import Batch
from ...common.errors import InputError, choose
from ...common.spelling import option
from ...traces import TraceSet
from ..models import BITS, BitsModel, Model, TableModel, one_bit
from . import aes, ascon, gcm, gift, grain, present, simon, speck
from .methods.attack import Attack, Guess, key_checker
from .methods.bytewise import ByteAttack
from .own import LeakageModel, OwnAttack, is_own_model, own_attack

__all__ = [
    "ATTACKS",
    "Attack",
    "ByteAttack",
    "Guess",
    "Shortlist",
    "attacks_on",
    "comes_last",
    "get_attack",
    "key_checker",
    "on_one_bit",
    "recorded_operation",
    "shortlist",
]

ATTACKS: list[Attack] = [
    *aes.ATTACKS,
    *grain.ATTACKS,
    *present.ATTACKS,
    *simon.ATTACKS,
    *speck.ATTACKS,
    *ascon.ATTACKS,
    *gift.ATTACKS,
    *gcm.ATTACKS,
]
"""Every known attack. `lb.register` adds to it."""

ModelChoice = str | Attack | LeakageModel | TableModel | Callable[[Batch, int], Any] | None
"""An attack's name, an attack, a model of the user's own, or None for the usual attack."""


def attacks_on(cipher: Cipher) -> dict[str, Attack]:
    """A cipher's attacks by name, the usual one first. Of two with one name, the later counts."""
    return {attack.name: attack for attack in ATTACKS if attack.cipher.name == cipher.name}


class Shortlist(NamedTuple):
    """The attacks that are worth trying on a target with random inputs, each list in order.

    Attributes:
        quick: Those to try in any case, the usual one first.
        last_resorts: Slower ones, for when those have failed.
    """

    quick: list[Attack]
    last_resorts: list[Attack]


def shortlist(cipher: Cipher, *, hardware: bool, operation: str) -> Shortlist:
    """The attacks that suit a core or firmware, and `encrypt` or `decrypt`.

    AES's own attacks are chosen by `aes.FOR_OPERATION`. Any other suits both operations.
    """
    attacks = attacks_on(cipher)
    chosen_by_table = {attack.name for attack in aes.ATTACKS}
    names = [name for name in aes.FOR_OPERATION.get(operation, ()) if name in attacks]
    names += [name for name in attacks if name not in chosen_by_table]
    suitable = [attacks[name] for name in names if attacks[name].hardware in (None, hardware)]
    return Shortlist(
        quick=[attack for attack in suitable if attack.name not in aes.LAST_RESORTS],
        last_resorts=[attack for attack in suitable if attack.name in aes.LAST_RESORTS],
    )


def recorded_operation(traces: TraceSet) -> str | None:
    """What the target did, if the set says. Our captures name any operation but `encrypt`."""
    if traces.meta.get("cipher") == NO_CIPHER:  # no reference checked which way it ran
        return None
    if "operation" in traces.meta:
        return str(traces.meta["operation"])
    return "encrypt" if "bench" in traces.meta else None


def comes_last(attack: Attack, traces: TraceSet) -> bool:
    """Whether the attack works back from the operation's result, and so leaks late in a trace."""
    operation = recorded_operation(traces)
    if operation is None:  # the user's choice of attack may tell
        decrypts = attack.name in aes.ONLY_FOR_DECRYPTION
    else:
        decrypts = operation == "decrypt"
    if decrypts and not attack.cipher.authenticated:
        return attack.needs == ("plaintext",)
    return attack.needs == ("ciphertext",)


def on_one_bit(attack: Attack, bit: int) -> ByteAttack:
    """The same attack, predicting just one bit of each intermediate byte. Bit 0 is the lowest.

    Raises:
        InputError: There is no such bit, or the attack does not predict whole bytes by a table.
    """
    if bit not in range(BITS):
        raise InputError(f"{option('bit')} is {bit}. Give 0, the lowest bit, to {BITS - 1}.")
    if not isinstance(attack, ByteAttack) or not isinstance(attack.model, TableModel):
        raise InputError(f"{option('bit')} does not work with {attack.name}. Leave it out.")

    def narrowed(model: Model) -> TableModel:
        assert isinstance(model, TableModel)
        return one_bit(model.of_bytes if isinstance(model, BitsModel) else model, bit)

    stages = [lambda known, stage=stage: narrowed(stage(known)) for stage in attack.stages]
    if isinstance(attack, OwnAttack):
        readings = tuple(replace(each, stages=tuple(stages)) for each in attack.readings)
        attack = replace(attack, readings=readings)
    return replace(attack, stages=tuple(stages))


def get_attack(cipher: Cipher, model: ModelChoice) -> Attack:
    """The attack that a user's `model` argument stands for.

    Raises:
        InputError: The cipher has no attack, or none of that name.
    """
    if is_own_model(model):
        return own_attack(cipher, model)
    if model is not None and not isinstance(model, str):
        if not _is_attack(model):
            raise InputError(
                f"`model` is of type {type(model).__name__}. Give a name, a LeakageModel, a "
                "function, a TableModel or a ByteAttack."
            )
        return model
    if not cipher.has_reference:
        raise InputError(
            "An attack must predict what the target computes, and the cipher is none. Name the "
            f"cipher with {option('cipher')}, give the code with {option('firmware')}, or pass a "
            "model of your own in Python. `tvla` and `snr` need none of those."
        )
    attacks = attacks_on(cipher)
    if not attacks:
        raise InputError(
            f"There is no attack on {cipher.name}. Give the code with {option('firmware')}, or "
            "pass a model of your own."
        )
    usual_name = next(iter(attacks))
    return choose(f"model for {cipher.name}", model or usual_name, attacks)


def _is_attack(model: Any) -> TypeGuard[Attack]:
    return hasattr(model, "run")
