"""Tektronix .wfm, versions 1 to 3. With FastFrame each frame is a trace."""

import math
import struct
from pathlib import Path

import numpy as np

from ..rows import Mapped
from ..traceset import TraceSet
from .options import Options, damaged

_TYPES = ("i2", "i4", "u4", "u8", "f4", "f8", "u1", "i1")
# By version: where the vertical dimension and the first curve's five offsets start.
_PLACES = {b"001": (166, 800), b"002": (168, 802), b"003": (168, 818)}


def matches(path: Path, head: bytes) -> bool:
    return head[2:7] == b":WFM#"


def read(path: Path, options: Options) -> TraceSet:
    with path.open("rb") as file:
        head = file.read(1024)
    order, version = "<" if head[0] == 0x0F else ">", head[7:10]

    def field(kind: str, offset: int) -> tuple[int, ...]:
        return struct.unpack_from(order + kind, head, offset)

    vertical, curve = _PLACES[version]
    dtype = np.dtype(order + _TYPES[field("I", vertical + 72)[0]])
    scale, zero = field("2d", vertical)
    _, first, stop, frame_bytes = field("4I", curve)
    frames = field("I", 72)[0] + 1
    if frames > 1 and version != b"001" and field("H", 154)[0]:
        frames -= 1  # the last is the scope's own average or envelope of the others
    if dtype.itemsize != head[15] or stop > frame_bytes or not math.isfinite(scale + zero):
        raise damaged(path, "its header contradicts itself")
    shape = (frames, (stop - first) // dtype.itemsize)
    rows = Mapped(path, field("I", 16)[0] + first, shape, dtype, (frame_bytes, dtype.itemsize))
    meta = {"format": "Tektronix .wfm", "unit": "V", "scale": scale, "zero": zero}
    return TraceSet(rows, name=path.name, meta=meta)
