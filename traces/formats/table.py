"""CSV and its relatives: a scope's export with a column for each channel, or a trace in each
row."""

import csv
import itertools
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...common import progress, text
from ...common.arrays import Array
from ...common.errors import InputError, unknown
from ...common.files import cache_folder
from ..rows import Mapped, Rows, converted
from ..traceset import TraceSet
from .options import SMALL_BYTES, Options, clip_over_range, column_name, pick_channel

LAYOUTS = ("rows", "columns")
_HEADER_LIMIT = 200
_MOST_CHANNELS = 16
_TIME = re.compile(r"(time|t|x|x-axis|seconds?|sequence|index|zeit|temps|samples?|s)(\W.*)?", re.I)


@dataclass(frozen=True)
class _Dialect:
    separator: str | None
    decimal_comma: bool

    def cells(self, line: str) -> list[str]:
        if '"' in line:
            cells = next(csv.reader([line], delimiter=self.separator or " ", skipinitialspace=True))
        else:
            cells = line.split(self.separator)
        while cells and not cells[-1].strip():
            cells.pop()
        return cells

    def numbers(self, cells: list[str]) -> Array:
        """Raises ValueError unless every cell is a number."""
        joined = "\n".join(cells)
        if "_" in joined or (self.decimal_comma and "." in joined):
            raise ValueError
        joined = joined.replace(",", ".") if self.decimal_comma else joined
        return np.array(list(map(float, joined.replace("\u221e", "inf").split("\n"))))

    def is_number(self, cell: str) -> bool:
        try:
            return bool(self.numbers([cell]).size)
        except ValueError:
            return False


def matches(path: Path, head: bytes) -> bool:
    return text.is_text(head)


def read(path: Path, options: Options) -> TraceSet:
    if options.layout not in (None, *LAYOUTS):
        raise unknown("layout", options.layout or "", LAYOUTS)
    lines = text.lines(path)
    opening: list[tuple[int, str]] = []
    while len(opening) < _HEADER_LIMIT and sum(len(line) for _, line in opening[3:]) < 1 << 20:
        if (line := next(lines, None)) is None:
            break
        opening.append(line)
    if not opening:
        raise InputError(f"{path.name} has no data. Export it again.")
    dialect = _dialect([line for _, line in opening])
    rows = [dialect.cells(line) for _, line in opening]
    # Tektronix puts its settings in columns to the left of the samples.
    skip = next(i for i, cell in enumerate(rows[-1]) if cell.strip())
    start = _first_data_row(path, dialect, [row[skip:] for row in rows], [n for n, _ in opening])
    width = len(rows[start]) - skip
    header = [row[skip : skip + width] for row in rows[:start] if len(row) >= skip + width]
    table = _table(
        path, _parse(path, dialect, itertools.chain(opening[start:], lines), skip, width)
    )
    if width == 2 and not header and dialect.separator == "," and not options.layout:
        if all(re.fullmatch(r"\s*[-+]?\d+,\d+([eE][-+]?\d+)?\s*", line) for _, line in opening):
            raise InputError(
                f"{path.name} could be one column with decimal commas, or two of whole numbers. "
                "Save it with decimal points, or pass --layout if it has two columns."
            )
    return _interpret(path, table, header, options)


