"""Telling what acts on a decryption's verdict from what compares its tag.

Both come from the key. But whether a tag was right is public, and where it was wrong is not. So an
instruction may pass if it does one thing for every right tag, and one other for every wrong tag.
"""

from collections.abc import Hashable

import numpy as np

from ...capture.emulator.engine import Moment
from ...capture.emulator.flow.decisions import outcome_of
from ...capture.emulator.flow.effects import Effect
from ...capture.emulator.recordings import Keep
from ...common.arrays import Batch
from .inputs import Inputs
from .paths import paths_of
from .target import Target

_KEYS = 4
"""Each with its right tag and a random one. The first also gets tags with one wrong byte."""
_SCATTERED_ROWS = 2048
"""They run at full speed. A condition on one byte is missed once in 3,000 times."""
_EFFORT = 0.2
"""Of looking at a few instructions, beside that of following them all."""

_Outcomes = dict[int, list[Hashable]]
"""For each instruction, what its decision came to each time that it ran."""


def acting_on_the_verdict(target: Target, inputs: Inputs, suspects: dict[int, Effect]) -> set[int]:
    """Those of some instructions, given by address, that tell only whether the tag was right."""
    first = inputs.random()
    right = [first, *(inputs.with_new_keys(first) for _ in range(_KEYS - 1))]
    wrong = [inputs.with_wrong_tags(row) for row in right]
    wrong += [_with_wrong_bit(first, byte) for byte in range(first["tag"].shape[1])]

    accepting = _outcomes(target, right[0], suspects)
    rejecting = _outcomes(target, wrong[0], suspects)
    passing = {address for address in suspects if accepting[address] != rejecting[address]}
    for rows, expected in ((wrong[1:], rejecting), (right[1:], accepting)):
        for row in rows:
            if passing:
                outcomes = _outcomes(target, row, suspects)
                passing = {each for each in passing if outcomes[each] == expected[each]}
    if not passing:
        return passing
    scattered = inputs.scattered(_SCATTERED_ROWS)
    passing = _with_one_course(target, scattered, passing)
    if not passing:
        return passing
    return _with_one_course(target, inputs.with_wrong_tags(scattered), passing)


def _with_one_course(target: Target, rows: Batch, instructions: set[int]) -> set[int]:
    """Those of some instructions that take the same cycles and the same way in all the rows."""
    courses: dict[int, set[bytes]] = {address: set() for address in instructions}
    for path in paths_of(target, rows, Keep()):
        for address, seen in courses.items():
            its_cycles = np.flatnonzero(path[:-1] == address)
            successors = path[its_cycles + 1]
            seen.add(successors.tobytes())
    return {address for address, seen in courses.items() if len(seen) == 1}


def _with_wrong_bit(row: Batch, byte: int) -> Batch:
    """The bit moves on from byte to byte, so that each of the eight has its turn."""
    tag = row["tag"].copy()
    tag[0, byte] ^= np.uint8(1 << byte % 8)
    return row | {"tag": tag}


def _outcomes(target: Target, row: Batch, suspects: dict[int, Effect]) -> _Outcomes:
    outcomes: _Outcomes = {address: [] for address in suspects}

    def observe(moment: Moment) -> None:
        if moment.address in suspects and moment.triggered:
            registers = target.machine.all_registers()
            outcomes[moment.address].append(outcome_of(suspects[moment.address], registers))

    *settings, (_, message) = target.frames(row)
    with target.unchanged():
        for _, frame in settings:
            target.send(frame)
        target.send(message, observe, effort=_EFFORT)
    return outcomes
