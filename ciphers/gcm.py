"""AES-128 in Galois/Counter Mode with a 96-bit nonce, as in NIST SP 800-38D."""

import numpy as np

from ..common.arrays import Array, Batch, to_bytes, to_words
from . import aes
from .cipher import Cipher


def counter_block(nonce: Array, number: int) -> Array:
    counter = np.frombuffer(number.to_bytes(4, "big"), np.uint8)
    return np.hstack([nonce, np.tile(counter, (len(nonce), 1))])


def _multiply(left: Array, right: Array) -> Array:
    high, low = to_words(right, ">u8").T
    product, one = np.zeros((2, len(left)), np.uint64), np.uint64(1)
    for bit in np.unpackbits(left, axis=1).T:
        product ^= np.array([high, low]) * bit
        high, low = (
            high >> one ^ (low & one) * np.uint64(0xE1 << 56),
            low >> one | high << np.uint64(63),
        )
    return to_bytes(product.T, ">u8")


def _operation(
    key: Array, nonce: Array, extra: Array, data: Array, decrypt: bool
) -> tuple[Array, Array]:
    size = data.shape[1]
    stream = np.hstack(
        [aes.encrypt(key, counter_block(nonce, n)) for n in range(1, 2 + -(-size // 16))]
    )
    output = data ^ stream[:, 16 : 16 + size]
    lengths = to_bytes(np.tile([8 * extra.shape[1], 8 * size], (len(key), 1)), ">u8")
    parts = extra, data if decrypt else output, lengths
    hashed = np.hstack([np.pad(part, ((0, 0), (0, -part.shape[1] % 16))) for part in parts])
    digest = np.zeros((len(key), 16), np.uint8)
    factor = aes.encrypt(key, digest)
    for start in range(0, hashed.shape[1], 16):
        digest = _multiply(digest ^ hashed[:, start : start + 16], factor)
    return output, digest ^ stream[:, :16]


def intermediates(key: Array, nonce: Array) -> Batch:
    """AES's, for the first counter block."""
    return aes.intermediates(key, counter_block(nonce, 1))


CIPHERS = [Cipher("aes128-gcm", 16, 16, _operation, intermediates, 12, 16)]
