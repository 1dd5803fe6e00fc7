"""Plaintexts, keys and the like from files: .npy, binary, or text as people type it."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..common import text
from ..common.arrays import Array
from ..common.errors import InputError
from .formats import parsing
from .formats.numpy_files import MAGIC, map_npy
from .formats.options import column_name
from .rows import Mapped
from .traceset import BYTE_FIELDS, NUMBER_FIELDS

_TOKEN = re.compile(r"""[^\s,;:|"'\[\](){}]+""")
_HEX = re.compile(r"(0x)?[0-9a-f]+")
_DECIMAL = re.compile(r"\d{1,3}(\.0*)?|\d(\.\d*)?e\+0?[012]")
_USUAL_WIDTHS = (8, 10, 12, 16, 24, 32)


def read_field(field: str, value: Any, count: int) -> Any:
    """`value` itself, or the rows of the file it names. `count` is the number of traces."""
    if isinstance(value, str) and re.fullmatch(r"(0x|[0-9a-f\s,:])+", value.lower()):
        if len(value) > 255 or not Path(value).is_file():
            return value
    if not isinstance(value, str | Path):
        return value
    path = Path(value)
    with parsing(path):
        with path.open("rb") as file:
            head = file.read(4096)
        if head.startswith(MAGIC):
            return map_npy(path)
        if head and (path.suffix.lower() in (".bin", ".raw") or not text.is_text(head)):
            return _binary(path, field, count)
        return _text(path, field)


def _binary(path: Path, field: str, count: int) -> Any:
    size = path.stat().st_size
    if field == "key" and size in _USUAL_WIDTHS:
        return path.read_bytes()
    fits = size % count == 0 and (size // count in _USUAL_WIDTHS or size // count < 8)
    width = size // count if fits and (size // count >= 8 or field != "key") else 16
    if size % width:
        raise InputError(
            f"{path.name} has {size:,} bytes, which does not divide into a {field} for each of "
            f"{count:,} traces. Check that the files belong together, or save it as text."
        )
    return Mapped(path, 0, (size // width, width), "u1")


def _rows(path: Path, field: str) -> Iterator[tuple[int, list[str]]]:
    """The tokens of each line after any header; a header may pick one of several columns."""
    column, started = None, False
    for number, line in text.lines(path):
        tokens = _TOKEN.findall(line.lower().replace("\\x", " 0x"))
        if not started and not all(_HEX.fullmatch(t) or _DECIMAL.fullmatch(t) for t in tokens):
            if sum(bool(_HEX.fullmatch(t)) for t in tokens) <= len(tokens) // 2 and not re.search(
                r"[0-9a-f]{6}", line.lower()
            ):
                named = [column_name(cell.strip(' "')) for cell in re.split(r"[,;\t]", line)]
                if field not in named and (others := set(BYTE_FIELDS).intersection(named)):
                    raise InputError(f"{path.name} is headed {min(others)}, and has no {field}.")
                column = named.index(field) if field in named and len(named) > 1 else column
                continue
        if not started and len(tokens) > 3 and tokens == [str(i) for i in range(len(tokens))]:
            raise InputError(
                f"{path.name}, line {number}: 0, 1, 2, ... could be column numbers or a {field}. "
                "Delete the line if it is a header; else write it in hex."
            )
        started = True
        if column is not None:
            cells = re.split(r"[,;\t]", line.lower())
            tokens = _TOKEN.findall(cells[column] if column < len(cells) else "")
        yield number, tokens


def _is_decimal(path: Path, field: str) -> bool:
    """Separate tokens are hex bytes if they all have two digits, or any has a letter or 0x."""
    tokens = [token for _, row in itertools.islice(_rows(path, field), 1000) for token in row]
    if not all(_DECIMAL.fullmatch(token) for token in tokens):
        return False
    if field in NUMBER_FIELDS or any(len(token) > 2 for token in tokens):
        return True
    if all(len(token) == 2 for token in tokens) and any(token[0] == "0" for token in tokens):
        return False
    if all(len(token) == 1 for token in tokens):
        return True
    raise InputError(f"{path.name} could be hex or decimal. Write hex bytes with 0x in front.")


def _text(path: Path, field: str) -> Array:
    decimal, data, width = _is_decimal(path, field), bytearray(), 0
    for number, tokens in _rows(path, field):
        try:
            if decimal:
                values = [float(token) for token in tokens]
                row = bytes(int(value) if value.is_integer() else -1 for value in values)
            else:
                digits = [token.removeprefix("0x") for token in tokens]
                row = bytes.fromhex("".join(each.zfill(2) for each in digits))
                if len({max(len(each), 2) for each in digits}) > 1:
                    raise ValueError
        except ValueError:
            raise InputError(
                f"{path.name}, line {number}: {' '.join(tokens)[:60]!r} is not a row of "
                f"{'decimal' if decimal else 'hex'} bytes. Correct it; if a spreadsheet took it "
                "for a number, export that column as text."
            ) from None
        width = width or len(row)
        if len(row) != width:
            raise InputError(
                f"{path.name}, line {number}: {len(row)} bytes, where the first row has {width}. "
                "Correct it; leading zeros may have been lost."
            )
        data += row
    if not data:
        raise InputError(f"{path.name} has no {field}. Give one for each trace, a line each.")
    return np.frombuffer(data, np.uint8).reshape(-1, width)
