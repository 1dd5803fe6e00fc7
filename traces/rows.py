"""Arrays that are read a slice of rows at a time, so that a set can be larger than memory."""

import math
import mmap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..common import native
from ..common.arrays import Array
from ..common.errors import InputError

_WORTH_A_THREAD = 1 << 20


class Rows(Protocol):
    """NumPy arrays fit. Slices are in range and have no step."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, rows: slice, /) -> Array: ...


class Mapped:
    """An array inside a file. Each read maps only its own part, which keeps memory use flat.

    The file stays open, so the rows outlive a rename or a replacement of it.
    """

    def __init__(
        self,
        path: Path,
        offset: int,
        shape: Sequence[int],
        dtype: Any,
        strides: Sequence[int] | None = None,
    ) -> None:
        self.path, self.offset = path.absolute(), offset
        self.shape, self.dtype = tuple(int(size) for size in shape), np.dtype(dtype)
        packed = [self.dtype.itemsize * math.prod(self.shape[i + 1 :]) for i in range(len(shape))]
        self.strides = tuple(strides or packed)
        needed, actual = offset + self._extent(self.shape), path.stat().st_size
        if min(self.shape, default=-1) < 0 or offset < 0 or needed > actual:
            raise InputError(
                f"{path.name} is truncated or damaged: its header describes {needed:,} bytes and "
                f"it has {actual:,}. Copy or export it again."
            )
        self._file = path.open("rb", buffering=0)

    def _extent(self, shape: tuple[int, ...]) -> int:
        if 0 in shape:
            return 0
        steps = zip(shape, self.strides, strict=True)
        return sum((size - 1) * stride for size, stride in steps) + self.dtype.itemsize

    def __getitem__(self, rows: slice, /) -> Array:
        shape = (rows.stop - rows.start, *self.shape[1:])
        if 0 in shape:
            return np.empty(shape, self.dtype)
        start = self.offset + rows.start * self.strides[0]
        lead = start % mmap.ALLOCATIONGRANULARITY
        size = lead + self._extent(shape)
        view = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start - lead)
        return np.ndarray(shape, self.dtype, view, lead, self.strides)

    def __reduce__(self) -> tuple[Any, ...]:
        return Mapped, (self.path, self.offset, self.shape, self.dtype, self.strides)

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()


@dataclass(frozen=True)
class Computed:
    """Rows that `read(start, stop)` makes on demand."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[int, int], Array]

    def __getitem__(self, rows: slice, /) -> Array:
        return self.read(rows.start, rows.stop)


def joined(parts: Sequence[Rows]) -> Rows:
    """The parts one after another."""
    if len(parts) == 1:
        return parts[0]
    edges = np.cumsum([0, *(part.shape[0] for part in parts)]).tolist()
    dtype, tail = np.result_type(*{part.dtype for part in parts}), parts[0].shape[1:]

    def read(start: int, stop: int) -> Array:
        out = np.empty((stop - start, *tail), dtype)
        large = []
        for index in range(int(np.searchsorted(edges, start, "right")) - 1, len(parts)):
            base, low, high = edges[index], max(start, edges[index]), min(stop, edges[index + 1])
            if base >= stop:
                break
            target, rows = out[low - start : high - start], parts[index][low - base : high - base]
            if rows.nbytes < _WORTH_A_THREAD or rows.flags.owndata:
                target[:] = rows
            else:
                large.append((target, rows))
        if large:  # views are slow to copy, as their pages are touched for the first time
            native.in_parallel(lambda _: np.copyto(*large.pop()), range(len(large)))
        return out

    return Computed((edges[-1], *tail), dtype, read)


def part_of(rows: Rows, first: int, stop: int) -> Rows:
    if isinstance(rows, np.ndarray):
        return rows[first:stop]
    shape = (stop - first, *rows.shape[1:])
    return Computed(shape, rows.dtype, lambda low, high: rows[first + low : first + high])


def converted(rows: Rows, convert: Callable[[Array], Array]) -> Rows:
    """`convert` applied to each read; it must treat every row on its own."""
    example = convert(rows[0 : min(1, rows.shape[0])])
    shape = (rows.shape[0], *example.shape[1:])
    return Computed(shape, example.dtype, lambda start, stop: convert(rows[start:stop]))


def picked(rows: Rows, indices: Array) -> Rows:
    """The rows at these indices, in their order, read a neighbourhood at a time."""
    reach = max(1, (32 << 20) // max(1, rows.dtype.itemsize * math.prod(rows.shape[1:])))

    def read(start: int, stop: int) -> Array:
        wanted = indices[start:stop]
        if isinstance(rows, np.ndarray):
            return rows[wanted]
        out = np.empty((len(wanted), *rows.shape[1:]), rows.dtype)
        for block in np.unique(wanted // reach):
            inside = np.flatnonzero(wanted // reach == block)
            low, high = int(wanted[inside].min()), int(wanted[inside].max()) + 1
            out[inside] = rows[low:high][wanted[inside] - low]
        return out

    return Computed((len(indices), *rows.shape[1:]), rows.dtype, read)
