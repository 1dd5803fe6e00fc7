"""Spook[128,512,su] (Bellizia et al., NIST round 2), which is not Spook v2.

It is a sponge on the permutation Shadow-512, between two calls of the block cipher Clyde-128. Both
work on *bundles* of four little-endian 32-bit rows, which are the last axis of an array here.
"""

from collections.abc import Iterator

import numpy as np

from ...common.arrays import Array, Batch, rotate_left, to_bytes, to_words
from ..blocks import pad_block, split_blocks
from ..cipher import Cipher

_RATE_BYTES = 32
_PADDING = 0x01
_TAG_TWEAK = 0x80
"""Set in the last byte of the tag's tweak."""

# These go into the first byte of the capacity.
_FIRST_MESSAGE_BLOCK = 0x01
_PARTIAL_BLOCK = 0x02

_CONSTANTS = ((0x1, 0x2), (0x4, 0x8), (0x3, 0x6), (0xC, 0xB), (0x5, 0xA), (0x7, 0xE))
"""For the two rounds of each step. Bit i of a constant belongs to row i."""
_COLUMN_OF_BUNDLE = np.arange(4, dtype=np.uint32)[:, None]


def _as_rows(constant: int) -> Array:
    return (constant >> np.arange(4) & 1).astype(np.uint32)


def _s_boxes(bundles: Array) -> Array:
    x0, x1, x2, x3 = np.moveaxis(bundles, -1, 0)
    y1 = (x0 & x1) ^ x2
    y0 = (x3 & x0) ^ x1
    return np.stack([y0, y1, (y0 & y1) ^ x3, (y1 & x3) ^ x0], axis=-1)


def _l_boxes(bundles: Array) -> Array:
    """Rows 0 and 1 are mixed with each other, and so are rows 2 and 3."""
    spread = bundles ^ rotate_left(bundles, -12)
    spread = spread ^ rotate_left(spread, -3) ^ rotate_left(bundles, -17)
    doubled = spread ^ rotate_left(spread, -31)
    mixed = spread ^ rotate_left(doubled, -15)
    mixed[..., 0::2] ^= rotate_left(doubled[..., 1::2], -26)
    mixed[..., 1::2] ^= rotate_left(doubled[..., 0::2], -25)
    return mixed


def _clyde_states(key: Array, tweak: Array, block: Array) -> Iterator[Array]:
    """The bytes of the state after the first tweakey, and after each step."""
    key_rows = to_words(key, "<u4")
    tweak_rows = to_words(tweak, "<u4")
    state = to_words(block, "<u4") ^ key_rows ^ tweak_rows
    yield to_bytes(state, "<u4")
    for constants in _CONSTANTS:
        for constant in constants:
            state = _l_boxes(_s_boxes(state)) ^ _as_rows(constant)
        low, high = np.hsplit(tweak_rows, 2)
        tweak_rows = np.hstack([low ^ high, low])
        state = state ^ key_rows ^ tweak_rows
        yield to_bytes(state, "<u4")


def _clyde(key: Array, tweak: Array, block: Array) -> Array:
    return list(_clyde_states(key, tweak, block))[-1]


def _shadow(state: Array) -> Array:
    bundles = to_words(state, "<u4").reshape(-1, 4, 4)
    for first, second in _CONSTANTS:
        bundles = _l_boxes(_s_boxes(bundles)) ^ (_as_rows(first) << _COLUMN_OF_BUNDLE)
        bundles = _s_boxes(bundles)
        bundles ^= np.bitwise_xor.reduce(bundles, axis=1, keepdims=True)
        bundles ^= _as_rows(second) << _COLUMN_OF_BUNDLE
    return to_bytes(bundles.reshape(-1, 16), "<u4")


def _absorbed(state: Array, block: Array, marks: int = 0) -> Array:
    if block.shape[1] < _RATE_BYTES:
        marks |= _PARTIAL_BLOCK
    added = np.zeros_like(state)
    added[:, :_RATE_BYTES] = pad_block(block, _PADDING, _RATE_BYTES)
    added[:, _RATE_BYTES] = marks
    return _shadow(state ^ added)


def _operation(
    key: Array, nonce: Array, associated_data: Array, data: Array, decrypt: bool
) -> tuple[Array, Array]:
    zeros = np.zeros_like(nonce)
    state = _shadow(np.hstack([zeros, nonce, zeros, _clyde(key, zeros, nonce)]))
    for block in split_blocks(associated_data, _RATE_BYTES):
        state = _absorbed(state, block)

    output_blocks = [data[:, :0]]  # so that an empty message has something to stack
    marks = _FIRST_MESSAGE_BLOCK
    for block in split_blocks(data, _RATE_BYTES):
        output = block ^ state[:, : block.shape[1]]
        output_blocks.append(output)
        state = _absorbed(state, output if decrypt else block, marks)
        marks = 0
    tweak = state[:, 16:32].copy()
    tweak[:, -1] |= _TAG_TWEAK
    return np.hstack(output_blocks), _clyde(key, tweak, state[:, :16])


def intermediates(key: Array, nonce: Array) -> Batch:
    """`step{s}.state` after each step of the nonce's encryption. Step 0 only adds the key."""
    states = _clyde_states(key, np.zeros_like(nonce), nonce)
    return {f"step{number}.state": state for number, state in enumerate(states)}


CIPHERS = [
    Cipher(
        name="spook128",
        key_bytes=16,
        data_bytes=16,
        operation=_operation,
        intermediates=intermediates,
        nonce_bytes=16,
        tag_bytes=16,
    )
]
