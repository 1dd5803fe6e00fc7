"""The attacks on each cipher, by the name of their leakage model.

Each cipher has a module here with a list `ATTACKS`, its usual attack first. They are built from the
two methods in `methods/`.

`lb.cpa` picks one with `get_attack`, and calls its `run` on traces from which the stored key has
been removed. `run` returns a `Guess` for each checkpoint, which is a number of traces at which the
attack is scored. `lb.cpa` then verifies the last guess against a stored input and output.
"""

from collections.abc import Callable
from typing import Any

from ...ciphers import Cipher
from ...common.arrays import Batch
from ...common.errors import InputError, choose
from ...common.spelling import option
from ..models import FunctionModel
from . import aes, ascon, gcm, gift, grain, present, simon, speck
from .methods.attack import Attack, Guess, key_checker
from .methods.bytewise import ByteAttack

__all__ = ["ATTACKS", "Attack", "ByteAttack", "Guess", "attacks_on", "get_attack", "key_checker"]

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

ModelChoice = str | Attack | Callable[[Batch, int], Any] | None
"""An attack's name, an attack, a function `(fields, guess)`, or None for the usual attack."""


def attacks_on(cipher: Cipher) -> dict[str, Attack]:
    """A cipher's attacks by name, the usual one first. Of two with one name, the later counts."""
    return {attack.name: attack for attack in ATTACKS if attack.cipher.name == cipher.name}


def get_attack(cipher: Cipher, model: ModelChoice) -> Attack:
    """The attack that a user's `model` argument stands for.

    Raises:
        InputError: The cipher has no attack, or none of that name.
    """
    if callable(model):
        return _attack_from_function(cipher, model)
    if model is not None and not isinstance(model, str):
        if not hasattr(model, "run"):
            raise InputError(
                f"`model` is of type {type(model).__name__}. Give a name, a function or a "
                "ByteAttack; a TableModel is one stage of a ByteAttack."
            )
        return model
    if not cipher.has_reference:
        raise InputError(
            "An attack must predict what the target computes, and the cipher is none. Name the "
            f"cipher with {option('cipher')}, or pass a model of your own in Python. `tvla` and "
            "`snr` need neither."
        )
    attacks = attacks_on(cipher)
    if not attacks:
        raise InputError(f"There is no attack on {cipher.name}. Pass a model of your own.")
    usual_name = next(iter(attacks))
    return choose(f"model for {cipher.name}", model or usual_name, attacks)


def _attack_from_function(cipher: Cipher, function: Callable[[Batch, int], Any]) -> ByteAttack:
    """An attack in one stage, whose parts are taken to be the bytes of the cipher key."""
    model = FunctionModel(function)
    return ByteAttack(
        name=getattr(function, "__name__", "model"),
        cipher=cipher,
        key_name="the cipher key",
        needs=(),
        stages=(lambda known: model,),
    )
