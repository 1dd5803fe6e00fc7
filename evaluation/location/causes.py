"""Why a cycle leaks, in words.

Most terms of the power model are the distance between a new value and the one that it replaces, in
a register or on a bus. Such a leak has two culprits, so the instruction that left the earlier value
is named too. docs/simulation.md explains each term.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...capture.emulator.cortex_m import NO_REGISTER, Instruction, register_name
from ...common.arrays import Array
from .code import Code

_LOOK_BACK_CYCLES = 2000
"""How far back the earlier value is sought. This bounds the time that one search takes."""


class Cause(NamedTuple):
    """What leaks, and the address of the instruction that left the earlier value, if any did."""

    text: str
    earlier_address: int | None = None


def cause_of(code: Code, path: Array, cycle: int, term: str) -> Cause:
    """Explain how this term of the power model leaks in this cycle of a path."""
    operation = code.instruction(int(path[cycle])).operation
    # A load or store moves its words in its last cycles. Before them, this index is negative.
    word_index = operation.transfers - _cycles_left(path, cycle)

    def latest(matches: Callable[[Instruction], bool]) -> int | None:
        return _latest_before(code, path, cycle, matches)

    match term:
        case "bus_weight":
            return Cause("weight of the value on the data bus")
        case "bus_distance" if word_index > 0:
            return Cause("data bus, from one word to the next")
        case "bus_distance":
            return Cause("data bus", latest(lambda other: other.transfers > 0))
        case "operand_a":
            return Cause("first operand bus", latest(lambda other: other.operand_a != NO_REGISTER))
        case "operand_b":
            return Cause("second operand bus", latest(lambda other: other.operand_b != NO_REGISTER))
        case "register":
            register = _register_overwritten(operation, word_index)
            last_write = latest(lambda other: register in other.registers_written)
            return Cause(f"{register_name(register)} overwritten", last_write)
    raise AssertionError(f"the power model's term {term} has no wording")


def _cycles_left(path: Array, cycle: int) -> int:
    """The cycles that the instruction of this cycle still takes, this one included."""
    rest = np.append(path[cycle:], 0)  # the 0 ends an instruction that is last in the window
    return int(np.argmax(rest != path[cycle]))


def _latest_before(
    code: Code, path: Array, cycle: int, matches: Callable[[Instruction], bool]
) -> int | None:
    """The address of the last matching instruction before the one of this cycle."""
    start = cycle
    while start > 0 and path[start - 1] == path[cycle]:
        start -= 1
    earlier_addresses = path[max(0, start - _LOOK_BACK_CYCLES) : start].tolist()
    for address in reversed(earlier_addresses):
        if matches(code.instruction(address).operation):
            return address
    return None


def _register_overwritten(operation: Instruction, word_index: int) -> int:
    """The register that a load fills in this cycle, or else the instruction's first result."""
    if operation.is_load and word_index >= 0:
        return operation.moved[word_index]
    written = operation.registers_written
    return written[0] if written else 0
