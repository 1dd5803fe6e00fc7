"""Text as editors, spreadsheets and scopes save it: any usual encoding and line ending."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from .errors import InputError

LINE_LIMIT = 64 << 20
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # but #N/A and #DIV/0! are broken cells
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def encoding_of(head: bytes) -> str:
    for mark, name in _MARKS.items():
        if head.startswith(mark):
            return name
    for name, high in (("utf-16-le", head[1:256:2]), ("utf-16-be", head[0:256:2])):
        if len(high) > 1 and high.count(0) > 0.9 * len(high):
            return name
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def decode(data: bytes) -> str:
    text = data.decode(encoding_of(data), errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")


def is_text(head: bytes) -> bool:
    text = decode(head)[:-1]
    odd = sum(not (each.isprintable() or each.isspace()) or each == "\ufffd" for each in text)
    wide = sum(each > "~" for each in text)
    return odd <= len(text) // 200 and wide <= len(text) // 4


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank or a # comment, numbered from 1."""
    with path.open("rb") as file:
        encoding = encoding_of(file.read(4096))
    with path.open(encoding=encoding, errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(LINE_LIMIT), ""), 1):
            if len(line) == LINE_LIMIT:
                raise InputError(f"Line {number} of {path.name} is over the limit of 64 MiB.")
            line = line.strip("\n\x1a\ufeff").replace("\xa0", " ").replace("\u2212", "-")
            if line.strip(' \t,;"') and not _COMMENT.match(line):
                yield number, line
