"""Finding the strongest attack on a variant. The cheap attacks go first.

1. Capture some traces, and try every cheap recipe that suits the variant (`recipes.py`). If none
   recovers the key, capture more and try again, up to a limit.
2. Where the leakage model allows it, capture a profiling set, whose keys are random and known, and
   try templates.
3. If asked to, try the attack from code.
4. While the key still stands, try the slow recipes.
5. Repeat the strongest attacks on other selections of the traces, for a confidence band. The
   strongest is the one with the fewest traces to disclosure: the number of traces from which the
   whole key is right and stays right.

The gate also names the counts that it must decide, as `Stakes`. The search then takes more care.
"""

import functools
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..analysis.attacks import Shortlist
from ..capture import (
    Campaign,
    Inputs,
    Setup,
    campaign,
    check_count,
    record_inputs,
    with_same_window,
)
from ..capture.benches import takes_setting
from ..capture.plans import SET_KEY
from ..common import progress
from ..common.errors import BenchError, InputError, LeakbenchError
from ..common.files import cache_folder, is_out_of_room, scratch_folder, write_failure
from ..firmware import Variant
from ..traces import StoreWriter, TraceSet, judge, load
from .attempts import (
    FEWEST_TRACES,
    FIRST_TRY,
    SURVIVAL_MARGIN,
    AttackLog,
    Attempts,
    Stakes,
    strongest_first,
)
from .recipes import Recipe, attacks_for, cheap_recipes, lengths_vary, slow_recipes
from .runs import Runs
from .trials import Trial, Tries

SOFTWARE_LIMIT = 10_000
HARDWARE_LIMIT = 50_000
"""The most traces, by default. Cores get more, as their leaks are weaker beside their noise."""
_NOT_IN_FILE_NAMES = re.compile(r'[/\\:*?"<>|]')
"""Linux forbids the first, and Windows all of them."""
_GROWTH = 5
"""Each try has so many times the traces of the one before. Every try starts the attacks afresh, so
slower growth would repeat more work, and faster growth would capture more traces in vain."""
_MOST_SAMPLES_TO_REPEAT = 1e8
"""A failed attack is repeated only if traces times samples is below this. Each of its repeats takes
the whole set, which is too slow for a larger one."""
_PROFILING_TRACES = 10_000
"""The least size of a profiling set: about 40 traces for each value of a byte."""
_CALIBRATION_TRACES = 500
"""Enough to find the cycles of a noisy chip, such as the SAM4S."""
_NO_STAKES = Stakes()


def default_limit(variant: Variant) -> int:
    """The most traces for an attack or a test, where the user names no number."""
    return HARDWARE_LIMIT if variant.hardware else SOFTWARE_LIMIT


def attack_variant(
    variant: Variant,
    limit: int | None,
    setup: Setup | None,
    inputs: Inputs,
    *,
    band: bool = True,
    templates: bool = True,
    from_code: bool = False,
    stakes: Stakes = _NO_STAKES,
    log: AttackLog | None = None,
) -> Attempts | None:
    """Try the attacks that suit a variant. Returns None if none does.

    Args:
        variant: What to attack.
        limit: The most traces to attack, or None for the default. Profiling takes its own.
        setup: The bench and its settings.
        inputs: What to encrypt. Their seed also seeds the repeats.
        band: Whether to repeat the strongest attacks, for a confidence band.
        templates: Whether to capture a profiling set and try templates, where they apply.
        from_code: Whether to try the attack from code.
        stakes: The counts that the attacks must decide.
        log: Gets each result as it comes.
    """
    limit = _checked_limit(variant, limit)
    log = log or AttackLog(variant.name)
    with _scratch_store(variant) as path:
        with campaign(variant, setup, inputs) as open_campaign:
            plan = open_campaign.plan
            attacks = attacks_for(variant, plan.cipher, inputs.operation)
            has_key_and_input = plan.widths["key"] > 0 and plan.widths[plan.public_input] > 0
            from_code = from_code and has_key_and_input
            # No public input meets the key while it is set.
            if not (attacks.quick or from_code) or inputs.operation == SET_KEY:
                return None
            search = _capture_until_broken(open_campaign, attacks, limit, path, stakes, log)

        attacked = search.tries.traces

        @functools.cache
        def profiling_set() -> TraceSet:
            count = max(_PROFILING_TRACES, len(attacked))
            return _with_known_keys(variant, setup, inputs, attacked, count, path)

        if templates:
            search.try_templates(profiling_set)
        if from_code:
            search.try_code(_with_fitting_model(variant, setup or Setup(), inputs, attacked))
        search.try_slow_recipes()
        if templates:  # one of those may have a better preparation for them
            search.try_templates(profiling_set)
        if band:
            search.repeat(inputs.seed)
        return search.attempts()


