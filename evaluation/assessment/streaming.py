"""A t-test on traces straight from a bench, which stops at a confirmed leak."""

import itertools
from dataclasses import replace

from ...analysis.leakage.ttest import TTest, t_test_of_variant
from ...analysis.leakage.tvla import growth_checkpoints, growth_of
from ...analysis.leakage.tvla_result import TvlaResult
from ...analysis.leakage.verdicts import LEAK
from ...capture import Campaign, Sink
from ...common.arrays import Batch
from ..controls import Window, within

_FOLLOW_LEAK_TO = 2000
"""A leak that has shown is followed to this many traces, so that its weaker samples show too."""


def streamed_test(
    running: Campaign,
    count: int,
    order: int,
    judged_order: int,
    window: Window | None,
    *sinks: Sink,
) -> TvlaResult:
    """Test orders up to `order` on `count` traces, or until one up to `judged_order` leaks."""
    has_delays = "delays" in running.variant.countermeasures
    shows_clock = running.meta.get("samples_per_cycle") != 1
    test = t_test_of_variant(order, has_delays=has_delays, shows_clock=shows_clock)
    growing = _GrowingTest(count, test, judged_order)
    running.run(0, count, *within(window, growing), *sinks)
    result = replace(growing.test.result(), growth=growing.growth, source=running.meta)
    return result if window is None else window.placed(result)


class _GrowingTest:
    """A sink that feeds a t-test, notes its peak at checkpoints, and stops at a confirmed leak."""

    def __init__(self, count: int, test: TTest, judged_order: int) -> None:
        self.test = test
        self._judged_order = judged_order
        self.growth: list[tuple[int, float, float]] = []
        self._checkpoints = sorted({*growth_checkpoints(count), min(count, _FOLLOW_LEAK_TO)})

    def __call__(self, batch: Batch) -> bool | str:
        """Feed the batch in pieces, so that where the test stops does not depend on its size."""
        first = self.test.count
        size = len(batch["group"])
        cuts = [count - first for count in self._checkpoints if first < count < first + size]
        for start, stop in itertools.pairwise([0, *cuts, size]):
            self.test.update({name: rows[start:stop] for name, rows in batch.items()})
            if self.test.count in self._checkpoints:
                self.growth.extend(growth_of(self.test))
                if self._has_found_a_leak():
                    return True
        if not self.growth:
            return False
        _, peak, _ = self.growth[-1]
        return f"largest |t| {peak:.1f}"

    def _has_found_a_leak(self) -> bool:
        if not self.growth or self.test.count < _FOLLOW_LEAK_TO:
            return False
        _, peak, threshold = self.growth[-1]
        # The growth follows the first order alone, so it cannot rule out a higher one.
        if peak <= threshold and self._judged_order == 1:
            return False
        judged = self.test.result().orders[: self._judged_order]
        return any(finding.verdict == LEAK for finding in judged)
