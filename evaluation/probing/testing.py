"""Running the probing test for one fixed value."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from ...analysis.leakage import joint, verdicts
from ...analysis.leakage.verdicts import Finding
from ...capture import Campaign
from ...capture.netlist.bench import NetlistBench
from ...capture.netlist.stimulus import Stimulus
from ...common import VERSION, memory, progress
from ...common.arrays import Array
from ...common.errors import InputError
from ...common.spelling import option
from ...firmware.tools.cores.places import NetPlaces
from ..location.nets import group_stimulus
from ..location.sites import LeakSite
from .naming import ProbeLeak, sites_of_probes, why_too_wide, wide_probe
from .probes import Probes
from .result import ProbingResult

_CLOCKS_AFTER_A_LEAK = 16
"""The test goes on for so many, to find the flaws in a pipeline's other stages too."""
_HELD_BYTES = 128 << 20
"""Of levels, unless two clocks take more. The core is run again for each such stretch."""
_MIB = 1 << 20


def probe(
    running: Campaign,
    count: int,
    window: tuple[int, int] | None,
    *,
    announce: bool = False,
    frozen: bool = False,
) -> tuple[ProbingResult, list[LeakSite]]:
    """Test every probe in every clock of a core, or in a window of clocks; and name any leaks.

    The traces are `count`, rounded up to whole blocks, in two equal groups. With `announce`, it
    first says how much memory it needs. With `frozen`, every trace has the same masks and fresh
    bits. Unlike zeros, those cannot hang a core that waits for a 1.
    """
    bench = running.bench
    if not bench.shows_nets:
        raise InputError(
            f"{option('probing', True)} needs the nets of a Verilog core, on the netlist bench. "
            f"{bench.variant.name} is on the {bench.name} bench."
        )
    bench = cast(NetlistBench, bench)
    count = joint.TRACES_STEP * math.ceil(count / joint.TRACES_STEP)
    # This also holds the core's outputs to its cipher's.
    trial_samples = running.measure(0, joint.TRACES_STEP)["length"].max()
    longest = max(bench.clocks, int(trial_samples) // bench.samples_per_cycle)
    clocks = range(*window) if window else range(longest)
    if clocks.stop > longest:
        raise InputError(
            f"Under probing a window counts clocks, and the core has 0:{longest}. Narrow "
            f"{option('window')}."
        )
    tester = _Tester(bench, count, clocks)
    if announce:
        progress.say(
            f"{len(tester.probes.rows):,} probes with {count:,} traces need about "
            f"{math.ceil(tester.memory_bytes / _MIB):,} MiB."
        )
    with progress.task(f"Probing {bench.variant.name}", len(clocks), "clocks") as task:
        for clock, levels in tester.levels_by_clock(frozen):
            tester.test(clock, levels)
            task.note = f"largest |t| {tester.t.max():.1f}"
            task.advance()
            if tester.leaks and clock >= tester.leaks[0].clock + _CLOCKS_AFTER_A_LEAK:
                break
    places = NetPlaces(bench.netlist)
    return tester.result(places), sites_of_probes(places, tester.probes, tester.leaks)


class _Tester:
    """The probes of one core, and what they have shown so far."""

    def __init__(self, bench: NetlistBench, count: int, clocks: range) -> None:
        self._bench = bench
        self._count = count
        self._clocks = clocks
        self.probes = Probes(bench.simulator.circuit, bench.netlist.wiring)
        self._width_limit = joint.widest_for(count)
        counted = [min(len(rows), self._width_limit) for rows in self.probes.rows]
        statistics = len(clocks) * sum(1 << width for width in counted)
        self._threshold = verdicts.threshold(statistics, count // 2)

        clock_bytes = len(self.probes.sources) * count // 8
        fitting = memory.scaled(_HELD_BYTES) // max(clock_bytes, 1)
        self._held_clocks = int(np.clip(fitting, 2, len(clocks) + 1))
        stimulus_bytes = group_stimulus(bench, 0, joint.TRACES_STEP).passes[0].shape[0] * count // 8
        counting_bytes = joint.counting_bytes(max(counted, default=0))
        self.memory_bytes = self._held_clocks * clock_bytes + stimulus_bytes + counting_bytes
        memory.require_budget(
            self.memory_bytes,
            f"Probing {bench.variant.name} with {count:,} traces",
            f"Lower {option('n')}, or test a part of the module.",
        )

        self._joint = joint.JointTest(self.probes.rows, max(counted, default=0), self._threshold)
        self._widths = np.zeros(len(counted), np.int64)
        self._widest_clocks = np.zeros(len(counted), np.int64)
        self._tested_clocks = 0
        self.t = np.zeros(clocks.stop)
        self.leaks: list[ProbeLeak] = []

    def levels_by_clock(self, frozen: bool) -> Iterator[tuple[int, Array]]:
        """Each clock, with the rows of `Probes`."""
        stimulus = self._stimulus(frozen)
        sources = self.probes.sources
        held = np.empty((self._held_clocks, len(sources), self._count // 8), np.uint8)
        for first in self._clocks[:: len(held) - 1]:
            stretch = range(first, min(first + len(held) - 1, self._clocks.stop))
            self._bench.simulator.watch(stimulus, sources, first - 1, held[: len(stretch) + 1])
            for place, clock in enumerate(stretch):
                yield clock, held[place : place + 2].reshape(-1, held.shape[2])

    def test(self, clock: int, levels: Array) -> None:
        comparison = self._joint.compare(levels)
        self.t[clock] = comparison.t.max(initial=0)
        self._tested_clocks += 1
        self._widest_clocks[comparison.widths > self._widths] = clock
        self._widths = np.maximum(self._widths, comparison.widths)
        for number in np.flatnonzero(comparison.t > self._threshold).tolist():
            rows = None
            if comparison.parity_t[number] > self._threshold:
                rows = self._joint.parity_rows(comparison, number)
            self.leaks.append(ProbeLeak(number, clock, float(comparison.t[number]), rows))

    def result(self, places: NetPlaces) -> ProbingResult:
        widest_first = np.argsort(-self._widths, kind="stable").tolist()
        too_wide = [
            wide_probe(
                places,
                self.probes.nets[number],
                int(self._widest_clocks[number]),
                int(self._widths[number]),
            )
            for number in widest_first
            if self._widths[number] > self._width_limit
        ]
        obstacles = []
        if too_wide and not self.leaks:
            obstacles.append(why_too_wide(too_wide, self._width_limit))
        t = self.t[: self._clocks.start + self._tested_clocks]
        finding = Finding.of(1, t, t > self._threshold, self._threshold, bool(too_wide))
        bench = self._bench
        facts = {
            "bench": bench.name,
            "simulated": True,
            "samples_per_cycle": 1,
            "leakbench": VERSION,
        }
        return ProbingResult(
            orders=[replace(finding, test="probing")],
            fixed=self._count // 2,
            random=self._count // 2,
            notes=list(obstacles),
            obstacles=obstacles,
            source=bench.plan.describe() | bench.netlist.describe() | facts,
            probes=len(self._widths),
            clocks=self._tested_clocks,
            widest=int(self._widths.max(initial=0)),
            width_limit=self._width_limit,
            too_wide=too_wide,
            memory_bytes=self.memory_bytes,
        )

    def _stimulus(self, frozen: bool) -> Stimulus:
        fixed, random = (
            group_stimulus(self._bench, group, self._count // 2, frozen) for group in (0, 1)
        )
        return Stimulus(fixed.passes + random.passes, fixed.words)
