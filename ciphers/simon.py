"""Simon64/96 (Beaulieu et al., 2013). Words are little-endian: y then x; k0, k1 then k2."""

import numpy as np

from ..common.arrays import Array, Batch, rotate_left, to_bytes, to_words
from .cipher import Cipher, block_operation
from .two_words import round_states

ROUNDS = 42
_Z2 = "10101111011100000011010010011000101000010001111110010110110011"


def one_round(x: Array, y: Array, key: Array) -> tuple[Array, Array]:
    return y ^ rotate_left(x, 1) & rotate_left(x, 8) ^ rotate_left(x, 2) ^ key, x


def round_keys(key: Array) -> list[Array]:
    keys = list(to_words(key, "<u4").T)
    for number in range(ROUNDS - 3):
        mixed = rotate_left(keys[-1], -3) ^ rotate_left(keys[-1], -4)
        keys.append(~keys[-3] ^ mixed ^ np.uint32(3 ^ int(_Z2[number])))
    return keys


def intermediates(key: Array, plaintext: Array) -> Batch:
    return round_states(one_round, round_keys(key), plaintext)


def encrypt(key: Array, plaintext: Array) -> Array:
    return intermediates(key, plaintext)[f"round{ROUNDS}.state"]


def decrypt(key: Array, ciphertext: Array) -> Array:
    y, x = to_words(ciphertext, "<u4").T
    for round_key in reversed(round_keys(key)):
        y, x = one_round(y, x, round_key)
    return to_bytes(np.stack([y, x], axis=1), "<u4")


CIPHERS = [Cipher("simon64-96", 12, 8, block_operation(encrypt, decrypt), intermediates)]
