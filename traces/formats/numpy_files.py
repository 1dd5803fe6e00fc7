"""NumPy's .npy and .npz. Headers are parsed, and arrays of objects refused: nothing is
unpickled."""

import math
import struct
import threading
import tokenize
import zipfile
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ...common.arrays import Array
from ...common.errors import InputError
from ...common.files import atomic
from ...common.memory import require_memory
from ..rows import Mapped, Rows, converted
from ..traceset import TraceSet
from .options import SMALL_BYTES, Options, check_expansion, damaged, name_columns, pick_channel

MAGIC = b"\x93NUMPY"


class PickledError(InputError):
    """The array holds Python objects."""


def matches(path: Path, head: bytes) -> bool:
    return head.startswith((MAGIC, b"PK"))


def read(path: Path, options: Options) -> TraceSet:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return TraceSet(as_traces(map_npy(path)), name=path.name, meta={"format": "NumPy .npy"})
    with open_archive(path) as archive:
        names = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
        columns, meta = name_columns(names), {"format": "NumPy .npz"}
        others = [name for name in names if name not in columns.values()]
        if options.channel or ("traces" not in columns and len(others) == 1):
            columns["traces"] = names[pick_channel(names, Options(options.channel or others[0]))[0]]
        if "traces" not in columns:
            raise InputError(
                f"{path.name} has no array called traces; it has: {', '.join(names) or 'none'}. "
                "Name one with --channel."
            )
        rows = {ours: member(path, archive, theirs + ".npy") for ours, theirs in columns.items()}
        meta |= TraceSet.parse_meta(archive.comment)
    return TraceSet(as_traces(rows.pop("traces")), name=path.name, meta=meta, **rows)


def write(traces: TraceSet, path: Path, advance: Any) -> None:
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.comment = traces.dump_meta().encode()
        for name in traces.columns:
            with archive.open(name + ".npy", "w", force_zip64=True) as file:
                write_npy(file, traces, name, advance)


def write_npy(file: IO[bytes], traces: TraceSet, name: str, advance: Any) -> None:
    rows = traces.columns[name]
    header = {"descr": npy.dtype_to_descr(rows.dtype), "fortran_order": False, "shape": rows.shape}
    npy.write_array_header_1_0(file, header)
    for start, stop in traces.spans():
        file.write(np.ascontiguousarray(rows[start:stop]).reshape(-1).view(np.uint8).data)
        advance(stop - start if name == "traces" else 0)


def as_traces(rows: Rows) -> Rows:
    """A lone vector is one trace, and a last axis of length 1 (as for Keras) is dropped."""
    if len(rows.shape) == 3 and rows.shape[2] == 1:
        return converted(rows, lambda part: part[:, :, 0])
    return rows[0 : rows.shape[0]][None] if len(rows.shape) == 1 else rows


def map_npy(path: Path, start: int = 0, size: int | None = None, name: str = "") -> Rows:
    with path.open("rb") as file:
        file.seek(start)
        shape, fortran, dtype = _header(file, path, name or path.name)
        offset = file.tell()
    if size is not None and offset - start + dtype.itemsize * math.prod(shape) > size:
        raise damaged(path, f"{name} is shorter than its header says")
    strides = [dtype.itemsize * math.prod(shape[:i]) for i in range(len(shape))]
    return Mapped(path, offset, shape, dtype, strides if fortran else None)


def open_archive(path: Path) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(path)
    try:
        for name in archive.namelist():
            inside(path, name)
        check_expansion(path, sum(entry.file_size for entry in archive.infolist()))
    except InputError:
        archive.close()
        raise
    return archive


def inside(path: Path, name: str) -> PurePosixPath:
    """`name` as a relative path, if it stays inside the archive or project at `path`."""
    relative = PurePosixPath(name.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts or name[1:2] == ":":
        raise InputError(f"{path.name} names {name!r}, which is outside itself. Export it again.")
    return relative


def member(path: Path, archive: zipfile.ZipFile, name: str) -> Rows:
    entry = archive.getinfo(name)
    with archive.open(entry) as file:
        shape, fortran, dtype = _header(file, path, f"{name} in {path.name}")
        offset, size = file.tell(), dtype.itemsize * math.prod(shape)
        if offset + size > entry.file_size:
            raise damaged(path, f"{name} is shorter than its header says")
        if size <= SMALL_BYTES or (fortran and entry.compress_type != zipfile.ZIP_STORED):
            require_memory(size, f"Unpacking {name}", "Save it without compression.")
            flat = np.frombuffer(file.read(size), dtype)
            return flat.reshape(shape, order="F" if fortran else "C")
    if entry.compress_type != zipfile.ZIP_STORED:
        return _Unpacked(path.absolute(), name, offset, shape, dtype)
    with path.open("rb") as file:
        file.seek(entry.header_offset + 26)
        start = entry.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
    return map_npy(path, start, entry.file_size, name)


def _header(file: IO[bytes], path: Path, name: str) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    parse = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    try:
        shape, fortran, dtype = parse(file)
    except tokenize.TokenError as error:
        raise damaged(path, error.args[0]) from None
    if dtype.hasobject:
        raise PickledError(
            f"{name} holds pickled Python objects, which could run code, so it is not loaded. "
            "Save it again as a plain array of numbers."
        )
    return shape or (1,), fortran, dtype


class _Unpacked:
    """A large compressed member, unpacked as it is read. Reading forwards is cheap."""

    def __init__(
        self, path: Path, name: str, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        self._arguments = (path, name, offset, shape, dtype)
        self.shape, self.dtype = shape, dtype
        self._lock = threading.Lock()
        with zipfile.ZipFile(path) as archive:
            self._file = archive.open(name)

    def __getitem__(self, rows: slice, /) -> Array:
        from . import parsing

        path, _, offset, shape, dtype = self._arguments
        width = dtype.itemsize * math.prod(shape[1:])
        with self._lock, parsing(path):
            self._file.seek(offset + rows.start * width)
            data = self._file.read((rows.stop - rows.start) * width)
            return np.frombuffer(data, dtype).reshape(rows.stop - rows.start, *shape[1:])

    def __reduce__(self) -> tuple[Any, ...]:
        return _Unpacked, self._arguments
