"""What each preprocessing step computes, and what it gains against a countermeasure."""

import numpy as np
import pytest

import leakbench as lb
from leakbench.analysis.preprocessing.integration import loop_periods


def traces_needed(traces):
    """Traces to disclosure, or infinity if the key does not fall."""
    disclosure = lb.cpa(traces, experiments=0).traces_to_disclosure
    return np.inf if disclosure is None else disclosure


def test_alignment_beats_jitter():
    traces = lb.crop(lb.record("aes32-jitter", 1500), 0, 1200)
    aligned = lb.align(traces)
    assert aligned.meta["preprocessing"] == ["crop 0:1200", "align elastic"]
    assert traces_needed(aligned) <= 1500 / 3
    assert traces_needed(traces) == np.inf


def test_static_alignment_undoes_shifts(aes_set):
    rows = aes_set["traces"][:40]
    shifts = np.random.default_rng(0).integers(-30, 30, 40)
    shifts[0] = 0
    shifted = lb.TraceSet([np.roll(row, shift) for row, shift in zip(rows, shifts, strict=True)])
    aligned = lb.align(shifted, reach=40)
    assert np.array_equal(aligned["traces"][:, 40:-40], rows[:, 40:-40])
    assert any("misaligned" in warning for warning in lb.info(shifted).warnings)


def traces_needed_after_the_best_integration(traces):
    needed = []
    for period in loop_periods(traces):
        for turns in (4, 16):
            if turns * period < traces.samples:  # as `evaluate` chooses
                needed.append(traces_needed(lb.integrate(traces[:4000], turns, period)))
    return min(needed)


@pytest.mark.ci
def test_integration_beats_shuffling():
    plain = []
    integrated = []
    for seed in range(5):
        traces = lb.crop(lb.record("aes32-shuffled", 10_000, seed=seed), 0, 700)
        plain.append(traces_needed(traces))
        integrated.append(traces_needed_after_the_best_integration(traces))
    assert np.median(integrated) <= np.median(plain) / 3


def test_bandpass_matches_scipy(aes_set):
    from scipy import signal

    low_pass = signal.butter(4, 0.2, output="sos")
    expected = signal.sosfiltfilt(low_pass, aes_set["traces"].astype(float), padlen=27)
    assert np.allclose(lb.bandpass(aes_set, 0, 0.1)["traces"], expected)


def test_resampling_matches_scipy(aes_set):
    from scipy import signal

    rows = aes_set["traces"].astype(float)
    expected = signal.resample_poly(rows, up=1, down=4, axis=1, padtype="mean")
    assert np.allclose(lb.resample(aes_set, 0.25)["traces"], expected)


def test_integration_matches_numpy(aes_set):
    rows = aes_set["traces"].astype(float)
    expected = rows[:, :-14] + rows[:, 7:-7] + rows[:, 14:]
    assert np.array_equal(lb.integrate(aes_set, 3, 7)["traces"], expected)


def test_a_trace_with_a_nan_and_a_dead_trace_are_rejected(aes_set):
    rows = aes_set["traces"].astype(float)
    rows[5, 9] = np.nan
    rows[77] = 0
    kept = lb.reject_outliers(aes_set.replace(traces=rows))
    assert np.array_equal(kept["plaintext"], np.delete(aes_set["plaintext"], [5, 77], axis=0))
