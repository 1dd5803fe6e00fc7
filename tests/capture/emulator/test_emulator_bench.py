"""The emulator's traces: their noise, their padding, and what they depend on."""

import numpy as np
import pytest

import leakbench as lb
from leakbench.capture import Inputs, campaign
from leakbench.capture.emulator.model_files import BUNDLED, bundled


def test_the_basic_noise_is_like_the_measured_sets():
    result = lb.cpa(lb.record("aes8", 1000, setup=lb.Setup(power_model="basic")))
    assert 30 <= np.median(result.band.disclosures) <= 50
    assert 0.75 < np.median([part.score for part in result.parts]) < 0.85


def test_traces_depend_on_seed_and_number_alone(isa, monkeypatch):
    with campaign("aes32-jitter", inputs=Inputs(plan="tvla", seed=3)) as running:
        alone = running.measure(first=40, count=20)
    monkeypatch.delenv("LEAKBENCH_ISA")
    monkeypatch.setenv("LEAKBENCH_THREADS", "3")
    within_a_set = lb.record("aes32-jitter", 60, seed=3, plan="tvla").read(40, 60)
    assert within_a_set.keys() == alone.keys()
    for name, rows in within_a_set.items():
        assert np.array_equal(rows, alone[name]), name


@pytest.mark.parametrize("name", BUNDLED)
def test_short_traces_are_padded_with_idle_power(name):
    model = bundled(name)
    adc = model.adc_for(noise=1, samples_per_cycle=1)
    pulse = model.pulse_at(samples_per_cycle=1)
    traces = lb.record("aes32-jitter", 50, setup=lb.Setup(power_model=name))
    after_the_last_pulse = traces["length"].max() + len(pulse) - 1
    padding = traces["traces"][:, after_the_last_pulse:]
    idle_code = adc.zero + adc.gain * model.idle_power * pulse.sum()
    sigma = adc.gain * model.noise
    assert abs(padding.mean() - idle_code) < sigma / 6
    assert abs(padding.std() - sigma) < sigma / 20


def test_long_traces_are_flagged_as_cut():
    traces = lb.record("aes32", 5, setup=lb.Setup(samples=100))
    assert lb.info(traces).quality.cut == 5
