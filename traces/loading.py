"""Opening a file, a folder, a glob or several of them as one set."""

import glob
import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..common import progress
from ..common.errors import InputError, unknown
from ..common.files import PathLike
from .fields import read_field
from .formats import read_file
from .formats.options import Options, column_name
from .rows import Computed, part_of
from .traceset import FIELDS, TraceSet, concatenate

Source = TraceSet | PathLike | Sequence[PathLike]
_KEEP_OPEN = 32
_NOT_TRACES = re.compile(
    r"\..*|readme.*|licen[cs]e.*|.*\.(md|py|ipynb|png|pdf|html|json|toml)", re.I
)


def load(
    source: PathLike | Sequence[PathLike],
    *,
    channel: str | int | None = None,
    layout: str | None = None,
    dtype: str | None = None,
    shape: Sequence[int] | None = None,
    offset: int = 0,
    first: int | None = None,
    **fields: Any,
) -> TraceSet:
    """Open traces lazily, in any format that leakbench reads; the content decides which.

    source: a file, or a folder, glob or list of files, which become one set in natural order.
    channel: which channel, variable or group of a file that has several, by name or from 1.
    layout: for CSV, whether a trace is one of its "rows" or "columns".
    dtype, shape, offset: for raw samples; shape is (traces, samples) or (samples,).
    first: take only this many traces, and as many rows of each field.
    fields: plaintext, ciphertext, key, nonce, associated_data, tag or group to attach, each a
        file, an array, or one value as bytes or hex.
    """
    for field in fields.keys() - set(FIELDS):
        raise unknown("argument or field", field, FIELDS)
    channel = None if channel is None else str(channel)
    options = Options(channel, layout, dtype, tuple(shape) if shape else None, offset)
    sources = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not sources:
        raise InputError("No file was named. Give at least one.")
    fields = {name: value for name, value in fields.items() if value is not None}
    name = Path(sources[0]).absolute().name + (f" and {len(sources) - 1} more" * (len(sources) > 1))
    found = [_expand(Path(each)) for each in sources]
    if len(found) > 1 and any(beside for _, beside in found):  # each folder has fields of its own
        own = {
            "channel": channel,
            "layout": layout,
            "dtype": dtype,
            "shape": shape,
            "offset": offset,
        }
        traces = concatenate([load(each, **own) for each in sources], name)
    else:
        paths, fields = [path for files, _ in found for path in files], found[0][1] | fields
        traces = read_file(paths[0], options) if len(paths) == 1 else _many(paths, options, name)
    if not len(traces) or not traces.samples:
        raise InputError(f"{traces.name} holds no traces. Capture or export it again.")
    if "channels" in traces.meta and channel is None:
        progress.say(
            f"Reading {traces.meta['channel']} of {traces.name}, which has "
            f"{traces.meta['channels']}. Choose with --channel."
        )
    attached = {field: read_field(field, value, len(traces)) for field, value in fields.items()}
    if first is not None:
        if not 1 <= first <= len(traces):
            raise InputError(f"--first is {first:,}, and {traces.name} has {len(traces):,} traces.")
        traces = traces[:first]
        for field, rows in attached.items():
            one_value = len(getattr(rows, "shape", ())) < 2 and field != "group"
            if not one_value and rows.shape[0] > first:
                attached[field] = part_of(rows, 0, first)
    return traces.replace(**attached) if attached else traces


def as_set(source: Source) -> TraceSet:
    if hasattr(source, "dtype") and not isinstance(source, TraceSet):
        raise InputError("Wrap the array with its inputs: TraceSet(traces, plaintext=...).")
    return source if isinstance(source, TraceSet) else load(source)


def _natural(path: Path) -> list[Any]:
    parts = re.split(r"(\d+)", str(path.with_suffix("")).lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _expand(path: Path) -> tuple[list[Path], dict[str, Path]]:
    """The trace files that a name stands for, and the files of fields in the same folder."""
    if path.is_file():
        return [path], {}
    if path.is_dir():
        files = [p for p in path.iterdir() if p.is_file() and not _NOT_TRACES.fullmatch(p.name)]
    else:
        files = [Path(p) for p in glob.glob(str(path)) if os.path.isfile(p)]  # noqa: PTH113, PTH207
        if not files:
            raise InputError(f"{path} does not exist, or matches no file. Check the name.")
        return sorted(files, key=_natural), {}
    beside = {name: p for p in files if (name := column_name(p.stem)) and name != "traces"}
    files = sorted(set(files) - set(beside.values()), key=_natural)
    if len(kinds := sorted({p.suffix.lower() for p in files})) != 1:
        raise InputError(
            f"{path} holds "
            f"{'files of several kinds (' + ', '.join(kinds) + ')' if kinds else 'no traces'}. "
            f"Name a file, or a glob such as '{path / '*.csv'}'."
        )
    return files, beside


def _many(paths: list[Path], options: Options, name: str) -> TraceSet:
    @lru_cache(maxsize=2)
    def reopen(path: Path) -> TraceSet:
        return read_file(path, options)

    def closed(path: Path, opened: TraceSet) -> TraceSet:
        """The same set, holding no file open and no samples."""
        columns = {
            column: Computed(
                rows.shape, rows.dtype, lambda a, b, c=column: reopen(path).columns[c][a:b]
            )
            for column, rows in opened.columns.items()
        }
        return opened.replace(**columns)

    sets = []
    with progress.task(f"Opening {name}", len(paths), "files") as task:
        for path in paths:
            opened = read_file(path, options)
            sets.append(opened if len(paths) <= _KEEP_OPEN else closed(path.absolute(), opened))
            task.advance()
    for fact in ("scale", "zero", "channel"):
        for each in sets:
            if each.meta.get(fact) != sets[0].meta.get(fact):
                raise InputError(
                    f"{sets[0].name} and {each.name} differ in their {fact}, so their samples "
                    "cannot be compared. Open them as separate sets."
                )
    facts = {"files": len(paths), "over_range": sum(s.meta.get("over_range", 0) for s in sets)}
    return concatenate(sets, name).replace(meta=facts)
