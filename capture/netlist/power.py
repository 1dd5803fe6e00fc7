"""The netlist bench's two power models: toggles without delays, and energies with them."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError
from ...common.files import PathLike
from ...common.spelling import option
from ...firmware.tools.synthesis import Netlist
from ..adc import NOISE_ROOM, Adc, check_noise
from ..plans import PILOT, Plan
from .cells.library import CellLibrary
from .cells.osu018 import OSU018
from .schedule import Schedule
from .simulator import Simulator
from .timed import UNITS_PER_TOGGLE, TimedNetlist

NOISE = 215.0
"""The default standard deviation of a clock's power for every core, in weighted toggles.

It was set so that aes-round-rtl falls at about 4,000 traces without delays.
"""
PILOT_TRACES = 64
"""Trial runs. They fit in one pass of the simulator."""

_SAMPLES_WITH_DELAYS = 8
"""In a clock, by default. The first then has the flip-flops, and little of the logic."""
_MOST_SAMPLES_WITH_DELAYS = 1024
"""Far more than a clock has ticks."""
_HEADROOM = 4
"""The ADC's range, over the trials' highest sample. Random inputs flip half of what could flip."""
_ADC_BITS = 15
"""The most that int16 holds without a sign."""
_DITHER_CODES = 0.6
"""The least noise, where energies are rounded to coarser codes. Without any, the mean of a rounded
sample depends on its spread, and a leak of the second order would show as one of the first."""
_SPARE_CODES = 4
"""Room for rounding, and for keeping off the lowest and highest codes, which mean clipping."""


@dataclass(frozen=True)
class NetlistSettings:
    """The fields of `Setup` that apply to a netlist. `Setup` describes each."""

    noise: float
    nets: str
    samples: int | None
    samples_per_cycle: int | None
    timing: str = "zero"
    liberty: PathLike | None = None


@dataclass(frozen=True)
class Power:
    """How a core's operations become samples.

    Attributes:
        simulator: Gives the power without noise.
        adc: Turns that into codes.
        samples_per_cycle: In the codes.
        facts: What a set records of the model.
    """

    simulator: Simulator
    adc: Adc
    samples_per_cycle: int
    facts: dict[str, Any]


def _without_delays(netlist: Netlist, plan: Plan, settings: NetlistSettings) -> Power:
    if settings.liberty is not None:
        raise InputError(f"{option('liberty')} goes with {option('timing', 'gates')}.")
    simulator = Simulator(netlist, plan.cipher, settings.nets)
    samples_per_cycle = settings.samples_per_cycle or 1
    sigma = NOISE * check_noise(settings.noise)
    adc = replace(_adc_for(simulator.total_weight, sigma), samples_per_cycle=samples_per_cycle)
    model = {"sigma": adc.sigma, "codes_per_toggle": adc.gain, "zero": adc.zero}
    return Power(simulator, adc, samples_per_cycle, {"power_model": model})


def _with_delays(netlist: Netlist, plan: Plan, settings: NetlistSettings) -> Power:
    samples_per_cycle = settings.samples_per_cycle or _SAMPLES_WITH_DELAYS
    if samples_per_cycle > _MOST_SAMPLES_WITH_DELAYS:
        raise InputError(
            f"{option('samples_per_cycle')} is {samples_per_cycle:,}. With delays it can be up to "
            f"{_MOST_SAMPLES_WITH_DELAYS:,}."
        )
    library = library_of(settings.liberty)
    timed = TimedNetlist(netlist, library, settings.nets)
    schedule = Schedule(timed, samples_per_cycle)
    simulator = Simulator(netlist, plan.cipher, settings.nets, schedule)
    # The samples of a clock add up to the noise that it has without delays.
    sigma = NOISE * UNITS_PER_TOGGLE * check_noise(settings.noise) / math.sqrt(samples_per_cycle)
    adc = _adc_for(_HEADROOM * _highest_in_trials(simulator, plan), sigma)
    if adc.gain < 1:
        adc = replace(adc, sigma=max(sigma, _DITHER_CODES / adc.gain))
        adc = replace(adc, zero=max(adc.zero, math.ceil(NOISE_ROOM * _DITHER_CODES) + 1))
    model = {
        "name": f"gate delays of {library.name}",
        "figures_sha256": digest_of(library),
        "sigma": adc.sigma,
        "zero": adc.zero,
        "picojoules_per_code": timed.unit / adc.gain,
        "nanoseconds_per_cycle": timed.tick * schedule.ticks,
    }
    return Power(simulator, adc, samples_per_cycle, {"timing": "gates", "power_model": model})


TIMINGS: dict[str, Callable[[Netlist, Plan, NetlistSettings], Power]] = {
    "zero": _without_delays,
    "gates": _with_delays,
}


def library_of(liberty: PathLike | None) -> CellLibrary:
    """The cells of this Liberty file, or the default ones."""
    if liberty is None:
        return OSU018
    from .cells.liberty import read_liberty  # it brings SciPy

    return read_liberty(Path(liberty))


def digest_of(library: CellLibrary) -> str:
    """So that a set is not resumed with other figures under the same name."""
    figures = (library.voltage, sorted(library.cells.items()))
    return hashlib.sha256(repr(figures).encode()).hexdigest()


def _highest_in_trials(simulator: Simulator, plan: Plan) -> float:
    """The trials are the same for every plan and seed, so that a core's sets share a gain."""
    neutral = replace(plan, name="profile", seed=0, key=None, fixed=None, given={})
    inputs = neutral.inputs(PILOT, PILOT_TRACES)
    clocks = int(simulator.run(inputs, capacity=0).clocks.max())
    return float(simulator.run(inputs, clocks).power.max())


def _adc_for(highest_power: float, sigma: float) -> Adc:
    """An ADC with one code for each unit of power, with its gain halved until that much fits."""
    codes_needed = highest_power + 2 * NOISE_ROOM * sigma + _SPARE_CODES
    top_code = (1 << _ADC_BITS) - 1
    halvings = max(0, int(np.ceil(np.log2(codes_needed / top_code))))
    gain = 2.0**-halvings
    zero = round(NOISE_ROOM * sigma * gain) + 1
    return Adc(bits=_ADC_BITS, gain=gain, zero=zero, sigma=sigma)
