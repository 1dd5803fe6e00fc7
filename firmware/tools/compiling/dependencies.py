"""The files that a build depends on, and digests that name it in the cache."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

_DIGEST_DIGITS = 16

# C's #include, and the assembler's .include and .incbin, whose quotes are escaped inside asm().
_INCLUDE_BY_NAME = re.compile(rb'(?:include|incbin)\s*\\?["<]([^">\\\0\n]{1,200})\\?[">]')
_INCLUDE_BY_MACRO = re.compile(rb"#\s*include\s+\w")
_INCLUDABLE_SUFFIXES = (".c", ".h", ".inc")


def digest(pieces: Iterable[bytes]) -> str:
    """Each piece is hashed on its own first, so that the borders between them count."""
    hashes = b"".join(hashlib.sha256(piece).digest() for piece in pieces)
    return hashlib.sha256(hashes).hexdigest()[:_DIGEST_DIGITS]


def with_includes(sources: Sequence[Path], folders: Sequence[Path]) -> list[Path]:
    """The sources and every file that they could include.

    This errs towards too many files, since a stale image would mean a wrong verdict.
    """
    files = list(sources)
    tried = set()
    for path in files:  # the list grows, so that included files are searched in their turn
        candidates = _could_include(path, [path.parent, *folders])
        for candidate in [*candidates, *miscased_headers([path], folders).values()]:
            if candidate not in tried and candidate.is_file() and candidate.resolve() not in files:
                files.append(candidate.resolve())
            tried.add(candidate)
    return files


def miscased_headers(files: Sequence[Path], folders: Sequence[Path]) -> dict[str, Path]:
    """Headers beside a file that it includes in the wrong case, which Windows and macOS allow."""
    headers = {}
    for path in files:
        for name in _included_names(path.read_bytes()):
            if any((folder / name).is_file() for folder in [path.parent, *folders]):
                continue
            for file in path.parent.iterdir():
                if file.name.lower() == name.lower() and file.is_file():
                    headers[name] = file
    return headers


def _included_names(text: bytes) -> list[str]:
    return [name.decode(errors="replace") for name in _INCLUDE_BY_NAME.findall(text)]


def _could_include(path: Path, folders: list[Path]) -> list[Path]:
    """The paths at which a compiler could look for what this file includes."""
    text = path.read_bytes()
    candidates = []
    for name in _included_names(text):
        candidates += [folder / name for folder in folders]
    if _INCLUDE_BY_MACRO.search(text):  # a macro could name any file
        for folder in folders:
            inside = folder.rglob("*")
            candidates += sorted(file for file in inside if file.suffix in _INCLUDABLE_SUFFIXES)
    return candidates
