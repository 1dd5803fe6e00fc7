"""Random bytes from a counter-based generator, so that any trace's can be drawn by themselves.

Bytes 8b to 8b + 7 of a field are

    threefry(key = seed, counter = (trace's number, field's place in STREAMS << 16 | b))

firmware/harness/batch.c derives the same bytes on the target.
"""

import math

import numpy as np

from ...common.arrays import Array, rotate_left, to_bytes

STREAMS = ("key", "plaintext", "nonce", "masks", "group", "associated_data", "ciphertext", "tag")
"""The fields that can be drawn. Each has its own random stream, numbered by its place here."""

# The constants of Threefry-2x32-20.
_ROUNDS = 20
_ROUNDS_PER_KEY = 4
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_KEY_PARITY = 0x1BD1_1BDA
_BLOCK_BYTES = 8
_WORD_MASK = 0xFFFF_FFFF


def threefry(seed: int, left: Array, right: Array) -> Array:
    """The block cipher Threefry-2x32-20 (Salmon et al., 2011).

    Args:
        seed: Its 64-bit key.
        left: The first uint32 word of each counter.
        right: The second word. It is broadcast against `left`.

    Returns:
        The two output words of each counter, along a new last axis.
    """
    key_low = seed & _WORD_MASK
    key_high = seed >> 32
    keys = [key_low, key_high, key_low ^ key_high ^ _KEY_PARITY]
    left = left + np.uint32(key_low)
    right = right + np.uint32(key_high)
    for round_number in range(_ROUNDS):
        left = left + right
        right = rotate_left(right, _ROTATIONS[round_number % len(_ROTATIONS)]) ^ left
        injection, rounds_since = divmod(round_number + 1, _ROUNDS_PER_KEY)
        if rounds_since == 0:
            left = left + np.uint32(keys[injection % 3])
            right = right + np.uint32((keys[(injection + 1) % 3] + injection) & _WORD_MASK)
    return np.stack([left, right], axis=-1)


def draw(seed: int, stream: str, first: int, count: int, size: int) -> Array:
    """Random bytes of shape (count, size), for the traces from number `first` on."""
    block_count = math.ceil(size / _BLOCK_BYTES)
    traces = np.arange(first, first + count, dtype=np.uint32)
    blocks = np.uint32(STREAMS.index(stream) << 16) | np.arange(block_count, dtype=np.uint32)
    words = threefry(seed, traces[:, None], blocks[None, :])
    whole_blocks = to_bytes(words.reshape(count, 2 * block_count), "<u4")
    return whole_blocks[:, :size].copy()
