"""Array aliases and the byte and bit conversions that several layers need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Batch = dict[str, Array]
"""Some rows of a trace set: `traces`, and fields such as `plaintext`, by name."""

WEIGHT = np.array([value.bit_count() for value in range(256)], np.uint8)
"""The Hamming weight of each byte."""

NATIVE_TYPES = (
    np.dtype(np.int8),
    np.dtype(np.uint8),
    np.dtype(np.int16),
    np.dtype(np.uint16),
    np.dtype(np.float32),
    np.dtype(np.float64),
)
"""The types that the kernels read as they are. A type's place is its number in samples.h."""


def as_native_samples(traces: Array) -> tuple[Array, int]:
    """Traces in a type and layout that the kernels read, and its place in `NATIVE_TYPES`."""
    if traces.dtype not in NATIVE_TYPES:
        in_native_order = traces.dtype.newbyteorder("=")
        traces = traces.astype(in_native_order if in_native_order in NATIVE_TYPES else np.float64)
    if traces.strides[1] != traces.itemsize:
        traces = np.ascontiguousarray(traces)
    return traces, NATIVE_TYPES.index(traces.dtype)


def read_only(**arrays: Array) -> dict[str, Array]:
    """Views of these arrays by name, through which a user cannot change them."""
    return {name: np.broadcast_to(array, array.shape) for name, array in arrays.items()}


def as_row(data: bytes) -> Array:
    """Bytes as an array of shape (1, bytes)."""
    return np.frombuffer(data, np.uint8)[None]


def to_words(data: Array, dtype: str) -> Array:
    """Rows of bytes as rows of native integers; `dtype` gives the width and byte order."""
    native_order = np.dtype(dtype).newbyteorder("=")
    return np.ascontiguousarray(data).view(dtype).astype(native_order)


def to_bytes(words: Array, dtype: str) -> Array:
    """The inverse of `to_words`."""
    return np.ascontiguousarray(words, dtype).view(np.uint8)


def to_bits(data: Array) -> Array:
    """Bits of the last axis, least significant first."""
    little = np.ascontiguousarray(data, data.dtype.newbyteorder("<"))
    return np.unpackbits(little.view(np.uint8), axis=-1, bitorder="little")


def from_bits(bits: Array) -> Array:
    """Bytes from the bits along the last axis, least significant first."""
    return np.packbits(bits, axis=-1, bitorder="little")


def with_width(rows: Array, width: int) -> Array:
    """The rows, cut or filled with zeros to so many columns."""
    return np.pad(rows[:, :width], ((0, 0), (0, max(width - rows.shape[1], 0))))


def ranks_among_equals(rising: Array) -> Array:
    """For each of these sorted values, how many like it come before."""
    return np.arange(len(rising)) - np.searchsorted(rising, rising)


def hamming_weights(words: Array) -> Array:
    """The number of set bits in each unsigned word."""
    word = words.dtype.type
    ones = np.iinfo(word).max
    # Neighbouring counts are added in place: those of 2 bits, of 4 and of 8. One multiplication
    # then sums the bytes into the top one. A table for each byte takes several times as long.
    counts = words - (words >> word(1) & word(ones // 3))
    counts = (counts & word(ones // 5)) + (counts >> word(2) & word(ones // 5))
    counts += counts >> word(4)
    counts &= word(ones // 17)
    counts *= word(ones // 255)
    return (counts >> word(8 * words.itemsize - 8)).astype(np.uint8)


def rotate_left(words: Array, by: int) -> Array:
    """Each word rotated within its own width. A negative `by` rotates right."""
    width = words.dtype.itemsize * 8
    left = words.dtype.type(by % width)
    right = words.dtype.type(-by % width)
    return (words << left) | (words >> right)
