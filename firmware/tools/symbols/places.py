"""Where an instruction came from: its function, and its source line."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .dwarf import DebugInfo
from .table import SymbolTable

_MATCHED_BYTES = (32, 16, 8)
"""So many bytes around an instruction in RAM are sought in the image. The more, the surer."""
_HALFWORD_BYTES = 2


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


class Symbols:
    """The functions and source lines of one ELF file. Without one, every place is an address.

    Args:
        path: The file.
        read: Gives the bytes at an address of a machine that runs it. With that, code which the
            firmware itself copied to RAM has the place of its original.

    Attributes:
        table: Its symbols.
        debug_info: Its source lines, and its inlined functions.
    """

    def __init__(self, path: Path | None, read: Callable[[int, int], bytes] | None = None) -> None:
        from elftools.elf.elffile import ELFFile

        self._read = read
        self.table = SymbolTable()
        self.debug_info = DebugInfo()
        if path is None:
            return
        with path.open("rb") as file:
            elf = ELFFile(file)
            self.table = SymbolTable(elf)
            self.debug_info = DebugInfo(elf)

    def place(self, address: int) -> Place:
        """The function and the source line of the instruction at an address."""
        if self.table.function_at(address) is None:
            address = self._original_of(address) or address
        span = self.debug_info.line_at(address)
        if span is None:
            return Place(self._name_at(address), None, 0)
        return Place(self._name_at(address), span.file, span.line)

    def _name_at(self, address: int) -> str:
        if function := self.table.function_at(address):
            return function.name
        if variable := self.table.variable_at(address):
            return f"the code in {variable.name}"
        return f"{address:#010x}"

    def _original_of(self, address: int) -> int | None:
        """The one place in a function that has the same bytes as lie around an address."""
        if self._read is None:
            return None
        bodies = {function.start: self.table.code(function) for function in self.table.functions}
        for size in _MATCHED_BYTES:
            for before in range(0, size, _HALFWORD_BYTES):
                copy = self._read(address - before, size)
                starts = [start for start, body in bodies.items() for _ in range(body.count(copy))]
                if len(copy) == size and len(starts) == 1:
                    return starts[0] + bodies[starts[0]].index(copy) + before
        return None


def symbol_table(path: Path | None) -> SymbolTable:
    """The symbols of an ELF file, without its source lines. It is quicker than `Symbols`."""
    from elftools.elf.elffile import ELFFile

    if path is None:
        return SymbolTable()
    with path.open("rb") as file:
        return SymbolTable(ELFFile(file))


def function_starts(path: Path | None) -> dict[str, int]:
    """The address of each function of an ELF file, by name."""
    return {function.name: function.start for function in symbol_table(path).functions}
