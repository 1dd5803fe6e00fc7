"""From a core's leaking samples to its nets, and from those to lines of Verilog."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...analysis.leakage import verdicts
from ...analysis.leakage.verdicts import Estimate, Finding
from ...capture.netlist.bench import NetlistBench
from ...capture.netlist.simulator import MOST_LANES
from ...capture.netlist.stimulus import Stimulus
from ...common import progress
from ...common.arrays import Array
from ...firmware.tools.cores.places import NetPlace, NetPlaces
from ...firmware.tools.symbols import Place
from .code import source_around
from .sites import LeakSite, strongest_first

_MOST_CLOCKS = 12
"""Only the strongest so many are explained. In an unprotected core every clock leaks."""
_TRACES_IN_GROUP = (4 * MOST_LANES, 64 * MOST_LANES)
"""The second is tried if the first shows no net. Each net has far less noise than their sum."""
_ROWS_AT_ONCE = 32 * MOST_LANES
_UNMASKED = (
    "whether it switches depends on the secret",
    "mask this value, and never let one net carry two of its shares in turn.",
)
_GLITCHING = (
    "its glitches, or the time at which it switches, depend on the secret",
    "put a register on each term before the terms meet.",
)


class NetLeak(NamedTuple):
    """A net that leaks in one sample, which lies in this clock."""

    net: int
    clock: int
    sample: int
    t: float


def group_stimulus(bench: NetlistBench, group: int, count: int, frozen: bool = False) -> Stimulus:
    """So many traces of one group of the bench's plan. If `frozen`, all have one seed for masks."""
    plan = replace(bench.plan, given=bench.plan.given | {"group": np.array([group], np.uint8)})
    parts = []
    for done in range(0, count, _ROWS_AT_ONCE):
        inputs = plan.inputs(group * count + done, min(_ROWS_AT_ONCE, count - done))
        if frozen and "masks" in inputs:
            inputs["masks"][:] = 1
        parts.append(bench.simulator.stimulus(inputs))
    return Stimulus([vectors for part in parts for vectors in part.passes], parts[0].words)


def locate_nets(bench: NetlistBench, finding: Finding) -> tuple[list[LeakSite], list[str]]:
    """The lines whose nets part the groups in the leaking samples, and notes on the search.

    A net is named if what feeds it does not leak already. Those that add most come first.
    """
    samples = strongest_first(finding)
    clocks = list(dict.fromkeys((samples // bench.samples_per_cycle).tolist()))[:_MOST_CLOCKS]
    if not clocks:
        return [], []
    for count in _TRACES_IN_GROUP:
        groups = [group_stimulus(bench, group, count) for group in (0, 1)]
        found: list[_Candidate] = []
        with progress.task("Finding the nets", len(clocks), "clocks") as task:
            for clock in clocks:
                found += _leaking_nets(bench, groups, count, clock, finding)
                task.advance()
        if found:
            found.sort(key=lambda candidate: -candidate.effect)
            explanations = {each.leak: _GLITCHING if each.glitches else _UNMASKED for each in found}
            places = NetPlaces(bench.netlist)
            return sites_of_nets(places, list(explanations), explanations.__getitem__), []
    return [], ["No single net leaks clearly, only their sum. Probing may name one."]


class _Candidate(NamedTuple):
    """A leak, what it adds to the difference in power, and whether settled levels hide it."""

    leak: NetLeak
    effect: float
    glitches: bool


def _leaking_nets(
    bench: NetlistBench, groups: list[Stimulus], count: int, clock: int, finding: Finding
) -> Iterator[_Candidate]:
    circuit = bench.simulator.circuit
    differences, is_clear = _compared(
        [bench.simulator.tally(each, clock) for each in groups], count
    )
    settled = [bench.simulator.tally(each, clock, with_delays=False) for each in groups]
    _, is_clear_when_settled = _compared(settled, count)

    is_clear &= circuit.weights[:, None] > 0
    leaks_at_all = is_clear.any(axis=1)
    for gate in circuit.gates:
        if leaks_at_all[gate.a] or leaks_at_all[gate.b] or leaks_at_all[gate.select]:
            is_clear[gate.out] = False
    first_sample = clock * bench.samples_per_cycle
    in_clock = finding.leaking[finding.leaking // bench.samples_per_cycle == clock]
    for net in np.flatnonzero(is_clear.any(axis=1)).tolist():
        # A leak begins here, though what follows the net may carry it into a later sample.
        own = first_sample + np.flatnonzero(is_clear[net])
        effect = float(np.abs(differences[net]).max() * circuit.weights[net])
        for sample in in_clock[in_clock >= own[0]].tolist():
            leak = NetLeak(net, clock, sample, float(abs(finding.t[sample])))
            yield _Candidate(leak, effect, glitches=not is_clear_when_settled[net, 0])


def _compared(tallies: list[Array], count: int) -> tuple[Array, Array]:
    """By how much the groups' mean transitions differ, and whether that is more than chance."""
    fixed, random = (
        Estimate(sums / count, squares / count - (sums / count) ** 2, count)
        for sums, squares in tallies
    )
    t = verdicts.compare(fixed, random).welch
    return fixed.value - random.value, np.abs(t) > verdicts.threshold(t.size, count)


def sites_of_nets(
    places: NetPlaces, leaks: list[NetLeak], explain: Callable[[NetLeak], tuple[str, str]]
) -> list[LeakSite]:
    """These leaks, by their lines. A line's first stands for it; `explain` gives cause and fix."""
    place_of = {net: places.of(net) for net in {leak.net for leak in leaks}}
    by_line: dict[tuple[object, ...], list[NetLeak]] = defaultdict(list)
    for leak in leaks:
        by_line[place_of[leak.net].file, place_of[leak.net].line].append(leak)
    return [_site(place_of, own, *explain(own[0])) for own in by_line.values()]


def _site(place_of: dict[int, NetPlace], leaks: list[NetLeak], cause: str, fix: str) -> LeakSite:
    place = place_of[leaks[0].net]
    return LeakSite(
        function=place.instance,
        file=place.file.name if place.file else None,
        line=place.line,
        instruction=place.driver,
        cause=cause,
        after=None,
        max_t=max(leak.t for leak in leaks),
        samples=sorted({leak.sample for leak in leaks}),
        source=source_around(Place(place.instance, place.file, place.line)),
        fix=fix,
        explanation=cause,
        net=place.name,
        clock=leaks[0].clock,
        nets=list(dict.fromkeys(place_of[leak.net].name for leak in leaks)),
    )
