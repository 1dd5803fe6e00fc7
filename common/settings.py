"""Reading TOML strictly: a mistyped key is an error with a suggestion, never ignored."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from .errors import InputError, unknown
from .text import decode

SIZE_LIMIT = 1 << 20
NESTING_LIMIT = 32
_KINDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "a table",
}


def read_small(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the name.") from None
    if len(data) > SIZE_LIMIT:
        raise InputError(f"{path} is over the limit of 1 MiB for a settings file.")
    return decode(data)


def read_toml(path: Path) -> dict[str, Any]:
    text = read_small(path)
    try:
        if any(
            line.partition("=")[0].count(".") > NESTING_LIMIT
            for line in text.splitlines()
            if line.lstrip()[:1] != "#"
        ):
            raise RecursionError
        return tomllib.loads(text)
    except ValueError as error:
        hint = " Use straight quotes." if "\u201c" in text else " Correct that line."
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Flatten it.") from None


def checked(table: Any, kinds: Mapping[str, Any], where: str) -> dict[str, Any]:
    """`table`, if its keys and types fit. A kind `[str]` takes a list or one value, as a list."""
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table of settings.")
    result = {}
    for name, value in table.items():
        if name not in kinds:
            raise unknown(f"key in {where}:", name, kinds)
        many = isinstance(kinds[name], list)
        kind = kinds[name][0] if many else kinds[name]
        values = value if many and isinstance(value, list) else [value]
        allowed = get_args(kind) or ((float, int) if kind is float else (kind,))
        if not values or any(type(each) not in allowed for each in values):
            raise InputError(f"In {where}, {name} must be {_KINDS[allowed[0]]}, not {value!r}.")
        result[name] = values if many else value
    return result
