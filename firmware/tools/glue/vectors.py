"""NIST's known-answer files: records of lines such as `Key = 000102`, each begun by its Count."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ....common.errors import InputError
from ....common.text import decode
from .lightweight import Lightweight

_FIELDS = {"aead": ("Key", "Nonce", "PT", "AD", "CT"), "hash": ("Msg", "MD")}
_SIZE_LIMIT = 64 << 20
"""NIST's files have up to 1.2 MB."""
_WAY_OUT = "or name another under known_answers in a variant.toml, where false means none"


class Vector(NamedTuple):
    """One record. `output` is the ciphertext and the tag, or the digest."""

    number: str
    key: bytes
    nonce: bytes
    associated: bytes
    message: bytes
    output: bytes


def find_vectors(folder: Path, glue: Lightweight) -> Path | None:
    """The known-answer file in the code's folder, or else in the folder above."""
    prefix = f"lwc_{glue.interface}_kat_"
    sizes = [glue.key_bytes, glue.nonce_bytes] if glue.interface == "aead" else [glue.tag_bytes]
    usual_name = prefix + "_".join(str(8 * size) for size in sizes) + ".txt"
    for place in (folder, folder.resolve().parent):
        by_name = {path.name.lower(): path for path in place.glob("*.[tT][xX][tT]")}
        names = sorted(name for name in by_name if name.startswith(prefix))
        if usual_name in names:
            return by_name[usual_name]
        if len(names) > 1:
            raise InputError(
                f"{place} has several known-answer files, and none is named for the sizes in "
                "api.h. Name the right one under known_answers in a variant.toml."
            )
        if names:
            return by_name[names[0]]
    return None


def read_vectors(glue: Lightweight) -> list[Vector]:
    """The records of the glue's file. Each must be whole, and have the sizes of api.h."""
    path = glue.known_answers
    assert path is not None
    vectors = [_vector(number, fields, glue) for number, fields in _records(path)]
    if not vectors:
        raise InputError(f"{path} has no line such as 'Count = 1'. Correct the file, {_WAY_OUT}.")
    return vectors


def _records(path: Path) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Each Count, with its fields by their names in lower case."""
    number = None
    fields: dict[str, bytes] = {}
    for line_number, line in enumerate(_text_of(path).splitlines(), 1):
        name, equals, value = (part.strip() for part in line.partition("#")[0].partition("="))
        name = name.lower()
        if name == "count":
            if number is not None:
                yield number, fields
            number = value
            fields = {}
        elif (number is None and not equals) or (not name and not equals):
            continue  # a title, a comment or an empty line
        elif number is None or not equals or name in fields or not _is_hex(value):
            raise InputError(
                f"Line {line_number} of {path} is {line.strip()[:40]!r}. Each record must start "
                "with its Count, and have one line such as 'PT = 0001' for each field."
            )
        else:
            fields[name] = bytes.fromhex(value)
    if number is not None:
        yield number, fields


def _text_of(path: Path) -> str:
    try:
        if path.stat().st_size > _SIZE_LIMIT:
            raise InputError(f"{path} is over the limit of 64 MiB. Shorten it, {_WAY_OUT}.")
        return decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the name.") from None


def _is_hex(text: str) -> bool:
    try:
        bytes.fromhex(text)
    except ValueError:
        return False
    return True


def _vector(number: str, fields: dict[str, bytes], glue: Lightweight) -> Vector:
    where = f"Count {number} of {glue.known_answers}"
    for name in _FIELDS[glue.interface]:
        if name.lower() not in fields:
            raise InputError(f"{where} lacks its {name}. Correct the file, {_WAY_OUT}.")
    if glue.interface == "hash":
        vector = Vector(number, b"", b"", b"", fields["msg"], fields["md"])
        sizes = {"MD": glue.tag_bytes}
    else:
        vector = Vector(number, *(fields[name] for name in ("key", "nonce", "ad", "pt", "ct")))
        sealed_bytes = len(vector.message) + glue.tag_bytes
        sizes = {"Key": glue.key_bytes, "Nonce": glue.nonce_bytes, "CT": sealed_bytes}
    for name, size in sizes.items():
        if (found := len(fields[name.lower()])) != size:
            raise InputError(
                f"In {where}, {name} has {found} bytes, and api.h makes it {size}. Correct the "
                f"file, {_WAY_OUT}."
            )
    return vector
