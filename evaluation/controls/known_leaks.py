"""Looking for a leak that must be there, on the bench and in the window of a clean test.

Each search doubles its traces until the leak shows, and never takes more than the test had. It
returns what it saw, or None.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from ...analysis.leakage.ttest import TTest
from ...analysis.leakage.tvla import tvla
from ...analysis.leakage.verdicts import LEAK, Finding
from ...capture import campaign
from ...common import progress
from ...common.arrays import Array, Batch
from ...traces import TraceSet
from .clean_test import CleanTest
from .samples import within

if TYPE_CHECKING:
    from ...capture.emulator.bench import EmulatorBench

_FIRST_LOOK = 64
"""On a quiet bench, unmasked code shows in so many traces."""
_MARGIN = 1.5
"""How far past the threshold a control's t must go. Without a margin, a leak at the edge of what
the bench can see would slip under the threshold in the test, and over it in the control."""
_PAIRED_SAMPLES = 512
"""Pairs are sought among so many samples, those that vary most, as masked values do."""
_PAIRED_TRACES = 1 << 15
"""The most traces that are held for pairs: 32 MB of 16-bit samples."""


@dataclass(frozen=True)
class Sighting:
    """A leak that a control saw."""

    max_t: float
    traces: int

    def __str__(self) -> str:
        return f"|t| reaches {self.max_t:,.1f} in {self.traces:,} traces"


def first_order_leak(test: CleanTest) -> Sighting | None:
    """A first-order leak in the power. A leak in the timing would show on a dead probe too."""
    t_test = TTest()
    with (
        campaign(test.bench.variant, test.setup, test.inputs) as running,
        progress.task("Control: a first-order leak", test.count) as task,
    ):
        for first, stop in _doubling_spans(test.count):
            sinks = within(test.window, t_test)
            running.run(first, stop, *sinks, lambda batch: task.advance(len(batch["traces"])))
            if sighting := _sighting_of(t_test):
                return sighting
    return None


def key_loading_leak(test: CleanTest) -> Sighting | None:
    """A leak of the key while it is set, on a bench that `measures_key_loading`."""
    t_test = TTest()
    inputs = replace(test.inputs, plan="tvla-key")
    with (
        campaign(test.bench.variant, test.setup, inputs) as running,
        progress.task("Control: the key being loaded", test.count) as task,
    ):
        bench = cast("EmulatorBench", running.bench)
        for start, stop in _doubling_spans(test.count):
            for first in range(start, stop, bench.batch_size):
                rows = running.plan.inputs(first, min(bench.batch_size, stop - first))
                traces = bench.measure_key_loading(first, rows)
                t_test.update({"traces": traces, "group": rows["group"]})
                task.advance(len(traces))
            if sighting := _sighting_of(t_test):
                return sighting
    return None


def second_order_leak(test: CleanTest) -> Sighting | None:
    """A leak in the variance of any sample, or in the product of two of those that vary most."""
    t_test = TTest(order=2)
    pairs = _Pairs()
    with (
        campaign(test.bench.variant, test.setup, test.inputs) as running,
        progress.task("Control: a second-order leak", test.count) as task,
    ):
        for first, stop in _doubling_spans(test.count):
            sinks = within(test.window, t_test, pairs)
            running.run(first, stop, *sinks, lambda batch: task.advance(len(batch["traces"])))
            sighting = _sighting_of(t_test)
            if sighting is None and first < _PAIRED_TRACES and min(t_test.groups) >= 2:
                sighting = pairs.sighting()
            if sighting:
                return sighting
    return None


def _doubling_spans(count: int) -> Iterator[tuple[int, int]]:
    first = 0
    while first < count:
        stop = min(max(2 * first, _FIRST_LOOK), count)
        yield first, stop
        first = stop


def _sighting_of(t_test: TTest) -> Sighting | None:
    """What the highest order of a t-test shows so far."""
    if min(t_test.groups) < 2:
        return None
    return _if_clear(t_test.result().orders[-1], t_test.count)


def _if_clear(finding: Finding, traces: int) -> Sighting | None:
    if finding.verdict == LEAK and finding.max_t >= _MARGIN * finding.threshold:
        return Sighting(finding.max_t, traces)
    return None


class _Pairs:
    """A sink that keeps the samples that vary most, to test their pairs."""

    def __init__(self) -> None:
        self._samples: Array | None = None
        self._traces: list[Array] = []
        self._groups: list[Array] = []
        self._count = 0

    def __call__(self, batch: Batch) -> None:
        if self._count >= _PAIRED_TRACES:
            return
        traces = batch["traces"]
        if self._samples is None:
            by_variance = np.argsort(traces.var(axis=0), kind="stable")
            self._samples = np.sort(by_variance[-_PAIRED_SAMPLES:])
        self._traces.append(traces[:, self._samples])
        self._groups.append(batch["group"])
        self._count += len(traces)

    def sighting(self) -> Sighting | None:
        kept = TraceSet(np.vstack(self._traces), group=np.concatenate(self._groups))
        return _if_clear(tvla(kept, bivariate=True).orders[-1], self._count)
