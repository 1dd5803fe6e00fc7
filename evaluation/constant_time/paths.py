"""Running many inputs at the engine's full speed, and comparing the paths that they take."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...capture.emulator.native import terms
from ...capture.emulator.recordings import Keep
from ...common.arrays import Array, Batch
from .inputs import part_of, row_of
from .target import Target
from .watcher import Way

_CYCLES_AT_ONCE = 8_000_000
"""Of all the rows of one recording. The address of each takes four bytes."""
_MOST_CYCLES = 200_000_000
"""Of one search, which then takes a few seconds."""
_COST_OF_WORDS = 32
"""A cycle whose words are kept takes about so many times the memory and the time."""


def rows_for_new_ways(
    target: Target, rows: Batch, branches: list[int], known: set[Way]
) -> list[Batch]:
    """A few of the rows, which together take these branches every way that is not yet known."""
    seen = set(known)
    chosen = []
    for number, path in enumerate(paths_of(target, rows, Keep(ignores_trigger=True))):
        ways = _ways_along(path, branches)
        if not ways <= seen:
            seen |= ways
            chosen.append(row_of(rows, number))
    return chosen


def paths_of(target: Target, rows: Batch, keep: Keep) -> Iterator[Array]:
    """For as many of the rows as time allows: the instruction in each cycle, and then zeros."""
    longest, parts = _in_parts(target, rows, keep)
    with_addresses = replace(keep, cycles=longest + 1, addresses=True)
    for part in parts:
        yield from target.record(part_of(rows, part), with_addresses).addresses


def row_with_other_addresses(target: Target, rows: Batch, twins: Batch) -> Batch | None:
    """The first row that puts other addresses on the bus than its twin, which has another key."""
    longest, parts = _in_parts(target, rows, Keep(), cost=_COST_OF_WORDS)
    keep = Keep(cycles=longest, words_at=np.arange(longest))
    term = terms().index("address")
    for part in parts:
        addresses = target.record(part_of(rows, part), keep).words[:, :, term]
        those_of_twins = target.record(part_of(twins, part), keep).words[:, :, term]
        differing = np.flatnonzero((addresses != those_of_twins).any(axis=1))
        if len(differing):
            return row_of(rows, part.start + int(differing[0]))
    return None


def _in_parts(target: Target, rows: Batch, keep: Keep, cost: int = 1) -> tuple[int, list[slice]]:
    """The cycles of the longest row, and the rows that time allows, in parts that fit in memory."""
    usual_cycles = _most_cycles(target, row_of(rows, 0), keep)
    affordable = max(_MOST_CYCLES // (cost * usual_cycles), 1)
    count = min(len(rows["key"]), affordable)
    longest = _most_cycles(target, part_of(rows, slice(count)), keep)
    at_once = max(_CYCLES_AT_ONCE // (cost * longest), 1)
    parts = [slice(first, min(first + at_once, count)) for first in range(0, count, at_once)]
    return longest, parts


def _most_cycles(target: Target, rows: Batch, keep: Keep) -> int:
    """At least 1, even if all the code is set aside."""
    cycles = target.record(rows, keep).cycles
    return max(int(cycles.max()), 1)


def _ways_along(path: Array, branches: list[int]) -> set[Way]:
    last_cycles = np.flatnonzero(np.isin(path[:-1], branches) & (path[1:] != path[:-1]))
    pairs = zip(path[last_cycles].tolist(), path[last_cycles + 1].tolist(), strict=True)
    return {Way(branch, successor) for branch, successor in set(pairs) if successor}


def where_cycles_differ(target: Target, rows: Batch) -> int | None:
    """The instruction at which two rows part, if they take different times under the trigger.

    Each row starts from the same state, so that even the target's own randomness is the same.
    """
    singles = [row_of(rows, number) for number in range(len(rows["key"]))]
    cycles = [int(target.record(row, Keep()).cycles[0]) for row in singles]
    if min(cycles) == max(cycles):
        return None
    keep = Keep(cycles=max(cycles), addresses=True)
    [quickest] = target.record(singles[cycles.index(min(cycles))], keep).addresses
    [slowest] = target.record(singles[cycles.index(max(cycles))], keep).addresses
    first_difference = int(np.argmax(quickest != slowest))
    return int(slowest[max(first_difference - 1, 0)])
