"""Sources that define what a static library does. The linker then takes theirs without a word."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from ....common import progress
from ....common.errors import InputError

_ARCHIVE_MAGIC = b"!<arch>\n"
_ELF_MAGIC = b"\x7fELF"
_MEMBER_HEADER_BYTES = 60
_SIZE_FIELD = slice(48, 58)
_NAMED_SYMBOLS = 3


def check_libraries_are_used(libraries: Sequence[Path], objects: Sequence[Path], elf: Path) -> None:
    """Refuse an image whose sources replace all that it would take from a library.

    Where they replace only some of it, as a stub for a driver does, say so.
    """
    if not libraries:
        return
    linked = _defined_in(elf)
    from_sources = {name for path in objects for name in _defined_in(path)}
    for library in libraries:
        offered = _defined_in(library) & linked
        replaced = sorted(offered & from_sources)
        names = ", ".join(replaced[:_NAMED_SYMBOLS])
        if replaced and offered <= from_sources:
            raise InputError(
                f"The sources define {names}, as {library.name} does, so none of that library "
                "would be tested. List only the other files under sources, or give sources = []."
            )
        if replaced:
            progress.say(f"The sources' {names} will be tested, and not that of {library.name}.")


def _defined_in(path: Path) -> set[str]:
    """The global symbols that a file defines. A weak one is meant to be replaced."""
    from elftools.elf.elffile import ELFFile

    names = set()
    for content in _elf_files(path.read_bytes()):
        for table in ELFFile(io.BytesIO(content)).iter_sections("SHT_SYMTAB"):
            for symbol in table.iter_symbols():  # pyright: ignore[reportAttributeAccessIssue]
                if symbol["st_info"]["bind"] == "STB_GLOBAL" and symbol["st_shndx"] != "SHN_UNDEF":
                    names.add(symbol.name)
    return names


def _elf_files(content: bytes) -> Iterator[bytes]:
    """A file itself, or the members of an archive. What `-flto` made may be no ELF file."""
    if content.startswith(_ELF_MAGIC):
        yield content
    start = len(_ARCHIVE_MAGIC)
    while content.startswith(_ARCHIVE_MAGIC) and start + _MEMBER_HEADER_BYTES < len(content):
        size = int(content[start : start + _MEMBER_HEADER_BYTES][_SIZE_FIELD])
        start += _MEMBER_HEADER_BYTES
        yield from _elf_files(content[start : start + size])
        start += size + size % 2
