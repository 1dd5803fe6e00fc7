"""Running many inputs at the engine's full speed, and comparing the paths that they take."""

import numpy as np

from ...capture.emulator.recordings import Keep
from ...common.arrays import Array, Batch
from .inputs import row_of
from .target import Target
from .watcher import Way

_CYCLES_AT_ONCE = 8_000_000
"""Of all the rows of one recording. The address of each takes four bytes."""
_MOST_CYCLES = 200_000_000
"""Of one search, which then takes a few seconds."""


def rows_for_new_ways(
    target: Target, rows: Batch, branches: list[int], known: set[Way]
) -> list[Batch]:
    """A few of the rows, which together take these branches every way that is not yet known."""
    whole_request = Keep(ignores_trigger=True)
    usual_cycles = int(target.record(row_of(rows, 0), whole_request).cycles[0])
    count = min(len(rows["key"]), max(_MOST_CYCLES // usual_cycles, 1))
    cycles = target.record(_some(rows, 0, count), whole_request).cycles
    longest = int(cycles.max())
    at_once = max(_CYCLES_AT_ONCE // longest, 1)

    seen = set(known)
    chosen = []
    keep = Keep(cycles=longest, addresses=True, ignores_trigger=True)
    for first in range(0, count, at_once):
        paths = target.record(_some(rows, first, min(first + at_once, count)), keep).addresses
        for number, path in enumerate(paths, first):
            ways = _ways_along(path, branches)
            if not ways <= seen:
                seen |= ways
                chosen.append(row_of(rows, number))
    return chosen


def _some(rows: Batch, first: int, stop: int) -> Batch:
    return {name: values[first:stop] for name, values in rows.items()}


def _ways_along(path: Array, branches: list[int]) -> set[Way]:
    """A path has the address of the instruction in each cycle, and then zeros."""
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
