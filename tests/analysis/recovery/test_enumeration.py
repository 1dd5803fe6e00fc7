"""Trying keys in order of likelihood."""

import numpy as np
import pytest
from c_mirrors import constant_mismatches, structure_mismatches

import leakbench as lb
from leakbench.analysis.attacks import get_attack
from leakbench.analysis.recovery.enumeration import enumerate_keys
from leakbench.analysis.recovery.enumeration.key_lists import MOST_KEY_BYTES
from leakbench.analysis.recovery.enumeration.search import NO_KEY, Check, Job
from leakbench.analysis.recovery.rank import key_rank

KERNEL = "analysis/kernels/enumerate.c"


def test_python_mirrors_the_kernel():
    assert structure_mismatches(Job, KERNEL, "enumeration_job") == ""
    constants = {check.name: check for check in Check}
    constants["NO_KEY"] = NO_KEY
    constants["MOST_KEY_BYTES"] = MOST_KEY_BYTES
    constants["sizeof(candidate)"] = MOST_KEY_BYTES
    assert constant_mismatches(constants, KERNEL) == ""


@pytest.mark.parametrize("model", ["aes-first-round", "aes-last-round"])
def test_enumeration_goes_in_order_of_likelihood(isa, aes_set, model, monkeypatch):
    monkeypatch.setenv("LEAKBENCH_THREADS", "1")
    attack = get_attack(lb.get_cipher("aes128"), model)
    pair = aes_set.read(0, 1)
    truth = attack.attacked_key(pair["key"][0])
    scores = np.random.default_rng(3).normal(size=(16, 256))
    scores[np.arange(16), truth] = 9
    doubtful_bytes = [13, 14, 15]
    scores[doubtful_bytes, truth[doubtful_bytes]] = 1.5
    low, high = key_rank(scores, truth)

    key, outcome = enumerate_keys(attack, scores, bits=20, check=None, pair=pair)
    assert key == pair["key"].tobytes()
    assert 8 < low - 0.5 < np.log2(outcome.candidates) < high + 0.5

    key, _ = enumerate_keys(attack, scores, bits=4, check=None, pair=pair)
    assert key is None


def test_enumeration_finishes_keys_of_any_cipher(aes_set):
    long_key_set = lb.record("aes32", 400, cipher="aes256", setup=lb.Setup(power_model="basic"))
    for traces in (aes_set, long_key_set):
        whole = lb.cpa(traces, experiments=0, steps=100)
        one_byte_short = [point for point in whole.curve if point.key_bytes == whole.key_length - 1]
        too_few = traces[: one_byte_short[0].traces]
        result = lb.cpa(too_few, enumerate_bits=18, steps=1, experiments=0)
        assert result.enumeration.found
        assert result.key == whole.key
        assert result.traces_to_disclosure is None
