"""Writing the HDF5 store so that it survives a kill. docs/store.md gives the layout and why.

HDF5 itself only ever writes a scratch file, renamed into place when whole. During a capture
rows go straight into datasets allocated ahead, and only the `committed` count changes after them.
"""

import fcntl
import json
import os
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, BinaryIO

import numpy as np

from ..common import progress
from ..common.arrays import Array, Batch
from ..common.errors import BenchError, InputError
from ..common.files import atomic
from .rows import Mapped

FORMAT_VERSION = 1
_COPY_BYTES = 32 << 20
Layout = dict[str, tuple[np.dtype[Any], tuple[int, ...]]]


def row_checksums(batch: Batch) -> Array:
    """CRC-32 of each row of every dataset, taken in the order of their names."""
    sums = [0] * len(batch["traces"])
    for name in sorted(batch.keys() - {"checksum"}):
        rows = np.ascontiguousarray(batch[name]).reshape(len(sums), -1)
        sums = list(map(zlib.crc32, rows, sums))
    return np.array(sums, "<u4")


def _layout(columns: Mapping[str, Any]) -> Layout:
    return {name: (rows.dtype, rows.shape[1:]) for name, rows in sorted(columns.items())}


class StoreWriter:
    """Appends batches, up to `capacity` rows in all. A batch is safe once `append` returns.

    With `resume`, an existing file is carried on if it was made in the same way.
    """

    def __init__(
        self, path: Path, capacity: int, meta: Mapping[str, Any], resume: bool = False
    ) -> None:
        self.path, self.capacity, self.committed = path, capacity, 0
        self._allocated = 0
        self._meta = json.dumps(meta, sort_keys=True, allow_nan=False)
        self._file: BinaryIO | None = None
        self._layout: Layout = {}
        self._offsets: dict[str, int] = {}
        self._lock_path = path.with_name(f".{path.name}.lock")
        self._lock = self._take_lock()
        try:
            for leftover in path.parent.iterdir():  # of a writer that was killed
                if leftover.suffix == ".partial" and leftover.stem[:-9] == f".{path.name}":
                    leftover.unlink()
            if resume and path.exists():
                self._resume()
        except BaseException:
            self._release()
            raise

    def append(self, batch: Batch) -> None:
        batch = {n: np.ascontiguousarray(a, a.dtype.newbyteorder("<")) for n, a in batch.items()}
        batch["checksum"] = row_checksums(batch)
        count = len(batch["traces"])
        self._layout = self._layout or _layout(batch)
        if _layout(batch) != self._layout:
            raise InputError(
                f"{self.path.name} holds other fields or another trace length. Resume with the "
                "same settings, or capture to a new file."
            )
        if self.committed + count > self.capacity:
            raise InputError(f"{self.path.name} was opened for {self.capacity:,} traces only.")
        if self._allocated < self.capacity:
            self._rebuild(self.capacity)
        assert self._file is not None
        try:
            for name, rows in batch.items():
                _write(self._file, self._offsets[name] + self.committed * rows[:1].nbytes, rows)
            os.fsync(self._file.fileno())
            self._set("committed", self.committed + count)
        except OSError as error:
            raise self._disk_error(error) from None
        self.committed += count

    def close(self) -> None:
        try:
            if self._file is not None:
                if self.committed < self._allocated:
                    # With no room for the trimmed copy the file stays valid, with spare rows.
                    with suppress(BenchError):
                        self._rebuild(self.committed)
                if self.committed == self._allocated:
                    self._set("closed", 1)
        finally:
            self._release()

    def __enter__(self) -> "StoreWriter":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def _take_lock(self) -> BinaryIO:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        while True:
            lock = self._lock_path.open("ab")
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.close()
                raise InputError(
                    f"Another capture is writing {self.path}. Wait for it, or choose another name."
                ) from None
            with suppress(FileNotFoundError):  # its last holder may just have removed it
                if os.path.samestat(os.fstat(lock.fileno()), self._lock_path.stat()):
                    return lock
            lock.close()

    def _release(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None
        if not self._lock.closed:
            self._lock_path.unlink(missing_ok=True)
            self._lock.close()

    def _resume(self) -> None:
        import h5py

        try:
            with self.path.open("rb") as raw, h5py.File(raw) as file:
                attributes: Any = file.attrs
                version, committed = attributes["format_version"], int(attributes["committed"])
                stored = json.loads(str(file.attrs["meta"]))
                datasets: dict[str, Any] = dict(file)
                self._layout, rows = _layout(datasets), len(datasets["traces"])
                self._offsets = {name: each.id.get_offset() for name, each in datasets.items()}
            if version != FORMAT_VERSION or (rows and None in self._offsets.values()):
                raise ValueError
        except (OSError, KeyError, ValueError):
            raise InputError(
                f"{self.path} is not a capture that this leakbench can resume. Use a new file."
            ) from None
        ours = json.loads(self._meta)
        changes = [
            f"{name} was {stored.get(name)} and is now {ours.get(name)}"
            for name in sorted((stored.keys() | ours.keys()) - {"leakbench"})
            if stored.get(name) != ours.get(name)
        ]
        if changes:
            raise InputError(
                f"Cannot resume {self.path.name}: {'; '.join(changes)}. Resume with the same "
                "settings, or capture to a new file."
            )
        if committed > self.capacity:
            raise InputError(
                f"{self.path.name} already has {committed:,} traces. With --resume, -n is the "
                "total: ask for more."
            )
        self.committed, self._allocated = committed, rows
        self._file = self.path.open("r+b", buffering=0)

    def _rebuild(self, capacity: int) -> None:
        """Replace the file by one with room for `capacity` rows, holding those committed."""
        import h5py

        try:
            with atomic(self.path) as scratch, scratch.open("w+b", buffering=0) as raw:
                with h5py.File(raw, "w", libver="earliest") as file:
                    file.attrs["format_version"] = FORMAT_VERSION
                    file.attrs["committed"] = np.int64(self.committed)
                    file.attrs["closed"] = np.int64(0)
                    file.attrs["meta"] = self._meta
                    file.attrs["meta_checksum"] = np.uint32(zlib.crc32(self._meta.encode()))
                    offsets = {
                        name: _allocate(file, name, (capacity, *tail), dtype)
                        for name, (dtype, tail) in self._layout.items()
                    }
                self._copy_rows(raw, offsets)
        except OSError as error:
            raise self._disk_error(error) from None
        if self._file is not None:
            self._file.close()
        self._file = self.path.open("r+b", buffering=0)
        self._offsets, self._allocated = offsets, capacity

    def _copy_rows(self, destination: BinaryIO, offsets: dict[str, int]) -> None:
        for name, (dtype, tail) in self._layout.items() if self.committed else ():
            size = self.committed * dtype.itemsize * int(np.prod(tail))
            source = Mapped(self.path, self._offsets[name], (size,), np.uint8)
            with progress.task(f"Resizing {self.path.name}", size >> 20, "MiB") as task:
                for start in range(0, size, _COPY_BYTES):
                    piece = source[start : min(size, start + _COPY_BYTES)]
                    _write(destination, offsets[name] + start, piece)
                    task.advance(len(piece) >> 20)

    def _set(self, attribute: str, value: int) -> None:
        import h5py

        assert self._file is not None
        # In the earliest file format this overwrites eight bytes in place and moves nothing.
        with h5py.File(self._file, "r+") as file:
            file.attrs.modify(attribute, np.int64(value))
        os.fsync(self._file.fileno())

    def _disk_error(self, error: OSError) -> BenchError:
        return BenchError(
            f"Cannot write {self.path}: {error.strerror or error}. The {self.committed:,} traces "
            "stored so far are intact. Make room, then carry on with --resume."
        )


def _allocate(file: Any, name: str, shape: tuple[int, ...], dtype: Any) -> int:
    import h5py

    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    dataset = file.create_dataset(
        name, shape, dtype, dcpl=properties, fill_time="never", track_times=False
    )
    return dataset.id.get_offset()


def _write(file: BinaryIO, offset: int, rows: Array) -> None:
    data = rows.reshape(-1).view(np.uint8).data
    while data:
        written = os.pwrite(file.fileno(), data, offset)
        data, offset = data[written:], offset + written
