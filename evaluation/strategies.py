"""Finding the strongest attack on a variant.

1. Capture some traces, and try every recipe that suits the variant (`recipes.py`). If none recovers
   the key, capture more and try again, up to a limit.
2. Repeat the strongest of them on other selections of the traces, for a confidence band. The
   strongest is the one with the fewest traces to disclosure: the number of traces from which the
   whole key is right and stays right.
3. Where the leakage model allows it, capture a profiling set, whose keys are random and known, and
   try templates too.

The gate also names the counts that it must decide, as `Stakes`. The search then takes more care.
"""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ..analysis.attacks import Attack
from ..analysis.recovery.cpa import cpa
from ..analysis.recovery.cpa_result import CpaResult
from ..analysis.recovery.distinguishers.profiled import prepared_together, profile
from ..capture import (
    Campaign,
    Inputs,
    Setup,
    campaign,
    check_count,
    record_inputs,
    with_same_window,
)
from ..capture.plans import SET_KEY
from ..common.errors import BenchError, InputError
from ..common.files import cache_folder, is_out_of_room, write_failure
from ..firmware import Variant
from ..traces import StoreWriter, TraceSet, judge, load
from .recipes import Recipe, attacks_for, lengths_vary, recipes_for
from .runs import Runs, traces_to_key

SOFTWARE_LIMIT = 10_000
HARDWARE_LIMIT = 50_000
"""The most traces, by default. Cores get more, as their leaks are weaker beside their noise."""
FEWEST_TRACES = 32
"""The lowest limit that is accepted. Fewer traces would leave little to draw a curve from."""
_FIRST_TRY = 1000
"""The traces of the first try. With `_GROWTH`, either default limit takes at most four tries."""
_GROWTH = 5
"""Each try has so many times the traces of the one before. Every try starts the attacks afresh, so
slower growth would repeat more work, and faster growth would capture more traces in vain."""
_MOST_SAMPLES_TO_REPEAT = 1e8
"""A failed attack is repeated only if traces times samples is below this. Each of its repeats takes
the whole set, which is too slow for a larger one."""
_PROFILING_TRACES = 10_000
"""The least size of a profiling set: about 40 traces for each value of a byte."""
_TEMPLATE_MARGIN = 16
"""Templates get so many times the traces that correlation needed. That leaves room for repeats on
disjoint traces, and spares them the rest of a large set."""
_SURVIVAL_MARGIN = 2
"""To judge whether a key survives N traces, the attacks get so many times N. With only N, every
repeat would hold the same traces, and one unlucky run would decide."""


@dataclass(frozen=True)
class Stakes:
    """The trace counts on which a verdict rests. Each is None if nobody asks.

    With either, every repeat goes on until the key falls or the traces are used up. With
    `survives`, slow recipes are tried unless the key has already fallen within that count, and
    every attack that comes near it is repeated.
    """

    survives: int | None = None
    falls_in: int | None = None

    @property
    def counts(self) -> list[int]:
        """Those that are asked about."""
        return [count for count in (self.survives, self.falls_in) if count]

    @property
    def survival_traces(self) -> int:
        """The traces that it takes to judge `survives`, or 0."""
        if not self.survives:
            return 0
        return max(_FIRST_TRY, _SURVIVAL_MARGIN * self.survives)

    @property
    def limit(self) -> int:
        """The traces that it takes to judge both."""
        return max(self.survival_traces, self.falls_in or 0, FEWEST_TRACES)


_NO_STAKES = Stakes()


@dataclass(frozen=True)
class Attempts:
    """The attacks that were tried on a variant.

    Attributes:
        results: All of them, the strongest first.
        unprofiled: The strongest that needs no profiling device.
        obstacles: The faults of the traces that could hide the key, each with its fix.
    """

    results: list[CpaResult]
    unprofiled: CpaResult = field(repr=False)
    obstacles: list[str]

    @property
    def strongest(self) -> CpaResult:
        """The attack that needed the fewest traces, or else the one that got most of the key."""
        return self.results[0]


class _Trial(NamedTuple):
    recipe: Recipe
    result: CpaResult


def default_limit(variant: Variant) -> int:
    """The most traces for an attack or a test, where the user names no number."""
    return HARDWARE_LIMIT if variant.hardware else SOFTWARE_LIMIT


def attack_name(result: CpaResult) -> str:
    """An attack's leakage model, preprocessing and statistic. Keeping the start is left out."""
    preprocessing = result.source.get("preprocessing", ())
    steps = [step for step in preprocessing if not step.startswith("crop 0:")]
    return ", ".join([result.model, *steps, result.method])


