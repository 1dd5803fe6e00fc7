"""The bundled Verilog cores give the known answers, both as gates and in Icarus Verilog."""

from dataclasses import replace

import numpy as np
import pytest
import verilog
from conftest import in_ci, needs
from vectors import as_batches, known_answers

import leakbench as lb
from leakbench.capture.netlist.simulator import Simulator
from leakbench.firmware import VARIANTS
from leakbench.firmware.tools.cores.text import as_one_text
from leakbench.firmware.tools.synthesis import synthesise

ENDINGS_LEFT_TO_CI = (
    "round-rtl",
    "64-rtl",
    "128-rtl",
    "cofb-rtl",
    "x1",
    "x2",
    "x4",
    "x16",
    "x32",
    "x64",
    "masked",
    "glitchy",
)
SERIAL_CORES_IN_CI = (
    ("grain128aead-rtl-fast-x1", "grain128aeadv2"),
    ("grain128aead-rtl-fast-x8", "grain128aead"),
    ("grain128aead-rtl-small-x2", "grain128aead"),
)
"""The other widths share their Verilog, and are left to the long test."""


def every_core():
    """Each core's name, once with each of its ciphers."""
    cores = []
    for name, variant in VARIANTS.items():
        if variant.hardware:
            cores += [(name, cipher) for cipher in variant.ciphers]
    return cores


def every_core_with_some_left_to_ci():
    """A twin, or one of the widest cores, is synthesised for one cipher alone here."""
    cases = [in_ci(*case) for case in SERIAL_CORES_IN_CI]
    for name, cipher in every_core():
        is_serial = "fast" in name or "small" in name
        is_further_cipher = cipher != VARIANTS[name].ciphers[0]
        if is_serial or (is_further_cipher and name.endswith(("glitchy", "x32", "x64"))):
            continue
        cases.append(in_ci(name, cipher) if name.endswith(ENDINGS_LEFT_TO_CI) else (name, cipher))
    return cases


def ciphertext_and_tag(outputs):
    return np.hstack(list(outputs.values()))


def check_on_the_netlist(answers, name, cipher):
    simulator = Simulator(synthesise(VARIANTS[name], cipher), lb.get_cipher(cipher))
    random = np.random.default_rng(0)
    for inputs, expected in as_batches(answers):
        masks = random.integers(0, 256, (len(expected), 16), np.uint8)
        outputs = simulator.run(inputs | {"masks": masks}, capacity=0).outputs
        assert np.array_equal(ciphertext_and_tag(outputs), expected)


def check_in_icarus(answers, name, cipher, folder):
    needs("iverilog")
    netlist = synthesise(VARIANTS[name], cipher)
    source = netlist.source
    if VARIANTS[name].randomised:
        netlist, source = verilog.with_plain_ports(netlist)
    program = verilog.compile_bench(netlist, source, folder)
    input_batches, expected_batches = zip(*as_batches(answers), strict=True)
    output_batches = verilog.run_batches(program, netlist, lb.get_cipher(cipher), input_batches)
    for outputs, expected in zip(output_batches, expected_batches, strict=True):
        assert np.array_equal(ciphertext_and_tag(outputs), expected)


@pytest.mark.parametrize(("name", "cipher"), every_core_with_some_left_to_ci())
def test_known_answers_in_both_simulators(data, tmp_path, name, cipher):
    answers = known_answers(data, cipher)
    # Each pair of lengths in a competition's answers takes a run of its own, and Icarus is slow.
    netlist_step = 7 if lb.get_cipher(cipher).authenticated else 1
    icarus_step = 1 if "present" in name else 149
    if "masked" in name or "fast" in name or "spook" in name:
        icarus_step = len(answers) // 2
    check_on_the_netlist(answers[::netlist_step], name, cipher)
    check_in_icarus(answers[::icarus_step], name, cipher, tmp_path)


@pytest.mark.long
@pytest.mark.parametrize(("name", "cipher"), every_core())
def test_every_known_answer_in_both_simulators(data, tmp_path, name, cipher):
    answers = known_answers(data, cipher)
    check_on_the_netlist(answers, name, cipher)
    icarus_step = 20 if "masked" in name else 1
    if any(word in name for word in ("fast", "small", "spoc", "spook", "gift")):
        icarus_step = 109
    check_in_icarus(answers[::icarus_step], name, cipher, tmp_path)


@pytest.mark.parametrize(("name", "cipher"), every_core())
def test_cores_are_clean_under_lint(tmp_path, name, cipher):
    needs("verilator")
    variant = VARIANTS[name]
    top = variant.sources[-1].stem
    assert verilog.lint(as_one_text(variant, cipher), top, tmp_path) == ""


def test_the_32_bit_core_takes_about_the_published_45_clocks():
    assert lb.record("aes32-rtl", 1).samples <= 46


def serial_grain(*defines):
    return replace(VARIANTS["grain128aead-rtl-small-x1"], defines=defines)


@pytest.mark.parametrize(
    "options",
    [
        in_ci(("GRAIN_BITS=4", "GRAIN_PIPELINED_Y")),
        pytest.param(("GRAIN_BITS=1", "GRAIN_GALOIS"), marks=pytest.mark.long),
        pytest.param(("GRAIN_BITS=16", "GRAIN_ISOLATED"), marks=pytest.mark.long),
    ],
)
def test_each_of_grains_options_works_alone_and_with_the_plain_controller(tmp_path, options):
    needs("verilator")
    core = serial_grain(*options)
    assert lb.info(lb.record(core, 4, cipher="grain128aeadv2", associated_bytes=3)).consistent
    assert verilog.lint(as_one_text(core, "grain128aeadv2"), core.top, tmp_path) == ""


@pytest.mark.ci
def test_the_galois_form_is_refused_beyond_16_bits():
    with pytest.raises(lb.BenchError, match="need_GRAIN_BITS_of_at_most_16"):
        lb.record(serial_grain("GRAIN_BITS=32", "GRAIN_GALOIS"), 1)