def _dialect(lines: list[str]) -> _Dialect:
    data = lines[-max(1, len(lines) // 2) :]
    bare = [re.sub(r'"[^"]*"', "0", line) for line in data]
    found = [mark for mark in ";\t|," if sum(mark in line for line in bare) > len(bare) // 2]
    separator = found[0] if found else None
    cells = [cell for line in data for cell in _Dialect(separator, False).cells(line)]
    return _Dialect(separator, any(re.fullmatch(r"\s*[-+]?\d*,\d+\S*\s*", cell) for cell in cells))


def _first_data_row(path: Path, dialect: _Dialect, rows: list[list[str]], lines: list[int]) -> int:
    width = len(rows[-1])
    for index, row in enumerate(rows):
        numeric = [cell.strip() for cell in row if dialect.is_number(cell)]
        numbered = [[str(first + i) for i in range(len(numeric))] for first in (0, 1)]
        if index + 1 < len(rows) and numeric in numbered and len(numeric) > 3:
            continue  # column numbers, as pandas writes them
        if row and len(numeric) == len(row) and (len(row) > 1 or width == 1):
            return index
        titled = any(_TIME.fullmatch(earlier[0].strip()) for earlier in rows[:index] if earlier)
        enough = 0 if titled else max(2, width // 2)  # to be a broken row of data, not a header
        if len(numeric) > enough and len(row) == width and numeric not in numbered:
            raise _not_a_number(path, dialect, lines[index], row)
    raise InputError(
        f"{path.name} has no row of numbers in its first {_HEADER_LIMIT} lines. Traces must be "
        "decimal numbers; pass plaintexts and keys with --plaintext and --key."
    )


def _not_a_number(path: Path, dialect: _Dialect, line: int, cells: list[str]) -> InputError:
    column, cell = next((i, c) for i, c in enumerate(cells, 1) if not dialect.is_number(c))
    mark = "comma" if dialect.decimal_comma else "point"
    return InputError(
        f"{path.name}, line {line}, column {column}: {cell.strip()[:40]!r} is not a number with a "
        f"decimal {mark}. Correct or delete it."
    )


def _parse(
    path: Path, dialect: _Dialect, lines: Iterator[tuple[int, str]], skip: int, width: int
) -> Iterator[Array]:
    while block := list(itertools.islice(lines, max(1, (1 << 18) // width))):
        rows = [dialect.cells(line)[skip:] for _, line in block]
        for (number, _), row in zip(block, rows, strict=True):
            if len(row) != width:
                raise InputError(
                    f"{path.name}, line {number}: {len(row):,} values, where the first row has "
                    f"{width:,}. Correct or delete it."
                )
        try:
            yield dialect.numbers(list(itertools.chain(*rows))).reshape(len(rows), width)
        except ValueError:
            for (number, _), row in zip(block, rows, strict=True):
                if not all(map(dialect.is_number, row)):
                    raise _not_a_number(path, dialect, number, row) from None
            raise


def _table(path: Path, blocks: Iterator[Array]) -> Rows:
    """All the numbers: in memory if they are few, else in a file that vanishes with them."""
    held: list[Array] = []
    for block in blocks:
        held.append(block)
        if sum(each.nbytes for each in held) > SMALL_BYTES:
            break
    else:
        return np.concatenate(held)
    cache_folder().mkdir(parents=True, exist_ok=True)
    width, count = held[0].shape[1], 0
    title, estimate = f"Reading {path.name}", path.stat().st_size // (8 * width)
    with tempfile.NamedTemporaryFile(dir=cache_folder()) as spool:
        with progress.task(title, estimate, "rows") as task:
            for block in itertools.chain(held, blocks):
                spool.write(block.data)
                count += len(block)
                task.total = max(task.total, count)
                task.advance(len(block))
        spool.flush()
        return Mapped(Path(spool.name), 0, (count, width), "f8")


def _is_axis(values: Array) -> bool:
    """Whether these count time or rows: evenly rising, give or take their printed precision."""
    if len(values) < 4 or not np.isfinite(values).all() or values[-1] <= values[0]:
        return False
    line = np.linspace(values[0], values[-1], len(values))
    return bool(np.abs(values - line).max() <= 0.01 * (values[-1] - values[0]))


def _interpret(path: Path, table: Rows, header: list[list[str]], options: Options) -> TraceSet:
    count, width = table.shape
    titles = [cell.strip() for cell in header[0]] if header else []
    for row in header:  # the titles are the first row that calls its first column time
        if _TIME.fullmatch(row[0].strip()):
            titles = [cell.strip() for cell in row]
            break
    if fields := [title for title in titles if column_name(title) not in (None, "traces")]:
        raise InputError(
            f"{path.name} has a column {fields[0]!r} among its samples. Move it to a file of its "
            "own, and attach that with --plaintext, --ciphertext or --key."
        )
    timed = bool(titles and _TIME.fullmatch(titles[0]))
    axis = width > 1 and (timed or _is_axis(table[0 : min(count, 256)][:, 0]))
    layout = options.layout
    if layout is None:
        few = width - axis <= _MOST_CHANNELS
        if width == 1 or (few and (axis or options.channel)):
            layout = "columns"
        elif (not few and (not axis or titles[:1] == [""])) or (
            few and not titles and count <= width
        ):
            layout = "rows"
        else:
            raise InputError(
                f"{path.name} has {count:,} rows of {width:,} values, and a trace could be either. "
                "Pass --layout rows or --layout columns, or pick one column with --channel."
            )
    meta: dict[str, object] = {"format": f"CSV, a trace in each {layout[:-1]}"}
    if layout == "rows":
        over = sum(clip_over_range(np.array(table[i : i + 1])) for i in range(count))
        traces = converted(table, lambda part: _clipped(part[:, int(axis) :]))
    else:
        chosen = slice(int(axis), width)
        if options.channel or not options.layout:
            names = [
                title or str(i) for i, title in enumerate(titles[axis:] or [""] * (width - axis), 1)
            ]
            index, facts = pick_channel(names, options)
            chosen, meta = slice(axis + index, axis + index + 1), meta | facts
        traces = np.array(table[0:count][:, chosen].T, order="C")
        over = clip_over_range(traces)
    return TraceSet(traces, name=path.name, meta=meta | {"over_range": over})


def _clipped(part: Array) -> Array:
    part = np.array(part)
    clip_over_range(part)
    return part
