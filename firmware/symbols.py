"""From an address to the function and source line, by the ELF's symbols and DWARF line table."""

import bisect
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Place:
    function: str
    file: Path | None
    line: int

    def __str__(self) -> str:
        return f"{self.function} ({self.file.name}:{self.line})" if self.file else self.function


class Symbols:
    def __init__(self, path: Path) -> None:
        from elftools.elf.elffile import ELFFile

        with path.open("rb") as file:
            elf = ELFFile(file)
            table: Any = elf.get_section_by_name(".symtab")
            self._functions = sorted(
                (symbol["st_value"] & ~1, symbol["st_size"], symbol.name)
                for symbol in (table.iter_symbols() if table else ())
                if symbol["st_info"]["type"] == "STT_FUNC"
            )
            self._lines = sorted(_spans(elf.get_dwarf_info())) if elf.has_dwarf_info() else []

    def place(self, address: int) -> Place:
        name, file, line = f"{address:#010x}", None, 0
        if index := bisect.bisect_right(self._functions, address, key=lambda row: row[0]):
            start, size, candidate = self._functions[index - 1]
            name = candidate if address < start + size or not size else name
        if index := bisect.bisect_right(self._lines, address, key=lambda row: row[0]):
            _, stop, candidate_file, candidate_line = self._lines[index - 1]
            if address < stop:
                file, line = candidate_file, candidate_line
        return Place(name, file, line)


def _spans(dwarf: Any) -> list[tuple[int, int, Path, int]]:
    spans = []
    for unit in dwarf.iter_CUs():
        program = dwarf.line_program_for_CU(unit)
        if program is None:
            continue
        home = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
        base = Path(home.value.decode(errors="replace") if home else ".")
        # Before DWARF 5, files and folders count from 1.
        skip = [b"."] if program.header["version"] < 5 else []
        folders = [base / d.decode(errors="replace") for d in skip + [*program["include_directory"]]]
        files = [base] * len(skip)
        files += [folders[f.dir_index] / f.name.decode(errors="replace") for f in program["file_entry"]]
        states = [entry.state for entry in program.get_entries() if entry.state]
        known = None
        for state, following in zip(states, states[1:], strict=False):
            if state.line:  # line 0 is code merged from several lines: keep the one before
                known = (files[state.file], state.line)
            if known and not state.end_sequence and following.address > state.address:
                spans.append((state.address, following.address, *known))
    return spans
