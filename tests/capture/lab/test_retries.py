"""The bench recovers from faults, and gives up when it cannot."""

import numpy as np
import pytest
from conftest import in_ci
from virtual_lab import flashed_scope, lab_setup

import leakbench as lb
from leakbench.capture.emulator.model_files import bundled

EVERY_FAULT_THAT_IS_RETRIED = lb.Faults(
    missed_trigger=0.02,
    corrupt_reply=0.02,
    late_reply=0.02,
    short_trace=0.02,
    repeated_trace=0.02,
    reset_at=(70, 110),
    disconnect_at=(90,),
)


def power_on_the_emulator(traces):
    adc = bundled("basic").adc
    return (traces["traces"] - adc.zero) / adc.gain


def power_on_a_virtual_scope(traces):
    """At 25 dB, the ADC's range spans 256 units of power and has 40 in its middle."""
    return (traces["traces"] * traces.meta["scale"] - 0.5) * 256 + 40


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("protocol", ["2.1", "1.1"])
@pytest.mark.parametrize(("kind", "gain"), [("lite", 25), in_ci("husky", 25), in_ci("nano", None)])
def test_faults_never_mispair_a_trace(kind, gain, protocol, batch):
    scope = flashed_scope(kind, protocol=protocol, noise=0, faults=EVERY_FAULT_THAT_IS_RETRIED)
    in_the_lab = lab_setup(
        scope, protocol=protocol, batch=batch, samples=400, samples_per_cycle=1, gain=gain
    )
    faulty = lb.record("aes32", 400, setup=in_the_lab)
    emulated = lb.Setup(
        board=faulty.meta["board"], protocol=protocol, noise=0, samples=400, power_model="basic"
    )
    clean = lb.record("aes32", 400, setup=emulated)

    assert len(faulty) == 400
    assert faulty["drops"].sum() > 0
    assert np.array_equal(faulty["ciphertext"], clean["ciphertext"])
    difference = np.abs(power_on_a_virtual_scope(faulty) - power_on_the_emulator(clean))
    # The first samples differ by their stack addresses. A trace of another input is off by 10.
    assert difference[:, 30:].max() < 1.5


def test_the_bench_gives_up_and_says_why():
    scope = flashed_scope("lite", faults=lb.Faults(missed_trigger=1))
    message = r"Giving up after 12 attempts.*no trigger.*resume=True"
    with pytest.raises(lb.BenchError, match=message):
        lb.record("aes32", 2, setup=lab_setup(scope, program=False))
