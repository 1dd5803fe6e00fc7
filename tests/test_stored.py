"""Files of every format version must keep opening. Add to tests/stored; never rewrite it."""

from pathlib import Path

import leakbench as lb
from leakbench.evaluation.baseline import read_baseline

STORED = Path(__file__).parent / "stored"


def test_a_store_of_version_1():
    traces = lb.load(STORED / "store-1.h5")
    assert (len(traces), traces.samples, int(traces["traces"].sum())) == (6, 649, 1_334_751)
    assert traces["key"][5].tobytes().hex() == "ad82d6d1e327ce959a577d3f"
    assert traces["group"].tolist() == [1, 1, 0, 1, 0, 1]
    assert (traces.meta["variant"], traces.meta["simulated"]) == ("speck64-96", True)
    summary = lb.info(STORED / "store-1.h5", verify=True)
    assert summary.consistent and summary.checksums_verified


def test_a_baseline_of_version_1():
    masked, shuffled = read_baseline(STORED / "baseline-1.json").values()
    assert (masked.leak, masked.leak_traces, masked.max_t) == ("leak", 2096, 17.2)
    assert (shuffled.cycles, shuffled.disclosures[:2], shuffled.typical) == (3615, [203, None], 406)