@dataclass
class _Search:
    """The attacks that have been tried on one set of a variant's traces."""

    variant: Variant
    attacks: Shortlist
    tries: Tries
    by_recipe: list[Trial] = field(default_factory=list)
    by_templates: list[Trial] = field(default_factory=list)
    by_code: list[Trial] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _profiled: Recipe | None = None

    def try_cheap_recipes(self) -> None:
        for recipe in cheap_recipes(self.variant, self.attacks.quick, self.tries.traces):
            self.by_recipe.append(self.tries.recipe(recipe))
        for attack in self.attacks.last_resorts:
            if not self._has_fallen_to_a_recipe():
                self.by_recipe.append(self.tries.recipe(Recipe(attack)))

    def try_templates(self, profiling_set: Callable[[], TraceSet]) -> None:
        """With the recipe that is the strongest under correlation, unless that has been done."""
        trials = _ranked(self.by_recipe)
        suited = (trial.recipe for trial in trials if trial.recipe and trial.recipe.suits_templates)
        recipe = next(suited, None)
        if recipe is None or recipe is self._profiled:
            return
        self._profiled = recipe
        needed = trials[0].result.traces_to_disclosure
        self.by_templates.append(self.tries.templates(recipe, profiling_set(), needed))

    def try_code(self, setup: Setup | None) -> None:
        """A board may run what the emulator cannot. Only a verdict must not go without it."""
        try:
            self.by_code.extend(self.tries.from_code(self.variant, setup))
        except LeakbenchError as error:
            if self.tries.stakes.counts:
                raise
            self.notes.append(f"The attack from code could not run. {error}")

    def try_slow_recipes(self) -> None:
        claim = self.tries.stakes.survives
        traces = self.tries.traces
        attacks = self.attacks.quick
        for recipe in slow_recipes(self.variant, attacks, traces, everywhere=bool(claim)):
            if self._has_fallen_to_a_recipe():
                return
            if recipe.is_a_hunch and self._has_fallen_otherwise():
                self.notes.append(
                    "The key had already fallen, so the slow attacks on countermeasures that "
                    f"{self.variant.name} does not declare were left out."
                )
                return
            self.by_recipe.append(self.tries.recipe(recipe))
            if recipe.order == 2 and claim and not self._has_fallen_to_a_recipe():
                self.by_recipe.extend(self.tries.recipe_on_fewer(recipe, claim))

    def repeat(self, seed: int) -> None:
        """Give a band to the strongest of each kind, and to any that may break `survives`."""
        self.by_recipe = self._with_repeats(self.by_recipe, seed)
        self.by_templates = self._with_repeats(self.by_templates, seed)
        # Its repeats are slow, so they are run only where a verdict may rest on it.
        if self.tries.stakes.counts or not self._has_fallen_to_a_recipe():
            self.by_code = self._with_repeats(self.by_code, seed)

    def attempts(self) -> Attempts:
        return Attempts(
            results=[trial.result for trial in _ranked(self.by_recipe + self.by_templates)],
            unprofiled=_ranked(self.by_recipe)[0].result if self.by_recipe else None,
            obstacles=_obstacles_in(self.tries.traces),
            from_code=[trial.result for trial in _ranked(self.by_code)],
            notes=self.notes,
            unreached_bits=min((trial.unreached_bits for trial in self.by_code), default=0),
        )

    def _has_fallen_to_a_recipe(self) -> bool:
        claim = self.tries.stakes.survives or math.inf
        return any(trial.fell_within(claim) for trial in self.by_recipe)

    def _has_fallen_otherwise(self) -> bool:
        """At the first order. A key that falls only at the second is worth a blind search too."""
        first_order = self.by_templates + self.by_code[:1]
        return any(trial.fell_within(self.tries.stakes.clear_fall) for trial in first_order)

    def _with_repeats(self, trials: list[Trial], seed: int) -> list[Trial]:
        claim = self.tries.stakes.survives or 0
        broken = False
        repeated = []
        for rank, trial in enumerate(_ranked(trials)):
            comes_near = trial.fell_within(SURVIVAL_MARGIN * claim)
            matters = rank == 0 or (comes_near and not broken)
            if matters and self._is_worth_repeating(trial):
                trial = self.tries.repeated(trial, seed)
                broken = Runs.of(trial.result).mostly_falls_within(claim)
            repeated.append(trial)
        return repeated

    def _is_worth_repeating(self, trial: Trial) -> bool:
        if trial.result.traces_to_disclosure:
            return True
        # Each repeat would end on the same traces, and so add nothing to a verdict.
        if self.tries.stakes.counts or trial.recipe is None:
            return False
        return self.tries.traces.samples * len(self.tries.traces) < _MOST_SAMPLES_TO_REPEAT


