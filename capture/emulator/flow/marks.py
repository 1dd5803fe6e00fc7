"""Code that is set aside: from names of functions and markers in the source to the engine's marks.

lanes/api.h says what each kind of mark makes the engine leave out.
"""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

from ....common.errors import InputError
from ....firmware import Image
from ....firmware.tools.symbols import PUBLIC_BEGIN, Place, Symbol, Symbols, symbol_table
from ..engine import MarkedCode
from ..native import Mark

_COLD_PART = ".cold"
"""In the name of a function's rarely run part, which is branched to and not called."""
_NEAR_MATCHES = 3


@dataclass(frozen=True)
class SetAside:
    """The code of one image whose cycles are left out.

    Attributes:
        marks: For `Machine(marks=...)`.
        names: A phrase for each piece, such as "the function finish".
    """

    marks: list[MarkedCode]
    names: list[str]


def set_aside(image: Image, functions: Sequence[str]) -> SetAside:
    """The named functions, with all that they call, and the code between markers in the source.

    A function is covered in every copy that the compiler made of it. The name of a local label in
    assembly stands for the code from there up to the next label.

    Raises:
        InputError: The image has no such function, or a marker has no partner.
    """
    # Most images have nothing to set aside, and debug information is slow to read.
    if not functions and not symbol_table(image.elf).markers:
        return SetAside([], [])
    symbols = Symbols(image.elf)
    pieces = [_named(image, symbols, name) for name in dict.fromkeys(functions)]
    pieces.append(_marked(symbols))
    return SetAside(
        marks=sorted({mark for piece in pieces for mark in piece.marks}),
        names=[name for piece in pieces for name in piece.names],
    )


def _named(image: Image, symbols: Symbols, name: str) -> SetAside:
    marks = [
        _mark_of_function(function)
        for function in symbols.table.functions
        if name in (function.name, _source_name(function.name))
    ]
    marks += [MarkedCode(code.start, code.stop, Mark.INLINED) for code in _copies(symbols, name)]
    names = [f"the function {name}"] if marks else []
    for label in symbols.table.labels:
        if label.name == name:
            marks.append(MarkedCode(label.start, label.stop, Mark.INLINED))
            names.append(
                f"the code from the label {name} to the next, in {_within(symbols, label)}"
            )
    if not marks:
        raise _unknown(image, symbols, name)
    return SetAside(marks, names)


def _source_name(symbol_name: str) -> str:
    """The function of which a symbol such as `finish.constprop.0` is a clone."""
    return symbol_name.partition(".")[0]


def _within(symbols: Symbols, label: Symbol) -> str:
    return _source_name(symbols.place(label.start).function)


def _mark_of_function(function: Symbol) -> MarkedCode:
    if _COLD_PART in function.name:
        return MarkedCode(function.start, function.stop, Mark.INLINED)
    return _mark_at(function.start, Mark.ENTRY)


def _mark_at(address: int, kind: Mark) -> MarkedCode:
    return MarkedCode(address, address + 1, kind)


def _copies(symbols: Symbols, name: str) -> list[range]:
    """A function's inlined copies. DWARF also lists those in code that the linker dropped."""
    copies = symbols.debug_info.inlined.get(name, [])
    return [code for code in copies if code and symbols.table.function_at(code.start)]


def _unknown(image: Image, symbols: Symbols, name: str) -> InputError:
    table = symbols.table
    if not table.functions:
        return InputError(
            f"{image.variant.name} has no symbols, so {name!r} cannot be found and set aside. "
            "Give the ELF file, and do not strip it."
        )
    known = {_source_name(symbol.name) for symbol in table.functions + table.labels}
    known |= {inlined for inlined in symbols.debug_info.inlined if _copies(symbols, inlined)}
    nearest = difflib.get_close_matches(name, sorted(known), n=_NEAR_MATCHES)
    hint = f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
    return InputError(
        f"{image.variant.name} has no function or label {name!r} to set aside.{hint} The compiler "
        "may have removed it, or merged it into its caller: give it __attribute__((noinline)), or "
        "put its lines between LB_PUBLIC_BEGIN() and LB_PUBLIC_END()."
    )


def _marked(symbols: Symbols) -> SetAside:
    """The code between the markers. A compiler may copy either, so their numbers may differ."""
    marks = []
    places: dict[Mark, list[Place]] = {Mark.BEGIN: [], Mark.END: []}
    for marker in symbols.table.markers:
        kind = Mark.BEGIN if marker.name.startswith(PUBLIC_BEGIN) else Mark.END
        marks.append(_mark_at(marker.start, kind))
        places[kind].append(symbols.place(marker.start))
    _require_partners(places[Mark.BEGIN], places[Mark.END], "LB_PUBLIC_BEGIN", "LB_PUBLIC_END")
    _require_partners(places[Mark.END], places[Mark.BEGIN], "LB_PUBLIC_END", "LB_PUBLIC_BEGIN")
    return SetAside(marks, list(dict.fromkeys(map(_marked_lines, places[Mark.BEGIN]))))


def _require_partners(places: list[Place], partners: list[Place], macro: str, partner: str) -> None:
    with_partner = {_source_name(place.function) for place in partners}
    for place in places:
        if _source_name(place.function) not in with_partner:
            raise InputError(
                f"The {macro} in {place} has no {partner} in that function. Put one on every path "
                "through it; in assembly, a label before an instruction of the function."
            )


def _marked_lines(begin: Place) -> str:
    if begin.file is None:
        return f"the marked code in {begin.function}"
    return f"the marked lines from {begin.file.name}:{begin.line}"
