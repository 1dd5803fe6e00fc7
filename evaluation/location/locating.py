"""Naming the source lines behind a leakage test's findings."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from ...analysis.leakage.verdicts import Finding
from ...capture import Campaign
from ...capture.emulator.bench import EmulatorBench
from ...common.arrays import Array
from ...firmware.tools.symbols import Place
from .causes import BRANCH, Cause, cause_of
from .code import Code, source_around
from .replay import Replay, fixed_group_takes_one_path, replay_traces

_MOST_CYCLES = 3000
"""Only the strongest so many cycles are explained. In unprotected code nearly every cycle leaks."""


@dataclass(frozen=True)
class LeakSite:
    """One source line that leaks, described by its strongest sample.

    Attributes:
        function: The function that holds the line.
        file: The name of the source file, or None if the image does not tell.
        line: The line's number.
        instruction: The instruction of the strongest sample, as assembly.
        cause: What leaks there, such as `r0 overwritten` or `data bus`.
        after: If the leak is a transition, the instruction and line that left the earlier value.
        max_t: The largest |t| among the line's samples.
        samples: The line's leaking samples, in rising order.
        source: The source around the line, by line number. Empty if the file is not at hand.
        fix: What usually mends a leak of this cause.
    """

    function: str
    file: str | None
    line: int
    instruction: str
    cause: str
    after: str | None
    max_t: float
    samples: list[int]
    source: dict[int, str]
    fix: str = ""

    @property
    def where(self) -> str:
        """`file:line`, or the function if the file is unknown."""
        return f"{self.file}:{self.line}" if self.file else self.function


def locate(running: Campaign, finding: Finding, timing: Finding | None) -> list[LeakSite]:
    """The lines behind a leak: any branch on a secret, and then the others, the strongest first.

    Args:
        running: The campaign that was tested, with its bench still open.
        finding: The first-order finding.
        timing: The finding on the operation's length, if that tells the groups apart.
    """
    if not running.bench.locates_leaks:
        return []
    if len(finding.leaking) == 0 and timing is None:
        return []
    bench = cast(EmulatorBench, running.bench)
    code = Code(bench)
    samples_per_cycle = running.meta["samples_per_cycle"]
    most_samples = _MOST_CYCLES * samples_per_cycle
    leaking = _strongest_first(finding)
    cycles = np.unique(leaking[:most_samples] // samples_per_cycle)
    replay = replay_traces(bench, cycles)

    sites = []
    if replay.fork is not None and _data_steers_the_path(bench, timing):
        branch_address = int(replay.path[replay.fork - 1])
        peak = max(finding.max_t, timing.max_t) if timing else finding.max_t
        sites.append(_site(code, branch_address, BRANCH, peak, [replay.fork * samples_per_cycle]))
        # After the branch the traces are out of step, so every later sample differs for that alone.
        leaking = leaking[leaking // samples_per_cycle < replay.fork]
        # Weaker samples have moved up in place of those dropped, and need explaining too.
        kept_cycles = np.unique(leaking[:most_samples] // samples_per_cycle)
        if not np.isin(kept_cycles, cycles).all():
            replay = replay_traces(bench, kept_cycles)

    for samples in _by_line(code, replay, leaking[:most_samples], samples_per_cycle):
        strongest = samples[0]
        cycle, term = replay.origin(strongest // samples_per_cycle)
        cause = cause_of(code, replay.path, cycle, term)
        peak = float(abs(finding.t[strongest]))
        sites.append(_site(code, int(replay.path[cycle]), cause, peak, sorted(samples)))
    return sites


def _strongest_first(finding: Finding) -> Array:
    """The leaking samples, by falling |t|."""
    strengths = np.abs(finding.t[finding.leaking])
    return finding.leaking[np.argsort(-strengths, kind="stable")]


def _data_steers_the_path(bench: EmulatorBench, timing: Finding | None) -> bool:
    """Whether a fork between the groups is due to the data, and not to the target's randomness."""
    if timing is not None or not bench.variant.randomised:
        return True
    return fixed_group_takes_one_path(bench)


def _by_line(code: Code, replay: Replay, samples: Array, samples_per_cycle: int) -> list[list[int]]:
    """The samples, grouped by their source line. Both the groups and their members keep order."""
    by_place: dict[Place, list[int]] = {}
    for sample in samples.tolist():
        cycle, _ = replay.origin(sample // samples_per_cycle)
        address = int(replay.path[cycle])
        if address != 0:  # or the operation has already ended
            by_place.setdefault(code.place(address), []).append(sample)
    return list(by_place.values())


def _site(code: Code, address: int, cause: Cause, max_t: float, samples: list[int]) -> LeakSite:
    place = code.place(address)
    after = None
    if cause.earlier_address is not None:
        earlier = code.instruction(cause.earlier_address)
        after = f"{earlier.text} in {code.place(cause.earlier_address)}"
    return LeakSite(
        function=place.function,
        file=place.file.name if place.file else None,
        line=place.line,
        instruction=code.instruction(address).text,
        cause=cause.text,
        after=after,
        max_t=max_t,
        samples=samples,
        source=source_around(place),
        fix=cause.fix,
    )
