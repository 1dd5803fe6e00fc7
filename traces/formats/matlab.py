"""MATLAB .mat up to version 7, and PicoScope's version 4 exports, through SciPy."""

import math
import struct
import warnings
from pathlib import Path

import numpy as np

from ...common.errors import InputError
from ...common.memory import require_memory
from ..traceset import TraceSet
from .options import Options, check_expansion, clip_over_range, damaged, name_columns, pick_channel

_NUMERIC = ("double", "single", "int", "uint")


def matches(path: Path, head: bytes) -> bool:
    if head.startswith(b"MATLAB") or len(head) < 22:
        return head.startswith(b"MATLAB")
    kind, rows, columns, imaginary, name = struct.unpack_from("<5I", head)
    return kind in range(0, 60, 10) and not imaginary and 1 < name < 65 and rows * columns > 0


def read(path: Path, options: Options) -> TraceSet:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            listed = [each for each in whosmat(path) if each[2].startswith(_NUMERIC)]
            sizes = {name: math.prod(shape) for name, shape, _ in listed}
            check_expansion(path, sum(sizes.values()))
            names = name_columns([name for name in sizes if sizes[name] > 1])
            rest = [n for n in sizes if n not in names.values() and sizes[n] > 1]
            longest = max((sizes[name] for name in rest), default=0)
            channels = [name for name in rest if sizes[name] == longest or options.channel]
            channels = [names["traces"], *channels] if "traces" in names else channels
            if not channels:
                raise InputError(f"{path.name} has no array of samples. Save one as traces.")
            index, meta = pick_channel(channels, options)
            names["traces"] = channels[index]
            require_memory(
                8 * sizes[channels[index]], f"Reading {path.name}", "Save it with -v7.3."
            )
            arrays = loadmat(path, variable_names=list(names.values()))
    except (MatReadError, Warning, MemoryError) as error:
        raise damaged(path, error) from None
    columns = {ours: arrays[name] for ours, name in names.items()}
    traces = columns.pop("traces")
    traces = np.array(traces.reshape(1, -1) if 1 in traces.shape else traces, order="C")
    facts = {"format": "MATLAB .mat", "over_range": clip_over_range(traces)}
    return TraceSet(traces, name=path.name, meta=facts | meta, **columns)
