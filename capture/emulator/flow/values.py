"""The values that come from a target's inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

# The bits of a value's `origins`. They are plain numbers, as enums are slow to combine.
KEY = 1
DATA = 2
SEED = 4
TAG = 8
MASK = 16
"""Beside `SEED`, for randomness that went into a value and did not merely choose it."""
ALL_ORIGINS = KEY | DATA | SEED | TAG | MASK


@dataclass(eq=False, slots=True)
class Value:
    """A value that comes from an input.

    Attributes:
        origins: Which of the inputs above it comes from.
        parents: The values that it was made from. An input has none.
        address: The instruction that computed it. None for an input, or for bytes that a load only
            put side by side.
        triggered: Whether the trigger was high when it was made.
        aside: Whether it was made in code that is set aside.
        cycle: The cycles of its request that had passed when it was made.
        by_byte: For bytes that a load put side by side, the value of each. A store parts them
            again, so that copying a structure does not mix its members.
    """

    origins: int
    parents: Sequence["Value"] = ()
    address: int | None = None
    triggered: bool = False
    aside: bool = False
    cycle: int = 0
    by_byte: Sequence["Value | None"] = ()


def origins_of(values: Iterable[Value | None]) -> int:
    """All that any of these comes from."""
    origins = 0
    for value in values:
        if value is not None:
            origins |= value.origins
    return origins


def distinct(values: Iterable[Value | None]) -> list[Value]:
    """Each of the values once."""
    return [value for value in dict.fromkeys(values) if value is not None]


def side_by_side(by_byte: Sequence[Value | None]) -> Value | None:
    """The value of a register that has loaded bytes with these values."""
    if by_byte.count(by_byte[0]) == len(by_byte):
        return by_byte[0]
    parts = distinct(by_byte)
    return Value(
        origins_of(parts),
        parts,
        triggered=all(part.triggered for part in parts),
        aside=all(part.aside for part in parts),
        cycle=max(part.cycle for part in parts),
        by_byte=by_byte,
    )


def ancestry(values: Iterable[Value]) -> set[Value]:
    """These values, and all that they were made from."""
    reached = set(values)
    waiting = list(reached)
    while waiting:
        for parent in waiting.pop().parents:
            if parent not in reached:
                reached.add(parent)
                waiting.append(parent)
    return reached
