"""From an address to the function and source line, and back, by an ELF file's symbols and DWARF.

`table.py` reads the symbol table. Hand-written assembly seldom says which of its symbols are
functions, so `jumps.py` finds out how each is reached. `dwarf.py` reads the debug information, and
`places.py` puts the two together.
"""

from .places import Place, Symbols, function_starts, symbol_table
from .table import PUBLIC_BEGIN, PUBLIC_END, Symbol, SymbolTable

__all__ = [
    "PUBLIC_BEGIN",
    "PUBLIC_END",
    "Place",
    "Symbol",
    "SymbolTable",
    "Symbols",
    "function_starts",
    "symbol_table",
]
