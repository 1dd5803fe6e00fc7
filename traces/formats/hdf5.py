"""HDF5: our store, anyone's file with its dataset names, .ets, ASCAD and MATLAB 7.3."""

import json
import math
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ...common.arrays import Array
from ...common.errors import InputError
from ...common.files import atomic
from ..rows import Mapped, Rows, converted, part_of
from ..store import FORMAT_VERSION, StoreWriter
from ..traceset import TraceSet
from .numpy_files import as_traces
from .options import Options, check_expansion, column_name, damaged, name_columns, pick_channel

_MAGIC = b"\x89HDF\r\n\x1a\n"


def matches(path: Path, head: bytes) -> bool:
    return any(head.startswith(_MAGIC, at) for at in (0, 512, 1024, 2048))


def read(path: Path, options: Options) -> TraceSet:
    import h5py

    while True:
        with path.open("rb") as raw, h5py.File(raw) as file:
            from_matlab = os.pread(raw.fileno(), 6, 0) == b"MATLAB"
            traces = _read(path, file, options, from_matlab)
            # A capture that resizes the store renames a new file over this one.
            if os.path.samestat(os.fstat(raw.fileno()), path.stat()):
                return traces


def write(traces: TraceSet, path: Path, advance: Any) -> None:
    with atomic(path) as scratch, StoreWriter(scratch, len(traces), traces.provenance) as store:
        for batch in traces.batches(32 << 20):
            store.append(batch)
            advance(len(batch["traces"]))


def _children(path: Path, group: Any) -> dict[str, Any]:
    import h5py

    for name in group:
        if isinstance(group.get(name, getlink=True), h5py.ExternalLink):
            raise InputError(f"{path.name} links {name} to another file. Open that file instead.")
    return {name: group[name] for name in group if isinstance(name, str)}


def _read(path: Path, file: Any, options: Options, from_matlab: bool) -> TraceSet:
    import h5py

    meta: dict[str, Any] = {"format": "MATLAB 7.3" if from_matlab else "HDF5"}
    items = _children(path, file)
    groups = {n: _children(path, each) for n, each in items.items() if isinstance(each, h5py.Group)}
    sets = sorted((name for name in groups if "traces" in groups[name]), key=str.lower)
    if sets and "traces" not in name_columns(list(items)):  # ASCAD: Attack_ and Profiling_traces
        index, facts = pick_channel(sets, options)
        items, meta, options = groups[sets[index]], meta | facts, Options()
    if isinstance(items.get("metadata"), h5py.Group):  # .ets
        items = _children(path, items["metadata"]) | items
    datasets = {name: each for name, each in items.items() if isinstance(each, h5py.Dataset)}
    names = name_columns(list(datasets))
    if options.channel:
        names["traces"] = list(datasets)[pick_channel(list(datasets), options)[0]]
    elif "traces" not in names:
        raise InputError(
            f"{path.name} has no dataset called traces; it has: {', '.join(items) or 'nothing'}. "
            "Name one with --channel."
        )
    columns = {ours: _rows(path, datasets[name], from_matlab) for ours, name in names.items()}
    if "metadata" in datasets and (fields := datasets["metadata"].dtype.names):
        records = _rows(path, datasets["metadata"], False)
        for name in fields:
            if (ours := column_name(name)) and ours not in columns:
                columns[ours] = converted(records, lambda part, name=name: part[name])
    checksums = None
    if "committed" in file.attrs or "format_version" in file.attrs:
        meta |= _store_facts(path, file.attrs)
        committed = int(file.attrs.get("committed", columns["traces"].shape[0]))
        if "checksum" in datasets:
            checksums = _rows(path, datasets["checksum"], False)
        if not 0 <= committed <= min(rows.shape[0] for rows in columns.values()):
            raise damaged(path, f"it counts {committed:,} traces and has room for fewer")
        columns = {name: part_of(rows, 0, committed) for name, rows in columns.items()}
    traces = TraceSet(as_traces(columns.pop("traces")), name=path.name, meta=meta, **columns)
    traces.checksums = checksums
    return traces


def _store_facts(path: Path, attributes: Any) -> dict[str, Any]:
    version = int(attributes.get("format_version", FORMAT_VERSION))
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path.name} has store format {version}, and this leakbench reads up to "
            f"{FORMAT_VERSION}. Upgrade leakbench."
        )
    if "meta_checksum" not in attributes:
        return {}
    text = str(attributes["meta"]).encode()
    if zlib.crc32(text) != attributes["meta_checksum"]:
        raise damaged(path, "its description fails its checksum")
    unfinished = "" if attributes["closed"] else ", being captured or interrupted"
    return json.loads(text) | {"format": f"leakbench store {version}{unfinished}"}


def _rows(path: Path, dataset: Any, transposed: bool) -> Rows:
    if dataset.external or dataset.is_virtual:
        raise InputError(f"{path.name} keeps {dataset.name} in other files. Repack it into one.")
    shape, dtype = dataset.shape, dataset.dtype
    if dtype.hasobject or not shape:
        raise InputError(
            f"{dataset.name} in {path.name} is not an array of numbers. Save it as one."
        )
    check_expansion(path, dtype.itemsize * math.prod(shape))
    offset = dataset.id.get_offset()
    if offset is None or dtype.names or dataset.id.get_type().get_size() != dtype.itemsize:
        return _Dataset(path.absolute(), dataset.name, transposed)
    if not transposed:
        return Mapped(path, offset, shape, dtype)
    strides = [dtype.itemsize * math.prod(shape[i + 1 :]) for i in range(len(shape))]
    return Mapped(path, offset, shape[::-1], dtype, strides[::-1])


class _Dataset:
    """A chunked or compound dataset, which only the HDF5 library can read."""

    def __init__(self, path: Path, name: str, transposed: bool) -> None:
        import h5py

        self._arguments = (path, name, transposed)
        self._dataset: Any = h5py.File(path, "r", locking=False)[name]
        self.shape: tuple[int, ...] = self._dataset.shape[:: -1 if transposed else 1]
        self.dtype: np.dtype[Any] = self._dataset.dtype

    def __getitem__(self, rows: slice, /) -> Array:
        from . import parsing

        path, _, transposed = self._arguments
        with parsing(path):
            return self._dataset[..., rows].T if transposed else self._dataset[rows]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Dataset, self._arguments
