"""SpoC-64 (AlTawy et al., NIST round 2): a sponge on the permutation sLiSCP-light-192.

The state is (n, 24) bytes: four subblocks, each of two big-endian halves of 24 bits. The keystream
comes from the rate, but data goes into a part of the capacity, the *masked* part.
"""

import numpy as np

from ...common.arrays import Array, Batch, to_bytes, to_words
from ..blocks import pad_block, split_blocks
from ..cipher import Cipher

_BLOCK_BYTES = 8
_RATE = [0, 1, 2, 3, 12, 13, 14, 15]
_MASKED = [6, 7, 8, 9, 18, 19, 20, 21]
_PLACES_OF_THE_KEY = [6, 7, 8, 9, 10, 11, 4, 5, 18, 19, 20, 21, 22, 23, 16, 17]
_PADDING = 0x80

# The control bits, which go into the state's first byte.
_PARTIAL_BLOCK = 0x10
_ASSOCIATED_BLOCK = 0x20
_MESSAGE_BLOCK = 0x40
_TAG_BLOCK = 0x80

_HALF_BITS = 24
_HALF_MASK = 0xFFFFFF
_SIMECK_ROUNDS = 6
_BOX_CONSTANTS = (
    bytes.fromhex("07 04 06 25 17 1c 12 3b 26 15 3f 20 30 28 3c 22 13 1a"),
    bytes.fromhex("27 34 2e 19 35 0f 08 0c 0a 2f 38 24 36 0d 2b 3e 01 21"),
)
"""For each Simeck box, a byte for each step, with a bit for each round."""
_STEP_CONSTANTS = (
    bytes.fromhex("08 0c 0a 2f 38 24 36 0d 2b 3e 01 21 11 39 05 27 34 2e"),
    bytes.fromhex("29 1d 33 2a 1f 10 18 14 1e 31 09 2d 1b 16 3d 03 02 23"),
)
"""For each of the other subblocks, the last byte of each step's constant. The rest is ones."""

_Subblock = tuple[Array, Array]


def _rotated(half: Array, by: int) -> Array:
    return (half << by | half >> (_HALF_BITS - by)) & _HALF_MASK


def _simeck_box(subblock: _Subblock, constants: int) -> _Subblock:
    left, right = subblock
    for number in range(_SIMECK_ROUNDS):
        round_key = _HALF_MASK - 1 + (constants >> number & 1)
        new_left = right ^ (_rotated(left, 5) & left) ^ _rotated(left, 1) ^ round_key
        right = left
        left = new_left
    return left, right


def _mixed(even: _Subblock, odd: _Subblock, constant: int) -> _Subblock:
    return even[0] ^ odd[0] ^ _HALF_MASK, even[1] ^ odd[1] ^ (0xFFFF00 | constant)


def _permuted(state: Array) -> Array:
    widened = np.pad(state.reshape(-1, 8, 3), ((0, 0), (0, 0), (1, 0)))
    halves = to_words(widened.reshape(-1, 32), ">u4").T
    blocks = list(zip(halves[::2], halves[1::2], strict=True))
    for box_1, box_3, step_0, step_2 in zip(*_BOX_CONSTANTS, *_STEP_CONSTANTS, strict=True):
        first = _simeck_box(blocks[1], box_1)
        second = _simeck_box(blocks[3], box_3)
        blocks = [
            first,
            _mixed(blocks[2], second, step_2),
            second,
            _mixed(blocks[0], first, step_0),
        ]
    words = np.stack([half for block in blocks for half in block], axis=1)
    return to_bytes(words, ">u4").reshape(-1, 8, 4)[:, :, 1:].reshape(-1, 24)


def _loaded(key: Array, nonce: Array) -> Array:
    state = np.zeros((max(len(key), len(nonce)), 24), np.uint8)
    state[:, _RATE] = nonce[:, :_BLOCK_BYTES]
    state[:, _PLACES_OF_THE_KEY] = key
    return state


def _add_block(state: Array, block: Array, control: int) -> None:
    state[:, _MASKED] ^= pad_block(block, _PADDING, _BLOCK_BYTES)
    if block.shape[1] < _BLOCK_BYTES:
        control |= _PARTIAL_BLOCK
    state[:, 0] ^= control


def _operation(
    key: Array, nonce: Array, associated_data: Array, data: Array, decrypt: bool
) -> tuple[Array, Array]:
    state = _permuted(_loaded(key, nonce))
    state[:, _MASKED] ^= nonce[:, _BLOCK_BYTES:]
    for block in split_blocks(associated_data, _BLOCK_BYTES):
        state = _permuted(state)
        _add_block(state, block, _ASSOCIATED_BLOCK)

    output_blocks = [data[:, :0]]  # so that an empty message has something to stack
    for block in split_blocks(data, _BLOCK_BYTES):
        state = _permuted(state)
        output = block ^ state[:, _RATE[: block.shape[1]]]
        output_blocks.append(output)
        _add_block(state, output if decrypt else block, _MESSAGE_BLOCK)
    state[:, 0] ^= _TAG_BLOCK
    return np.hstack(output_blocks), _permuted(state)[:, _MASKED]


def intermediates(key: Array, nonce: Array) -> Batch:
    """`loaded.state`, with the key and half of the nonce in it, and then `permuted.state`."""
    loaded = _loaded(key, nonce)
    return {"loaded.state": loaded, "permuted.state": _permuted(loaded)}


CIPHERS = [
    Cipher(
        name="spoc64",
        key_bytes=16,
        data_bytes=16,
        operation=_operation,
        intermediates=intermediates,
        nonce_bytes=16,
        tag_bytes=8,
    )
]
