"""From the target's power in each clock to the codes that a virtual scope returns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ....common.arrays import Array
from ...adc import Adc
from ...emulator.model import PowerModel
from ..scopes.kinds import DEFAULT_GAIN_DB, AdcClock, ScopeKind
from .settings import DEFAULT_SEPARATE_CLOCK_HZ, Group

# In the power model's units: the power at the middle of the ADC's range, and how much spans that
# range at the default gain. The busiest clock fits, with room for noise.
_MIDDLE_POWER = 40.0
_POWER_SPAN = 256.0
_TRACE_NUMBERS_PER_CAPTURE = 1 << 16
"""Noise follows from a trace's number. Each capture gets its own range, for its segments."""


@dataclass(frozen=True)
class FrontEnd:
    """The amplifier, the noise and the ADC, as the scope's present settings make them.

    Attributes:
        kind: The kind of scope.
        groups: The scope's settings.
        power_model: That of the target.
        noise: A multiple of its noise.
        seed: Fixes the noise.
    """

    kind: ScopeKind
    groups: Mapping[str, Group]
    power_model: PowerModel
    noise: float
    seed: int

    @property
    def bits(self) -> int:
        """The width of a code."""
        return self.groups["adc"].bits_per_sample if self.kind.selectable_bits else self.kind.bits

    @property
    def samples_per_cycle(self) -> float:
        """How many samples the ADC takes in each of the target's clocks."""
        if self.kind.adc_clock is AdcClock.SEPARATE:
            target_hz = self.groups["io"].clkout or DEFAULT_SEPARATE_CLOCK_HZ
            return self.groups["adc"].clk_freq / target_hz
        if self.kind.adc_clock is AdcClock.ANY_MULTIPLE:
            return self.groups["clock"].adc_mul
        return 4 if "x4" in self.groups["clock"].adc_src else 1

    def idle_power(self, segments: int, samples: int) -> Array:
        """The power of a capture in which the target does nothing, as (segments, samples)."""
        idle = self.power_model.idle_power * self.power_model.pulse_at(1).sum()
        return np.full((segments, samples), idle, np.float32)

    def sample(self, pulse: Array, delay: int, into: Array) -> None:
        """Write a pulse's power into those samples of one segment that fall within the pulse.

        Args:
            pulse: The power in each clock for which the trigger was high.
            delay: By how many ticks of the ADC's clock the segment starts late.
            into: The segment.
        """
        ticks = np.arange(len(into))
        if self.kind.is_open_adc:
            adc = self.groups["adc"]
            ticks = adc.offset - adc.presamples + adc.decimate * ticks
        cycles, phases = np.divmod(ticks + delay, self.samples_per_cycle)
        within_pulse = (cycles >= 0) & (cycles < len(pulse))
        cycles = cycles[within_pulse].astype(int)
        shape = self.power_model.pulse_at(max(1, round(self.samples_per_cycle)))
        phases = (phases[within_pulse] * shape.shape[1] / self.samples_per_cycle).astype(int)
        after_idle = np.concatenate([np.full(len(shape), self.power_model.idle_power), pulse])
        into[within_pulse] = sum(
            shares[phases] * after_idle[cycles + len(shape) - age]
            for age, shares in enumerate(shape)
        )

    def digitise(self, power: Array, capture_number: int) -> Array:
        """Add noise to a capture's power, and return the codes of all its segments in one row."""
        codes_per_unit = 2**self.bits / _POWER_SPAN
        if self.kind.gain_range is not None:
            codes_per_unit *= 10 ** ((self.groups["gain"].db - DEFAULT_GAIN_DB) / 20)
        zero = 2 ** (self.bits - 1) - codes_per_unit * _MIDDLE_POWER
        adc = Adc(
            bits=self.bits,
            gain=codes_per_unit,
            zero=zero,
            sigma=self.noise * self.power_model.noise,
        )
        codes = adc.digitise(power, self.seed, capture_number * _TRACE_NUMBERS_PER_CAPTURE)
        return codes.ravel().astype("u1" if self.bits == 8 else self.kind.dtype)
