"""PRESENT with 80- and 128-bit keys (Bogdanov et al., 2007). Byte 0 is the most significant."""

import numpy as np

from ..common.arrays import Array, Batch
from .cipher import Cipher, block_operation

_NIBBLES = np.array([12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2], np.uint8)
SBOX = (_NIBBLES[:, None] << 4 | _NIBBLES).ravel()
"""Two S-boxes side by side."""
INVERSE_SBOX = np.argsort(SBOX).astype(np.uint8)
_SOURCE = np.array([4 * (bit % 16) + bit // 16 for bit in range(64)])


def permute(state: Array, inverse: bool = False) -> Array:
    order = np.argsort(_SOURCE) if inverse else _SOURCE
    return np.packbits(np.unpackbits(state, axis=1)[:, order], axis=1)


def update_key(bits: Array, number: int, inverse: bool = False) -> Array:
    """One step of the key register, whose bits run from the most significant."""
    size = bits.shape[1]
    boxed, counter = (4, size - 20) if size == 80 else (8, size - 67)
    bits = bits.copy() if inverse else np.roll(bits, -61, axis=1)
    top = (INVERSE_SBOX if inverse else SBOX)[np.packbits(bits[:, :8], axis=1)]
    bits[:, :boxed] = np.unpackbits(top.astype(np.uint8), axis=1)[:, :boxed]
    bits[:, counter : counter + 5] ^= np.unpackbits(np.array([number], np.uint8))[3:]
    return np.roll(bits, 61, axis=1) if inverse else bits


def round_keys(key: Array) -> list[Array]:
    registers = [np.unpackbits(key, axis=1)]
    for number in range(1, 32):
        registers.append(update_key(registers[-1], number))
    return [np.packbits(bits[:, :64], axis=1) for bits in registers]


def intermediates(key: Array, state: Array) -> Batch:
    """`round{r}.input` (after the key) and `.sbox` from r = 1, and `ciphertext`."""
    *keys, last = round_keys(key)
    values: Batch = {}
    for number, round_key in enumerate(keys, 1):
        values[f"round{number}.input"] = state ^ round_key
        values[f"round{number}.sbox"] = boxed = SBOX[state ^ round_key]
        state = permute(boxed)
    return values | {"ciphertext": state ^ last}


def encrypt(key: Array, plaintext: Array) -> Array:
    return intermediates(key, plaintext)["ciphertext"]


def decrypt(key: Array, state: Array) -> Array:
    first, *keys = round_keys(key)
    for round_key in reversed(keys):
        state = INVERSE_SBOX[permute(state ^ round_key, inverse=True)]
    return state ^ first


CIPHERS = [
    Cipher(f"present{bits}", bits // 8, 8, block_operation(encrypt, decrypt), intermediates)
    for bits in (80, 128)
]
