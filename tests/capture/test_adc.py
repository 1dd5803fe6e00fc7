"""The simulated ADC, against its formula in NumPy."""

import numpy as np
import pytest
from scipy import stats

from leakbench.capture.adc import Adc

GAMMA = np.uint64(0x9E3779B97F4A7C15)


def mix(x):
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


@pytest.mark.parametrize("samples_per_cycle", [1, 3])
def test_the_codes_follow_the_formula(samples_per_cycle, isa):
    adc = Adc(bits=8, gain=3.0, zero=20.0, sigma=2.5, samples_per_cycle=samples_per_cycle)
    power = np.random.default_rng(0).uniform(-20, 90, (5, 700)).astype(np.float32)
    codes = adc.digitise(power, seed=9, first=40)

    traces = np.arange(40, 45, dtype=np.uint64)[:, None]
    trace_seeds = mix(mix(np.uint64([9]) + GAMMA) + traces * GAMMA)
    words = mix(trace_seeds + np.arange(codes.shape[1] // 4, dtype=np.uint64) * GAMMA)
    noise = stats.norm.ppf((words.view("<u2") + 0.5) / 2**16)
    exact = 20 + 3 * (power.repeat(samples_per_cycle, axis=1) + 2.5 * noise)
    assert np.abs(codes - exact.clip(0, 255)).max() < 0.501
    assert (codes.min(), codes.max()) == (0, 255)