def attack_variant(
    variant: Variant,
    limit: int | None,
    setup: Setup | None,
    inputs: Inputs,
    *,
    band: bool = True,
    templates: bool = True,
    stakes: Stakes = _NO_STAKES,
) -> Attempts | None:
    """Try the attacks that suit a variant. Returns None if its cipher has none.

    Args:
        variant: What to attack.
        limit: The most traces to attack, or None for the default. Profiling takes its own.
        setup: The bench and its settings.
        inputs: What to encrypt. Their seed also seeds the repeats.
        band: Whether to repeat the strongest attacks, for a confidence band.
        templates: Whether to capture a profiling set and try templates, where they apply.
        stakes: The counts that the attacks must decide.
    """
    limit = _checked_limit(variant, limit)
    with _scratch_store(variant) as path:
        with campaign(variant, setup, inputs) as open_campaign:
            attacks = attacks_for(variant, open_campaign.plan.cipher)
            # No public input meets the key while it is set.
            if not attacks or inputs.operation == SET_KEY:
                return None
            traces, trials = _capture_until_broken(open_campaign, attacks, limit, path, stakes)

        if band:
            trials = _with_repeats(trials, traces, stakes, inputs.seed)
        results = [trial.result for trial in trials]
        unprofiled = results[0]

        template_recipes = [trial.recipe for trial in trials if trial.recipe.suits_templates]
        if templates and template_recipes:
            recipe = template_recipes[0]  # the strongest under correlation
            profiling = _record_profiling_set(variant, setup, inputs, traces, path)
            needed = unprofiled.traces_to_disclosure or len(traces)
            attacked = traces[: max(_TEMPLATE_MARGIN * needed, stakes.survival_traces)]
            results.append(
                _try_templates(recipe, profiling, attacked, stakes, band=band, seed=inputs.seed)
            )

        return Attempts(
            results=sorted(results, key=_strongest_first),
            unprofiled=unprofiled,
            obstacles=_obstacles_in(traces),
        )


def _obstacles_in(traces: TraceSet) -> list[str]:
    """Traces whose lengths vary are also attacked aligned, so being out of step is no obstacle."""
    judgement = judge(traces)
    if lengths_vary(traces):
        judgement = judgement.expecting_delays()
    return judgement.obstacles


def _checked_limit(variant: Variant, limit: int | None) -> int:
    if limit is None:
        return default_limit(variant)
    check_count(limit)
    if limit < FEWEST_TRACES:
        raise InputError(
            f"{limit} traces are too few for an evaluation. Ask for at least {FEWEST_TRACES}."
        )
    return limit


