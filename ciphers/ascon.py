"""Ascon-AEAD128 as in NIST SP 800-232. The state is (5, n) little-endian 64-bit words."""

import numpy as np

from ..common.arrays import Array, Batch, rotate_left, to_bytes, to_words
from .cipher import Cipher

ROTATIONS = ((19, 28), (61, 39), (1, 6), (10, 17), (7, 41))
CONSTANTS = [(15 - number) << 4 | number for number in range(12)]
_IV = 0x0000_1000_808C_0001


def substitute(x: Array) -> Array:
    x = np.array([x[0] ^ x[4], x[1], x[2] ^ x[1], x[3], x[4] ^ x[3]])
    x = x ^ ~np.roll(x, -1, axis=0) & np.roll(x, -2, axis=0)
    return np.array([x[0] ^ x[4], x[1] ^ x[0], ~x[2], x[3] ^ x[2], x[4]])


def one_round(x: Array, constant: int) -> tuple[Array, Array]:
    """The state after the S-boxes, and after the linear layer."""
    boxed = substitute(x ^ np.array([[0], [0], [constant], [0], [0]], np.uint64))
    pairs = zip(boxed, ROTATIONS, strict=True)
    return boxed, np.array([w ^ rotate_left(w, -a) ^ rotate_left(w, -b) for w, (a, b) in pairs])


def _permute(x: Array, rounds: int) -> Array:
    for constant in CONSTANTS[-rounds:]:
        x = one_round(x, constant)[1]
    return x


def _words(data: Array) -> Array:
    return to_words(data, "<u8").T


def _initial(key: Array, nonce: Array) -> Array:
    return np.vstack([np.full((1, len(key)), _IV, np.uint64), _words(key), _words(nonce)])


def _duplex(x: Array, data: Array, decrypt: bool) -> tuple[Array, Array]:
    """Absorb padded data, with a permutation between blocks; also returns data ^ rate."""
    output = []
    for start in range(0, data.shape[1] + 1, 16):
        x = _permute(x, 8) if start else x.copy()
        block = data[:, start : start + 16]
        output.append(block ^ to_bytes(x[:2].T, "<u8")[:, : block.shape[1]])
        padded = np.zeros((len(block), 17), np.uint8)
        padded[:, : block.shape[1]], padded[:, block.shape[1]] = output[-1] if decrypt else block, 1
        x[:2] ^= _words(padded[:, :16])
    return x, np.hstack(output)


def _operation(
    key: Array, nonce: Array, extra: Array, data: Array, decrypt: bool
) -> tuple[Array, Array]:
    x = _permute(_initial(key, nonce), 12)
    x[3:] ^= _words(key)
    if extra.shape[1]:
        x = _permute(_duplex(x, extra, False)[0], 8)
    x[4] ^= np.uint64(1 << 63)
    x, output = _duplex(x, data, decrypt)
    x[2:4] ^= _words(key)
    return output, to_bytes((_permute(x, 12)[3:] ^ _words(key)).T, "<u8")


def intermediates(key: Array, nonce: Array) -> Batch:
    """`round{r}.sbox` and `.state` of the initialisation, from r = 1."""
    x, values = _initial(key, nonce), {}
    for number, constant in enumerate(CONSTANTS, 1):
        boxed, x = one_round(x, constant)
        values[f"round{number}.sbox"] = to_bytes(boxed.T, "<u8")
        values[f"round{number}.state"] = to_bytes(x.T, "<u8")
    return values


CIPHERS = [Cipher("ascon-aead128", 16, 16, _operation, intermediates, 16, 16)]
