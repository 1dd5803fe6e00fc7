"""`calibrate` as a command, and the sets and images that it must refuse."""

import numpy as np
import pytest
from conftest import in_ci

import leakbench as lb
from leakbench.capture.emulator.model_files import bundled, read_model

CYCLES = 400


@pytest.fixture(scope="module")
def foreign():
    """Traces with nothing but their inputs, as another tool would have saved them."""
    setup = lb.Setup(power_model="stm32f3", samples=2 * CYCLES, samples_per_cycle=2)
    traces = lb.record("aes32", 160, setup=setup)
    fields = {name: traces[name] for name in ("key", "plaintext", "ciphertext")}
    return lb.TraceSet(traces["traces"], **fields)


def test_the_command_fits_a_hex_image_and_writes_a_model(cli, foreign, tmp_path):
    lb.save(foreign, tmp_path / "set.npz")
    cli("build", "aes32", "-o", "built")
    [image] = (tmp_path / "built").glob("*.hex")
    arguments = ["calibrate", "set.npz", "--firmware", image, "-o", "board.toml"]
    printed = cli(*arguments, "--json").json
    assert (printed["samples_per_cycle"], printed["polarity"]) == (2, 1)
    assert not any("very build" in note for note in printed["notes"])
    assert printed["measured_cycles"] == printed["modelled_cycles"]

    model = read_model(tmp_path / "board.toml")
    assert model.weights == printed["weights"]
    assert model.timing.refill_cycles == bundled("stm32f3").timing.refill_cycles
    assert "Measured and simulated" in (tmp_path / "board.html").read_text()
    assert "--force" in cli(*arguments, status=2).err


@pytest.mark.ci
def test_a_scope_that_is_not_in_step_with_the_target():
    setup = lb.Setup(power_model="stm32f3", noise=0.3, samples=4 * CYCLES, samples_per_cycle=4)
    traces = lb.record("aes32", 160, setup=setup)
    times = np.arange(0, traces.samples - 1, 4 / 7.3)
    samples = [np.interp(times, np.arange(traces.samples), trace) for trace in traces["traces"]]
    fields = {name: traces[name] for name in ("key", "plaintext")}
    fit = lb.calibrate(lb.TraceSet(np.array(samples), **fields), "aes32")
    assert fit.samples_per_cycle == pytest.approx(7.3, rel=0.002)
    assert fit.r_squared > 0.8


@pytest.mark.parametrize("firmware", [in_ci("aes8"), "aes32-ttable"])
def test_other_code_for_the_same_cipher_is_refused(foreign, firmware, tmp_path):
    with pytest.raises(lb.InputError, match="does not match"):
        lb.calibrate(foreign, firmware, tmp_path / "board.toml")
    assert not list(tmp_path.iterdir())


def test_another_build_of_the_same_source_is_doubted(foreign):
    try:
        [doubt, *_] = lb.calibrate(foreign, "aes32", setup=lb.Setup(opt="Os")).notes
    except lb.InputError as refusal:
        doubt = str(refusal)
    assert "very build" in doubt


def test_a_wrong_key_is_refused_by_the_output(foreign):
    with pytest.raises(lb.InputError, match="for the first one it answers"):
        lb.calibrate(foreign.replace(key=foreign["key"] ^ 1), "aes32")


def test_inputs_that_are_a_row_out_of_step_are_refused(foreign):
    shifted = foreign.replace(plaintext=np.roll(foreign["plaintext"], 1, axis=0), ciphertext=None)
    with pytest.raises(lb.InputError, match="does not match"):
        lb.calibrate(shifted, "aes32")


def test_a_set_that_records_another_image_is_refused():
    traces = lb.record("aes32", 50, setup=lb.Setup(opt="Os"))
    with pytest.raises(lb.InputError, match="records another image"):
        lb.calibrate(traces, "aes32", setup=lb.Setup(opt="O1"))


def test_too_few_traces_or_no_key_are_named(foreign):
    with pytest.raises(lb.InputError, match="at least 40"):
        lb.calibrate(foreign[:20], "aes32")
    with pytest.raises(lb.InputError, match="key"):
        lb.calibrate(foreign.replace(key=None), "aes32")
