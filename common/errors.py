"""The two kinds of failure a user can act on. Each message names the cause and the fix."""

import difflib
from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


class LeakbenchError(Exception):
    """Base of the errors that leakbench raises on purpose."""

    exit_status = 2


class InputError(LeakbenchError, ValueError):
    """A bad argument or a bad file. The command line exits with status 2."""


class BenchError(LeakbenchError, RuntimeError):
    """A bench, tool or board failed. The command line exits with status 3."""

    exit_status = 3


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest real one."""
    names = list(known)
    folded = {candidate.lower(): candidate for candidate in names}
    close = difflib.get_close_matches(str(name).lower(), folded, n=1)
    hint = f" Did you mean {folded[close[0]]!r}?" if close else ""
    return InputError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(names)}.")


def choose(what: str, name: str, table: Mapping[str, T]) -> T:
    if name not in table:
        raise unknown(what, name, table)
    return table[name]


def parse_hex(what: str, value: str | bytes) -> bytes:
    """Bytes from hex as people type it: either case, with or without spaces, colons or 0x."""
    if not isinstance(value, str):
        return bytes(value)
    digits = value.lower().replace("0x", "").translate(str.maketrans("", "", " ,:\t"))
    try:
        return bytes.fromhex(digits)
    except ValueError:
        raise InputError(f"The {what} {value!r} is not hex. Give two hex digits a byte.") from None
