"""Leakage assessment of a variant, streamed from the bench with no file, over several fixed
values."""

import itertools
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ..analysis import verdicts
from ..analysis.result import RESULT_VERSION, Result, table
from ..analysis.ttest import TTest
from ..analysis.tvla import growth_checkpoints, growth_of
from ..analysis.tvla_result import TvlaResult
from ..analysis.verdicts import INCONCLUSIVE, LEAK, NO_LEAK, Finding
from ..capture import Campaign, Setup, campaign, check_count
from ..common.arrays import Batch
from ..common.errors import InputError
from ..common.files import PathLike
from ..firmware import Variant
from .location import LeakSite, locate

FIXED_VALUES = 4
_ENOUGH = 2000
"""A leak that has shown is followed to this many traces, so that its weaker samples show too."""
_SHOWN_SITES = 8


@dataclass(frozen=True)
class Assessment(Result):
    """`tests` has one result for each fixed value, up to the first that leaks. The verdict is of
    the first order and of timing; higher orders are reported beside it.

    `timing` tests the operation's length. `sites` are the leaking lines, on the emulator.
    """

    plan: str
    varied: str
    tests: list[TvlaResult] = field(repr=False)
    timing: Finding | None = field(repr=False)
    sites: list[LeakSite] = field(repr=False)
    cut: int = 0

    @property
    def worst(self) -> TvlaResult:
        return max(self.tests, key=lambda test: test.orders[0].max_t / test.orders[0].threshold)

    @property
    def verdict(self) -> str:
        found = [test.orders[0].verdict for test in self.tests]
        found += [LEAK] * bool(self.timing) + [INCONCLUSIVE] * bool(self.cut)
        return verdicts.worst(found)

    @property
    def headline(self) -> str:
        first = replace(self.worst, orders=self.worst.orders[:1])
        if self.timing:
            return f"Leak: the cycle count depends on the {self.varied}."
        if self.verdict == INCONCLUSIVE and first.verdict == NO_LEAK:
            return "Inconclusive: the window ends before the operation does. Raise --samples."
        several = f" The same for each of {len(self.tests)} fixed values."
        return first.headline + several * (self.verdict == NO_LEAK and len(self.tests) > 1)

    def to_json(self) -> dict[str, Any]:
        return self.worst.to_json() | {
            "format_version": RESULT_VERSION,
            "verdict": self.verdict,
            "plan": self.plan,
            "fixed_values": len(self.tests),
            "timing_leak": self.timing is not None,
            "sites": [asdict(site) for site in self.sites],
        }

    def sites_table(self, count: int = _SHOWN_SITES) -> str:
        rows = [
            (
                s.where,
                s.function,
                s.instruction,
                s.cause + (f", after {s.after}" if s.after else ""),
                f"{s.max_t:,.1f}",
                len(s.samples),
            )
            for s in self.sites[:count]
        ]
        return table(("line", "function", "instruction", "cause", "|t|", "samples"), rows, left=4)

    def __str__(self) -> str:
        details = str(self.worst).partition("\n")[2]
        lines = [f"Fixed against random {self.varied}. {self.headline}", details]
        return "\n".join(lines + (["", self.sites_table()] if self.sites else []))

    def plot(self, ax: Any = None) -> Any:
        return self.worst.plot(ax)


def assess(
    variant: PathLike | Variant,
    n: int = 10_000,
    *,
    setup: Setup | None = None,
    plan: str = "tvla-key",
    order: int = 1,
    fixed_values: int = FIXED_VALUES,
    seed: int = 0,
    **inputs: Any,
) -> Assessment:
    """Test `n` traces for each of `fixed_values` fixed values, and stop early at a first-order
    leak.

    plan: `tvla-key` varies the key, so whatever leaks depends on it. `tvla` varies the public
        input, which also shows where that leaks harmlessly.
    `inputs` are as for `record`.
    """
    check_count(n)
    if not plan.startswith("tvla") or fixed_values < 1:
        raise InputError(
            "An assessment needs the plan tvla or tvla-key, and at least one fixed value."
        )
    tests, timing, sites, cut, varied = [], None, [], 0, ""
    for number in range(fixed_values):
        own_seed = (seed + number * 0x9E37_79B9_7F4A_7C15) % 2**63
        with campaign(variant, setup, plan=plan, seed=own_seed, **inputs) as running:
            [varied] = running.plan.varied
            test, timing, more_cut = _stream(running, n, order)
            tests, cut = [*tests, test], cut + more_cut
            if timing or test.orders[0].verdict == LEAK:
                sites = locate(running, test.orders[0], timing)
                break
    return Assessment(plan, varied, tests, timing, sites, cut)


def _stream(running: Campaign, count: int, order: int) -> tuple[TvlaResult, Finding | None, int]:
    power, time = TTest(order), TTest(2)
    stops, growth = growth_checkpoints(count), []

    def sink(batch: Batch) -> bool | str:
        first, size = power.count, len(batch["group"])
        edges = [0, *(stop - first for stop in stops if first < stop < first + size), size]
        for start, stop in itertools.pairwise(edges):
            power.update({name: rows[start:stop] for name, rows in batch.items()})
            growth.extend(growth_of(power) if power.count in stops else ())
        if "length" in batch:
            time.update({"traces": batch["length"][:, None], "group": batch["group"]})
        if not growth:
            return False
        _, peak, limit = growth[-1]
        found = peak > limit and power.count >= _ENOUGH and power.result().orders[0].verdict == LEAK
        return found or f"largest |t| {peak:.1f}"

    quality = running.run(0, count, sink)
    result = replace(power.result(), growth=growth, source=running.meta)
    timed = [each for each in (time.result().orders if time.count else []) if each.verdict == LEAK]
    return result, max(timed, key=lambda each: np.abs(each.max_t), default=None), quality.cut
