"""The simulated front end of a scope: Gaussian noise, then an analogue-to-digital converter."""

import ctypes
import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from ..common import native
from ..common.arrays import Array
from ..common.errors import InputError
from ..common.spelling import option
from .library import simulation_library

NOISE_ROOM = 7
"""The standard deviations that a bench leaves free at each end of its ADC's range.

The largest value in the table of noise is 4.3, so noise alone never clips a sample.
"""
PULSE_CYCLES = 16
"""The longest that one cycle's pulse may last."""
_QUANTILES = 1 << 16
"""adc.c picks each sample's noise from so many values, with 16 random bits."""


@cache
def _quantile_table() -> Array:
    """The lower half of the standard normal's quantiles, at the middles of equal slices."""
    quantile = NormalDist().inv_cdf
    probabilities = [(rank + 0.5) / _QUANTILES for rank in range(_QUANTILES // 2)]
    return np.array([quantile(probability) for probability in probabilities], np.float32)


def check_noise(noise: float) -> float:
    """The user's multiple of the default noise, if it is a usable one."""
    if not math.isfinite(noise) or noise < 0:
        raise InputError(
            f"{option('noise')} is {noise}. Use 0 for none, 1 for the default, or any multiple."
        )
    return noise


class AdcInC(ctypes.Structure):
    """The `adc` of adc.h."""

    _fields_ = (
        ("quantiles", ctypes.c_void_p),
        ("pulse", ctypes.c_void_p),
        ("sigma", ctypes.c_double),
        ("gain", ctypes.c_double),
        ("zero", ctypes.c_double),
        ("top", ctypes.c_int64),
        ("samples_per_cycle", ctypes.c_int64),
        ("pulse_cycles", ctypes.c_int64),
        ("seed", ctypes.c_int64),
        ("samples", ctypes.c_int64),
    )


@dataclass(frozen=True)
class Adc:
    """Turns power into codes: zero + gain * (power + noise), rounded and clipped to the range.

    Attributes:
        bits: The resolution, 15 at most.
        gain: The codes for each unit of power.
        zero: The code for no power.
        sigma: The standard deviation of the noise, in units of power.
        samples_per_cycle: Each sample has its own noise.
        pulse: As in adc.h, as float32. Only the emulator applies it; `digitise` takes none.
    """

    bits: int
    gain: float
    zero: float
    sigma: float
    samples_per_cycle: int = 1
    pulse: Array | None = None

    USUAL_BITS: ClassVar[int] = 12

    @property
    def top(self) -> int:
        """The highest code. The lowest is 0."""
        return (1 << self.bits) - 1

    def in_c(self, seed: int, samples: int) -> AdcInC:
        """These settings for adc.c, with the seed of the noise and the length of a trace."""
        return AdcInC(
            quantiles=_quantile_table().ctypes.data,
            pulse=None if self.pulse is None else self.pulse.ctypes.data,
            pulse_cycles=0 if self.pulse is None else len(self.pulse),
            sigma=self.sigma,
            gain=self.gain,
            zero=self.zero,
            top=self.top,
            samples_per_cycle=self.samples_per_cycle,
            seed=seed,
            samples=samples,
        )

    def digitise(self, power: Array, seed: int, first: int) -> Array:
        """Add noise that depends only on the seed, the trace's number and the sample's.

        Args:
            power: (n, cycles).
            seed: The capture's seed.
            first: The number of the first of these traces within the capture.

        Returns:
            int16 codes of shape (n, cycles * samples_per_cycle).
        """
        assert self.pulse is None
        power = np.ascontiguousarray(power, np.float32)
        count, cycles = power.shape
        codes = np.empty((count, cycles * self.samples_per_cycle), np.int16)
        settings = ctypes.byref(self.in_c(seed, codes.shape[1]))
        native.call(simulation_library().digitise, settings, first, count, cycles, power, codes)
        return codes
