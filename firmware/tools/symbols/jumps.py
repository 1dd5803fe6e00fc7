"""How the instructions of some Thumb code are reached: by a call, by a branch, or from above.

The encodings are those of the ARMv7-M Architecture Reference Manual, sections A5.2 and A5.3.
"""

import struct
from collections.abc import Iterator

_FIRST_OF_TWO_HALFWORDS = 0xE800
_PC_READ_AHEAD = 4
_PADDING = (0x0000, 0xBF00, 0x46C0, 0xF3AF_8000)
"""Zeros and the NOPs, with which an assembler fills up to an alignment."""

# Each is a mask, and what an instruction has under it. Of two halfwords, the first is on top.
_CALL = (0xF800_D000, 0xF000_D000)
_LONG_BRANCH = (0xF800_D000, 0xF000_9000)
_LONG_CONDITIONAL_BRANCH = (0xF800_D000, 0xF000_8000)
_BRANCH = (0xFFFF_F800, 0xE000)
_CONDITIONAL_BRANCH = (0xFFFF_F000, 0xD000)
_COMPARE_AND_BRANCH = (0xFFFF_F500, 0xB100)
_IF_THEN = (0xFFFF_FF00, 0xBF00)
_LEAVING = (
    _BRANCH,
    _LONG_BRANCH,
    (0xFFFF_FF87, 0x4700),  # bx
    (0xFFFF_FF87, 0x4687),  # mov pc
    (0xFFFF_FF00, 0xBD00),  # pop {pc}
    (0xFE50_8000, 0xE810_8000),  # ldm {pc}
    (0xFF70_F000, 0xF850_F000),  # ldr pc
)
_FIRST_NON_CONDITION = 14
"""With this or 15 in place of its condition, a conditional branch is another instruction."""


class Jumps:
    """The addresses at which the code that was scanned arrives.

    Attributes:
        called: The targets of `bl`.
        branched_to: Those of the other branches that hold their target, each with its sources.
        fallen_into: The instructions that can run after the one before them.
    """

    def __init__(self) -> None:
        self.called: set[int] = set()
        self.branched_to: dict[int, list[int]] = {}
        self.fallen_into: set[int] = set()

    def scan(self, code: bytes, start: int) -> None:
        """Take in a stretch of instructions with no data among them."""
        goes_on = False
        left_in_block = 0  # of an IT block, in which a return may be skipped
        for address, instruction in _instructions(code, start):
            if goes_on:
                self.fallen_into.add(address)
            if instruction in _PADDING:
                continue
            leaves = any(_is(instruction, pattern) for pattern in _LEAVING)
            goes_on = left_in_block > 0 or not leaves
            left_in_block = _block_length(instruction) or max(left_in_block - 1, 0)
            distance = _distance(instruction)
            if distance is None:
                continue
            target = address + _PC_READ_AHEAD + distance
            if _is(instruction, _CALL):
                self.called.add(target)
            else:
                self.branched_to.setdefault(target, []).append(address)


def _instructions(code: bytes, start: int) -> Iterator[tuple[int, int]]:
    """Each instruction's address and encoding."""
    halfwords = iter(struct.unpack_from(f"<{len(code) // 2}H", code))
    address = start
    for first in halfwords:
        if first < _FIRST_OF_TWO_HALFWORDS:
            yield address, first
            address += 2
        else:
            yield address, first << 16 | next(halfwords, 0)
            address += 4


def _is(instruction: int, pattern: tuple[int, int]) -> bool:
    mask, bits = pattern
    return instruction & mask == bits


def _field(instruction: int, lowest: int, width: int = 1) -> int:
    return instruction >> lowest & (1 << width) - 1


def _signed(number: int, width: int) -> int:
    return number - (number >> width - 1 << width)


def _block_length(instruction: int) -> int:
    """How many instructions an IT governs, which the lowest set bit of its mask says; else 0."""
    mask = _field(instruction, 0, 4)
    if not _is(instruction, _IF_THEN) or mask == 0:
        return 0
    return 5 - (mask & -mask).bit_length()


def _distance(instruction: int) -> int | None:
    """The bytes by which a call or a branch jumps; None for any other instruction."""
    if _is(instruction, _BRANCH):
        return 2 * _signed(_field(instruction, 0, 11), 11)
    if _is(instruction, _CONDITIONAL_BRANCH) and _field(instruction, 8, 4) < _FIRST_NON_CONDITION:
        return 2 * _signed(_field(instruction, 0, 8), 8)
    if _is(instruction, _COMPARE_AND_BRANCH):
        return 2 * (_field(instruction, 9) << 5 | _field(instruction, 3, 5))

    sign = _field(instruction, 26)
    j1 = _field(instruction, 13)
    j2 = _field(instruction, 11)
    low = _field(instruction, 0, 11)
    if _is(instruction, _CALL) or _is(instruction, _LONG_BRANCH):
        top = sign << 2 | (j1 == sign) << 1 | (j2 == sign)
        return 2 * _signed(top << 21 | _field(instruction, 16, 10) << 11 | low, 24)
    has_condition = _field(instruction, 22, 4) < _FIRST_NON_CONDITION
    if _is(instruction, _LONG_CONDITIONAL_BRANCH) and has_condition:
        top = sign << 2 | j2 << 1 | j1
        return 2 * _signed(top << 17 | _field(instruction, 16, 6) << 11 | low, 20)
    return None
