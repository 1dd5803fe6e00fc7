"""What went wrong while capturing, as stored with each trace."""

from dataclasses import asdict, dataclass

import numpy as np

from ..common.arrays import Batch
from .traceset import TraceSet

CLIPPED, CUT = 1, 2
"""Bits of the `flags` field: a sample at the ADC's rail; the trigger outlasted the trace."""


@dataclass(frozen=True)
class Quality:
    clipped: int = 0
    cut: int = 0
    drops: int = 0

    @classmethod
    def of(cls, batch: Batch) -> "Quality":
        none = np.zeros(0, np.uint8)
        flags, drops = batch.get("flags", none), batch.get("drops", none)
        clipped, cut = (int(np.count_nonzero(flags & bit)) for bit in (CLIPPED, CUT))
        return cls(clipped, cut, int(drops.sum()))

    @classmethod
    def of_set(cls, traces: TraceSet) -> "Quality":
        starts = range(0, len(traces), 1 << 20)
        batches = (traces.read(start, start + (1 << 20), ("flags", "drops")) for start in starts)
        return sum(map(cls.of, batches), cls())

    def __add__(self, other: "Quality") -> "Quality":
        return Quality(self.clipped + other.clipped, self.cut + other.cut, self.drops + other.drops)

    def brief(self) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in asdict(self).items() if count)

    def warnings(self) -> list[str]:
        texts = {
            "clipped": "traces clip at the ADC's rails, which can hide leakage. Lower the gain by "
            "3 dB (on a simulated bench, the noise).",
            "cut": "traces end before the trigger does, so the rest of the operation was not "
            "seen. Raise --samples.",
            "drops": "failed attempts were dropped and repeated.",
        }
        return [f"{count:,} {texts[name]}" for name, count in asdict(self).items() if count]
