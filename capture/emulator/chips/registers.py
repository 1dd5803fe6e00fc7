"""Tables of registers and peripherals: their names, and what the registers hold at reset."""

from collections.abc import Mapping
from typing import NamedTuple

from ..native import WORD_BYTES


class Register(NamedTuple):
    """A register that is modelled.

    Attributes:
        name: Its name in the chip's manual, such as `RCC_CR`.
        at_reset: Its first value; None if it keeps nothing, and so reads as 0 on silicon too.
    """

    name: str
    at_reset: int | None


class Part(NamedTuple):
    """A peripheral or some fixed data, modelled or not.

    Attributes:
        name: What a message calls it.
        addresses: Where it lies.
    """

    name: str
    addresses: range


def registers(prefix: str, start: int, names: str, **at_reset: int | None) -> dict[int, Register]:
    """Registers that follow each other from `start`, by address.

    Args:
        prefix: What each name begins with, before an underscore.
        start: The address of the first.
        names: The rest of each name, with spaces between. A `-` stands for a word that is left out.
        at_reset: The first values that are not 0.
    """
    table = {}
    for place, name in enumerate(names.split()):
        if name != "-":
            table[start + WORD_BYTES * place] = Register(f"{prefix}_{name}", at_reset.get(name, 0))
    return table


def parts(size: int, starts: Mapping[str, int]) -> list[Part]:
    """Parts that each take `size` bytes."""
    return [Part(name, range(start, start + size)) for name, start in starts.items()]
