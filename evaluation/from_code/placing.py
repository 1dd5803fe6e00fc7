"""Finding where the firmware's cycles lie in a set's traces, without its key.

The best offset is found for each likely clock and timing.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...analysis.kernels.samples import require_finite
from ...capture.emulator.model import PowerModel
from ...capture.emulator.model_files import BUNDLED, bundled, get_model
from ...common.arrays import Array, Batch
from ...common.errors import InputError
from ...traces import TraceSet
from ..calibration.searching import Clock, likely_clocks
from .offsets import Expected, Offset, best_offset, cycles_by_phase, expected_of
from .runs import Runs

_MOST_ROWS = 512
_KEYS = 16
"""The power is averaged over so many keys, to leave what the input alone decides."""
_MOST_CYCLES = 4096
_MOST_SAMPLES = 20_000
"""At the clock's own rate. The operation must begin within them."""
_FEWEST_CYCLES_IN_TRACE = 16


@dataclass(frozen=True)
class Placing:
    """Where the firmware lies in the traces.

    Attributes:
        runs: The firmware, under the timing that fits.
        clock: The samples for each cycle.
        polarity: 1 if more power gives a higher sample, and else -1.
        first_sample: Where the pulse of cycle 0 begins, after `clock.in_step`. It may be negative.
        notes: How that was found, and any doubt about it.
    """

    runs: Runs
    clock: Clock
    polarity: int
    first_sample: int
    notes: tuple[str, ...] = ()


class _Match(NamedTuple):
    """A place, with the evidence for it."""

    offset: Offset
    placing: Placing


def place(runs: Runs, traces: TraceSet) -> Placing:
    """The place that the set records, or else the best that a search finds."""
    meta = traces.meta
    if meta.get("bench") == "emulator" and not meta.get("preprocessing"):
        timing = get_model(meta.get("power_model"), runs.image.board).timing
        timed = replace(runs, model=replace(runs.model, timing=timing, slips=None))
        return Placing(timed, Clock(meta.get("samples_per_cycle", 1)), 1, 0)

    batch = traces.read(0, _MOST_ROWS)
    require_finite(batch["traces"])
    samples = batch["traces"].astype(np.float32)
    public = runs.public_inputs(batch)
    clocks = likely_clocks(samples.mean(axis=0), meta)
    matches = []
    for model in _models_to_try(runs):
        timed = replace(runs, model=model)
        matches += _best_matches(timed, _expect(timed, public), samples, clocks)
    if not matches:
        raise InputError(
            f"{traces.name} has {traces.samples} samples, and finding firmware in traces takes at "
            f"least {_FEWEST_CYCLES_IN_TRACE} cycles. Keep more of them."
        )
    best = max(matches, key=lambda match: match.offset.score)
    return replace(best.placing, notes=_notes_on(best))


def chip_cycles(model: PowerModel, cycles: Array) -> Array:
    """In which of the chip's cycles each of the emulator's lies."""
    return cycles if model.slips is None else model.slips.applied_to(cycles)


def phase_weights(model: PowerModel, rate: int) -> Array:
    """How to add up a cycle's samples: each counts as much as the cycle's own pulse shows in it."""
    own_cycle = model.pulse_at(rate)[0]
    return own_cycle / (own_cycle @ own_cycle)


def pulse_by_cycle(model: PowerModel, rate: int) -> Array:
    """What one unit of power adds to those sums, from its own cycle on."""
    return model.pulse_at(rate) @ phase_weights(model, rate)


def _models_to_try(runs: Runs) -> list[PowerModel]:
    """The model, and unless it has seen this very firmware, the same with other chips' timings."""
    model = runs.model
    if model.slips is not None:
        return [model]
    others = [bundled(name).for_board(runs.image.board).timing for name in BUNDLED]
    return [replace(model, timing=timing) for timing in dict.fromkeys([model.timing, *others])]


def _expect(runs: Runs, public: Batch) -> Expected:
    random = np.random.default_rng(6)
    count = len(public[runs.plan.message_field])
    cycles = min(runs.cycles, _MOST_CYCLES)
    on_chip = chip_cycles(runs.model, np.arange(cycles))
    total = np.zeros((count, on_chip.max() + 1), np.float32)
    variance = np.zeros(total.shape[1])
    for _ in range(_KEYS):
        keys = runs.draw(random, 1)["key"].repeat(count, axis=0)
        power = np.full_like(total, runs.model.idle_power)
        power[:, on_chip] = runs.power(runs.with_masks(public | {"key": keys}, random), cycles)
        power = _through_pulse(power, pulse_by_cycle(runs.model, 1))
        total += power
        variance += power.var(axis=0) / _KEYS

    return expected_of(total / _KEYS, variance)


def _through_pulse(power: Array, pulse: Array) -> Array:
    samples = np.zeros_like(power)
    for age, share in enumerate(pulse[: power.shape[1]]):
        samples[:, age:] += share * power[:, : power.shape[1] - age]
    return samples


def _best_matches(
    runs: Runs, expected: Expected, samples: Array, clocks: list[Clock]
) -> list[_Match]:
    """The best offset for each clock and phase."""
    matches = []
    for clock in clocks:
        weights = phase_weights(runs.model, clock.rate)
        for phase, by_phase in cycles_by_phase(
            samples, clock, _MOST_SAMPLES, _FEWEST_CYCLES_IN_TRACE
        ):
            by_cycle = np.einsum("rcp,p->rc", by_phase, weights)
            offset = best_offset(expected, by_cycle)
            first_sample = phase + offset.cycle * clock.rate
            matches.append(_Match(offset, Placing(runs, clock, offset.polarity, first_sample)))
    return matches


def _notes_on(match: _Match) -> tuple[str, ...]:
    placing = match.placing
    if not (match.offset.shows_the_input or match.offset.shows_the_variances):
        return (
            f"{placing.runs.name} was not clearly found in the traces, so a failure says little. "
            "Check the firmware and its build settings, and that the traces are aligned with each "
            "other.",
        )
    sample = round(placing.first_sample * placing.clock.stride)
    found = (
        f"The operation was found to begin at sample {sample:,}. The samples for each cycle are "
        f"{placing.clock.period:.4g}."
    )
    if placing.runs.model.slips is not None:
        return (found,)
    return (
        f"{found} Its later cycles are placed by the model's timing alone, from which a real chip "
        "drifts, and so does a clock that is not quite this one. A model that was calibrated on "
        "this very image places them all.",
    )