def _ranked(trials: list[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: strongest_first(trial.result))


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
    with scratch_folder() as folder:
        try:
            yield folder / _NOT_IN_FILE_NAMES.sub("_", variant.name)
        except BenchError as error:
            # The writer's message is for a capture, which keeps its rows and can be resumed.
            cause = error.__cause__
            if isinstance(cause, OSError) and is_out_of_room(cause):
                where = f"scratch traces in {cache_folder()}"
                raise write_failure(where, cause, state="None were kept") from None
            raise


def _capture_until_broken(
    open_campaign: Campaign,
    attacks: Shortlist,
    limit: int,
    path: Path,
    stakes: Stakes,
    log: AttackLog,
) -> _Search:
    """Capture, and try the cheap recipes, in turns. Returns the search on the last traces."""
    with StoreWriter(path, limit, open_campaign.meta) as store:
        while True:
            wanted = max(FIRST_TRY, stakes.survival_traces, _GROWTH * store.committed)
            open_campaign.run(store.committed, min(limit, wanted), store.append)
            traces = load(path).replace(meta={"format": "captured for this evaluation"})
            search = _Search(open_campaign.variant, attacks, Tries(traces, stakes, log))
            search.try_cheap_recipes()
            is_broken = any(trial.result.traces_to_disclosure for trial in search.by_recipe)
            if is_broken or store.committed >= limit:
                return search


def _with_known_keys(
    variant: Variant,
    setup: Setup | None,
    inputs: Inputs,
    attacked: TraceSet,
    count: int,
    attacked_path: Path | None = None,
) -> TraceSet:
    """Traces under random keys, which match the attacked ones sample by sample."""
    other_seed = (inputs.seed + 1) % 2**63  # so that the two sets share no inputs and no noise
    return record_inputs(
        variant,
        count=count,
        path=attacked_path and attacked_path.with_suffix(".profiling"),
        setup=with_same_window(variant, setup or Setup(), attacked),
        inputs=replace(inputs, plan="profile", seed=other_seed),
    )


def _with_fitting_model(
    variant: Variant, setup: Setup, inputs: Inputs, attacked: TraceSet
) -> Setup:
    """The setup for the attack from code. On a board, it gets a model that was fitted there."""
    if variant.hardware or takes_setting(variant, setup, "power_model"):
        return setup
    from .calibration.calibrate import calibrate

    known = _with_known_keys(variant, setup, inputs, attacked, _CALIBRATION_TRACES)
    try:
        return replace(setup, power_model=calibrate(known, variant, setup=setup).model)
    except LeakbenchError as error:  # as after random delays, before which the attack still works
        progress.say(f"The attack from code assumes the board's usual power model. {error}")
        return setup
