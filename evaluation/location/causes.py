"""Why a cycle leaks, in words, and what usually mends it.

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

_Test = Callable[[Instruction], bool]


class Cause(NamedTuple):
    """What leaks, its usual fix, and the instruction that left the earlier value, if any did."""

    text: str
    fix: str
    earlier_address: int | None = None


class _Wording(NamedTuple):
    """`left_earlier_value` picks out the instructions that can be the other culprit."""

    text: str
    fix: str
    left_earlier_value: _Test | None = None


def _drives_a(operation: Instruction) -> bool:
    return operation.operand_a != NO_REGISTER


def _drives_b(operation: Instruction) -> bool:
    return operation.operand_b != NO_REGISTER


def _transfers(operation: Instruction) -> bool:
    return operation.transfers > 0


def _loads(operation: Instruction) -> bool:
    return operation.is_load


def _stores(operation: Instruction) -> bool:
    return _transfers(operation) and not operation.is_load


_MASK_IT = "Mask the value: on its own it depends on the secret."
_FLUSH_OPERANDS = "Put an instruction with two random or public operands between the two."
_DUMMY_ACCESS = "Load or store a random or public word between the two."
_ONE_SHARE_IN_A_WORD = "Keep only one share in a word, and access a dummy word between the two."
_NEVER_TOGETHER = "Never keep both shares, or two values under one mask, in one word."
_OVERWRITE_FIRST = "Overwrite the register with a random or public value first."
_WHOLE_WORD_READ = _Wording(
    "the whole word read here, other bytes included, meets the last word on the memory bus",
    _ONE_SHARE_IN_A_WORD,
    _transfers,
)
_MISREAD = _Wording(
    "this instruction's bits are first read in the format of the one before, and name a register "
    "that holds the other share",
    "Clear each share from its register once it is dead.",
    lambda _: True,
)

_WORDINGS = {
    "operand_a": _Wording("first operand bus", _FLUSH_OPERANDS, _drives_a),
    "operand_b": _Wording("second operand bus", _FLUSH_OPERANDS, _drives_b),
    "result": _Wording(
        "this result meets the last one on the result bus",
        "Compute a random or public result between the two.",
        lambda other: _transfers(other) or other.has_result,
    ),
    "result_weight": _Wording("weight of the result", _MASK_IT),
    "shifter": _Wording(
        "this shifted value meets the last one in the shifter",
        "Shift a random or public value between the two.",
        lambda other: other.shifts,
    ),
    "address": _Wording(
        "this address meets the last one on the address bus",
        "Access a public address between the two. If the address itself is secret, mask the index.",
        _transfers,
    ),
    "bus_distance": _Wording("data bus", _DUMMY_ACCESS, _transfers),
    "bus_weight": _Wording("weight of the value on the data bus", _MASK_IT),
    "loaded": _Wording(
        "the value loaded here meets the last one loaded, which the load bus keeps",
        "Load a random or public value between the two.",
        _loads,
    ),
    "loaded_weight": _Wording("weight of the loaded value", _MASK_IT),
    "word_read": _WHOLE_WORD_READ,
    "word_read_late": _WHOLE_WORD_READ,
    "stored": _Wording(
        "the value stored here meets the last one stored, which the store bus keeps",
        "Store a random or public value between the two.",
        _stores,
    ),
    "store_bus": _Wording("weight of the stored value", _MASK_IT),
    "cell": _Wording(
        "the value stored here overwrites a related one in memory",
        "Store a random or public value there first, or give each share its own place.",
    ),
    "word_written": _Wording(
        "the whole word written here, other bytes included, meets the last word in or out of RAM",
        _ONE_SHARE_IN_A_WORD,
        _transfers,
    ),
    "store_operand": _Wording(
        "a stored value and a second operand meet, as both pass through one port",
        "After the store, run an instruction with two random or public operands.",
        lambda other: _drives_b(other) or _stores(other),
    ),
    "discarded": _Wording(
        "the two instructions behind a taken jump read their operands, though they never run",
        "Put two harmless instructions, such as nop, behind the jump.",
    ),
    "misread_a": _MISREAD,
    "misread_b": _MISREAD,
    "adjacent_bits": _Wording("neighbouring bits of this word interact", _NEVER_TOGETHER),
    "adjacent_bytes": _Wording("the bytes of this word interact", _NEVER_TOGETHER),
}
_REGISTER_TERMS = ("register", "register_late")

BRANCH = Cause("the path taken depends on the data", "Compute both ways, and choose with a mask.")
UNEXPLAINED = Cause(
    "no term of the power model tells the groups apart here, so the chip leaks in another way",
    "Look at this line and the two before it, and separate the shares further.",
)


def cause_of(code: Code, path: Array, cycle: int, term: str) -> Cause:
    """Explain how the word that this term reports in this cycle of a path leaks."""
    operation = code.instruction(int(path[cycle])).operation
    start = _first_cycle(path, cycle)
    # Where the transfers come last, this index is negative in the cycles before them.
    word_index = operation.transfers - _cycles_left(path, cycle)
    if code.addresses_first:
        word_index = min(cycle - start, operation.transfers - 1)

    if term in _REGISTER_TERMS:
        register = _register_overwritten(operation, word_index)
        wording = _Wording(
            f"{register_name(register)} overwritten",
            _OVERWRITE_FIRST,
            lambda other: register in other.registers_written,
        )
    else:
        wording = _WORDINGS[term]

    is_earlier = wording.left_earlier_value
    if is_earlier is None:
        return Cause(wording.text, wording.fix)
    if word_index > 0 and is_earlier in (_transfers, _loads, _stores):
        return Cause(f"{wording.text}, from one word to the next", wording.fix)
    return Cause(wording.text, wording.fix, _latest_before(code, path, start, is_earlier))


def _first_cycle(path: Array, cycle: int) -> int:
    """Where the instruction of this cycle began."""
    while cycle > 0 and path[cycle - 1] == path[cycle]:
        cycle -= 1
    return cycle


def _cycles_left(path: Array, cycle: int) -> int:
    """The cycles that the instruction of this cycle still takes, this one included."""
    rest = np.append(path[cycle:], 0)  # the 0 ends an instruction that is last in the window
    return int(np.argmax(rest != path[cycle]))


def _latest_before(code: Code, path: Array, start: int, matches: _Test) -> int | None:
    """The address of the last matching instruction before the cycle `start`."""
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
