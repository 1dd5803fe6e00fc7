"""Raw samples with no header that we know, given their type and shape."""

from pathlib import Path

import numpy as np

from ...common.errors import InputError
from ..rows import Mapped
from ..traceset import TraceSet
from .options import Options


def read(path: Path, options: Options) -> TraceSet:
    try:
        dtype = np.dtype(options.dtype or "no type")
    except (TypeError, ValueError, SyntaxError):
        dtype = np.dtype(object)
    if dtype.kind not in "iuf":
        raise InputError("Raw samples need a --dtype such as int8, int16, '>i2' or float32.")
    values, left = divmod(path.stat().st_size - options.offset, dtype.itemsize)
    *counts, samples = options.shape or (1, values)
    count = counts[0] if counts and counts[0] != -1 else values // max(samples, 1)
    if left or len(counts) > 1 or min(count, samples) < 1 or count * samples != values:
        raise InputError(
            f"{path.name} has {path.stat().st_size - options.offset:,} bytes after the offset, "
            f"which is not {count:,} traces of {samples:,} {dtype} samples. Check --shape, --dtype "
            "and --offset."
        )
    rows = Mapped(path, options.offset, (count, samples), dtype)
    return TraceSet(rows, name=path.name, meta={"format": "raw binary"})
