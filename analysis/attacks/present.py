"""PRESENT, a round key at a time, until the key register is covered."""

import numpy as np

from ...ciphers import Cipher, present
from ...common.arrays import Array, Batch
from ..models import TableModel
from .bytewise import ByteAttack


def _next_round(known: Array) -> TableModel:
    def state(batch: Batch) -> Array:
        value = batch["plaintext"]
        for round_key in known.reshape(-1, 8):
            value = present.permute(present.SBOX[value ^ round_key])
        return value

    return TableModel(state, present.SBOX)


def _attack(cipher: Cipher, rounds: int) -> ByteAttack:
    def to_key(found: Array) -> Array:
        """Run the register backwards, writing each round key over its top on the way."""
        register = np.zeros((len(found), 8 * cipher.key_bytes), np.uint8)
        for number in reversed(range(rounds)):
            register[:, :64] = np.unpackbits(found[:, 8 * number : 8 * number + 8], axis=1)
            register = present.update_key(register, number, inverse=True) if number else register
        return np.packbits(register, axis=1)

    return ByteAttack(
        "present-rounds", cipher, f"round keys 1 to {rounds}", ("plaintext",), (_next_round,) * rounds,
        lambda keys: np.hstack(present.round_keys(keys)[:rounds]), to_key,
    )  # fmt: skip


ATTACKS = [_attack(cipher, rounds) for cipher, rounds in zip(present.CIPHERS, (2, 3), strict=True)]
