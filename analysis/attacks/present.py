"""PRESENT, a round key at a time, until the key register is covered."""

from functools import partial

import numpy as np

from ...ciphers import Cipher, present
from ...common.arrays import Array, Batch
from ..models import TableModel
from .bytewise import ByteAttack


def _next_round(distance: bool, known: Array) -> TableModel:
    def state(batch: Batch) -> Array:
        value = batch["plaintext"]
        for round_key in known.reshape(-1, 8):
            value = present.permute(present.SBOX[value ^ round_key])
        return value

    def replaced(batch: Batch) -> Array:
        """The bits of the state register that each byte's S-box outputs land on."""
        return present.permute(state(batch), inverse=True)

    return TableModel(state, present.SBOX, replaced if distance else None)


def _attack(cipher: Cipher, rounds: int, hardware: bool) -> ByteAttack:
    def to_key(found: Array) -> Array:
        """Run the register backwards, writing each round key over its top on the way."""
        register = np.zeros((len(found), 8 * cipher.key_bytes), np.uint8)
        for number in reversed(range(rounds)):
            register[:, :64] = np.unpackbits(found[:, 8 * number : 8 * number + 8], axis=1)
            register = present.update_key(register, number, inverse=True) if number else register
        return np.packbits(register, axis=1)

    return ByteAttack(
        "present-registers" if hardware else "present-rounds", cipher, f"round keys 1 to {rounds}",
        ("plaintext",), (partial(_next_round, hardware),) * rounds,
        lambda keys: np.hstack(present.round_keys(keys)[:rounds]), to_key, hardware,
    )  # fmt: skip


ATTACKS = [
    _attack(cipher, rounds, hardware)
    for cipher, rounds in zip(present.CIPHERS, (2, 3), strict=True)
    for hardware in (False, True)
]
