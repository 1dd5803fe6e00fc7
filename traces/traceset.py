"""The trace set: traces and their inputs and outputs, wherever they are kept."""

import hashlib
import html
import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from ..common import progress
from ..common.arrays import Array, Batch, as_row
from ..common.errors import InputError, parse_hex, unknown
from .rows import Computed, Rows, converted, joined, part_of, picked

BYTE_FIELDS = ("plaintext", "ciphertext", "key", "nonce", "associated_data", "tag", "masks")
NUMBER_FIELDS = {"group": "u1", "length": "u4", "flags": "u1", "drops": "u2"}
FIELDS = (*BYTE_FIELDS, *NUMBER_FIELDS)
BATCH_BYTES = 128 << 20


class TraceSet:
    """Traces of shape (n, samples), with a row of each field for each trace.

    Fields are plaintext, ciphertext, key, nonce, associated_data, tag and masks, each (n, bytes)
    or one value for all, and group, length, flags and drops, each (n,).

    `set[10:20]` is a lazy set of those traces; `set["plaintext"]` and `set["traces"]` are arrays.
    """

    def __init__(
        self, traces: Any, *, name: Any = "traces", meta: Any = None,
        **fields: Any,
    ) -> None:  # fmt: skip
        self.name, self.meta = str(name), dict(meta or {})
        self.checksums: Rows | None = None
        rows = _as_rows(traces, "traces")
        if len(rows.shape) != 2 or rows.dtype.kind not in "iuf":
            raise InputError(
                f"{name}: traces must be numbers with a row for each trace, not an array of "
                f"{rows.dtype} with shape {rows.shape}."
            )
        self.columns: dict[str, Rows] = {"traces": rows}
        for field, value in fields.items():
            if field not in FIELDS:
                raise unknown("field", field, FIELDS)
            if value is not None:
                self.columns[field] = _as_field(field, value, len(self), name)

    def __len__(self) -> int:
        return self.columns["traces"].shape[0]

    @property
    def samples(self) -> int:
        return self.columns["traces"].shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.columns["traces"].dtype

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(name for name in FIELDS if name in self.columns)

    def __contains__(self, field: str) -> bool:
        return field in self.columns

    def __getitem__(self, item: Any) -> Any:
        if isinstance(item, str):
            self.require(item)
            return self.columns[item][0 : len(self)]
        if isinstance(item, slice) and item.step in (None, 1):
            start, stop, _ = item.indices(len(self))
            stop = max(start, stop)
            return self.replace(**{n: part_of(r, start, stop) for n, r in self.columns.items()})
        indices = np.atleast_1d(np.arange(len(self))[item])
        return self.replace(**{name: picked(rows, indices) for name, rows in self.columns.items()})

    def replace(self, *, meta: Any = None, **columns: Any) -> "TraceSet":
        """A set with other traces or fields (None removes one), and additions to `meta`."""
        return TraceSet(name=self.name, meta=self.meta | dict(meta or {}), **self.columns | columns)

    def require(self, *fields: str) -> None:
        for field in fields:
            if field not in self.columns:
                flag = "--" + field.replace("_", "-")
                raise InputError(
                    f"{self.name} has no {field}. Attach it with {flag} FILE, or from Python with "
                    f"load(path, {field}=...)."
                )

    def require_only(self, kept: Collection[str], what: str) -> None:
        """Before writing a format with room for few fields: refuse to lose an input or output."""
        lost = [name for name in self.fields if name not in kept]
        if vital := [name for name in lost if name in ("nonce", "associated_data", "tag")]:
            raise InputError(f"{what} has no place for the {vital[0]}. Write .h5, .npz or .trs.")
        if lost:
            progress.say(f"{what} has no place for {', '.join(lost)}; left out.")

    @property
    def provenance(self) -> dict[str, Any]:
        """The facts of `meta` that stay true in a copy in another format."""
        return {k: v for k, v in self.meta.items() if k not in ("format", "channels", "files")}

    def dump_meta(self) -> str:
        return json.dumps({"format_version": 1, "meta": self.provenance}, allow_nan=False)

    @staticmethod
    def parse_meta(text: bytes) -> dict[str, Any]:
        """What `dump_meta` wrote; anyone else's comment gives nothing."""
        try:
            return dict(json.loads(text)["meta"])
        except (ValueError, TypeError, KeyError, RecursionError):
            return {}

    def read(self, start: int, stop: int, names: Sequence[str] | None = None) -> Batch:
        """Rows `start` to `stop` of the named columns that exist, or of all."""
        rows = slice(min(start, len(self)), min(stop, len(self)))
        wanted = self.columns if names is None else [n for n in names if n in self.columns]
        return {name: self.columns[name][rows] for name in wanted}

    def spans(self, batch_bytes: int = BATCH_BYTES) -> Iterator[tuple[int, int]]:
        size = int(np.clip(batch_bytes // max(1, self.samples * self.dtype.itemsize), 1, 1 << 16))
        return ((start, min(start + size, len(self))) for start in range(0, len(self), size))

    def batches(self, batch_bytes: int = BATCH_BYTES) -> Iterator[Batch]:
        return (self.read(start, stop) for start, stop in self.spans(batch_bytes))

    def fingerprint(self) -> str:
        """A hash of the shape and of up to 64 evenly spaced traces: quick for any size."""
        digest = hashlib.sha256(f"{len(self)}x{self.samples}".encode())
        for row in np.unique(
            np.linspace(0, len(self) - 1, min(len(self), 64)).astype(int)
        ).tolist():
            digest.update(self.columns["traces"][row : row + 1].astype("<f8").tobytes())
        return digest.hexdigest()[:16]

    def __repr__(self) -> str:
        origin = ", simulated" if self.meta.get("simulated") else ""
        return (
            f"{self.name}: {len(self):,} traces x {self.samples:,} samples, {self.dtype}{origin}; "
            f"with {', '.join(self.fields) or 'no other fields'}"
        )

    def _repr_html_(self) -> str:
        facts = "".join(
            f"<tr><th>{html.escape(str(name))}</th><td>{html.escape(str(value))}</td></tr>"
            for name, value in self.meta.items()
        )
        return f"<p><b>{html.escape(repr(self))}</b></p><table>{facts}</table>"


def concatenate(sets: Sequence[TraceSet], name: str) -> TraceSet:
    """One lazy set of several, with the fields and facts that they all have."""
    first = sets[0]
    columns = {}
    for column in (n for n in first.columns if all(n in each for each in sets)):
        for each in sets:
            ours, theirs = first.columns[column].shape[1:], each.columns[column].shape[1:]
            if ours != theirs:
                raise InputError(
                    f"A row of {column} has {ours[0]:,} values in {first.name} and {theirs[0]:,} "
                    f"in {each.name}. Files of one set must match: leave one out, or crop them."
                )
        columns[column] = joined([each.columns[column] for each in sets])
    meta = {k: v for k, v in first.meta.items() if all(each.meta.get(k) == v for each in sets)}
    if any(each.meta.get("simulated") for each in sets):
        meta["simulated"] = True
    return TraceSet(name=name, meta=meta, **columns)


def _as_rows(value: Any, what: str) -> Rows:
    if hasattr(value, "shape") and isinstance(getattr(value, "dtype", None), np.dtype):
        return value
    try:
        if len(value) and isinstance(value[0], bytes | bytearray):
            value = [list(row) for row in value]
        return np.asarray(value)
    except (ValueError, TypeError):
        raise InputError(f"The {what} must be an array with rows of one length.") from None


def _as_field(field: str, value: Any, count: int, name: str) -> Rows:
    if isinstance(value, str | bytes | bytearray):
        value = as_row(parse_hex(field, value if isinstance(value, str) else bytes(value)))[0]
    rows = _as_rows(value, field)
    if field in NUMBER_FIELDS and rows.shape[1:] == (1,):
        rows = converted(rows, lambda part: part[:, 0])
    if field in BYTE_FIELDS:
        rows = _as_bytes(rows, field, count)
    if len(rows.shape) != (2 if field in BYTE_FIELDS else 1) or rows.dtype.kind not in "iufb":
        raise InputError(f"{name}: {field} cannot be {rows.dtype} with shape {rows.shape}.")
    if rows.shape[0] != count:
        raise InputError(
            f"{name} has {count:,} traces but {rows.shape[0]:,} rows of {field}. Check that the "
            "files belong together and that a trace is a row, not a column; "
            f"--first {min(count, rows.shape[0])} takes the rows both have."
        )
    dtype = np.dtype(NUMBER_FIELDS.get(field, "u1"))

    def narrow(part: Array) -> Array:
        with np.errstate(invalid="ignore"):
            result = part.astype(dtype)
        if (result != part).any() and not (part.dtype == np.int8 and field in BYTE_FIELDS):
            raise InputError(
                f"{name}: {field} holds {part[result != part][0]}, but needs whole numbers from 0 "
                f"to {np.iinfo(dtype).max}."
            )
        return result

    if rows.dtype == dtype:
        return rows
    return narrow(rows) if isinstance(rows, np.ndarray) else converted(rows, narrow)


def _as_bytes(rows: Rows, field: str, count: int) -> Rows:
    if rows.dtype.kind in "SV" and len(rows.shape) == 1 and not rows.dtype.names:
        size = rows.dtype.itemsize
        rows = converted(rows, lambda part: part.copy().view(np.uint8).reshape(-1, size))
    # One value serves every trace; a key is often stored that way.
    if len(rows.shape) == 1 and (rows.shape[0] != count or field == "key" or count in (16, 1)):
        one = rows[0 : rows.shape[0]]
    elif len(rows.shape) == 2 and rows.shape[0] == 1 and field in ("key", "associated_data"):
        one = rows[0:1][0]
    else:
        return converted(rows, lambda part: part[:, None]) if len(rows.shape) == 1 else rows
    shape = (count, len(one))
    return Computed(shape, one.dtype, lambda start, stop: np.tile(one, (stop - start, 1)))
