"""Cutting messages into the blocks that the authenticated modes work on."""

import numpy as np

from ..common.arrays import Array

BLOCK_BYTES = 16


def split_blocks(data: Array, block_bytes: int = BLOCK_BYTES) -> list[Array]:
    """The blocks of (n, bytes) data. The last may be short, and empty data has none."""
    starts = range(0, data.shape[1], block_bytes)
    return [data[:, start : start + block_bytes] for start in starts]


def pad_block(block: Array, marker: int, block_bytes: int = BLOCK_BYTES) -> Array:
    """A short block filled up with the byte `marker` and then zeros. A full one gains nothing."""
    size = block.shape[1]
    padded = np.zeros((len(block), block_bytes), np.uint8)
    padded[:, :size] = block
    if size < block_bytes:
        padded[:, size] = marker
    return padded
