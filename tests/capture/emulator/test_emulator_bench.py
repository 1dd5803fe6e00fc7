"""The emulator's traces: their noise, their padding, and what they depend on."""

import numpy as np

import leakbench as lb
from leakbench.capture import Inputs, campaign
from leakbench.capture.emulator import model


def test_default_noise_is_like_the_measured_sets():
    result = lb.cpa(lb.record("aes8", 1000))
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


def test_short_traces_are_padded_with_idle_power():
    traces = lb.record("aes32-jitter", 50)
    padding = traces["traces"][:, traces["length"].max() :]
    idle_code = model.ZERO_CODE + model.CODES_PER_UNIT * model.BASIC.constants["stall"]
    assert abs(padding.mean() - idle_code) < 1
    assert abs(padding.std() - model.CODES_PER_UNIT * model.NOISE) < 0.3


def test_long_traces_are_flagged_as_cut():
    traces = lb.record("aes32", 5, setup=lb.Setup(samples=100))
    assert lb.info(traces).quality.cut == 5
