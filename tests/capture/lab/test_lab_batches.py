"""Many traces for each request. test_retries.py has batches with faults."""

import numpy as np
from virtual_lab import flashed_scope, lab_setup

import leakbench as lb


def test_batches_derive_masks_and_groups_as_the_host_does():
    inputs = {"plan": "tvla-key", "seed": 2**40 + 5}
    scope = flashed_scope("husky", "aes32-masked", noise=0)
    in_the_lab = lab_setup(scope, batch=True, gain=25, samples_per_cycle=1)
    batched = lb.record("aes32-masked", 30, setup=in_the_lab, **inputs)
    as_the_virtual_target = lb.Setup(board="CWHUSKY", noise=0, power_model="basic")
    emulated = lb.record("aes32-masked", 30, setup=as_the_virtual_target, **inputs)
    for batched_trace, emulated_trace in zip(batched["traces"], emulated["traces"], strict=True):
        assert np.corrcoef(batched_trace[50:], emulated_trace[50:])[0, 1] > 0.9999
