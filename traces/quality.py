"""What went wrong while capturing, as stored with each trace."""

from dataclasses import asdict, astuple, dataclass

import numpy as np

from ..common.arrays import Batch
from .traceset import TraceSet

CLIPPED, CUT, SHIFTED = 1, 2, 4
"""Bits of the `flags` field: a sample at the ADC's rail; the trigger outlasted the trace; the
trace is unlike the others, as when it starts at the wrong moment."""


@dataclass(frozen=True)
class Quality:
    clipped: int = 0
    cut: int = 0
    shifted: int = 0
    drops: int = 0

    @classmethod
    def of(cls, batch: Batch) -> "Quality":
        none = np.zeros(0, np.uint8)
        flags, drops = batch.get("flags", none), batch.get("drops", none)
        counts = [int(np.count_nonzero(flags & bit)) for bit in (CLIPPED, CUT, SHIFTED)]
        return cls(*counts, drops=int(drops.sum()))

    @classmethod
    def of_set(cls, traces: TraceSet) -> "Quality":
        starts = range(0, len(traces), 1 << 20)
        batches = (traces.read(start, start + (1 << 20), ("flags", "drops")) for start in starts)
        return sum(map(cls.of, batches), cls())

    def __add__(self, other: "Quality") -> "Quality":
        return Quality(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def blinds(self, count: int) -> bool:
        """Whether, in so many traces, finding nothing says nothing."""
        return self.cut > 0 or self.clipped > count / 10

    def brief(self) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in asdict(self).items() if count)

    def warnings(self) -> list[str]:
        texts = {
            "clipped": "traces clip at the ADC's rails, which can hide leakage. Lower the gain by "
            "3 dB.",
            "cut": "traces end before the trigger does, so the rest of the operation was not "
            "seen. Raise --samples.",
            "shifted": "traces look shifted. Try --align or --reject-outliers.",
            "drops": "failed attempts were dropped and repeated.",
        }
        return [f"{count:,} {texts[name]}" for name, count in asdict(self).items() if count]
