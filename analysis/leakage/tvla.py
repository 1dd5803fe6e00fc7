"""Test vector leakage assessment (TVLA) of a set."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...ciphers import Cipher
from ...common import memory
from ...common.errors import InputError
from ...traces import Source, TraceSet, as_set
from ...traces.quality import Judgement, Pilot, with_label_checks
from ..checkpoints import checkpoints, geometric
from ..display.result import source_of
from ..preprocessing.steps import held
from ..streaming import stream
from ..values import Value
from . import verdicts
from .bivariate import bivariate_test, coverage_notes
from .chi_squared import chi_squared_test
from .groups import group_sizes, with_groups
from .ttest import TTest, check_order, rules_for
from .tvla_result import GrowthPoint, TvlaResult
from .verdicts import Finding, Rules

_FIRST_CHECKPOINT = 32
_CHECKPOINTS_PER_DOUBLING = 2
_BYTES_PER_POWER = 320
"""For each sample and each power that is summed: a float64 in each of four cells, for the sound
rows and the suspects, and the copies that merging them makes."""

_FurtherTest = Callable[[TraceSet, tuple[int, int], Rules], Finding]


def tvla(
    source: Source,
    *,
    order: int = 1,
    bivariate: bool = False,
    chi_squared: bool = False,
    by: Value | None = None,
    cipher: str | Cipher | None = None,
    steps: int | None = None,
) -> TvlaResult:
    """The leakage test of a set. The public `tvla`, which adds source lines, explains it."""
    traces = with_groups(as_set(source), by, cipher)
    if len(traces) == 0:
        raise InputError(f"{traces.name} has no traces, and the t-test needs two groups of them.")
    result, judgement = _run_t_test(traces, order, steps)
    findings = list(result.orders)
    notes = list(result.notes)
    if bivariate:
        findings.append(_most_telling(bivariate_test, held(traces), judgement))
        notes.extend(coverage_notes(result.traces, traces.samples))
    if chi_squared:
        findings.append(_most_telling(chi_squared_test, traces, judgement))
    return replace(result, orders=findings, notes=notes, source=source_of(traces))


def _run_t_test(traces: TraceSet, order: int, steps: int | None) -> tuple[TvlaResult, Judgement]:
    """Screen and test the set in one pass; or in one for each tile, if the traces are long."""
    if steps is None:
        stops = growth_checkpoints(len(traces))
    else:
        stops = checkpoints(len(traces), steps, 0)
    check_order(order)
    pilot = Pilot.of_set(traces)
    judgement = None
    results = []
    for columns in _tiles(traces.samples, order):
        new_test = functools.partial(TTest._of_columns, order, pilot, columns)
        growth = []
        test = new_test(0)
        for test in stream(traces, new_test, "t-test", stops):
            growth.extend(growth_of(test))
        judgement = judgement or with_label_checks(test._judgement(), traces)
        results.append(replace(test._result_under(judgement), growth=growth))
    assert judgement is not None
    return _side_by_side(results), judgement


def _tiles(samples: int, order: int) -> list[slice]:
    powers = 2 * order + 2
    width = max(1, memory.budget() // (_BYTES_PER_POWER * powers))
    return [slice(start, start + width) for start in range(0, samples, width)]


def _side_by_side(tiles: list[TvlaResult]) -> TvlaResult:
    """One result from those of neighbouring tiles. The most telling tile says what was left out."""
    if len(tiles) == 1:
        return tiles[0]
    by_order = zip(*(tile.orders for tile in tiles), strict=True)
    by_checkpoint = zip(*(tile.growth for tile in tiles), strict=True)
    most_telling = max(tiles, key=lambda tile: max(map(verdicts.severity, tile.orders)))
    return replace(
        most_telling,
        orders=[_joined(findings) for findings in by_order],
        growth=[max(points) for points in by_checkpoint],
    )


def _joined(tiles: Sequence[Finding]) -> Finding:
    starts = np.cumsum([0, *(len(tile.t) for tile in tiles[:-1])]).tolist()
    peak_tile = int(np.argmax([tile.max_t for tile in tiles]))
    leaking = [start + tile.leaking for start, tile in zip(starts, tiles, strict=True)]
    return replace(
        tiles[peak_tile],
        sample=starts[peak_tile] + tiles[peak_tile].sample,
        verdict=verdicts.worst([tile.verdict for tile in tiles]),
        t=np.concatenate([tile.t for tile in tiles]),
        leaking=np.concatenate(leaking),
    )


def _most_telling(test: _FurtherTest, traces: TraceSet, judgement: Judgement) -> Finding:
    """Make a further test on all traces that are not blank, and again without any outliers."""
    views = [judgement.usable(traces, keep_outliers=True)]
    if len(judgement.outlier_rows):
        views.append(judgement.usable(traces))
    by_view = []
    for view in views:
        groups = group_sizes(view)
        if min(groups) >= 2:
            by_view.append([test(view, groups, rules_for(judgement, view.samples, groups))])
    [finding], _ = verdicts.most_telling(by_view)
    return finding


def growth_checkpoints(count: int) -> list[int]:
    """The trace counts at which t is followed by default: a geometric series up to `count`."""
    doublings = np.log2(count / (_FIRST_CHECKPOINT / 2))
    points = max(2, int(_CHECKPOINTS_PER_DOUBLING * doublings))
    return geometric(count, points, _FIRST_CHECKPOINT)


def growth_of(test: TTest) -> list[GrowthPoint]:
    """The point of the growth curve that this accumulator is at; none while a group is empty."""
    point = test._growth_point()
    return [] if point is None else [point]
