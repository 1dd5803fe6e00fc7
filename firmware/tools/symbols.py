"""From an address to the function and source line, by the ELF's symbols and DWARF line table.

DWARF describes the program in *units*, one for each compiled file. A unit's *line program* maps
addresses to lines, and its *entries* say, among much else, where a function was inlined.
"""

import bisect
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

_THUMB_BIT = 1
"""Set in the symbol of a Thumb function, though not in the address of its code."""


@dataclass(frozen=True)
class Place:
    """Where an instruction came from.

    Attributes:
        function: The function's name, or the address in hex if no symbol covers it.
        file: The source file, or None if the image has no debug information for the address.
        line: The line in that file, from 1; 0 without a file.
    """

    function: str
    file: Path | None
    line: int

    def __str__(self) -> str:
        if self.file is None:
            return self.function
        return f"{self.function} ({self.file.name}:{self.line})"


class _Function(NamedTuple):
    start: int
    size: int
    name: str


class _Span(NamedTuple):
    """The addresses from `start` up to `stop`, and the line that they belong to."""

    start: int
    stop: int
    file: Path
    line: int


class Symbols:
    """The functions and source lines of one ELF file. Without one, every place is an address."""

    def __init__(self, path: Path | None) -> None:
        from elftools.elf.elffile import ELFFile

        self._functions: list[_Function] = []
        self._lines: list[_Span] = []
        self._inlined_calls: list[_Span] = []
        if path is None:
            return
        with path.open("rb") as file:
            elf = ELFFile(file)
            self._functions = _functions(elf)
            if elf.has_dwarf_info():
                self._read_dwarf(elf.get_dwarf_info())

    def _read_dwarf(self, dwarf: Any) -> None:
        for unit in dwarf.iter_CUs():
            line_program = dwarf.line_program_for_CU(unit)
            if line_program is None:
                continue
            files = _files(unit, line_program)
            self._lines += _line_spans(line_program, files)
            self._inlined_calls += _inlined_calls(dwarf, unit, files)
        self._lines.sort()

    def place(self, address: int) -> Place:
        """The function and the source line of the instruction at an address."""
        function = self._function_at(address)
        span = self._line_at(address)
        if span is None:
            return Place(function, None, 0)
        # A line of a helper in a header says little; the line that called it says more.
        for call in reversed(self._inlined_calls):
            if span.file.suffix == ".h" and call.start <= address < call.stop:
                span = call
        return Place(function, span.file, span.line)

    def _function_at(self, address: int) -> str:
        started = bisect.bisect_right(self._functions, address, key=lambda function: function.start)
        if started > 0:
            function = self._functions[started - 1]
            # A function in assembly may declare no size. It then reaches to the next one.
            if function.size == 0 or address < function.start + function.size:
                return function.name
        return f"{address:#010x}"

    def _line_at(self, address: int) -> _Span | None:
        started = bisect.bisect_right(self._lines, address, key=lambda span: span.start)
        if started > 0 and address < self._lines[started - 1].stop:
            return self._lines[started - 1]
        return None


def function_starts(path: Path | None) -> dict[str, int]:
    """The address of each function of an ELF file, by name. It is quicker than `Symbols`."""
    from elftools.elf.elffile import ELFFile

    if path is None:
        return {}
    with path.open("rb") as file:
        return {function.name: function.start for function in _functions(ELFFile(file))}


def _functions(elf: Any) -> list[_Function]:
    """The functions of the symbol table, by address. A stripped file has none."""
    table = elf.get_section_by_name(".symtab")
    if table is None:
        return []
    return sorted(
        _Function(symbol["st_value"] & ~_THUMB_BIT, symbol["st_size"], symbol.name)
        for symbol in table.iter_symbols()
        if symbol["st_info"]["type"] == "STT_FUNC"
    )


def _attribute(entry: Any, name: str, default: Any = None) -> Any:
    """The value of an entry's attribute DW_AT_name."""
    attribute = entry.attributes.get(f"DW_AT_{name}")
    return default if attribute is None else attribute.value


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def _files(unit: Any, line_program: Any) -> list[Path]:
    """A unit's source files, each at the index by which DWARF refers to it."""
    compiled_in = Path(_text(_attribute(unit.get_top_DIE(), "comp_dir", default=b".")))
    folders = []
    files = []
    if line_program.header["version"] < 5:
        # Both lists then count from 1. Folder 0 is the compiler's, and file 0 is only a filler.
        folders.append(compiled_in)
        files.append(compiled_in)
    for folder in line_program["include_directory"]:
        folders.append(compiled_in / _text(folder))
    for file in line_program["file_entry"]:
        files.append(folders[file.dir_index] / _text(file.name))
    return files


def _line_spans(line_program: Any, files: list[Path]) -> Iterator[_Span]:
    """The line table. Each of its rows holds from its own address up to that of the next."""
    rows = [entry.state for entry in line_program.get_entries() if entry.state]
    with_line = None
    for row, next_row in itertools.pairwise(rows):
        if row.line != 0:  # line 0 is code merged from several lines: keep the one before
            with_line = row
        if with_line is not None and not row.end_sequence and next_row.address > row.address:
            yield _Span(row.address, next_row.address, files[with_line.file], with_line.line)


def _inlined_calls(dwarf: Any, unit: Any, files: list[Path]) -> Iterator[_Span]:
    """The code of each inlined call, with the line that made the call. Outer calls come first."""
    for entry in unit.iter_DIEs():
        if entry.tag != "DW_TAG_inlined_subroutine":
            continue
        line = _attribute(entry, "call_line", default=0)
        if line == 0:
            continue
        file = files[_attribute(entry, "call_file")]
        for start, stop in _address_ranges(dwarf, unit, entry):
            yield _Span(start, stop, file, line)


def _address_ranges(dwarf: Any, unit: Any, entry: Any) -> Iterator[tuple[int, int]]:
    """Where an entry's code is. DWARF gives either one start and length, or a list of ranges."""
    length = _attribute(entry, "high_pc")
    if length is not None:
        start = _attribute(entry, "low_pc")
        yield start, start + length

    list_offset = _attribute(entry, "ranges")
    if list_offset is None:
        return
    base = _attribute(unit.get_top_DIE(), "low_pc", default=0)
    for item in dwarf.range_lists().get_range_list_at_offset(list_offset, unit):
        if hasattr(item, "base_address"):  # not a range, but the base of those that follow
            base = item.base_address
        elif item.is_absolute:
            yield item.begin_offset, item.end_offset
        else:
            yield base + item.begin_offset, base + item.end_offset
