"""The attack from code, in the form that `cpa` runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...analysis.attacks.methods.attack import WHOLE_BYTE, Guess, KeyCheck
from ...analysis.attacks.methods.stages import assignments
from ...analysis.recovery.distinguishers.scoring import Scorer
from ...analysis.recovery.schedules import Schedule
from ...ciphers import Cipher
from ...common import progress
from ...common.arrays import Array, from_bits
from ...common.interrupts import keeping
from ...traces import TraceSet
from . import MODEL_NAME
from .guessing.scrambling import Scrambling
from .guessing.solving import Evidence, Solution, solve

FIRMWARE_SCHEDULE = Schedule(points=24, first=2, slow=True, band_points=5)
CORE_SCHEDULE = Schedule(points=20, first=32, slow=True, band_points=5)
"""A clock of a core has thousands of toggles, and one alone shows in no handful of traces."""

_FIRST_TRY = 64
_TRY_GROWTH = 4
_DOUBTFUL_BITS = 10
"""If a key fails, the other values of so many of its least clear bits are tried too."""


@dataclass(frozen=True)
class CodeAttack:
    """An `Attack` whose leakage model is the firmware or the netlist itself.

    Attributes:
        cipher: What the firmware computes, or the cipher `none` with its lengths.
        needs: The public input that meets the key first.
        order: 1, or 2 against masking.
        check_keys: Tests keys against stored inputs and outputs, if the set has any.
        view: What it can predict, and how that shows in the traces. None if there is nothing.
        unreached_bits: How many key bits it could not find from any number of traces.
        notes: What it found of the code.
        schedule: Where its checkpoints are.
        scrambling: From the key to the bits that it attacks.
        fixed_input: That of a TVLA set's fixed group, whose traces it passes over.
    """

    cipher: Cipher
    needs: tuple[str, ...]
    order: int
    check_keys: KeyCheck | None = None
    view: Evidence | None = None
    unreached_bits: int = 0
    notes: list[str] = field(default_factory=list)
    schedule: Schedule = FIRMWARE_SCHEDULE
    scrambling: Scrambling = field(default_factory=Scrambling)
    fixed_input: Array | None = None

    name = MODEL_NAME
    staged = True
    hardware = False

    @property
    def key_name(self) -> str:
        """What the curve counts the bytes of."""
        if self.scrambling.steps:
            return f"the key as the core holds it in clock {len(self.scrambling.steps) - 1}"
        return "the cipher key"

    @property
    def has_pairs(self) -> bool:
        """Whether it has found two signals under one mask."""
        return self.view is not None and self.view.has_pairs

    def attacked_key(self, key: Array) -> Array | None:
        """The cipher key, unless the core scrambles it first."""
        return self.scrambling.scrambled(key[None])[0]

    def advice_after(self, count: int) -> str:
        """The next step, when so many traces have not given the key."""
        if self.unreached_bits:
            return "More traces cannot give the whole key to this attack. The notes say why."
        return (
            f"No key stands out. Capture more than {count:,} traces, and check that they hold the "
            "start of the operation and belong to these inputs."
        )

    def of_random_inputs(self, traces: TraceSet) -> TraceSet:
        """The traces without those of the fixed input.

        What the attack cannot predict counts as noise. For one input that is the same in every
        trace, so it would add up, and outweigh what the other traces say.
        """
        if self.fixed_input is None:
            return traces
        return traces[(traces[self.needs[0]] != self.fixed_input).any(axis=1)]

    def run(self, traces: TraceSet, counts: Sequence[int], scorer: Scorer) -> list[Guess]:
        """A guess for each checkpoint. Once a key is verified, more traces cannot change it."""
        tries = list(counts)
        if self.check_keys is not None:  # few traces are cheap, and may be enough
            while tries[0] >= _TRY_GROWTH * _FIRST_TRY:
                tries.insert(0, tries[0] // _TRY_GROWTH)
        guesses: dict[int, Guess] = {}
        attacking = progress.task("Attacking from code", len(tries), "checkpoints")
        with keeping(lambda: guesses), attacking as task:
            for count in tries:
                task.note = f"{count:,} traces"
                guess, is_verified = self._guess(self.of_random_inputs(traces[:count]))
                guesses[count] = guess
                task.advance()
                if is_verified:
                    return [guesses.get(each, guess) for each in counts]
        return [guesses[count] for count in counts]

    def _guess(self, traces: TraceSet) -> tuple[Guess, bool]:
        nothing = np.zeros(self.cipher.key_bytes, np.uint8)
        if self.view is None or len(traces) < 2:  # one trace is its own mean
            return Guess(attacked=nothing, decided=nothing, key=None), False
        solution = solve(self.view, traces)
        key = self._verified_key(solution)
        if key is None and self.check_keys is not None and solution.seems_right:
            # A few bits were accepted wrongly. With the others in place, they often come right.
            key = self._verified_key(solve(self.view, traces, solution.surest()))
        if key is not None:
            return Guess(key, decided=nothing + WHOLE_BYTE, key=self._key_behind(key)), True
        best = from_bits(solution.bits)
        decided = from_bits(solution.margins > 0)
        return Guess(best, decided=decided, key=self._key_behind(best)), False

    def _key_behind(self, attacked: Array) -> bytes:
        return self.scrambling.keys_behind(attacked[None]).tobytes()

    def _verified_key(self, solution: Solution) -> Array | None:
        if self.check_keys is None:
            return None
        best = from_bits(solution.bits)
        if self.check_keys(self.scrambling.keys_behind(best[None]))[0]:
            return best
        doubtful = np.argsort(solution.margins, kind="stable")[:_DOUBTFUL_BITS]
        flips = assignments(len(doubtful))
        near_misses = np.tile(solution.bits, (len(flips), 1))
        near_misses[:, doubtful] ^= flips
        keys = from_bits(near_misses)
        return next(iter(keys[self.check_keys(self.scrambling.keys_behind(keys))]), None)