@contextmanager
def _scratch_store(variant: Variant) -> Iterator[Path]:
    """A path in a folder that is deleted after the block. Results carry the file's name."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        try:
            yield Path(folder) / variant.name.replace("/", "_")
        except BenchError as error:
            # The writer's message is for a capture, which keeps its rows and can be resumed.
            cause = error.__cause__
            if isinstance(cause, OSError) and is_out_of_room(cause):
                where = f"scratch traces in {cache_folder()}"
                raise write_failure(where, cause, state="None were kept") from None
            raise


def _capture_until_broken(
    open_campaign: Campaign, attacks: list[Attack], limit: int, path: Path, stakes: Stakes
) -> tuple[TraceSet, list[_Trial]]:
    """Capture and attack in turns. Returns the traces and the last trials, the strongest first."""
    with StoreWriter(path, limit, open_campaign.meta) as store:
        while True:
            wanted = max(_FIRST_TRY, stakes.survival_traces, _GROWTH * store.committed)
            open_campaign.run(store.committed, min(limit, wanted), store.append)
            traces = load(path).replace(meta={"format": "captured for this evaluation"})
            at_limit = store.committed >= limit
            trials = _try_recipes(open_campaign.variant, attacks, traces, at_limit, stakes)
            if at_limit or _key_recovered(trials):
                return traces, trials


def _try_recipes(
    variant: Variant, attacks: list[Attack], traces: TraceSet, at_limit: bool, stakes: Stakes
) -> list[_Trial]:
    """Run each recipe once, without repeats. The strongest comes first."""
    trials: list[_Trial] = []

    def last_resort() -> bool:
        if not _key_recovered(trials):
            return at_limit
        # No more traces will come. A slow recipe might still be the one that breaks `survives`.
        if not stakes.survives:
            return False
        return not any(_fell_within(trial.result, stakes.survives) for trial in trials)

    everywhere = bool(stakes.survives)
    for recipe in recipes_for(variant, attacks, traces, last_resort, everywhere=everywhere):
        result = recipe.run(traces, experiments=0, decide_at=stakes.counts)
        trials.append(_Trial(recipe, result))
        if recipe.order == 2 and stakes.survives and last_resort():
            trials.extend(_successes_on_fewer(recipe, traces, stakes.survives))
    return sorted(trials, key=lambda trial: _strongest_first(trial.result))


def _successes_on_fewer(recipe: Recipe, traces: TraceSet, claim: int) -> Iterator[_Trial]:
    """A second-order recipe on at most `claim` traces, if it gets the key from them.

    Its search stops at the first pairs of samples that give the key, and covers more pairs the
    fewer traces it has. So its curve on many traces can overstate what it needs several times over.
    """
    for count in sorted({min(_FIRST_TRY, claim), claim}):
        on_fewer = recipe.on_first(count)
        result = on_fewer.run(traces, experiments=0)
        if traces_to_key(result):
            yield _Trial(on_fewer, result)
            return


def _key_recovered(trials: list[_Trial]) -> bool:
    return any(trial.result.traces_to_disclosure for trial in trials)


def _fell_within(result: CpaResult, count: int) -> bool:
    return (result.traces_to_disclosure or math.inf) <= count


def _with_repeats(
    trials: list[_Trial], traces: TraceSet, stakes: Stakes, seed: int
) -> list[_Trial]:
    """The trials, with a band for the strongest, and for any other that may break `survives`."""
    claim = stakes.survives or 0
    broken = False
    repeated = []
    for rank, (recipe, result) in enumerate(trials):
        comes_near = _fell_within(result, _SURVIVAL_MARGIN * claim)
        matters = rank == 0 or (comes_near and not broken)
        if matters and _worth_repeating(result, traces, stakes):
            result = recipe.run(traces, seed=seed, decide_at=stakes.counts)
            broken = Runs.of(result).mostly_falls_within(claim)
        repeated.append(_Trial(recipe, result))
    return repeated


def _strongest_first(result: CpaResult) -> tuple[float, float]:
    """Sorts attacks by their traces to disclosure, and then by how much of the key they got."""
    share_of_key = 0.0
    if result.curve:
        last = result.curve[-1]
        # Right bits only break a tie in right bytes: no key has 1000 bits.
        share_of_key = (last.key_bytes + last.key_bits / 1000) / result.key_length
    return traces_to_key(result) or math.inf, -share_of_key


def _worth_repeating(result: CpaResult, traces: TraceSet, stakes: Stakes) -> bool:
    if result.traces_to_disclosure:
        return True
    if stakes.counts:  # each repeat would end on the same traces, and so add nothing to a verdict
        return False
    return traces.samples * len(traces) < _MOST_SAMPLES_TO_REPEAT


def _record_profiling_set(
    variant: Variant, setup: Setup | None, inputs: Inputs, attacked: TraceSet, attacked_path: Path
) -> TraceSet:
    """Traces under random keys, which match the attacked ones sample by sample."""
    other_seed = (inputs.seed + 1) % 2**63  # so that the two sets share no inputs and no noise
    return record_inputs(
        variant,
        count=max(_PROFILING_TRACES, len(attacked)),
        path=attacked_path.with_suffix(".profiling"),
        setup=with_same_window(variant, setup or Setup(), attacked),
        inputs=replace(inputs, plan="profile", seed=other_seed),
    )


def _try_templates(
    recipe: Recipe,
    profiling: TraceSet,
    attacked: TraceSet,
    stakes: Stakes,
    *,
    band: bool,
    seed: int,
) -> CpaResult:
    """A template attack with the recipe's model and preparation. Only a success is repeated."""
    attacked, profiling = prepared_together(recipe.prepare, attacked, profiling)
    # A core is too noisy for a template of each of 256 values, so it gets one for each weight.
    labels = "weight" if recipe.attack.hardware else "value"
    templates = profile(profiling, cipher=recipe.attack.cipher, model=recipe.attack, labels=labels)
    result = cpa(attacked, method=templates, experiments=0, decide_at=stakes.counts)
    if band and result.traces_to_disclosure:
        return cpa(attacked, method=templates, seed=seed, decide_at=stakes.counts)
    return result
