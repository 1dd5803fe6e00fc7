"""Speck64/96 (Beaulieu et al., 2013). Words are little-endian: y then x; k0, l0 then l1."""

import numpy as np

from ..common.arrays import Array, Batch, rotate_left, to_bytes, to_words
from .cipher import Cipher, block_operation
from .two_words import round_states

ROUNDS = 26


def one_round(x: Array, y: Array, key: Array) -> tuple[Array, Array]:
    x = (rotate_left(x, -8) + y) ^ key
    return x, rotate_left(y, 3) ^ x


def round_keys(key: Array) -> list[Array]:
    first, *queue = to_words(key, "<u4").T
    keys = [first]
    for number in range(ROUNDS - 1):
        word, following = one_round(queue[number], keys[-1], np.array(number, np.uint32))
        queue.append(word)
        keys.append(following)
    return keys


def key_from_round_keys(keys: Array) -> Array:
    """From the first three, as (n, 12) bytes."""
    k = to_words(keys, "<u4").T
    made = [k[i + 1] ^ rotate_left(k[i], 3) ^ np.uint32(i) for i in (0, 1)]
    words = [k[0], *(rotate_left(made[i] - k[i], 8) for i in (0, 1))]
    return to_bytes(np.stack(words, axis=1), "<u4")


def intermediates(key: Array, plaintext: Array) -> Batch:
    return round_states(one_round, round_keys(key), plaintext)


def encrypt(key: Array, plaintext: Array) -> Array:
    return intermediates(key, plaintext)[f"round{ROUNDS}.state"]


def decrypt(key: Array, ciphertext: Array) -> Array:
    y, x = to_words(ciphertext, "<u4").T
    for round_key in reversed(round_keys(key)):
        y = rotate_left(y ^ x, -3)
        x = rotate_left((x ^ round_key) - y, 8)
    return to_bytes(np.stack([y, x], axis=1), "<u4")


CIPHERS = [Cipher("speck64-96", 12, 8, block_operation(encrypt, decrypt), intermediates)]
