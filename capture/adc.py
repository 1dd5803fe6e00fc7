"""The simulated scope front end: Gaussian noise, then an ADC."""

import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from ..common import native
from ..common.arrays import Array
from ..common.errors import InputError


@cache
def _quantiles() -> Array:
    quantile = NormalDist().inv_cdf
    lower = np.array([quantile((rank + 0.5) / 65536) for rank in range(32768)], np.float32)
    return np.concatenate([lower, -lower[::-1]])


def check_noise(noise: float) -> float:
    if not math.isfinite(noise) or noise < 0:
        raise InputError(f"--noise is {noise}. Use 0 for none, 1 for the default, or any multiple.")
    return noise


@dataclass(frozen=True)
class Adc:
    """code = zero + gain * (power + noise), with `sigma` in units of power."""

    bits: int
    gain: float
    zero: float
    sigma: float
    samples_per_cycle: int = 1

    @property
    def top(self) -> int:
        return (1 << self.bits) - 1

    def digitise(self, power: Array, seed: int, first: int) -> Array:
        """int16 codes for the traces numbered from `first`."""
        power = np.ascontiguousarray(power, np.float32)
        count, cycles = power.shape
        codes = np.empty((count, cycles * self.samples_per_cycle), np.int16)
        native.call(
            native.tuned("capture/_simulation").digitise, power, count, cycles,
            self.samples_per_cycle, seed, first, _quantiles(), float(self.sigma),
            float(self.gain), float(self.zero), self.top, codes,
        )  # fmt: skip
        return codes
