"""The chipwhisperer bench from end to end, through the package's real classes."""

import re

import numpy as np
import pytest
from conftest import in_ci
from virtual_lab import bench_flags, flashed_scope, lab_setup

import leakbench as lb
from leakbench.capture.lab.scopes.kinds import SCOPE_KINDS
from leakbench.traces import SHIFTED


@pytest.mark.parametrize("variant", ["aes32", in_ci("grain128aeadv2")])
@pytest.mark.parametrize("kind", ["lite", "pro", "husky", "nano"])
def test_program_capture_and_recover(cli, kind, variant):
    flags = [*bench_flags(kind), "--stop-when-stable", "--json"]
    summary = cli("capture", variant, "-n", 2000, "-o", "set.h5", *flags).json
    assert summary["traces"] < 1000
    assert summary["meta"]["simulated"]
    assert not any(summary["quality"].values())
    assert summary["dtype"] == np.dtype(SCOPE_KINDS[kind].dtype).name
    assert summary["meta"]["scale"] == 2.0 ** -SCOPE_KINDS[kind].bits
    assert cli("cpa", "set.h5", "--steps", 1, "--experiments", 0, "--json").json["verified"]


def test_clipping_shifts_and_a_short_window_are_counted_and_shown():
    scope = flashed_scope("lite", faults=lb.Faults(shifted_trace=0.03), seed=2)
    traces = lb.record("aes32", 200, setup=lab_setup(scope, gain=45, samples=1500))
    summary = lb.info(traces)
    assert summary.quality.clipped == 200
    assert summary.quality.cut == 200
    for advice in ("Lower the gain", r"Raise \S*samples", "shifted"):
        assert re.search(advice, " ".join(summary.warnings))

    median_trace = np.median(traces["traces"], axis=0)
    correlations = np.corrcoef(traces["traces"], median_trace)[-1, :-1]
    looks_odd = correlations < 0.5
    is_flagged = (traces["flags"] & SHIFTED) > 0
    assert looks_odd.any()
    assert np.array_equal(looks_odd, is_flagged)
