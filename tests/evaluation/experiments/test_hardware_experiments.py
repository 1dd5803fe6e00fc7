"""The experiments on the source papers' cores."""

import numpy as np
import pytest
from scipy import stats

import leakbench as lb
from leakbench.evaluation.experiments.hardware import grain_options, round_based


def test_the_band_is_scipys_interval_of_the_logarithms():
    counts = [4000, 5000, 6250, 5000, 9766]
    interval = stats.ttest_1samp(np.log(counts), 0).confidence_interval()
    expected = (stats.gmean(counts), *np.exp(interval))
    assert grain_options.band_of(counts) == pytest.approx(expected)


def test_each_form_is_compared_key_by_key_and_a_key_that_stands_gives_only_a_bound(
    monkeypatch, tmp_path
):
    def needed(traces, core, attack):
        of_the_key = 100 * (traces + 1)
        if "GRAIN_PIPELINED_Y" in core.defines:
            return of_the_key if traces else None
        return of_the_key * (2 if "GRAIN_GALOIS" in core.defines else 1)

    monkeypatch.setattr(grain_options, "record", lambda *_, seed, setup: seed)
    monkeypatch.setattr(grain_options, "_traces_to_key", needed)
    result = lb.experiment("grain-options", n=1000)
    result.save(tmp_path)
    neither, galois, pipelined, _ = result.rows[:4]
    assert neither[4:6] == ("8 of 8", round(100 * stats.gmean(range(1, 9))))
    assert galois[-2:] == ("2.00", "2.00 to 2.00")
    assert pipelined[4] == "7 of 8"
    assert pipelined[5].startswith("more than")


@pytest.mark.long
def test_the_three_cores_leak_and_fall(tmp_path):
    result = lb.experiment("round-based-cores")
    result.save(tmp_path)
    for row in result.to_json()["rows"]:
        assert row["published LUTs"] == round_based.PUBLISHED[row["core"]][1]
        assert row["leak at"] < 10_000
        assert row["from code"][0].isdigit()
