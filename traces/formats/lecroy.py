"""Teledyne LeCroy .trc, by the WAVEDESC template. In sequence mode each segment is a trace."""

import math
import struct
from pathlib import Path

from ..rows import Mapped, converted
from ..traceset import TraceSet
from .options import Options, damaged


def matches(path: Path, head: bytes) -> bool:
    return b"WAVEDESC" in head[:64]


def read(path: Path, options: Options) -> TraceSet:
    with path.open("rb") as file:
        head = file.read(512)
    start = head.index(b"WAVEDESC")
    order = "<" if head[start + 34] else ">"

    def field(kind: str, offset: int) -> tuple[int, ...]:
        return struct.unpack_from(order + kind, head, start + offset)

    width = 2 if field("h", 32)[0] else 1
    *blocks_before, data_bytes = field("7i", 36)
    [values], [segments] = field("i", 116), field("i", 144)
    (gain, offset), [interval] = field("2f", 156), field("f", 176)
    segments = max(segments, 1)
    if values * width != data_bytes or values % segments or not math.isfinite(gain + offset):
        raise damaged(path, "its descriptor contradicts itself")
    shape = (segments, values // segments)
    codes = Mapped(path, start + sum(blocks_before), shape, f"{order}i{width}")
    # Volts, since the gain may differ from one file of a set to the next.
    volts = converted(codes, lambda part: part.astype("f8") * gain - offset)
    meta = {"format": "LeCroy .trc", "unit": "V"}
    timing = {"sample_seconds": interval} if math.isfinite(interval) else {}
    return TraceSet(volts, name=path.name, meta=meta | timing)
