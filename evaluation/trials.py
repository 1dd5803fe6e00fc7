"""Trying one attack on a variant's traces: a recipe, templates, or the attack from code."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from ..analysis.recovery.cpa import cpa
from ..analysis.recovery.cpa_result import CpaResult
from ..analysis.recovery.distinguishers.profiled import prepared_together, profile
from ..capture import Setup
from ..firmware import Variant
from ..traces import TraceSet
from ..traces.modes import ECB
from .attempts import FIRST_TRY, AttackLog, Stakes
from .from_code.set_attack import code_attack, run_code_attack
from .recipes import Recipe
from .runs import traces_to_key

_TEMPLATE_MARGIN = 16
"""Templates get so many times the traces that correlation needed. That leaves room for repeats on
disjoint traces, and spares them the rest of a large set."""


@dataclass(frozen=True)
class Trial:
    """An attack that has run once.

    Attributes:
        result: What came of it.
        run: Runs it again on the same traces. It takes the options of `cpa`.
        recipe: Its recipe, unless it used templates or the code.
        unreached_bits: The key bits that the attack from code could never find.
    """

    result: CpaResult
    run: Callable[..., CpaResult] = field(repr=False)
    recipe: Recipe | None = None
    unreached_bits: int = 0

    def fell_within(self, count: float) -> bool:
        """Whether the key was disclosed by so many traces."""
        needed = self.result.traces_to_disclosure
        return needed is not None and needed <= count


@dataclass(frozen=True)
class Tries:
    """Tries attacks on the same traces, and logs each."""

    traces: TraceSet
    stakes: Stakes
    log: AttackLog

    def recipe(self, recipe: Recipe) -> Trial:
        """Run a recipe."""
        return self._once(functools.partial(recipe.run, self.traces), recipe)

    def recipe_on_fewer(self, recipe: Recipe, claim: int) -> Iterator[Trial]:
        """A second-order recipe on at most `claim` traces, if it gets the key from them.

        Its search stops at the first pairs of samples that give the key, and covers more pairs the
        fewer traces it has. So its curve on many traces can overstate what it needs several times.
        """
        for count in sorted({min(FIRST_TRY, claim), claim}):
            on_fewer = recipe.on_first(count)
            run = functools.partial(on_fewer.run, self.traces)
            result = run(experiments=0)
            if traces_to_key(result):
                yield Trial(self.log.add(result), run, on_fewer)
                return

    def templates(self, recipe: Recipe, profiling: TraceSet, needed: int | None) -> Trial:
        """Templates with a recipe's model and preparation. Correlation took `needed` traces."""
        wanted = _TEMPLATE_MARGIN * (needed or len(self.traces))
        attacked = self.traces[: max(wanted, self.stakes.survival_traces)]
        attacked, profiling = prepared_together(recipe.prepare, attacked, profiling)
        # A core is too noisy for a template of each of 256 values, so it gets one for each weight.
        labels = "weight" if recipe.attack.hardware else "value"
        attack = recipe.attack
        templates = profile(profiling, cipher=attack.cipher, model=attack, mode=ECB, labels=labels)
        return self._once(functools.partial(cpa, attacked, method=templates, mode=ECB))

    def from_code(self, variant: Variant, setup: Setup | None) -> Iterator[Trial]:
        """The attack from code at order 1, and at order 2 if that is needed and finds pairs."""
        orders = (1,) if variant.hardware else (1, 2)
        for order in orders:
            attack = code_attack(self.traces, variant, setup, order=order)
            if order == 2 and not attack.has_pairs:
                return
            run = functools.partial(run_code_attack, self.traces, attack)
            # Each checkpoint is an attack of its own, so only a key that falls gets a curve.
            result = run(steps=1, experiments=0)
            if traces_to_key(result):
                result = _with_curve(run, result, self.stakes)
            trial = Trial(self.log.add(result), run, unreached_bits=attack.unreached_bits)
            yield trial
            if trial.fell_within(self.stakes.clear_fall):
                return

    def repeated(self, trial: Trial, seed: int) -> Trial:
        """The trial with a confidence band."""
        result = trial.run(seed=seed, decide_at=self.stakes.counts)
        return replace(trial, result=self.log.add(result))

    def _once(self, run: Callable[..., CpaResult], recipe: Recipe | None = None) -> Trial:
        result = run(experiments=0, decide_at=self.stakes.counts)
        return Trial(self.log.add(result), run, recipe)


def _with_curve(run: Callable[..., CpaResult], at_the_end: CpaResult, stakes: Stakes) -> CpaResult:
    """The attack at its usual checkpoints, unless those miss the few traces that gave the key."""
    result = run(experiments=0, decide_at=stakes.counts)
    return result if traces_to_key(result) else at_the_end
