"""The samples that a test looks at, where the user has set the others aside."""

import operator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...analysis.leakage.tvla_result import TvlaResult
from ...capture import Sink
from ...common.arrays import Batch
from ...common.errors import InputError
from ...common.spelling import either, option
from ...traces import CUT


class Window(NamedTuple):
    """The samples from `start` up to `stop`."""

    start: int
    stop: int

    @classmethod
    def of(cls, bounds: Any) -> "Window | None":
        """The window that a user gave as a pair, checked; None if there is none."""
        if bounds is None:
            return None
        example = either(python="(0, 8500)", command_line="0:8500")
        wrong = InputError(
            f"{option('window')} is {bounds!r}. Give its first sample and its end, as {example}."
        )
        try:
            window = cls(*map(operator.index, bounds))
        except TypeError:
            raise wrong from None
        if not 0 <= window.start < window.stop:
            raise wrong
        return window

    def __str__(self) -> str:
        return f"{self.start}:{self.stop}"

    def cropped(self, batch: Batch) -> Batch:
        """The batch within the window. It is no fault that the operation goes on beyond that."""
        samples = batch["traces"].shape[1]
        if self.stop > samples:
            raise InputError(f"The window {self} is not within samples 0:{samples}.")
        cropped = batch | {
            "traces": np.ascontiguousarray(batch["traces"][:, self.start : self.stop])
        }
        if "length" in batch:
            cropped["length"] = batch["length"].clip(self.start, self.stop) - np.uint32(self.start)
        if "flags" in batch:
            cropped["flags"] = batch["flags"] & ~np.uint8(CUT)
        return cropped

    def placed(self, test: TvlaResult) -> TvlaResult:
        """A test of cropped traces, with its samples numbered as in the whole trace."""
        orders = [
            replace(
                finding,
                t=np.pad(finding.t, (self.start, 0)),
                sample=finding.sample + self.start,
                leaking=finding.leaking + self.start,
            )
            for finding in test.orders
        ]
        return replace(test, orders=orders)


def within(window: Window | None, *sinks: Sink) -> list[Sink]:
    """The same sinks, each of which sees only the window."""
    if window is None:
        return list(sinks)
    return [partial(_feed_cropped, window, sink) for sink in sinks]


def _feed_cropped(window: Window, sink: Sink, batch: Batch) -> bool | str | None:
    return sink(window.cropped(batch))
