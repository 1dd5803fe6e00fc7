"""Every expectation of every check in our own leakbench.toml can fail."""

from dataclasses import asdict, replace

import pytest
from conftest import ROOT, needs

from leakbench.evaluation.gate.expectations import broken_expectations
from leakbench.evaluation.gate.measurement import gather_evidence
from leakbench.evaluation.gate.suite import Expectations, read_suite
from leakbench.firmware import VARIANTS


def without_randomness(check):
    """What a countermeasure is worth must vanish with its randomness."""
    return replace(check, inputs=replace(check.inputs, rng=False))


def with_a_blind_bench(check):
    return replace(check, setup=replace(check.setup, noise=100, samples=200), fixed_values=1)


def unoptimised(check):
    return replace(check, setup=replace(check.setup, opt="O0"))


def with_tables(check):
    return replace(check, variant=VARIANTS["aes32"])


# For each expectation: the fault that it is there to catch, and words of its failure.
FAULTS = {
    "no_leak_in": (without_randomness, "Leak"),
    "survives": (without_randomness, "must survive"),
    "must_leak_in": (with_a_blind_bench, "must leak"),
    "falls_in": (with_a_blind_bench, "must fall"),
    "max_cycles": (unoptimised, "budget"),
    "constant_time": (with_tables, "Not constant time"),
}


def cases():
    for check in read_suite(ROOT / "leakbench.toml").checks:
        for key, count in asdict(check.expects).items():
            if count:
                alone = replace(check, expects=Expectations(**{key: count}))
                mark = pytest.mark.ci if key == "max_cycles" else pytest.mark.long
                yield pytest.param(alone, *FAULTS[key], id=f"{check.name} {key}", marks=mark)


@pytest.mark.parametrize(("check", "fault", "words"), list(cases()))
def test_it_can_fail(check, fault, words):
    if check.setup.cc == "gcc":
        needs("arm-none-eabi-gcc")
    [failure] = broken_expectations(check.expects, gather_evidence(fault(check), seed=0))
    assert words in failure
