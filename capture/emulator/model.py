"""The emulator's power model, which lanes/recorder.h applies.

    power of a cycle = constant of its kind + sum of weight * (set bits in the term's word)

The unit of power is what one set bit on the data bus draws. docs/simulation.md says more.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...common.arrays import Array
from ..adc import NOISE_ROOM, Adc
from .native import kinds, terms


@dataclass(frozen=True)
class PowerModel:
    """Weights for the terms of lanes/terms.h, and constants for its kinds of cycle, by name.

    Attributes:
        name: What sets and reports call it.
        weights: The power for each set bit of a term's word. A term that is left out draws none.
        constants: The power of each kind of cycle, whatever its data.
    """

    name: str
    weights: Mapping[str, float]
    constants: Mapping[str, float]

    def in_c(self) -> tuple[Array, Array]:
        """The weights and the constants, each in the order of the engine's table."""
        weights = [self.weights.get(term, 0) for term in terms()]
        constants = [self.constants[kind] for kind in kinds()]
        return np.array(weights, np.float32), np.array(constants, np.float32)


BASIC = PowerModel(
    name="basic",
    weights={
        "register": 0.5,
        "operand_a": 0.25,
        "operand_b": 0.25,
        "bus_distance": 0.5,
        "bus_weight": 1.0,
    },
    constants={
        "alu": 12.0,
        "multiply": 18.0,
        "divide": 16.0,
        "load": 20.0,
        "store": 22.0,
        "branch": 14.0,
        "stall": 8.0,
    },
)

NOISE = 1.0
"""The default standard deviation, set so that aes8 falls as measured ChipWhisperer sets do."""

ADC_BITS = 10
CODES_PER_UNIT = 6.0
"""The ADC's usual gain."""
ZERO_CODE = 192.0
"""Its usual code for no power."""

_HEAVY_NOISE = 4 * NOISE
"""Noise with a greater standard deviation gets a lower gain than the usual one."""
_LARGEST_CYCLE = 118
"""The power to leave room for. A store in which every term counts 32 bits draws 102."""
_USABLE_CODES = 1000
"""A little under the ADC's 1,024."""


def adc_for(sigma: float, samples_per_cycle: int) -> Adc:
    """The ADC for noise of this deviation. Heavy noise turns the gain down, so as not to clip."""
    if sigma <= _HEAVY_NOISE:
        gain = CODES_PER_UNIT
        zero = ZERO_CODE
    else:
        gain = _USABLE_CODES / (_LARGEST_CYCLE + 2 * NOISE_ROOM * sigma)
        zero = NOISE_ROOM * sigma * gain
    return Adc(
        bits=ADC_BITS, gain=gain, zero=zero, sigma=sigma, samples_per_cycle=samples_per_cycle
    )
