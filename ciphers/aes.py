"""AES as in FIPS 197. Byte 4c + r of a block is row r of column c."""

import numpy as np

from ..common.arrays import Array, Batch, rotate_left
from .cipher import Cipher, block_operation

DOUBLE = np.array([(x << 1 ^ (0x11B if x & 0x80 else 0)) for x in range(256)], np.uint8)


def _sbox() -> Array:
    powers = [1]
    for _ in range(254):
        powers.append(powers[-1] ^ int(DOUBLE[powers[-1]]))  # 3 generates the field
    inverse = np.zeros(256, np.uint8)
    inverse[powers] = [powers[-i] for i in range(255)]
    return np.bitwise_xor.reduce([rotate_left(inverse, by) for by in range(5)]) ^ np.uint8(0x63)


SBOX = _sbox()
INVERSE_SBOX = np.argsort(SBOX).astype(np.uint8)
SHIFT_ROWS = np.array([(5 * i) % 16 for i in range(16)])
INVERSE_SHIFT_ROWS = np.argsort(SHIFT_ROWS)
_ROUND_CONSTANTS = (0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1B, 0x36)
_NEXT_ROW = np.array([i & 12 | (i + 1) & 3 for i in range(16)])
_OPPOSITE_ROW = _NEXT_ROW[_NEXT_ROW]


def mix_columns(state: Array) -> Array:
    below = state[:, _NEXT_ROW]
    pairs = state ^ below
    return DOUBLE[pairs] ^ below ^ pairs[:, _OPPOSITE_ROW]


def inverse_mix_columns(state: Array) -> Array:
    return mix_columns(state ^ DOUBLE[DOUBLE[state ^ state[:, _OPPOSITE_ROW]]])


def _schedule_term(previous: Array, index: int, key_words: int) -> Array:
    """What word `index` of the schedule adds to the word one key length before it."""
    if index % key_words == 0:
        word = SBOX[previous[:, [1, 2, 3, 0]]]
        word[:, 0] ^= _ROUND_CONSTANTS[index // key_words - 1]
        return word
    return SBOX[previous] if key_words == 8 and index % 8 == 4 else previous


def round_keys(key: Array) -> Array:
    """(rounds + 1, n, 16)."""
    size = key.shape[1] // 4
    words = [key[:, 4 * i : 4 * i + 4] for i in range(size)]
    for index in range(size, 4 * (size + 7)):
        words.append(words[-size] ^ _schedule_term(words[-1], index, size))
    return np.concatenate(words, axis=1).reshape(len(key), size + 7, 16).swapaxes(0, 1)


def key_from_schedule_end(end: Array) -> Array:
    """The cipher key, from as many bytes at the end of its schedule as the key has."""
    size = end.shape[1] // 4
    words = [end[:, 4 * i : 4 * i + 4] for i in range(size)]
    for index in range(4 * (size + 7) - 1, size - 1, -1):
        words = [words[-1] ^ _schedule_term(words[-2], index, size), *words[:-1]]
    return np.concatenate(words, axis=1)


def intermediates(key: Array, plaintext: Array) -> Batch:
    """`round{r}.input`, `.sbox`, `.shift_rows` and `.mix_columns` from r = 1, and `ciphertext`."""
    keys = round_keys(key)
    values: Batch = {}
    state = plaintext ^ keys[0]
    for number in range(1, len(keys)):
        values[f"round{number}.input"] = state
        values[f"round{number}.sbox"] = state = SBOX[state]
        values[f"round{number}.shift_rows"] = state = state[:, SHIFT_ROWS]
        if number < len(keys) - 1:
            values[f"round{number}.mix_columns"] = state = mix_columns(state)
        state = state ^ keys[number]
    return values | {"ciphertext": state}


def encrypt(key: Array, plaintext: Array) -> Array:
    return np.ascontiguousarray(intermediates(key, plaintext)["ciphertext"])


def decrypt(key: Array, ciphertext: Array) -> Array:
    keys = round_keys(key)
    state = ciphertext ^ keys[-1]
    for number in range(len(keys) - 2, -1, -1):
        state = INVERSE_SBOX[state[:, INVERSE_SHIFT_ROWS]] ^ keys[number]
        if number:
            state = inverse_mix_columns(state)
    return np.ascontiguousarray(state)


CIPHERS = [
    Cipher(f"aes{bits}", bits // 8, 16, block_operation(encrypt, decrypt), intermediates)
    for bits in (128, 192, 256)
]
